/* SPDX-License-Identifier: MIT */
/* The desired state: every accepted object, indexed so that a change need not scan them all. */
#pragma once

#include "model/spec.h"

/* The indexes for catalog_lookup. Each comment gives the key, and then what is found under it. */
typedef enum Index {
    INDEX_USERS,     /* a volume, claim or snapshot: the workloads and claims that name it */
    INDEX_CLASS,     /* a class's name: the volumes and claims of it */
    INDEX_TARGET,    /* a path: the workloads and orphaned claims with that `at` */
    INDEX_STORAGE,   /* a device's identity: the volumes on that device */
    INDEX_CLAIM,     /* a claim's name: its binding */
    INDEX_FROM,      /* a `from`: the claims and volumes that have it */
    INDEX_SNAPSHOTS, /* a volume's name: the snapshots of its present life */
    INDEX_SOURCE,    /* a claim's or volume's name: the snapshots listed under it, of any life */
    INDEX_ALIAS,     /* a name: the volumes with that alias */
    INDEX_GROWTH,    /* "": the claims and classes that have `grow` */
    INDEX_NODE,      /* a node's name: the cluster's workloads there */
    INDEX_HOLDERS,   /* "": the holder workloads that have an `at` */
    INDEX_COUNT
} Index;

#define DEFAULT_CLASS "default"

typedef struct Catalog Catalog;

Catalog *catalog_new(void);
void catalog_free(Catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* A new Spec of the class `default`, for a configuration without one. No driver has checked it. */
Spec *built_in_class(void);

/* These add or remove an object with its shorthand workload. The catalog takes a reference. */
void catalog_put(Catalog *catalog, const Spec *spec);
void catalog_remove(Catalog *catalog, Kind kind, const char *name);

/* The object, which the catalog owns; NULL if there is none, or if `name` is NULL. */
const Spec *catalog_find(const Catalog *catalog, Kind kind, const char *name);

/* The catalog's own table from names to Specs. */
GHashTable *catalog_all(const Catalog *catalog, Kind kind);

/* A new array of those Specs in name order; it holds no references to them. */
GPtrArray *catalog_sorted(const Catalog *catalog, Kind kind);

/* The Specs under `key`; NULL if none. A workload is there once for each mount that matches. */
const GPtrArray *catalog_lookup(const Catalog *catalog, Index index, const char *key);

/* The catalog's own table from each key of the index to what catalog_lookup gives for it. */
GHashTable *catalog_index(const Catalog *catalog, Index index);

/* `; did you mean "db"?`, or "", for g_free. */
char *catalog_hint(const Catalog *catalog, Kind kind, const char *typed);

/* The claim's binding, whose name is the volume's; NULL if the claim is not bound. */
const Spec *catalog_binding_of(const Catalog *catalog, const char *claim);

/* The claim that the volume is bound to, orphaned or not. */
const Spec *catalog_claim_of(const Catalog *catalog, const char *volume);

/* The volume that the claim is bound to; NULL while the claim is pending or lost. */
const Spec *catalog_volume_of(const Catalog *catalog, const char *claim);

/* The volume that the mount leads to; NULL for a snapshot, or a claim that is pending or lost. */
const Spec *catalog_volume_for(const Catalog *catalog, const MountSpec *mount);

/* The class that the claim asks for; NULL if it only names a volume. */
const char *claim_class(const Spec *claim);

/* The filesystem that the claim asks for, or else that of the class or volume. */
Filesystem claim_fs(const Spec *claim, const Spec *class);
