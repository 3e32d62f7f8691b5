/* SPDX-License-Identifier: MIT */
/* Opening and examining paths safely. The caller frees returned strings. */
#pragma once

#include "base/error.h"
#include "base/fd.h"
#include "model/observed.h"

#include <dirent.h>
#include <linux/openat2.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* openat2 with close-on-exec: -1 and errno on failure. */
int fd_open(int folder, const char *path, int flags, uint64_t resolve);

/* "/proc/self/fd/FD", with "/NAME" appended unless `name` is NULL. */
char *fd_path(int fd, const char *name);

/* Tells fd_path() that the process has made /proc/self/fd its root folder. */
void fd_folder_is_root(void);

/* The path of `fd`, as the kernel reports it; NULL on failure. */
char *fd_real_path(int fd);

/* The full path of the entry `name` in `folder`, for use in a message. */
char *fd_entry_path(int folder, const char *name);

/* statx that follows no link and asks no server. `name` may be "". Returns 0 or an errno. */
int fd_stat(int folder, const char *name, struct statx *found);

/* The same, but it follows links. */
int path_stat(const char *path, struct statx *found);

/* The mount that an examined file is on, and whether the file is the root of that mount. */
MountId mount_id_of(const struct statx *found);
bool is_mount_root(const struct statx *found);
