/* SPDX-License-Identifier: MIT */
#pragma once

#include "ctl/invocation.h"

/* With NULL, the help for the whole program. */
void help_print(const Command *command);
