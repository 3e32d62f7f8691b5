/* SPDX-License-Identifier: MIT */
/*
 * One node's dealings with etcd: a lease, a view of keys that watches keep up to date, and
 * transactions that hold only if that view still does.
 *
 * Any failure but a refusal ends the session, and the next starts with a new lease. So a
 * transaction whose fate is unknown cannot take effect later, provided that it was guarded by a key
 * of the old lease.
 */
#pragma once

#include "base/json.h"
#include "base/timer.h"

typedef struct Session Session;

/* Which keys the view has. */
typedef enum Scope {
    SCOPE_NODE,    /* the common keys, the node's inbox, and the keys that it has notices of */
    SCOPE_CLUSTER, /* all */
} Scope;

/*
 * Is told of a change to the view. `key` is without the prefix. `value` is NULL if the key has
 * gone or has left the scope, and JSON null if it does not hold JSON.
 */
typedef void KeyChanged(gpointer data, const char *key, json_t *value);
/* Is called after a batch of changes, when the view is consistent, and when the session ends. */
typedef void ViewSettled(gpointer data);

/* What a session is made from. All of it must outlive the session. */
typedef struct SessionSetup {
    const json_t *settings; /* those of the configuration's cluster group */
    const char *inbox;      /* the start of the keys in this node's */
    KeyChanged *changed;
    ViewSettled *settled;
    gpointer data; /* for both */
} SessionSetup;

/* It keeps trying to connect. */
Session *session_new(const SessionSetup *setup, Scope scope);

/* Pending transactions end with TXN_UNKNOWN. */
void session_free(Session *session);

/* Whether the view is being kept up, and the lease cannot have run out. */
bool session_is_open(const Session *session);

/* Why the last session ended; NULL while it is open, and until every endpoint has failed. */
const char *session_error(const Session *session);

/* Why etcd last refused a transaction; and whether it did so in the last few seconds. */
const char *session_refusal(const Session *session);
bool session_is_refused(const Session *session);

/*
 * Has the keys of that scope read, which costs no lease. The session goes to SCOPE_CLUSTER by
 * itself if the cluster has no inboxes.
 */
void session_ask_scope(Session *session, Scope scope);
Scope session_asked_scope(const Session *session);

/* The scope that the view has now. */
Scope session_scope(const Session *session);

/* How often all keys of the scope have been read, in this session and in earlier ones. */
unsigned session_reads(const Session *session);

/* The revision at which the key was last written; 0 if it is not in the view. */
uint64_t session_revision(const Session *session, const char *key);

/* The revision of etcd that the view shows: of all its keys but the common ones, and of those. */
uint64_t session_view_revision(const Session *session);
uint64_t session_common_revision(const Session *session);

/* The highest revision that etcd has named, and whether the last read found it lower.
 */
uint64_t session_highest_revision(const Session *session);
bool session_has_gone_back(const Session *session);
void session_forget_history(Session *session);

/* Whether the key is held by this session's lease. */
bool session_holds(const Session *session, const char *key);
