/* SPDX-License-Identifier: MIT */
/* The objects read from one or more documents, before they are merged into the catalog. */
#pragma once

#include "model/schema.h"

typedef struct Manifest Manifest;

/*
 * Embed it. Files are read in parts, several at once. This is called with each part as a manifest
 * of its own, on any thread, before the part joins the whole. The parts with `drivers` go first.
 */
typedef struct ManifestHook ManifestHook;
struct ManifestHook {
    void (*part_read)(ManifestHook *hook, Manifest *part, Problems *problems);
};

/* What one owner declares in one request, or in all the configuration files. */
struct Manifest {
    Owner owner;
    GPtrArray *documents;
    GPtrArray *drafts;             /* of Draft, in the order written */
    GHashTable *names[KIND_COUNT]; /* to Draft */
    bool incomplete;               /* objects may be missing, so references are not checked */
    bool overfull;                 /* it was refused more objects */
    ManifestHook *hook;            /* may be NULL */
};

enum { OBJECT_LIMIT = 200000 };

Manifest *manifest_new(Owner owner);
void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)

/* Takes over `document`. Only the configuration may have groups and `drivers`. */
void manifest_add(Manifest *manifest, Document *document, Problems *problems);

/* Moves the objects and documents of `part` to the manifest. Afterwards it can only be freed. */
void manifest_join(Manifest *manifest, Manifest *part, Problems *problems);

/* Frees the JSON of all drafts so far. Later problems with one are shown at its first line. */
void manifest_drop_documents(Manifest *manifest);

/* Whether the manifest declares an object of that kind and name. */
bool manifest_has(const Manifest *manifest, const Spec *spec);
