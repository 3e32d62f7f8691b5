/* SPDX-License-Identifier: MIT */
/*
 * A set of edits to the catalog, made all or none. Edits take effect as they are added, so that
 * checks see the catalog as it would be; change_undo takes them back.
 */
#pragma once

#include "model/catalog.h"
#include "model/manifest.h"

/* One object's creation, update or removal. */
struct Edit {
    Spec *before, *after; /* one of them may be NULL */
};

/* The edits that one request or one step makes. */
struct Change {
    Catalog *catalog;
    GPtrArray *edits;    /* of Edit, in order */
    GPtrArray *kept;     /* the Specs that a manifest repeated unchanged, for their `check_kept` */
    bool with_snapshots; /* set it before change_delete, to delete a claim's or volume's too */
};

Change *change_new(Catalog *catalog);

/* Frees the change, and leaves its edits in force. */
void change_free(Change *change);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Change, change_free)

/* Takes the edits back out of the catalog, and empties the list of them. */
void change_undo(Change *change);

/* As change_undo, but the list of edits stays. */
void change_revert(const Change *change);

/* Each does nothing where the catalog is like that already. */
void change_put(Change *change, const Spec *spec);
void change_remove(Change *change, Kind kind, const char *name);

/* The object after the edit; if it was removed, before. */
const Spec *edit_subject(const Edit *edit);

/* Marks a volume as having no claim, and as due for `reclaim`. `volume` is NULL if it is lost. */
void change_mark_released(Change *change, const Spec *bound, const Spec *volume, Reclaim reclaim);

/* Adds or updates the manifest's objects. */
void change_merge(Change *change, const Manifest *manifest, Problems *problems);

/* As change_merge; the owner's other objects are removed, and its other claims orphaned. */
void change_replace(Change *change, const Manifest *manifest, Problems *problems);

/* Deletes an object as `owner`, and marks the storage that is then to be reclaimed. */
void change_delete(Change *change, Owner owner, Kind kind, const char *name, Problems *problems);

/* An edit as users see it. */
typedef struct ChangeEntry {
    Kind kind;
    bool erases;
    char *name;
    const char *action; /* static */
    json_t *keys;       /* that an update changes; else NULL */
    json_t *params;     /* of the storage that it erases; may be NULL */
} ChangeEntry;

/* An array that owns a ChangeEntry for each edit, but for the objects that only Berth makes. */
GPtrArray *change_list(const Change *change);

/* Appends such a list as [ { kind, name, action } ]. */
void change_list_dump(const GPtrArray *changes, GString *out);

/* For a kind's `list_edit`: appends an entry to such a list, which owns it. */
ChangeEntry *change_list_entry(GPtrArray *changes, Kind kind, const char *name, const char *action);
