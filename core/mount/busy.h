/* SPDX-License-Identifier: MIT */
/*
 * Asks the kernel whether one file is in use. The answer names nobody, but includes the users that
 * /proc does not show: a descriptor in flight on a socket or registered with io_uring, a process in
 * another PID namespace, the kernel's NFS server. Each function returns EBUSY, 0 or another errno.
 */
#pragma once

#include "mount/fd.h"

/* Whether busy_regular_file() can tell on the filesystem that `fd` is on. Returns an errno. */
int busy_can_tell(int fd, bool *can_tell);

/* Whether anything has the file open or mapped. */
int busy_regular_file(int folder, const char *name, const struct statx *file);

/* Whether a socket is bound to the file, in any network namespace. */
int busy_socket(int folder, const char *name);
