/* SPDX-License-Identifier: MIT */
/*
 * Identifying an SMB mount whose server may be away. Once a folder has been changed, the kernel
 * asks the server at the next statx, even with AT_STATX_DONT_SYNC, and a hard mount then waits.
 */
#pragma once

#include <sys/stat.h>

/*
 * As fd_stat. But if the entry is the root of an SMB mount, the answer comes from /proc, and has
 * only its type, device, inode and mount.
 */
int fd_identify(int folder, const char *name, struct statx *found);
