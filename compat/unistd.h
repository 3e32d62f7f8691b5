/* SPDX-License-Identifier: MIT */
#pragma once

#include_next <unistd.h>

/* musl does not have it. */
#ifndef TEMP_FAILURE_RETRY
#include <errno.h>
#define TEMP_FAILURE_RETRY(call)                                                                   \
    __extension__({                                                                                \
        long outcome_ = 0;                                                                         \
        while ((outcome_ = (long)(call)) == -1 && errno == EINTR)                                  \
            continue;                                                                              \
        outcome_;                                                                                  \
    })
#endif

/* glibc has it from 2.34, and musl does not. */
#ifndef HAVE_CLOSE_RANGE
#include <linux/close_range.h>
#include <sys/syscall.h>

static inline int close_range(unsigned first, unsigned last, int flags)
{
    return (int)syscall(SYS_close_range, first, last, flags);
}
#endif
