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
#include "base/timer.h"

/* etcd takes 128 operations in a transaction, and a few are needed for bookkeeping. */
enum { TXN_LIMIT = 120 };

typedef struct Session Session;

/*
 * Is told of a change to the view. `key` is without the prefix. `value` is NULL if the key has
 * gone, and JSON null if it does not hold JSON.
 */
typedef void KeyChanged(gpointer data, const char *key, json_t *value);

/* Is called after a batch of changes, when the view is consistent, and when the session ends. */
typedef void ViewSettled(gpointer data);

/* How a transaction ended. */
typedef enum TxnResult {
    TXN_DONE,
    TXN_OUTDATED, /* a guard did not hold, and the view has moved on since */
    TXN_UNKNOWN,  /* the session ended, so it may or may not have been applied */
} TxnResult;

/*
 * Receives a transaction's result. It is called once the view shows that result, and
 * never from within txn_commit.
 */
typedef void TxnEnded(gpointer data, TxnResult result);

typedef struct Txn Txn;

/* `settings` are those of the configuration's cluster group, and must outlive the session. It keeps
 * trying to connect. */
Session *session_new(const json_t *settings, KeyChanged *changed, ViewSettled *settled,
                     gpointer data);

/* Pending transactions end with TXN_UNKNOWN. */
void session_free(Session *session);

/* Whether the view is being kept up, and the lease cannot have run out. */
bool session_is_open(const Session *session);

/* Whether every key has been read, in this session or an earlier one. */
bool session_has_read(const Session *session);

/* Why the last session ended; NULL while it is open, and until every endpoint has failed. */
const char *session_error(const Session *session);

/* The revision at which the key was last written; 0 if it does not exist. */
uint64_t session_revision(const Session *session, const char *key);

/* Whether the key is held by this session's lease. */
bool session_holds(const Session *session, const char *key);

/* An empty transaction. Only txn_commit frees it. */
Txn *txn_new(Session *session);

/* The transaction fails unless the key is as the view has it. */
void txn_guard(Txn *txn, const char *key);

/*
 * Both take over `value`; NULL removes the key. A leased key goes when this session's lease does.
 */
void txn_put(Txn *txn, const char *key, json_t *value);
void txn_put_leased(Txn *txn, const char *key, json_t *value);

/* Sends the transaction, and takes it over. The session must be open. */
void txn_commit(Txn *txn, TxnEnded *ended, gpointer data);
