/* SPDX-License-Identifier: MIT */
/*
 * A stuck device or filesystem can hold a process where not even SIGKILL ends it. So whatever
 * touches a volume runs in a child, which berthctl can abandon. The child has none of berthctl's
 * output open, or a pipe from berthctl would never end.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

enum { WATCHDOG_TEXT_SIZE = 256 };

/* What the child is at. */
typedef struct Activity {
    char subject[WATCHDOG_TEXT_SIZE], volume[WATCHDOG_TEXT_SIZE], doing[WATCHDOG_TEXT_SIZE];
} Activity;

typedef enum WatchdogEnd {
    WATCHDOG_FINISHED,
    WATCHDOG_HUNG,
    WATCHDOG_ABANDONED, /* at a second signal */
    WATCHDOG_FAILED,    /* with `error` set */
} WatchdogEnd;

/* Embed it. `work` runs in the child, and `hear` here, for each of its watchdog_send(). */
typedef struct Watchdog Watchdog;
struct Watchdog {
    void (*work)(Watchdog *watchdog);
    void (*hear)(Watchdog *watchdog, json_t *message);
    uint64_t limit_ms; /* from one watchdog_reset() to the next */
    Activity last;     /* set when the child has gone */
};

/* From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE only set watchdog_is_interrupted(). */
bool watchdog_catch_signals(GError **error);
bool watchdog_is_interrupted(void);

WatchdogEnd watchdog_run(Watchdog *watchdog, GError **error);

/* For the child; elsewhere these do nothing. Pause it for a wait that has a limit of its own. */
void watchdog_send(const json_t *message);
void watchdog_name(const char *subject, const char *volume);
void watchdog_reset(const char *format, ...) G_GNUC_PRINTF(1, 2);
void watchdog_pause(void);
