/* SPDX-License-Identifier: MIT */
/*
 * The key `grow`. Each volume that has it is measured often, and is resized once it is over its
 * threshold, if its class and its pool allow that. Without such a volume no timer is set.
 */
#pragma once

#include "api/private.h"

typedef struct Growers Growers;

Growers *growers_new(Server *server);
void growers_free(Growers *growers);

/* Call it after each turn. */
void growers_review(Growers *growers);

/* Why the volume has not been grown although it should be; or NULL. */
const char *growers_obstacle(const Growers *growers, const Volume *volume);

/* Says so, for g_free, if the volume is over its threshold and has reached `up_to`; or NULL. */
char *growers_explain_limit(const World *world, const Volume *volume);
