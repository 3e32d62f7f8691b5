/* SPDX-License-Identifier: MIT */
/*
 * One node's dealings with etcd: a lease, a view of every key under the prefix that a watch keeps
 * up to date, and transactions that hold only if that view still does.
 *
 * Any failure ends the session, and the next starts with a new lease. So a transaction whose fate
 * is unknown cannot take effect later, provided that it was guarded by a key of the old lease.
 */
#pragma once

#include "base/json.h"
#include "daemon/timers.h"

/* etcd takes 128 operations in a transaction, and a few are needed for bookkeeping. */
enum { TXN_LIMIT = 120 };

typedef struct Session Session;

/* Embed it. Keys are without the prefix. */
typedef struct Viewer Viewer;
struct Viewer {
    /* `value` is NULL if the key has gone, and JSON null if it does not hold JSON. */
    void (*changed)(Viewer *viewer, const char *key, json_t *value);
    /* The view is of one revision again, or the session has ended. */
    void (*rested)(Viewer *viewer);
};

typedef enum TxnResult {
    TXN_DONE,
    TXN_OUTDATED, /* a guard did not hold, and the view has moved on since */
    TXN_UNKNOWN,  /* the session ended */
} TxnResult;

/* Embed it. It is told once the view shows the result, and never from within session_commit. */
typedef struct Writer Writer;
struct Writer {
    void (*written)(Writer *writer, TxnResult result);
};

typedef struct Txn Txn;

/* `settings` are those of the configuration's cluster group. It keeps trying to connect. */
Session *session_new(json_t *settings, Timers *timers, Viewer *viewer);

/* Writers that are waiting are told TXN_UNKNOWN. */
void session_free(Session *session);

/* Whether the view is being kept up, and the lease cannot have run out. */
bool session_is_open(const Session *session);

/* Whether every key has been read, in this session or an earlier one. */
bool session_has_read(const Session *session);

/* Why the last session ended; NULL while it is open, and until every endpoint has failed. */
const char *session_error(const Session *session);

/* When the key was last written; 0 if it does not exist. */
uint64_t session_revision(const Session *session, const char *key);

/* Whether the key is held by this session's lease. */
bool session_holds(const Session *session, const char *key);

Txn *txn_new(Session *session);

/* The transaction fails unless the key is as the view has it. */
void txn_guard(Txn *txn, const char *key);

/* Both take over `value`. Putting NULL removes the key. */
void txn_put(Txn *txn, const char *key, json_t *value);
void txn_put_leased(Txn *txn, const char *key, json_t *value);

/* Frees the transaction. The session must be open. */
void txn_commit(Txn *txn, Writer *writer);
