/* SPDX-License-Identifier: MIT */
/* The command line that mount(8) passes to mount.berth. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct MountArgs {
    char *name; /* of a volume or claim */
    char *at;   /* the mount point: absolute, with symbolic links resolved */
    char *sub_path, *run_dir;
    uint64_t timeout_ms;
    bool read_only, nofail;
    bool at_boot; /* berthd may not have started yet, so wait for it */
    gboolean fake, verbose, version;
} MountArgs;

/* `args` must start zeroed, and be cleared even on failure. Exits after --help. */
bool mount_args_parse(int argc, char **argv, MountArgs *args, GError **error);

void mount_args_clear(MountArgs *args);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MountArgs, mount_args_clear)
