/* SPDX-License-Identifier: MIT */
/* What the kernel says of the topmost mount at one path, for comparing it with another. */
#pragma once

#include "base/error.h"
#include "model/observed.h"

/* Its strings are its own. Initialise it with zeros. */
typedef struct LiveMount {
    MountId id;
    char *type, *source;
    char *root; /* within its filesystem */
    bool read_only;
    bool filesystem_read_only; /* so that no other mount of it can write either */
} LiveMount;

void live_mount_clear(LiveMount *mount);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LiveMount, live_mount_clear)

/* Fails if nothing is mounted at the path. */
bool live_mount_read(const char *path, LiveMount *mount, GError **error);

/* Whether the two have the same type, source and root. */
bool live_mount_same_source(const LiveMount *left, const LiveMount *right);

/* Like "/dev/sdb1 (ext4)" or "/www of /dev/sdb1 (ext4)", for g_free. */
char *live_mount_describe(const LiveMount *mount);
