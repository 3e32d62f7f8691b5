/* SPDX-License-Identifier: MIT */
/* The keys of every kind of object, declared once: reading, writing and comparing follow from it.
 */
#pragma once

#include "model/document.h"
#include "model/spec.h"

/* An object that is being read, with the JSON that it came from, so that errors can name lines. */
typedef struct Draft {
    Spec *spec;
    const Document *document; /* NULL if it came from none */
    json_t *node;
    bool broken; /* it has errors; only its name and references can be relied on */
} Draft;

/* Reports a problem with the object, at the line of `key` in `group`. `key` may be NULL. */
void draft_report(Draft *draft, Problems *problems, Severity severity, const json_t *group,
                  const char *key, const char *format, ...) G_GNUC_PRINTF(6, 7);

/* Makes `draft->spec` from `draft->node`, allowing only users' keys. It is NULL without a name. */
void schema_read(Draft *draft, Kind kind, Owner owner, Problems *problems);

/* These convert to and from the journal's form of an object, which has the internal keys too. */
json_t *spec_to_json(const Spec *spec);
void spec_dump(const Spec *spec, GString *out);
Spec *spec_from_json(Kind kind, json_t *node, GError **error);

/* A copy that may be changed until it is shared. */
Spec *spec_copy(const Spec *spec);

/* Compares every key, but not the place in the files. */
bool spec_equal(const Spec *left, const Spec *right);

/* The names of the users' keys in which the two differ, as a JSON array. */
json_t *spec_differences(const Spec *left, const Spec *right);
