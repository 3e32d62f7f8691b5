/* SPDX-License-Identifier: MIT */
/* The system calls that are newer than glibc 2.31. */
#pragma once

#include_next <sys/syscall.h>

/* From open_tree on, the calls come in the same order on every architecture. */
#ifndef SYS_close_range
#define SYS_close_range (SYS_open_tree + 8)
#endif
#ifndef SYS_openat2
#define SYS_openat2 (SYS_open_tree + 9)
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd (SYS_open_tree + 10)
#endif
#ifndef SYS_faccessat2
#define SYS_faccessat2 (SYS_open_tree + 11)
#endif
#ifndef SYS_mount_setattr
#define SYS_mount_setattr (SYS_open_tree + 14)
#endif
#ifndef SYS_quotactl_fd
#define SYS_quotactl_fd (SYS_open_tree + 15)
#endif
