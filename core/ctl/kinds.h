/* SPDX-License-Identifier: MIT */
/* What get and describe show of each kind of object. Each has its file in ctl/kinds/. */
#pragma once

#include "base/error.h"
#include "ctl/show.h"

/* Where a field is shown, and how. */
typedef enum FactFlag {
    FACT_COLUMN = 1U << 0U, /* in get's table */
    FACT_LINE = 1U << 1U,   /* in describe */
    FACT_SPARSE = 1U << 2U, /* its column is left out if no object has it */
    FACT_STATE = 1U << 3U,  /* coloured by its value */
    FACT_ERROR = 1U << 4U,  /* coloured as an error */
    FACT_LINES = 1U << 5U,  /* its line breaks are kept, as they are in an error */
    FACT_BOTH = FACT_COLUMN | FACT_LINE,
    FACT_STATUS = FACT_BOTH | FACT_STATE,
    FACT_TROUBLE = FACT_BOTH | FACT_SPARSE | FACT_ERROR,
} FactFlag;

/* One field of an object, and how to show it. The last of a list has a NULL label. */
typedef struct Fact {
    const char *label;
    const char *key;
    Show *show;
    unsigned flags; /* of FactFlag */
} Fact;

/* One kind of object, with the fields that are shown of it. */
typedef struct KindView {
    const char *name, *plural;
    const Fact *facts;
    bool deletable; /* `berthctl delete` takes it */
} KindView;

extern const KindView volume_view, claim_view, class_view, workload_view, snapshot_view,
    driver_view, attachment_view, node_view, pool_view;

/* What `get` takes in place of a kind. */
#define EVERY_KIND "all"

/* A volume's or claim's `usage`: in short, in full, and its inodes. */
Show show_used, show_space, show_inodes;

/* Its `health`, if that needs attention; and its driver's `facts`, one on a line. */
Show show_ill_health, show_facts;

/* The table of kinds, which ends in NULL. */
extern const KindView *const all_kinds[];

/* What is shown of each mount of a workload. */
extern const Fact mount_facts[];

/* Finds a kind by its singular or plural name. */
const KindView *kind_find(const char *name, GError **error);

/* A table with a row for each of the objects. */
void facts_print_columns(const Fact *facts, const json_t *objects, const char *indent);

/* A line for each fact that the object has. */
void facts_print_lines(const Fact *facts, const json_t *object);
