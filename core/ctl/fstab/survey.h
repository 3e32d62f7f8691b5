/* SPDX-License-Identifier: MIT */
/* Decides which lines of a whole fstab can move to Berth. */
#pragma once

#include "ctl/fstab/entry.h"

/*
 * A new array with an Entry for each FstabLine. Together, those that are not left out pass `check`
 * with these folders, which are as for check_configuration.
 */
GPtrArray *survey_fstab(const GPtrArray *lines, const char *const *driver_dirs,
                        const char *run_dir);

/* A new array of those entries, each after the ones that it lies beneath or takes its source from.
 */
GPtrArray *survey_order(const GPtrArray *entries);
