/* SPDX-License-Identifier: MIT */
/* A snapshot: a copy of a volume at one moment. Only commands and schedules make one. */
#include "model/snapshot.h"

#include "base/each.h"
#include "base/text.h"
#include "model/clone.h"

#include <string.h>

const char *const snapshot_owner_names[] = {"api", "schedule", "csi", NULL};
const char *const snapshot_state_names[] = {"creating", "ready", "failed", "deleting", NULL};
const char *const consistency_names[] = {"none", "crash", "frozen", NULL};

static const Field keys[] = {
    KEY("name", name, FIELD_SNAPSHOT),
    ORIGIN_KEYS,
    INTERNAL_KEY("id", as.snapshot.id, FIELD_NAME),
    INTERNAL_KEY("source", as.snapshot.source, FIELD_NAME),
    INTERNAL_KEY("volume", as.snapshot.volume, FIELD_NAME),
    INTERNAL_KEY("taken_by", as.snapshot.owner, FIELD_CHOICE, .choices = snapshot_owner_names),
    INTERNAL_KEY("state", as.snapshot.state, FIELD_CHOICE, .choices = snapshot_state_names),
    INTERNAL_KEY("consistency", as.snapshot.consistency, FIELD_CHOICE,
                 .choices = consistency_names),
    INTERNAL_KEY("created", as.snapshot.created, FIELD_NUMBER),
    INTERNAL_KEY("size", size, FIELD_NUMBER),
    INTERNAL_KEY("used", as.snapshot.used, FIELD_NUMBER),
    INTERNAL_KEY("temporary", as.snapshot.temporary, FIELD_FLAG),
    INTERNAL_KEY("spared", as.snapshot.spared, FIELD_FLAG),
    INTERNAL_KEY("of_stopped", as.snapshot.of_stopped, FIELD_FLAG),
    INTERNAL_KEY("taken_of", as.snapshot.taken_of, FIELD_VOLUME),
    INTERNAL_KEY("results", as.snapshot.results, FIELD_GROUP),
    INTERNAL_KEY("uuid", as.snapshot.uuid, FIELD_TEXT),
    INTERNAL_KEY("formatted", as.snapshot.formatted, FIELD_FLAG),
    {0},
};

bool snapshot_name_is_valid(const char *name)
{
    const char *at = strchr(name, '@');
    g_autofree char *source = at != NULL ? g_strndup(name, (size_t)(at - name)) : NULL;

    return source != NULL && name_is_valid(source) && name_is_valid(at + 1);
}

Spec *snapshot_new(const char *source, const char *name, const Spec *volume, uint64_t created,
                   GRand *random)
{
    g_autofree char *full_name = g_strconcat(source, "@", name, NULL);
    Spec *snapshot = spec_new(KIND_SNAPSHOT, full_name);
    GString *id = g_string_new(NULL);

    for (int word = 0; word < 4; word++)
        g_string_append_printf(id, "%08x", g_rand_int(random));
    snapshot->owner = OWNER_API;
    snapshot->size = volume->size;
    snapshot->as.snapshot = (SnapshotSpec){
        .id = g_string_free(id, false),
        .source = g_strdup(source),
        .volume = g_strdup(volume->name),
        .taken_of = spec_ref(volume),
        .created = created,
    };
    return snapshot;
}

static void read_snapshot(const Reader *reader)
{
    const Spec *spec = reader->draft->spec;
    const SnapshotSpec *snapshot = as_snapshot(spec);

    if (spec->name == NULL || !snapshot_name_is_valid(spec->name) || snapshot->id == NULL ||
        snapshot->source == NULL || snapshot->taken_of == NULL)
        READER_REPORT(reader, NULL, NULL, "it needs a name with an @, id, source and taken_of");
}

const Spec *snapshot_find_ready(const Catalog *catalog, const char *name)
{
    const Spec *spec = catalog_find(catalog, KIND_SNAPSHOT, name);

    return spec != NULL && as_snapshot(spec)->state == SNAPSHOT_READY &&
                   !as_snapshot(spec)->temporary
               ? spec
               : NULL;
}

bool snapshot_is_in_use(const Catalog *catalog, const Spec *snapshot)
{
    return catalog_lookup(catalog, INDEX_USERS, snapshot->name) != NULL ||
           clone_find_reader(catalog, snapshot->name) != NULL;
}

void snapshot_set_state(Change *change, const Spec *snapshot, SnapshotState state)
{
    g_autoptr(Spec) copy = spec_copy(snapshot);

    copy->as.snapshot.state = state;
    change_put(change, copy);
}

/* Copies, for editing, of the snapshots of the volume's present life. */
static GPtrArray *copy_snapshots(const Catalog *catalog, const char *volume)
{
    GPtrArray *copies = spec_array_new();

    FOR_EACH(const Spec, snapshot, catalog_lookup(catalog, INDEX_SNAPSHOTS, volume))
        g_ptr_array_add(copies, spec_copy(snapshot));
    return copies;
}

void snapshots_end_life(Change *change, const char *volume)
{
    g_autoptr(GPtrArray) snapshots = copy_snapshots(change->catalog, volume);

    FOR_EACH(Spec, snapshot, snapshots) {
        g_clear_pointer(&snapshot->as.snapshot.volume, g_free);
        if (change->with_snapshots && !as_snapshot(snapshot)->temporary)
            snapshot->as.snapshot.state = SNAPSHOT_DELETING;
        change_put(change, snapshot);
    }
}

void snapshots_check_storage(Change *change, const Spec *volume)
{
    g_autoptr(GPtrArray) snapshots = copy_snapshots(change->catalog, volume->name);

    /* While its driver is broken, a volume has no storage to compare. */
    FOR_EACH(Spec, snapshot, volume->storage != NULL ? snapshots : NULL) {
        if (g_strcmp0(as_snapshot(snapshot)->taken_of->storage, volume->storage) != 0) {
            g_clear_pointer(&snapshot->as.snapshot.volume, g_free);
            change_put(change, snapshot);
        }
    }
}

void snapshots_move(Change *change, const char *volume, const char *new_volume)
{
    g_autoptr(GPtrArray) snapshots = copy_snapshots(change->catalog, volume);

    FOR_EACH(Spec, snapshot, snapshots) {
        g_free(snapshot->as.snapshot.volume);
        snapshot->as.snapshot.volume = g_strdup(new_volume);
        change_put(change, snapshot);
    }
}

void snapshots_rename(Change *change, const char *volume, const char *claim, const char *new_claim)
{
    const Catalog *catalog = change->catalog;
    g_autoptr(GPtrArray) snapshots = copy_snapshots(catalog, volume);

    FOR_EACH(Spec, snapshot, snapshots) {
        g_autofree char *name = g_strconcat(new_claim, strchr(snapshot->name, '@'), NULL);

        if (strcmp(as_snapshot(snapshot)->source, claim) != 0)
            continue;
        if (snapshot_find_ready(catalog, snapshot->name) != NULL &&
            !snapshot_is_in_use(catalog, snapshot) &&
            catalog_find(catalog, KIND_SNAPSHOT, name) == NULL) {
            change_remove(change, KIND_SNAPSHOT, snapshot->name);
            g_free(snapshot->name);
            snapshot->name = g_steal_pointer(&name);
        }
        g_free(snapshot->as.snapshot.source);
        snapshot->as.snapshot.source = g_strdup(new_claim);
        change_put(change, snapshot);
    }
}

/* The record stays until the driver has deleted the storage. */
static const char *delete_snapshot(Change *change, const Spec *snapshot)
{
    if (as_snapshot(snapshot)->temporary)
        return "it serves an export or a copy, and goes when that ends";
    snapshot_set_state(change, snapshot, SNAPSHOT_DELETING);
    return NULL;
}

static bool starts_deleting(const Edit *edit)
{
    return edit->before != NULL && edit->after != NULL &&
           as_snapshot(edit->before)->state != SNAPSHOT_DELETING &&
           as_snapshot(edit->after)->state == SNAPSHOT_DELETING;
}

static void list_snapshot(GPtrArray *changes, const Change *change G_GNUC_UNUSED, const Edit *edit)
{
    if (starts_deleting(edit))
        change_list_entry(changes, KIND_SNAPSHOT, edit->after->name, "delete")->erases = true;
}

static void check_snapshot(const Checker *checker, const Edit *edit)
{
    if (!starts_deleting(edit))
        return;
    if (as_snapshot(edit->before)->state == SNAPSHOT_CREATING) {
        problems_add(checker->problems, SEVERITY_REFUSAL, (Place){0},
                     "cannot delete snapshot \"%s\": it is still being taken; try again",
                     edit->after->name);
        problems_give_reason(checker->problems, REASON_IN_USE);
    }
    check_removal(checker, edit->after);
}

const KindInfo snapshot_kind = {
    .name = "snapshot",
    .plural = "snapshots",
    .rank = 55,
    .deletable = true,
    .keys = keys,
    .is_own_name = snapshot_name_is_valid,
    .read = read_snapshot,
    .delete = delete_snapshot,
    .list_edit = list_snapshot,
    .check = check_snapshot,
};
