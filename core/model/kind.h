/* SPDX-License-Identifier: MIT */
/* The kinds of object, and what sets each apart. */
#pragma once

#include <stdbool.h>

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
    KIND_COUNT
} Kind;

typedef struct KindInfo {
    const char *name, *plural;
    unsigned rank;   /* unique; objects refer only to kinds of a lower rank */
    bool applicable; /* `berthctl apply` takes it, and not only the configuration */
    bool deletable;  /* `berthctl delete` takes it */
    bool shareable;  /* it can be the cluster's, and is then kept in etcd */
} KindInfo;

const KindInfo *kind_info(Kind kind);
const char *kind_name(Kind kind);

/* The kind of that name, in the singular. KIND_COUNT if there is none, or if `name` is NULL. */
Kind kind_named(const char *name);

/* All KIND_COUNT kinds, the lowest rank first. Objects are loaded so, and deleted in reverse. */
const Kind *kinds_by_rank(void);
