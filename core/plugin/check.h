/* SPDX-License-Identifier: MIT */
/* Validation without a daemon, for `berthctl check`. */
#pragma once

#include "model/problems.h"

/*
 * Checks one fragment ("-" is standard input), or with `whole_tree` a main file and its conf.d.
 * `driver_dirs` ends in NULL; if it is NULL, the usual folders are searched. Returns the number of
 * objects. It starts the program itself again to try the drivers: see driver_child_main.
 */
unsigned check_configuration(const char *file, bool whole_tree, const char *const *driver_dirs,
                             const char *run_dir, Problems *problems);

/* The same for a fragment that is in memory. */
void check_text(const char *name, const char *text, const char *const *driver_dirs,
                const char *run_dir, Problems *problems);
