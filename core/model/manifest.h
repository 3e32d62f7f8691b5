/* SPDX-License-Identifier: MIT */
/* The objects read from one or more documents, before they are merged into the catalog. */
#pragma once

#include "model/schema.h"

/*
 * Embed it. A long file is read in pieces, and this is called after each, once every entry of
 * `drivers` has been read. So the JSON of one piece can be dropped before the next is parsed.
 */
typedef struct ManifestHook ManifestHook;
struct ManifestHook {
    void (*after_piece)(ManifestHook *hook);
};

/* What one owner declares in one request, or in all the configuration files. */
typedef struct Manifest {
    Owner owner;
    GPtrArray *documents;
    GPtrArray *drafts;             /* of Draft, in the order written */
    GHashTable *names[KIND_COUNT]; /* to Draft */
    bool incomplete;               /* objects may be missing, so references are not checked */
    bool overfull;                 /* it was refused more objects */
    guint resolved;                /* how many of the drafts their drivers have seen */
    guint detached;                /* how many no longer have their JSON */
    ManifestHook *hook;            /* may be NULL */
} Manifest;

enum { OBJECT_LIMIT = 200000 };

Manifest *manifest_new(Owner owner);
void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)

/* Takes over `document`. Only the configuration may have groups and `drivers`. */
void manifest_add(Manifest *manifest, Document *document, Problems *problems);

/* Frees the JSON of all drafts so far. Later problems with one are shown at its first line. */
void manifest_drop_documents(Manifest *manifest);

/* Whether the manifest declares an object of that kind and name. */
bool manifest_has(const Manifest *manifest, const Spec *spec);
