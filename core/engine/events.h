/* SPDX-License-Identifier: MIT */
/* The numbered events of one run of the daemon: logged, published, and kept for replay. */
#pragma once

#include "base/json.h"

enum { FEWEST_EVENTS_KEPT = 4000, EVENTS_PER_MOUNT = 5, MOST_EVENTS_KEPT = 50000 };

typedef struct EventLog EventLog;

EventLog *event_log_new(void);
void event_log_free(EventLog *log);

/* Records an event. `kind` and `type` must be static. `name` may be "". */
void event_log_put(EventLog *log, const char *kind, const char *name, const char *type,
                   bool warning, const char *message);

/* The next few events that are new since the last flush, as a message; NULL if there are none. */
json_t *event_log_take_new(EventLog *log);

/* Writes what is new to standard error, and drops the oldest events if there are too many. */
void event_log_flush(EventLog *log);

/* Raises the number of events kept to suit this many mounts. It is never lowered. */
void event_log_fit(EventLog *log, guint mounts);

/*
 * The result of the `events` command: those after number `since`, or all that are kept if `stream`
 * names another run of the daemon. `stream` may be NULL.
 */
json_t *event_log_replay(const EventLog *log, const char *stream, uint64_t since);

/* What an event is about. */
typedef struct EventSubject {
    const char *kind, *name;
} EventSubject;

/* The last few events about any of the subjects. One whose name is NULL has none. */
json_t *event_log_recent(const EventLog *log, const EventSubject *subjects, size_t subject_count);
