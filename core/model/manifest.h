/* SPDX-License-Identifier: MIT */
/* The objects read from one or more documents, before they are merged into the catalog. */
#pragma once

#include "model/schema.h"

/* What one owner declares in one request, or in all the configuration files. */
typedef struct Manifest {
    Owner owner;
    GPtrArray *documents;
    GPtrArray *drafts;             /* of Draft, in the order written */
    GHashTable *names[KIND_COUNT]; /* to Draft */
    bool incomplete;               /* objects may be missing, so references are not checked */
} Manifest;

enum { OBJECT_LIMIT = 200000 };

Manifest *manifest_new(Owner owner);
void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)

/* Takes over `document`. Only the configuration may have groups and `drivers`. */
void manifest_add(Manifest *manifest, Document *document, Problems *problems);

/* Whether the manifest declares an object of that kind and name. */
bool manifest_has(const Manifest *manifest, const Spec *spec);
