/* SPDX-License-Identifier: MIT */
/* The table of kinds. */
#include "model/kind.h"

#include <stdlib.h>

static const KindInfo *const kinds[KIND_COUNT] = {
    [KIND_NODE] = &node_kind,         [KIND_SERVICE] = &service_kind,
    [KIND_DRIVER] = &driver_kind,     [KIND_CLASS] = &class_kind,
    [KIND_VOLUME] = &volume_kind,     [KIND_CLAIM] = &claim_kind,
    [KIND_BINDING] = &binding_kind,   [KIND_WORKLOAD] = &workload_kind,
    [KIND_SNAPSHOT] = &snapshot_kind,
};

const KindInfo *kind_info(Kind kind)
{
    return kinds[kind];
}

const char *kind_name(Kind kind)
{
    return kinds[kind]->name;
}

Kind kind_named(const char *name)
{
    Kind kind = 0;

    while (kind < KIND_COUNT && g_strcmp0(kinds[kind]->name, name) != 0)
        kind++;
    return kind;
}

static int rank_order(const void *left, const void *right)
{
    return (int)kinds[*(const Kind *)left]->rank - (int)kinds[*(const Kind *)right]->rank;
}

static gpointer sort_kinds(gpointer sorted)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        ((Kind *)sorted)[kind] = kind;
    qsort(sorted, KIND_COUNT, sizeof(Kind), rank_order);
    return sorted;
}

const Kind *kinds_by_rank(void)
{
    static GOnce once = G_ONCE_INIT;
    static Kind sorted[KIND_COUNT];

    return g_once(&once, sort_kinds, sorted);
}
