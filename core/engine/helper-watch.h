/* SPDX-License-Identifier: MIT */
/* Has a volume's health checked as soon as one of its helpers ends. */
#pragma once

#include "engine/engine.h"

typedef struct HelperWatch HelperWatch;

/* It also looks for helpers that ended while berthd was down. Freeing accepts NULL. */
HelperWatch *helper_watch_new(Engine *engine);
void helper_watch_free(HelperWatch *watch);
