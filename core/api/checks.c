/* SPDX-License-Identifier: MIT */
/* The checks of a change that need the actual state; model/validate.h has those that do not. */
#include "api/admission.h"

#include "base/each.h"
#include "base/units.h"
#include "cluster/views.h"
#include "model/clone.h"
#include "model/feasible.h"
#include "model/schedule.h"
#include "mount/copy.h"
#include "mount/lookup.h"
#include "plan/binder.h"
#include "plan/explain.h"
#include "plan/procedure.h"

uint64_t server_actual_size(const Server *server, const Volume *volume)
{
    uint64_t recorded =
        server->cluster != NULL ? cluster_actual_size(server->cluster, volume->name) : 0;

    return MAX(volume_actual_size(volume), recorded);
}

/* Refuses to shrink below the actual size. Lowering a size that was never reached is allowed. */
static void check_shrinking(const Server *server, const Edit *edit, Problems *problems)
{
    const Spec *spec = edit->after;
    const Volume *volume = world_volume_called(server->world, spec->name);

    if (volume == NULL || volume->spec == NULL || volume->storage == NULL ||
        (spec->kind == KIND_VOLUME && g_strcmp0(spec->storage, volume->storage->key) != 0))
        return;

    uint64_t actual = server_actual_size(server, volume);
    if (actual == 0 && spec->kind == KIND_CLAIM)
        actual = edit->before->size;
    if (spec->size < actual && actual - spec->size >= 4 * KIB) {
        g_autofree char *has = size_format(actual);
        g_autofree char *asked = size_format(spec->size);

        problems_add(problems, SEVERITY_REFUSAL, spec->place,
                     "%s \"%s\": it cannot shrink from %s to %s; keep its size, or move the data "
                     "to a smaller one",
                     kind_name(spec->kind), spec->name, has, asked);
        problems_give_reason(problems, REASON_OUT_OF_RANGE);
    }
}

/* What the checks of one change's schedules share. */
typedef struct ScheduleCheck {
    const Server *server;
    MountLookup *mounts; /* NULL until one of them needs it */
} ScheduleCheck;

/* NULL if the mount table cannot be read. */
static const MountEntry *mount_of(ScheduleCheck *check, const char *path)
{
    if (check->mounts == NULL) {
        g_autoptr(GHashTable) table = mount_table_get(NULL);

        check->mounts = mount_lookup_new(table);
    }
    return mount_lookup_find(check->mounts, path);
}

/* An image in a pool without reflinks is copied while it is frozen, which may take too long. */
static char *why_too_slow(ScheduleCheck *check, const Spec *storage, uint64_t size,
                          const Schedule *schedule)
{
    uint64_t needed_ms = (uint64_t)copy_duration(&(CopyEstimate){.bytes = size}) / 1000;
    g_autoptr(Spec) built_in = built_in_class();
    const char *path = storage->sources != NULL ? storage->sources[0] : NULL;

    /* The default class's driver has a pool in the state folder. */
    if (path == NULL && g_strcmp0(storage->type, built_in->type) == 0)
        path = check->server->setup->state_dir;
    if (needed_ms <= schedule->max_freeze_ms || path == NULL)
        return NULL;

    const MountEntry *pool = mount_of(check, path);
    if (pool == NULL || pool->reflinks)
        return NULL;

    g_autofree char *needed = duration_format(needed_ms);
    return g_strdup_printf(
        "its pool has no reflinks, so once the volume is full, a copy would keep writers waiting "
        "for about %s; raise max_freeze, or use a pool on XFS or btrfs",
        needed);
}

/* Why the schedule of a claim, volume or class will be refused, as far as is known without I/O. */
static char *why_schedule_fails(ScheduleCheck *check, const Spec *spec)
{
    const Server *server = check->server;
    const Catalog *catalog = server->world->catalog;
    const Spec *binding = catalog_binding_of(catalog, spec->name);
    const Spec *storage = spec;

    if (spec->kind == KIND_CLAIM && binding != NULL)
        storage = catalog_find(catalog, KIND_VOLUME, binding->name);
    else if (spec->kind == KIND_CLAIM)
        storage = catalog_find(catalog, KIND_CLASS, clone_class(catalog, spec));
    if (storage == NULL || !spec_has(storage, TRAIT_SNAPSHOT))
        return storage != NULL ? explain_no_snapshots(storage) : NULL;

    const Driver *driver = registry_find(server->setup->registry, storage->served_by);
    if (spec->snapshots->live || driver == NULL ||
        (driver->table.flags & BERTH_DRIVER_ATOMIC_SNAPSHOTS) != 0 || storage->mode == MODE_BLOCK)
        return NULL;
    if (spec_uses_core_mounter(storage))
        return why_too_slow(check, storage, MAX(spec->size, storage->size), spec->snapshots);
    return g_strdup("while it is mounted, a folder cannot be copied at one instant; add live = "
                    "true to `snapshots`, or use a class of images");
}

static void warn_of_schedule(ScheduleCheck *check, const Spec *spec, Problems *problems)
{
    g_autofree char *why = why_schedule_fails(check, spec);

    if (why != NULL)
        problems_add(problems, SEVERITY_WARNING, spec->place,
                     "%s \"%s\": its scheduled snapshots will be refused: %s",
                     kind_name(spec->kind), spec->name, why);
}

/* The admin should learn this before stopping the claim for a move. */
static void warn_of_move(const World *world, const Spec *claim, Problems *problems)
{
    const Spec *class = catalog_find(world->catalog, KIND_CLASS, claim->class_name);
    g_autofree char *pending = class != NULL ? explain_move(world, claim) : NULL;
    g_autofree char *why = pending != NULL ? why_cannot_provision(claim, class) : NULL;

    if (why != NULL)
        problems_add(problems, SEVERITY_WARNING, claim->place,
                     "claim \"%s\": its move will be refused: %s", claim->name, why);
}

/* A claim from `create claim` that stayed pending would keep the corrected command from its name.
 */
static void check_binds(const World *world, const Spec *claim, Problems *problems)
{
    g_autoptr(Change) trial = change_new(world->catalog);
    g_autoptr(GRand) random = g_rand_new();
    g_autoptr(Binder) binder = binder_new(trial, world_node_name(world), world->volumes, random);
    g_autofree char *why = binder_bind(binder, claim);

    change_undo(trial);
    if (why != NULL) {
        problems_add(problems, SEVERITY_REFUSAL, claim->place, "cannot create claim \"%s\": %s",
                     claim->name, why);
        problems_give_reason(problems, REASON_UNSUPPORTED);
    }
}

/* Deleting what is being exported or moved would leave neither the data nor its copy. */
static void check_not_read(const World *world, const Edit *edit, Problems *problems)
{
    const Spec *spec = edit->after;
    const Volume *volume = spec->kind == KIND_BINDING && spec->reclaim != RECLAIM_RETAIN &&
                                   as_binding(spec)->claim == NULL
                               ? world_find_volume(world, spec->name)
                               : NULL;
    g_autofree char *reader =
        as_snapshot(spec)->state == SNAPSHOT_DELETING ? procedures_reading(world, spec) : NULL;

    if (reader != NULL) {
        problems_add(problems, SEVERITY_REFUSAL, (Place){0}, "cannot delete snapshot \"%s\": %s",
                     spec->name, reader);
        problems_give_reason(problems, REASON_IN_USE);
    }
    if (volume != NULL && (volume->need == NEED_STAGED || volume->need == NEED_READABLE) &&
        volume_chore(volume) == CHORE_NONE) {
        problems_add(problems, SEVERITY_REFUSAL, (Place){0},
                     "cannot delete \"%s\": it is in use by an export, a move or a copy; try again "
                     "when that has ended",
                     volume_label(volume));
        problems_give_reason(problems, REASON_IN_USE);
    }
}

void check_against_state(const Admission *admission, const Change *change)
{
    const World *world = admission->server->world;
    Problems *problems = admission->problems;
    ScheduleCheck schedules = {.server = admission->server};

    FOR_EACH(const Edit, edit, change->edits) {
        const Spec *spec = edit->after;

        if (spec == NULL || spec_is_provisioned(spec))
            continue;
        if (admission->intent == INTENT_DELETE)
            check_not_read(world, edit, problems);
        if (spec->snapshots != NULL)
            warn_of_schedule(&schedules, spec, problems);
        if (spec->kind == KIND_CLAIM && edit->before != NULL)
            warn_of_move(world, spec, problems);
        else if (spec->kind == KIND_CLAIM && request_has(admission->request, "create") &&
                 problems_fatal(problems) == 0 && !spec_is_shared(spec))
            check_binds(world, spec, problems);
        if (edit->before != NULL && spec->kind != KIND_CLASS && spec->kind != KIND_SNAPSHOT &&
            spec->size != 0 && spec->size < edit->before->size)
            check_shrinking(admission->server, edit, problems);
    }
    mount_lookup_free(schedules.mounts);
}
