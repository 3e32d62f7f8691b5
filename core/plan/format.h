/* SPDX-License-Identifier: MIT */
/* When a device may be formatted. The rule is all here, and does no I/O. */
#pragma once

#include "model/observed.h"
#include "model/spec.h"

/* How the error of a format that the admin ordered starts, if it has written to the device. */
#define FORMAT_LOSS "the format had begun, so the old data is lost: "

/* How far a device has got towards having a filesystem. */
typedef enum FormatState {
    FORMAT_UNSEEN, /* no filesystem has been seen on it */
    FORMAT_BEGUN,  /* mkfs may have started, with `uuid` */
    FORMAT_MADE,   /* mkfs has finished; the root is not yet prepared */
    FORMAT_SEEN,   /* it has had a filesystem, which may hold data */
} FormatState;

/* How a device has been seen to hold its data. */
typedef enum Stored {
    STORED_UNKNOWN,
    STORED_RAW,       /* workloads have had the bare device, so data may be anywhere on it */
    STORED_ENCRYPTED, /* it has had a whole LUKS header */
} Stored;

/* What the journal knows of a device's filesystem, and of the LUKS header that may enclose it. */
typedef struct FormatHistory {
    FormatState state;
    char uuid[40];
    char device[128]; /* the identity of the device that mkfs began on; may be "" */
    Stored stored;
    uint64_t rekeyed; /* when its key was last changed, in microseconds since 1970; or 0 */
} FormatHistory;

/* Whether the device has had a whole filesystem. */
bool format_was_made(const FormatHistory *history);

/* What to do with a device that has been probed. */
typedef enum ONE_BYTE Verdict {
    VERDICT_NONE,
    VERDICT_MOUNT,
    VERDICT_FORMAT,
    VERDICT_UNLOCK,
    VERDICT_ENCRYPT
} Verdict;

/*
 * Decides between mounting and formatting, or refuses with VERDICT_NONE and an error. `device` is
 * the identity that the driver gives the device now, or NULL.
 */
Verdict format_judge(const Spec *volume, const FormatHistory *history, const Contents *contents,
                     const char *device, GError **error);

/* The same for the storage of an encrypted volume: it is unlocked, or else gets a header. */
Verdict header_judge(const Spec *volume, const FormatHistory *history, const Contents *contents,
                     const char *device, GError **error);

/* Writes the UUID of the header that goes with the history's filesystem. */
void header_uuid(const FormatHistory *history, char *uuid, size_t size);

/* Whether the device has the header with that UUID. */
bool header_is_own(const FormatHistory *history, const Contents *contents);

/* Refuses to give a volume without `encryption` a device that is known to be encrypted. */
bool check_in_the_clear(const Spec *volume, const FormatHistory *history, GError **error);
