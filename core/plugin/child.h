/* SPDX-License-Identifier: MIT */
/* Drivers are tried, and some are called, in a new process of the running program. */
#pragma once

/* The child's argv[0]. Its argument is the driver's file; an isolated one has more. */
#define CHILD_NAME "berth-driver"

/* Call first thing in main. If this process is such a child, it does its work and exits. */
void driver_child_main(int argc, char **argv);
