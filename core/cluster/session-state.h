/* SPDX-License-Identifier: MIT */
/* What the three parts of a session share: session.c has its lease, watch.c its view, and txn.c. */
#pragma once

#include "cluster/etcd.h"
#include "cluster/txn.h"

/* One watch: on the keys from `first` to the last that starts with `last`. */
typedef struct Feed {
    Session *session;
    const char *first, *last;
    uint64_t revision; /* up to which the view has its keys */
    bool created;
} Feed;

enum { MOST_FEEDS = 2 };

/* Events that are not in the view yet, because the keys that they give notice of are being read. */
typedef struct Batch {
    Session *session;
    json_t *events; /* NULL if there is no such batch */
    uint64_t revision;
    bool whole;      /* they are all the keys of the scope */
    json_t *fetches; /* the reads that are still to be made */
    json_t *fetched; /* the pairs that have been read */
    json_t *later;   /* the events that have come meanwhile */
} Batch;

struct Session {
    SessionSetup setup;
    const char *prefix;

    /* session.c */
    Etcd *etcd;
    Timer restart, renewal, expiry;
    size_t endpoint;
    unsigned failures;
    size_t misses; /* the endpoints that have failed since it was last open */
    bool open, broken;
    char *error;
    uint64_t lease;
    int64_t asked_at; /* when the lease, or its renewal, was requested */

    /* watch.c */
    GHashTable *keys; /* from a key to what is known of it */
    Scope scope, asked_scope;
    Feed feeds[MOST_FEEDS]; /* the first has the inbox */
    size_t feed_count;
    Batch batch;
    uint64_t highest, highest_before_read;
    bool gone_back;
    unsigned reads;
    uint64_t updates; /* counts the batches that have changed the view */

    /* txn.c */
    GQueue txns;
    char *refusal;
    int64_t refused_at;
};

uint64_t session_lease_ms(const Session *session);

/* Ends the session if there is a failure. Returns whether it is still usable. */
bool session_check(Session *session, const EtcdFailure *failure);
void session_fail(Session *session, const char *why);

/* Called once all the watches are in place. */
void session_opened(Session *session);

/* Reads the keys of the scope that is asked for, and then watches them. */
void watch_start(Session *session);

/* Drops what has come for the view, and is not in it yet. */
void watch_stop(Session *session);

/* Whether the view has what happened to the key up to that revision, or never will. */
bool watch_has_reached(const Session *session, const char *key, uint64_t revision);

/* Ends the transactions whose results the view now shows; and all of them, as unknown. */
void txns_settle(Session *session);
void txns_abandon(Session *session);

/* Whether a transaction has waited for its result for longer than the lease. */
bool txns_are_overdue(const Session *session);
