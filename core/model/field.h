/* SPDX-License-Identifier: MIT */
/* One member of a struct, reached through a table: the only place that works with offsets. */
#pragma once

#include "model/value.h"

/* The struct that a table of Fields describes. */
typedef struct Record Record;

/* How a value is parsed. Each comment gives the C type of the member. */
typedef enum FieldType {
    FIELD_NAME,          /* char * */
    FIELD_TEXT,          /* char * */
    FIELD_PATH,          /* char * */
    FIELD_RELATIVE_PATH, /* char *; NULL for "." */
    FIELD_FLAG,          /* bool */
    FIELD_CHOICE,        /* an enum */
    FIELD_ID,            /* uint32_t */
    FIELD_MODE,          /* uint32_t */
    FIELD_SIZE,          /* uint64_t */
    FIELD_DURATION,      /* uint64_t */
    FIELD_TEXTS,         /* char **; NULL if empty */
    FIELD_OPTIONS,       /* char **; NULL if empty */
    FIELD_GROUP,         /* json_t *; NULL if empty */
    FIELD_IDS,           /* json_t *; NULL if empty */
    FIELD_MOUNTS,        /* checked to be a list, and otherwise left to the caller */
} FieldType;

/* A member's type and place. `choices` is for FIELD_CHOICE, and ends in NULL. */
typedef struct Field {
    FieldType type;
    size_t offset;
    const char *const *choices;
} Field;

/* Checks `value`, and stores it in the member. */
bool field_read(const Field *field, Record *record, json_t *value, GError **error);
/* The member as a new JSON value; field_dump appends the same as text. */
json_t *field_write(const Field *field, const Record *record);
void field_dump(const Field *field, const Record *record, GString *out);
bool field_equal(const Field *field, const Record *left, const Record *right);
