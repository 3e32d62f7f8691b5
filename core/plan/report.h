/* SPDX-License-Identifier: MIT */
/* The keys of a step's `report` that a procedure or a command acts on. Clients see them too. */
#pragma once

#define REPORT_THIN "thin"       /* trim: the volume takes its space as it is written */
#define REPORT_FREED "freed"     /* trim: bytes; absent if it was not trimmed */
#define REPORT_SKIPPED "skipped" /* trim: why it was not */

#define REPORT_NO_SNAPSHOT                                                                         \
    "no_snapshot"                        /* estimate: why a snapshot would not be cheap; or null   \
                                          */
#define REPORT_STATE "state"             /* fsck: clean, damaged, unreplayed or repaired */
#define REPORT_LOG_DROPPED "log_dropped" /* fsck: the repair could not replay the log */

/* The makers of `btrfs check --repair` warn that it can destroy a filesystem. */
#define NO_BTRFS_REPAIR                                                                            \
    "btrfs has no repair that is safe without an expert; `berthctl restore` goes back to a "       \
    "snapshot"
