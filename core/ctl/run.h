/* SPDX-License-Identifier: MIT */
/* What berthctl and berthctl-full both do with their command line. */
#pragma once

/* Parses the words and runs the command. Gives the exit status. */
int berthctl_run(int argc, char **argv);
