/* SPDX-License-Identifier: MIT */
/* When a device may be formatted. The rule is all here, and does no I/O. */
#pragma once

#include "model/observed.h"
#include "model/spec.h"

/* How far a device has got towards having a filesystem. */
typedef enum FormatState {
    FORMAT_UNSEEN, /* no filesystem has been seen on it */
    FORMAT_BEGUN,  /* mkfs may have started, with `uuid` */
    FORMAT_MADE,   /* mkfs has finished; the root is not yet prepared */
    FORMAT_SEEN,   /* it has had a filesystem, which may hold data */
} FormatState;

/* What the journal knows of a device's filesystem. */
typedef struct FormatHistory {
    FormatState state;
    char uuid[40];
    char device[128]; /* the identity of the device that mkfs began on; may be "" */
} FormatHistory;

/* Whether the device has had a whole filesystem. */
bool format_was_made(const FormatHistory *history);

/* What to do with a device that has been probed. */
typedef enum Verdict { VERDICT_NONE, VERDICT_MOUNT, VERDICT_FORMAT } Verdict;

/*
 * Decides between mounting and formatting, or refuses with VERDICT_NONE and an error. `device` is
 * the identity that the driver gives the device now, or NULL.
 */
Verdict format_judge(const Spec *volume, const FormatHistory *history, const Contents *contents,
                     const char *device, GError **error);
