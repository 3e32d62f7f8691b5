/* SPDX-License-Identifier: MIT */
/* Drivers are tried, and some are called, in a new process of the running program. */
#pragma once

#include <stdbool.h>

/* Call first thing in main. If this process is such a child, it does its work and exits. */
void driver_child_main(int argc, char **argv);
