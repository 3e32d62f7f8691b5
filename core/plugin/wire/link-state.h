/* SPDX-License-Identifier: MIT */
/* The inside of a Link, which link.c, pump.c and ask.c share. */
#pragma once

#include "plugin/wire/launch.h"
#include "plugin/wire/link.h"

/* A process that does not answer a sync for so long is killed. */
enum { SILENCE_MS = 5000 };

/* A call that waits for its reply. It lives on its thread's stack. */
typedef struct Pending {
    uint32_t id;
    bool pure;
    bool has_secret;
    int64_t sent_at;
    GCond changed;
    GQueue requests; /* of ServiceRequest */
    json_t *reply;
} Pending;

struct Link {
    Launch launch;
    int wake; /* an eventfd that ends the owner's wait */

    GMutex lock; /* guards the fields below */
    GCond turn;  /* a call has ended, or the process has */
    GPtrArray *peers;
    uint64_t accepted; /* how many connections there have been */
    Peer *calls, *events;

    uint64_t asked;     /* how many requests have been sent */
    GPtrArray *pending; /* of Pending */
    GQueue requests;    /* of ServiceRequest: those that belong to no call */
    unsigned unanswered;

    uint32_t describe_id, sync_id; /* 0 unless such a request is under way */
    json_t *description;
    bool serial; /* it answers nothing while it works on a call */
    int64_t start_ms;

    /* Monotonic times: the last sync; when it must have answered, and exited; or 0. */
    int64_t synced_at, answer_by, exit_by;
    int64_t held_until; /* a debugger had it lately, so it is not killed before then */
    uint64_t syncs, seen;
    uint64_t heard;     /* the number of its last notice that came in order */
    bool missed_notice; /* so a sync is due */

    char *kill_reason;
    bool at_fault;
    char *cause; /* set once the process has been reaped */
};

/* All of these need the lock. */

/* Sends the request with the next id, which it returns. */
uint32_t link_send(Link *link, json_t *request);
void link_send_answer(Link *link, ServiceRequest *request, json_t *answer);
void link_send_sync(Link *link);

/* Kills the process for what it sent, or did not send. */
void link_blame(Link *link, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Likewise for being late, unless a debugger holds it. It adds what the process left unfinished. */
void link_blame_silence(Link *link, const char *what);

/* Whether a call is under way that may do I/O. */
const Pending *link_find_work(const Link *link);
