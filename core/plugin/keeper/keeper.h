/* SPDX-License-Identifier: MIT */
/* The parts of berth-helper. main.c says what it is for. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* What helper-start.c asks for. */
typedef struct Orders {
    char *file;
    char **arguments, **environment;
    char *user; /* may be NULL */
    char *sign, *log, *record, *bell;
    uint32_t ready, flags; /* BERTH_READY_* and BERTH_HELPER_* */
    int64_t stop_us;       /* the time that each stage of a stop may take */
    int64_t deadline;      /* for being ready, in monotonic microseconds */
    bool unmanaged;        /* once it is ready, it is never signalled */
} Orders;

/* launch.c: starts the helper, with its output going to `log`. Returns its id, or -1. */
pid_t keeper_launch(const Orders *orders, int log, GError **error);

/* ready.c: what has been seen of the sign. */
typedef struct Readiness {
    const Orders *orders;
    struct stat earlier; /* BERTH_READY_FILE: what was there before the start */
    pid_t prober;        /* BERTH_READY_FUSE: the process that waits for the first answer */
    bool answered;       /* it has had one */
} Readiness;

/* Call the first before the helper starts. Neither waits. */
void readiness_begin(Readiness *readiness, const Orders *orders);
bool readiness_reached(Readiness *readiness);

/* What has not happened yet, as in "did not mount /x". For g_free. */
char *readiness_describe(const Readiness *readiness);
