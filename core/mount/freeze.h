/* SPDX-License-Identifier: MIT */
/*
 * Freezes filesystems together, for a limited time.
 *
 * The kernel keeps a freeze after the process that made it has died, and the writers that wait for
 * it cannot be killed. So berthd never freezes anything itself. It starts a freezer, berth-freeze,
 * for each filesystem, which freezes it, and thaws it when it is told to, when berthd dies, or at
 * the limit. In case the freezer is killed too, it keeps a record for freeze_recover().
 */
#pragma once

#include "base/error.h"
#include "mount/watch.h"

/* What to freeze. Both lists end with NULL. */
typedef struct FreezeRequest {
    const char *const *paths;  /* a folder on each filesystem; two on one filesystem count once */
    const char *const *spared; /* what is written meanwhile: the state folder, pools; may be NULL */
    const char *run_dir;       /* berthd's; the records are in its folder "frozen" */
    int64_t limit;             /* microseconds, from when writers begin to wait */
} FreezeRequest;

/* Some filesystems that are frozen. */
typedef struct Freeze Freeze;

/*
 * Flushes the filesystems, and then freezes all of them or none. It returns NULL with
 * - REASON_INVALID if "/", `run_dir` or a spared path is on one of them, even by way of an image;
 * - REASON_IN_USE if one is frozen already, which it then stays;
 * - REASON_UNSUPPORTED if one cannot be frozen.
 * The result must be passed to freeze_end(), on any thread.
 */
Freeze *freeze_begin(const FreezeRequest *request, const Watch *watch, GError **error);

/* When the freezers will thaw by themselves, in monotonic microseconds. */
int64_t freeze_deadline(const Freeze *freeze);

/*
 * Thaws the filesystems, and frees `freeze`. It succeeds only if all of them stayed frozen until
 * this call. Otherwise, whatever was copied meanwhile may be inconsistent, and must be discarded.
 */
bool freeze_end(Freeze *freeze, GError **error);

/*
 * Thaws what freezers that were killed have left frozen, and adds the mount points to `thawed`, an
 * array that frees its strings, or NULL. It leaves a living freezer's filesystem to that freezer.
 * Call it at each start, before anything writes to a volume. It does not wait for a frozen
 * filesystem.
 */
bool freeze_recover(const char *run_dir, GPtrArray *thawed, GError **error);
