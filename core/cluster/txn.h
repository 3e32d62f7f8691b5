/* SPDX-License-Identifier: MIT */
/* A transaction in etcd. It holds at most MOST_OPERATIONS writes, and no key twice. */
#pragma once

#include "cluster/gateway.h"
#include "cluster/session.h"

/* How a transaction ended. */
typedef enum TxnResult {
    TXN_DONE,
    TXN_OUTDATED, /* a guard did not hold, and the view has moved on since */
    TXN_REFUSED, /* session_refusal says why. This comes after a pause, so it can be tried again. */
    TXN_UNKNOWN, /* it may or may not have been applied: the session ended, or etcd ran full */
} TxnResult;

/*
 * Receives a transaction's result. It is called once the view shows that result, and
 * never from within txn_commit.
 */
typedef void TxnEnded(gpointer data, TxnResult result);

typedef struct Txn Txn;

/* An empty transaction. Only txn_commit frees it. */
Txn *txn_new(Session *session);

/* The transaction fails unless the key is as the view has it. */
void txn_guard(Txn *txn, const char *key);

/* It fails if any key that starts with `keys` has been written after that revision. */
void txn_guard_since(Txn *txn, const char *keys, uint64_t revision);

/*
 * Both take over `value`; NULL removes the key. A leased key goes when this session's lease does.
 */
void txn_put(Txn *txn, const char *key, json_t *value);
void txn_put_leased(Txn *txn, const char *key, json_t *value);

/* Removes every key that starts with `keys`. */
void txn_remove_all(Txn *txn, const char *keys);

/* As txn_put, but only if a guard fails. */
void txn_put_otherwise(Txn *txn, const char *key, json_t *value);

/* Sends the transaction, and takes it over. The session must be open. */
void txn_commit(Txn *txn, TxnEnded *ended, gpointer data);
