/* SPDX-License-Identifier: MIT */
/* The help text, built from the tables of commands and options. */
#pragma once

#include "ctl/invocation.h"

/* With NULL, the help for the whole program. */
void help_print(const Command *command);
