/* SPDX-License-Identifier: MIT */
/* Drivers are tried, and some are called, in a new process of the running program. */
#pragma once

/* The child's argv[0]. Its arguments are the driver's file and, if isolated, a socket folder. */
#define CHILD_NAME "berth-driver"

/* Call first thing in main. If this process is such a child, it does its work and exits. */
void driver_child_main(int argc, char **argv);

/* serve.c: an isolated driver's main function. If it returns, it has said why on standard error. */
void serve_driver(const char *file, const char *folder);
