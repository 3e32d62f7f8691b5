/* SPDX-License-Identifier: MIT */
/* What musl 1.2.5 lacks of statx(2), and of the names for modes. */
#pragma once

#include_next <sys/stat.h>

#ifndef ALLPERMS
#define ALLPERMS 07777
#endif

/* The kernel writes the mount's id into the first of the words that musl keeps spare. */
#if defined(STATX_TYPE) && !defined(STATX_MNT_ID)
#define STATX_MNT_ID 0x1000U
#define stx_mnt_id __pad1[0]
#endif

#ifndef STATX_ATTR_IMMUTABLE
#define STATX_ATTR_IMMUTABLE 0x10U
#define STATX_ATTR_APPEND 0x20U
#endif

#ifndef STATX_ATTR_MOUNT_ROOT
#define STATX_ATTR_MOUNT_ROOT 0x2000U
#endif
