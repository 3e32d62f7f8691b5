/* SPDX-License-Identifier: MIT */
/* The desired state: every accepted object, with the indexes that keep a change's cost its own. */
#pragma once

#include "model/spec.h"

typedef enum Index {
    INDEX_USERS,   /* a volume's or claim's name: the workloads and claims that name it */
    INDEX_CLASS,   /* a class's name: the volumes and claims of it */
    INDEX_TARGET,  /* a path: the workloads and orphaned claims with that `at` */
    INDEX_STORAGE, /* a device's identity: the volumes that are it */
    INDEX_CLAIM,   /* a claim's name: its binding */
    INDEX_COUNT
} Index;

#define DEFAULT_CLASS "default"

typedef struct Catalog Catalog;

Catalog *catalog_new(void);
void catalog_free(Catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* The class `default` as it is where the configuration has none, before a driver has seen it. */
Spec *built_in_class(void);

/* Each brings or takes its shorthand workload. */
void catalog_put(Catalog *catalog, const Spec *spec);
void catalog_remove(Catalog *catalog, Kind kind, const char *name);

/* `name` may be NULL. */
const Spec *catalog_find(const Catalog *catalog, Kind kind, const char *name);

/* From names to Specs. */
GHashTable *catalog_all(const Catalog *catalog, Kind kind);

/* The same Specs in name order; the array does not own them. */
GPtrArray *catalog_sorted(const Catalog *catalog, Kind kind);

/* NULL if there are none. A workload is there once for each mount that matches. */
const GPtrArray *catalog_lookup(const Catalog *catalog, Index index, const char *key);

/* `; did you mean "db"?`, or "". */
char *catalog_hint(const Catalog *catalog, Kind kind, const char *typed);

const Spec *catalog_binding_of(const Catalog *catalog, const char *claim);

/* The claim that the volume is bound to, orphaned or not. */
const Spec *catalog_claim_of(const Catalog *catalog, const char *volume);

/* The volume that the mount leads to; NULL while its claim is pending or lost. */
const Spec *catalog_volume_for(const Catalog *catalog, const MountSpec *mount);

/* The class that the claim asks for; NULL if it only names a volume. */
const char *claim_class(const Spec *claim);
