/* SPDX-License-Identifier: MIT */
/* The full check and the repair of a filesystem that is not mounted, by its own tools. */
#pragma once

#include "model/spec.h"
#include "mount/device.h"
#include "mount/watch.h"

typedef enum FsckState {
    FSCK_CLEAN,
    FSCK_DAMAGED,
    FSCK_UNREPLAYED, /* it has faults, which a replay of its log may put right */
    FSCK_MENDED,
} FsckState;

/* One check or repair. The caller fills in the first members; the device must be locked. */
typedef struct Fsck {
    Filesystem fs;
    const Device *device;
    const Watch *watch;
    bool lacks_signature; /* its first superblock is gone, whatever the tools make of the rest */

    FsckState state;
    bool log_dropped; /* the log could not be replayed, so the last changes are lost */
    GString *output;  /* of the tools */
} Fsck;

void fsck_clear(Fsck *fsck);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fsck, fsck_clear)

/*
 * The type of a filesystem that has lost its first superblock, by what is left of it; FS_AUTO if
 * that cannot be told. `uuid` is the one that it had.
 */
Filesystem fsck_recognise(const Device *device, const char *uuid);

/* Writes nothing. It fails only if it cannot tell the state. */
bool fsck_check(Fsck *fsck, GError **error);

/* Repairs what a check finds, and fails unless a last check finds nothing. Not for btrfs. */
bool fsck_repair(Fsck *fsck, GError **error);
