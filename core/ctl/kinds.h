/* SPDX-License-Identifier: MIT */
/* What get and describe show of each kind of object. */
#pragma once

#include "base/error.h"
#include "ctl/show.h"

typedef enum FactFlag {
    FACT_COLUMN = 1U << 0U, /* in get's table */
    FACT_LINE = 1U << 1U,   /* in describe */
    FACT_SPARSE = 1U << 2U, /* its column is left out if no object has it */
    FACT_STATE = 1U << 3U,  /* coloured by its value */
    FACT_ERROR = 1U << 4U,  /* coloured as an error */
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
    bool declared; /* users make and delete them */
} KindView;

/* The last entry has a NULL name. */
extern const KindView all_kinds[];

extern const Fact mount_facts[];

/* Finds a kind by its singular or plural name. */
const KindView *kind_find(const char *name, GError **error);

/* A table with a row for each of the objects. */
void facts_print_columns(const Fact *facts, const json_t *objects, const char *indent);

/* A line for each fact that the object has. */
void facts_print_lines(const Fact *facts, const json_t *object);
