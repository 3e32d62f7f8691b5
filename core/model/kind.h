/* SPDX-License-Identifier: MIT */
/* The kinds of object, and what sets each apart. Each has its file in model/kinds/. */
#pragma once

#include "model/field.h"
#include "model/problems.h"

/* The order of these means nothing, and their numbers are never stored. */
typedef enum Kind {
    KIND_NODE,
    KIND_SERVICE,
    KIND_DRIVER,
    KIND_CLASS,
    KIND_VOLUME,
    KIND_CLAIM,
    KIND_BINDING,
    KIND_WORKLOAD,
    KIND_SNAPSHOT,
    KIND_COUNT
} Kind;

typedef struct Change Change;
typedef struct Checker Checker;
typedef struct Draft Draft;
typedef struct Edit Edit;
typedef struct Reader Reader;
typedef struct Spec Spec;

/* One kind's properties and functions. Any of the functions may be NULL. */
typedef struct KindInfo {
    const char *name, *plural;
    unsigned rank;               /* unique; objects refer only to kinds of a lower rank */
    bool applicable;             /* `berthctl apply` takes it, and not only the configuration */
    bool deletable;              /* `berthctl delete` takes it */
    bool shareable;              /* it can be the cluster's, and is then kept in etcd */
    bool unique;                 /* there is at most one, whatever its name */
    const char *const *sections; /* the keys that declare it in a file; NULL if Berth makes it */
    const Field *keys;           /* its members; the first is the name */

    /* For a kind whose section is one group and not a list: what reads it, and a sample. */
    void (*read_group)(Draft *draft, const char *section, Problems *problems);
    const char *sample;

    /* Sets the members whose default is not zero. */
    void (*set_defaults)(Spec *spec);
    /* Whether the journal may have this name, which no user can declare. */
    bool (*is_own_name)(const char *name);
    /* Reads and checks what the keys' types leave open. */
    void (*read)(const Reader *reader);
    /* Brings other objects in line with one that was declared or changed. */
    void (*propagate)(Change *change, const Edit *edit);
    /* Deals with an object that has left the files. Without it, the object is removed. */
    void (*withdraw)(Change *change, const Spec *spec);
    /* Deletes the object, or returns why not. Without it, the object is removed. */
    const char *(*delete)(Change *change, const Spec *spec);
    /* Adds the edit to a list of changes, if users see it as something else or not at all. */
    void (*list_edit)(GPtrArray *changes, const Change *change, const Edit *edit);
    /* Checks a creation, update or removal against the rest of the catalog. */
    void (*check)(const Checker *checker, const Edit *edit);
    /* Warns about an object that was declared again unchanged. */
    void (*check_kept)(const Checker *checker, const Spec *spec);
} KindInfo;

extern const KindInfo node_kind, service_kind, driver_kind, class_kind, volume_kind, claim_kind,
    binding_kind, workload_kind, snapshot_kind;

/* The kind's row of the table, and its name in the singular. */
const KindInfo *kind_info(Kind kind);
const char *kind_name(Kind kind);

/* The kind of that name, in the singular. KIND_COUNT if there is none, or if `name` is NULL. */
Kind kind_named(const char *name);

/* All KIND_COUNT kinds, the lowest rank first. Objects are loaded so, and deleted in reverse. */
const Kind *kinds_by_rank(void);
