/* SPDX-License-Identifier: MIT */
/* Reads an object from JSON, by the table of keys that its kind has. */
#pragma once

#include "model/document.h"
#include "model/spec.h"

/* An object that is being read, with the JSON that it came from, so that errors can name lines. */
struct Draft {
    Spec *spec;
    const Document *document; /* NULL if it came from none */
    json_t *node;
    bool resolved; /* its driver has seen it, or there is none */
    bool broken;   /* it has errors; only its name and references can be relied on */
};

/* The reading of one Draft, as a kind's `read` function gets it. */
struct Reader {
    Draft *draft;
    Problems *problems;
    bool journal; /* internal keys are allowed */
};

/* Rows of a kind's table of keys. Each table starts with NAME_KEY, and has ORIGIN_KEYS. */
#define KEY(...) FIELD(Spec, __VA_ARGS__)
#define CHOICE_KEY(key, member, names) KEY(key, member, FIELD_CHOICE, .choices = (names))
#define INTERNAL_KEY(...) KEY(__VA_ARGS__, .internal = true)
#define NAME_KEY KEY("name", name, FIELD_NAME)
#define ORIGIN_KEYS                                                                                \
    INTERNAL_KEY("owner", owner, FIELD_CHOICE, .choices = owner_names),                            \
        INTERNAL_KEY("origin", origin, FIELD_CHOICE, .choices = origin_names)
#define ROOT_KEYS                                                                                  \
    KEY("root_uid", root_uid, FIELD_ID), KEY("root_gid", root_gid, FIELD_ID),                      \
        KEY("root_mode", root_mode, FIELD_MODE)
#define DRIVER_KEYS                                                                                \
    KEY("type", type, FIELD_INTERNED), KEY("params", params, FIELD_PACKED),                        \
        KEY("driver", driver, FIELD_NAME)

/* Reports an error in what is being read. `group` and `key` are as for draft_report. */
#define READER_REPORT(reader, group, key, ...)                                                     \
    draft_report((reader)->draft, (reader)->problems, SEVERITY_ERROR, group, key, __VA_ARGS__)

/* Reads `group` into the struct that `keys` describes. Each message starts with `prefix`. */
void reader_read_keys(const Reader *reader, json_t *group, const Field *keys, Record *record,
                      const char *prefix);

/* The `read` function of a kind that a driver serves. */
void reader_require_type(const Reader *reader);

/* Reports a problem with the object, at the line of `key` in `group`. `key` may be NULL. */
void draft_report(Draft *draft, Problems *problems, Severity severity, const json_t *group,
                  const char *key, const char *format, ...) G_GNUC_PRINTF(6, 7);

/* Makes `draft->spec` from `draft->node`, allowing only users' keys. It is NULL without a name. */
void schema_read(Draft *draft, Kind kind, Owner owner, Problems *problems);

/* These convert to and from the journal's form of an object, which has the internal keys too. */
json_t *spec_to_json(const Spec *spec);
Spec *spec_from_json(Kind kind, json_t *node, GError **error);
