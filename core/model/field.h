/* SPDX-License-Identifier: MIT */
/*
 * The members of a struct, declared once in a table. Reading, writing, comparing, copying and
 * freeing follow from it. This is the only place that works with offsets.
 */
#pragma once

#include "model/value.h"

/* The struct that a table of Fields describes. */
typedef struct Record Record;

/* How a value is parsed. Each comment gives the C type of the member. */
typedef enum FieldType {
    FIELD_NAME,          /* char * */
    FIELD_INTERNED,      /* const char *: a name that many objects have, from g_intern_string */
    FIELD_TEXT,          /* char * */
    FIELD_PATH,          /* char * */
    FIELD_RELATIVE_PATH, /* char *; NULL for "." */
    FIELD_SNAPSHOT,      /* char *: SOURCE@NAME */
    FIELD_SOURCE,        /* char *: a name, SOURCE@NAME or a path */
    FIELD_FLAG,          /* bool */
    FIELD_CHOICE,        /* an enum */
    FIELD_ID,            /* uint32_t */
    FIELD_MODE,          /* uint32_t */
    FIELD_NUMBER,        /* uint64_t */
    FIELD_SIZE,          /* uint64_t */
    FIELD_AMOUNT,        /* Amount */
    FIELD_DURATION,      /* uint64_t */
    FIELD_TEXTS,         /* char **; NULL if empty */
    FIELD_OPTIONS,       /* char **; NULL if empty */
    FIELD_GROUP,         /* json_t *; NULL if empty */
    FIELD_PACKED,        /* char *: a group, as base/packed.h keeps it */
    FIELD_IDS,           /* json_t *; NULL if empty */
    FIELD_LIST,   /* GPtrArray * of structs with `members`; the kind's `read` makes the items */
    FIELD_STRUCT, /* a pointer to a struct with `members`, which is read by its owner */
    FIELD_VOLUME, /* Spec * */
    FIELD_TYPE_COUNT
} FieldType;

/* One member, and the key that stands for it. The last of a table has a NULL name. */
typedef struct Field {
    const char *name;
    size_t offset, size;
    FieldType type;
    bool internal;               /* only the journal has it */
    const char *const *choices;  /* for FIELD_CHOICE; ends in NULL */
    const struct Field *members; /* for a list's items or a struct: the table, and its size */
    size_t item_size;
} Field;

/* A row of a table. The last arguments are the type, and then any other members by name. */
#define FIELD(Type, key, member, ...)                                                              \
    {                                                                                              \
        .name = (key), .offset = offsetof(Type, member), .size = sizeof(((Type *)NULL)->member),   \
        .type = __VA_ARGS__                                                                        \
    }

#define FOR_EACH_FIELD(field, fields)                                                              \
    for (const Field *(field) = (fields); (field)->name != NULL; (field)++)

/* Checks `value`, and stores it in the member. */
bool field_read(const Field *field, Record *record, json_t *value, GError **error);

/* Whether the member is the same in both. A NULL `right` stands for a struct of zeros. */
bool field_equal(const Field *field, const Record *left, const Record *right);
bool fields_equal(const Field *fields, const Record *left, const Record *right);

/* Appends a JSON object of the members that differ from `defaults`, which may be NULL. */
void fields_dump(const Field *fields, const Record *record, const Record *defaults, GString *out);

/* Turns a struct that was copied by assignment into one that owns its members. */
void fields_duplicate(const Field *fields, Record *record);

/* Frees the members, but not the struct. */
void fields_clear(const Field *fields, Record *record);
