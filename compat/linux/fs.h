/* SPDX-License-Identifier: MIT */
#pragma once

/* Both define the MS_ names, and they agree only in this order. */
#include <sys/mount.h>

#include_next <linux/fs.h>

/* Linux 5.15. */
#ifndef BLKGETDISKSEQ
#define BLKGETDISKSEQ _IOR(0x12, 128, __u64)
#endif
