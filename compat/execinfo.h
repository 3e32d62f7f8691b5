/* SPDX-License-Identifier: MIT */
#pragma once

#ifdef __GLIBC__
#include_next <execinfo.h>
#else
#include <unwind.h>

/* musl has no backtrace(3), but the compiler's unwinder does the same job. */
typedef struct BacktraceFrames {
    void **frames;
    int count, most;
} BacktraceFrames;

static inline _Unwind_Reason_Code backtrace_add_frame(struct _Unwind_Context *context, void *data)
{
    BacktraceFrames *found = data;

    if (found->count == found->most)
        return _URC_END_OF_STACK;
    found->frames[found->count++] = (void *)_Unwind_GetIP(context);
    return _URC_NO_REASON;
}

static inline int backtrace(void **frames, int most)
{
    BacktraceFrames found = {frames, 0, most};

    (void)_Unwind_Backtrace(backtrace_add_frame, &found); /* it says only why it stopped */
    return found.count;
}
#endif
