/* SPDX-License-Identifier: MIT */
/* Running the tools of open-iscsi and multipath-tools. */
#pragma once

#include <berth/driver.h>

typedef struct Exit {
    int32_t status;
    const char *words; /* the first line of its complaint */
} Exit;

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* BERTH_DONE if the program exited, whatever its status. */
berth_status program_run(berth_call *call, const char *const *arguments, Exit *result);

/* The same with a time limit, after which it is killed and the outcome is BERTH_UNCERTAIN. */
berth_status program_run_within(berth_call *call, const char *const *arguments, uint32_t limit_ms,
                                Exit *result);

/* BERTH_DONE only if its status was 0. The message is "cannot GOAL: WORDS". */
berth_status program_require(berth_call *call, const char *const *arguments, const char *goal);
