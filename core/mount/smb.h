/* SPDX-License-Identifier: MIT */
/*
 * Identifying an SMB mount whose server may be away. Once a folder has been changed, the kernel
 * asks the server at the next statx, even with AT_STATX_DONT_SYNC, and a hard mount then waits.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/*
 * Says whether there may be SMB mounts, which is assumed at first. While there are none,
 * fd_identify saves a system call. Reading a mount table that has one turns this on again.
 */
void smb_expect(bool may_be_mounted);

/*
 * As fd_stat. But if the entry is the root of an SMB mount, the answer comes from /proc, and has
 * only its type, device, inode and mount.
 */
int fd_identify(int folder, const char *name, struct statx *found);
