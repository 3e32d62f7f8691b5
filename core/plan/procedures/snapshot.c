/* SPDX-License-Identifier: MIT */
/* Taking snapshots, and getting at what a snapshot or a volume holds. */
#include "model/snapshot.h"
#include "model/encryption.h"

#include "plan/binder.h"
#include "plan/desired.h"
#include "plan/explain.h"
#include "plan/procedures/common.h"

/* A driver keeps a declared volume's snapshots beside it, where no other volume must see them. */
static const Volume *find_enclosing(const Volume *volume)
{
    const PathUse *own = volume->sources;

    if (own == NULL || spec_is_provisioned(volume->spec))
        return NULL;
    for (const PathNode *node = own->node->parent; node != NULL; node = node->parent) {
        g_autofree char *path = path_of_node(node);

        FOR_EACH_USE(use, node->sources) {
            const Spec *other = use->volume->spec;

            if (other != NULL && other->origin != ORIGIN_PROVISIONING &&
                !spec_source_is_default(other, path))
                return use->volume;
        }
    }
    return NULL;
}

static bool check_source(Procedure *procedure, const Volume *volume)
{
    const Volume *enclosing = find_enclosing(volume);

    if (volume->spec->served_by == NULL || !spec_has(volume->spec, TRAIT_SNAPSHOT)) {
        g_autofree char *why = explain_no_snapshots(volume->spec);

        return procedure_fail(procedure, REASON_UNSUPPORTED, "%s", why);
    }
    if (enclosing != NULL)
        return procedure_fail(procedure, REASON_UNSUPPORTED,
                              "\"%s\" lives within volume \"%s\", which would see its snapshots; "
                              "snapshot that volume instead",
                              volume_label(volume), enclosing->name);
    /* The snapshot would be recorded as encrypted while it is in the clear, or the reverse. */
    if (volume_is_outdated(volume) && !encrypted_alike(volume->active, volume->spec))
        return procedure_fail(procedure, REASON_IN_USE,
                              "\"%s\" has a change of encryption pending; undo that edit first",
                              volume_label(volume));
    if (volume_is_outdated(volume) &&
        g_strcmp0(volume->active->storage, volume->spec->storage) != 0)
        return procedure_fail(
            procedure, REASON_IN_USE,
            "\"%s\" has a change of storage pending; run `berthctl remount %s` first",
            volume_label(volume), volume->name);
    return true;
}

static bool is_name_taken(const World *world, const GPtrArray *sources, const char *name)
{
    FOR_EACH(const Volume, volume, sources) {
        g_autofree char *full = g_strconcat(volume_label(volume), "@", name, NULL);

        if (catalog_find(world->catalog, KIND_SNAPSHOT, full) != NULL)
            return true;
    }
    return false;
}

/* The time in UTC after `stem`, with a count if that is taken. */
static char *choose_name(const World *world, const GPtrArray *sources, const char *stem,
                         int64_t now)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(now / G_USEC_PER_SEC);
    g_autofree char *stamp = g_date_time_format(time, "%Y%m%d-%H%M%S");
    char *name = g_strconcat(stem, stamp, NULL);

    for (unsigned count = 2; is_name_taken(world, sources, name); count++) {
        g_free(name);
        name = g_strdup_printf("%s%s-%u", stem, stamp, count);
    }
    return name;
}

/* The records are journalled before the step, so that a crash leaks no storage. */
static bool add_records(World *world, Procedure *procedure, const GPtrArray *sources,
                        const char *stem, bool temporary)
{
    const ProcedureRequest *request = &procedure->request;
    g_autofree char *name = request->name != NULL ? g_strdup(request->name)
                                                  : choose_name(world, sources, stem, request->now);
    g_autoptr(Change) change = change_new(world->catalog);

    if (is_name_taken(world, sources, name))
        return procedure_fail(
            procedure, REASON_EXISTS,
            "a snapshot of the name \"%s\" exists; choose another, or delete it first", name);
    FOR_EACH(const Volume, volume, sources) {
        Spec *record = snapshot_new(volume_label(volume), name, volume->spec,
                                    (uint64_t)request->now, world->random);

        record->owner = request->owner == SNAPSHOT_BY_CSI ? OWNER_CSI : OWNER_API;
        record->as.snapshot.owner = request->owner;
        record->as.snapshot.temporary = temporary;
        change_put(change, record);
        g_ptr_array_add(procedure->taking, record);
        g_ptr_array_add(procedure->touched, g_strdup(record->name));
    }
    desired_adopt_unsaved(world, change);
    return true;
}

bool procedure_take_snapshots(World *world, Procedure *procedure, Volume *only, const char *stem,
                              bool temporary)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new();

    FOR_EACH(const Lock, lock, procedure->locks) {
        if (only == NULL || lock->volume == only)
            g_ptr_array_add(sources, lock->volume);
    }
    if (procedure->taking->len == 0) {
        FOR_EACH(Volume, volume, sources) {
            if (!check_source(procedure, volume))
                return false;
            if (volume->need == NEED_NOTHING)
                procedure_need(world, volume, NEED_STEADY);
        }
        if (!procedure_is_ready(world, procedure) ||
            !add_records(world, procedure, sources, stem, temporary))
            return false;
    }
    if (!procedure_run(world, procedure, sources->pdata[0], STEP_SNAPSHOT))
        return false;
    FOR_EACH(const Spec, record, temporary ? NULL : procedure->taking)
        g_ptr_array_add(procedure->status.made, g_strdup(record->name));
    return true;
}

bool procedure_use_snapshot(const World *world, Procedure *procedure, const char *name)
{
    const Spec *found = catalog_find(world->catalog, KIND_SNAPSHOT, name);

    spec_replace(&procedure->snapshot, snapshot_find_ready(world->catalog, name));
    if (procedure->snapshot != NULL)
        return true;
    if (found != NULL && !as_snapshot(found)->temporary)
        return procedure_fail(procedure, REASON_IN_USE, "snapshot \"%s\" is not ready, but %s",
                              name, snapshot_state_names[as_snapshot(found)->state]);

    g_autofree char *hint = catalog_hint(world->catalog, KIND_SNAPSHOT, name);
    return procedure_fail(procedure, REASON_NOT_FOUND, "there is no snapshot \"%s\"%s", name,
                          hint[0] != '\0' ? hint : "; `berthctl get snapshots` lists them");
}

static bool is_read_directly(const Procedure *procedure)
{
    const Volume *source = procedure->source;

    if (!spec_has(source->spec, TRAIT_SNAPSHOT) || !spec_has(source->spec, TRAIT_CLONE))
        return true;
    /* A declared folder may have no place for a snapshot, which would be no more consistent. */
    if (procedure->request.live && source->staged.existing &&
        spec_has(source->spec, TRAIT_MOUNTER) && !spec_is_provisioned(source->spec))
        return true;
    /* One that nobody wants stands still, and reading it takes no space. A clone is faster yet. */
    return source->held == 0 && !volume_is_wanted(source) &&
           (procedure->target == NULL || !volume_can_clone(procedure->target, source->spec));
}

bool phase_snapshot_source(World *world, Procedure *procedure)
{
    Volume *source = procedure->source;

    if (source == NULL)
        return true;
    if (source->need == NEED_NOTHING && is_read_directly(procedure))
        return true;
    if (procedure->advice == NULL && procedure->target == NULL)
        procedure->advice =
            g_strdup_printf("after `berthctl stop %s` it needs no snapshot", volume_label(source));
    if (!procedure_take_snapshots(world, procedure, source, "temporary-", true))
        return false;

    const Spec *record = procedure->taking->pdata[0];
    const Spec *taken = catalog_find(world->catalog, KIND_SNAPSHOT, record->name);
    if (taken == NULL || as_snapshot(taken)->state != SNAPSHOT_READY)
        return true; /* the source can have none, and stays locked to be read */
    spec_replace(&procedure->snapshot, taken);
    procedure_unlock(world, procedure, source);
    return true;
}

void procedure_add_view(World *world, Procedure *procedure)
{
    g_autofree char *name = g_strdup_printf(
        VIEW_PREFIX "%s-%08x", as_snapshot(procedure->snapshot)->id, g_rand_int(world->random));
    g_autoptr(Spec) view = binder_draft_view(world->catalog, name, procedure->snapshot);

    procedure_choose_keys(world, procedure, view);
    procedure->source = desired_add_temporary(world, view);
    procedure_lock(world, procedure, procedure->source);
}

bool phase_open_source(World *world, Procedure *procedure)
{
    if (procedure->snapshot != NULL)
        procedure_add_view(world, procedure);

    Volume *source = procedure->source;
    if (source == NULL)
        return true;
    if (spec_has(source->spec, TRAIT_EPHEMERAL) && (source->held == 0 || !procedure->request.live))
        return procedure_fail(
            procedure, REASON_UNSUPPORTED,
            "\"%s\" has data only while it is mounted; `berthctl export --live` copies it then",
            volume_label(source));
    if (source->held > 0 && !procedure->request.live)
        return procedure_fail(procedure, REASON_IN_USE,
                              "\"%s\" is mounted, and its driver cannot give a consistent copy; "
                              "run `berthctl stop %s` first%s",
                              volume_label(source), volume_label(source),
                              procedure->is_chore ? "" : ", or add --live");
    procedure_need(world, source, source->held > 0 ? NEED_READABLE : NEED_STAGED);
    return true;
}

static bool lock_sources(World *world, Procedure *procedure)
{
    return procedure_lock_named(world, procedure, procedure->request.names);
}

static bool take(World *world, Procedure *procedure)
{
    return procedure_take_snapshots(world, procedure, NULL, "", false);
}

static const Phase snapshot_phases[] = {lock_sources, take, NULL};
const ProcedureType snapshot_procedure = {
    .verb = "snapshot", .phases = snapshot_phases, .several = true};

static bool delete_storage(World *world, Procedure *procedure)
{
    return procedure_run(world, procedure, procedure->target, STEP_DELETE_SNAPSHOT);
}

static const Phase discard_chore_phases[] = {delete_storage, NULL};
const ProcedureType discard_chore = {.verb = "delete it", .phases = discard_chore_phases};
