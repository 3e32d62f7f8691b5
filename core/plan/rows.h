/* SPDX-License-Identifier: MIT */
/* The state as the journal's rows, and back. docs/journal.md describes them. */
#pragma once

#include "model/change.h"
#include "plan/state.h"

/* The row of `meta` that says why the journal cannot be trusted. */
#define META_DAMAGED "damaged"

/* One row of the journal, to be written or as read. */
typedef struct Row {
    const char *table;
    char *key;
    char *value; /* JSON; NULL removes the row */
} Row;

/* The rows of one transaction, or of the whole journal. */
typedef struct Batch {
    GPtrArray *rows;
    bool durable; /* it must outlast a power cut, which mounts alone need not */
} Batch;

/* `table` is a Kind or a Table. */
const char *table_name(unsigned table);

Batch *batch_new(void);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

/* Copies `key` and `value`, but not `table`, which must be static. */
void batch_add(Batch *batch, const char *table, const char *key, const char *value);

/* A storage's row, which a cluster keeps in etcd too. NULL if nothing is known of it. */
json_t *storage_to_json(const Storage *storage);
bool storage_from_json(Storage *storage, const json_t *row, GError **error);

/* A new batch of every unsaved row, and of the edits of `change`, which may be NULL. */
Batch *rows_collect(const World *world, const Change *change);

/* Fails if a row of the batch would not load again. */
bool rows_check(const Batch *batch, GError **error);

/* Marks every row as saved. Call it once the batch is committed. */
void rows_saved(World *world);

/* Fills a new world from the whole journal. Mounts end with the boot that made them. */
bool rows_load(World *world, const Batch *batch, const char *boot, GError **error);

/* Drops the rows that rows_load would refuse. */
void rows_sift(Batch *batch);
