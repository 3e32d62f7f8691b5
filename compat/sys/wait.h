/* SPDX-License-Identifier: MIT */
#pragma once

#include_next <sys/wait.h>

/* glibc has it from 2.36. */
#if !HAVE_DECL_P_PIDFD
#define P_PIDFD ((idtype_t)3)
#endif
