/* SPDX-License-Identifier: MIT */
/* The pools that the classes provision from: what is promised of each, and how full it is. */
#pragma once

#include "api/meters.h"
#include "api/private.h"
#include "base/prometheus.h"

/* One pool, as one driver names it. */
typedef struct StoragePool {
    char *name;
    const char *driver;
    GPtrArray *classes; /* their names, sorted */
    const Meter *meter;
    uint64_t promised;    /* to its volumes, and to the claims that are about to get one */
    uint64_t provisioned; /* of that, to the volumes that have been made */
    unsigned volumes;
    bool thin;     /* one of its classes or volumes is */
    bool has_thin; /* it has a volume that is */
    bool in_use;   /* one of its volumes is staged */
} StoragePool;

/* The StoragePools by name, as last read. Free the array before returning to the main loop. */
GPtrArray *pools_list(const Server *server);

/* Its figures; NULL if it could not be read. */
const struct berth_pool *pool_figures(const StoragePool *pool);

/* Whether the data or the metadata is over 90% full. */
bool pool_data_is_low(const struct berth_pool *figures);
bool pool_metadata_is_low(const struct berth_pool *figures);

/* What is wrong with the pool, for g_free; or NULL. */
char *pool_explain(const StoragePool *pool);

/* The pool as `get` shows it. */
json_t *pool_view(const StoragePool *pool);

/* Has the pools read, and calls `next`. Unless it is `patient`, it settles for older figures. */
void pools_read_then(Server *server, Request *request, bool patient, Handler *next);

/* Has the pools read that the manifest's classes and claims draw on. */
void pools_await(Server *server, const Manifest *manifest, MeterWait *wait);

/* Warns of each of those pools that is promised more than it has. The change must be in force. */
void pools_warn(const Server *server, const Manifest *manifest, Problems *problems);

/* pool-metrics.c: adds the pools' families. */
void pools_write_metrics(const Server *server, Page *page);
