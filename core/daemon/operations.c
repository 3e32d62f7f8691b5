/* SPDX-License-Identifier: MIT */
#include "daemon/operations.h"

#include "base/each.h"
#include "cluster/cluster.h"
#include "daemon/engine.h"
#include "daemon/waiters.h"
#include "plan/condition.h"
#include "plan/desired.h"

/*
 * With `by_claim`, a claim's name is accepted too. If not found, fails the request and gives NULL.
 */
static Volume *find_volume(const Daemon *daemon, Request *request, bool by_claim)
{
    const char *name = get_text(request->fields, "volume");
    const Spec *binding = catalog_binding_of(daemon->world->catalog, name);
    Volume *volume =
        world_find_volume(daemon->world, by_claim && binding != NULL ? binding->name : name);

    if (volume != NULL && volume_current(volume) != NULL)
        return volume;

    g_autofree char *hint = binding != NULL
                                ? g_strdup_printf("; that claim's volume is \"%s\"", binding->name)
                                : catalog_hint(daemon->world->catalog, KIND_VOLUME, name);
    request_fail(request, "not-found", "there is no volume \"%s\"%s", name, hint);
    return NULL;
}

static void refuse(Request *request, const char *obstacle)
{
    request_fail(request, "refused", "cannot %s volume \"%s\": %s",
                 get_text(request->fields, "command"), get_text(request->fields, "volume"),
                 obstacle);
}

void operations_retry(Daemon *daemon, Request *request)
{
    if (get_text(request->fields, "volume") == NULL) {
        cluster_retry(daemon, NULL);
        FOR_EACH_VALUE(Volume, volume, daemon->world->unsettled)
            volume_retry(daemon->world, volume);
    } else {
        Volume *volume = find_volume(daemon, request, true);

        if (volume == NULL)
            return;
        FOR_EACH_LINK(Mount, mount, &volume->mounts)
            mount->was_stale = false;
        cluster_retry(daemon, volume->name);
        volume_retry(daemon->world, volume);
    }
    engine_wake(daemon);
    request_succeed(request);
}

/* Why neither a remount nor a format can start now, or NULL. */
static const char *operation_obstacle(const Daemon *daemon, const Volume *volume)
{
    if (volume_is_shared(volume) && cluster_trouble(daemon) != NULL)
        return cluster_trouble(daemon);
    return volume->operation != OPERATION_NONE ? "it is being remounted or formatted already"
                                               : NULL;
}

/* Gives the goals that are met once the operation is done. */
static GPtrArray *start_operation(World *world, Volume *volume, Operation operation)
{
    GPtrArray *goals = goals_new();

    g_clear_pointer(&volume->operation_error, g_free);
    volume->operation = operation;
    volume_retry(world, volume);
    volume_changed(world, volume);
    goals_add(goals, GOAL_OPERATION, volume->name);
    goals_add(goals, GOAL_VOLUME, volume->name);
    goals_add_users(goals, volume);
    return goals;
}

static char *remount_obstacle(const Daemon *daemon, const Volume *volume)
{
    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        const PathUse *source =
            mount->state != STATE_NONE ? path_holder(mount->had_at.node, true) : NULL;

        if (source != NULL)
            return g_strdup_printf("it is busy: volume \"%s\" is in use, and lives at %s",
                                   source->volume->name, source->node->path);
    }
    return g_strdup(operation_obstacle(daemon, volume));
}

void operations_remount(Daemon *daemon, Request *request)
{
    Volume *volume = find_volume(daemon, request, true);

    if (volume == NULL)
        return;

    g_autofree char *obstacle = remount_obstacle(daemon, volume);
    Operation operation = volume_is_up(volume) ? OPERATION_CHECK_IDLE : OPERATION_NONE;
    if (obstacle != NULL)
        refuse(request, obstacle);
    else
        waiters_add(daemon, request, start_operation(daemon->world, volume, operation),
                    request_wait_ms(request), false);
}

static const char *format_obstacle(const Daemon *daemon, const Volume *volume)
{
    const World *world = daemon->world;

    if (volume->held > 0 || volume->spec == NULL)
        return "it is mounted, and in use; remove its mounts first";
    if (desired_is_protected(world, volume->name))
        return "it is protected; declare it without protect first";
    if (volume->spec->served_by == NULL || !spec_uses_core_mounter(volume->spec))
        return "Berth makes no filesystem on it";
    if (spec_is_read_only(volume->spec))
        return "it is read-only";
    if (volume_is_provisioning(volume) || volume_reclaim(volume) != RECLAIM_RETAIN)
        return "it is being provisioned or reclaimed";
    if (world->draining && volume_needs_network(volume))
        return "the node is drained; `berthctl drain --undo` ends that";
    if (volume_blocker(volume) != NULL || volume_rival(volume) != NULL)
        return "its storage cannot be reached now; see `berthctl status`";
    return operation_obstacle(daemon, volume);
}

/* A format that stayed queued could erase the volume long after the admin gave up. */
static Withdrawal withdraw_format(Daemon *daemon, const Request *request)
{
    Volume *volume = world_find_volume(daemon->world, get_text(request->fields, "volume"));

    if (volume == NULL || volume->operation_error != NULL)
        return (Withdrawal){.cancelled = true};
    if (volume->operation != OPERATION_FORMAT)
        return (Withdrawal){.outcome = "the volume has been erased and formatted"};
    if (desired_format_has_begun(volume))
        return (Withdrawal){.outcome = "the format has begun, and goes on"};
    desired_cancel_format(daemon->world, volume, "the format was called off");
    event_log_add(daemon->events, "volume", volume->name, "cancelled", true,
                  "its format is called off, as nobody waits for it; nothing was erased");
    engine_wake(daemon);
    return (Withdrawal){.outcome = "the format is called off, and nothing was erased",
                        .cancelled = true};
}

void operations_format(Daemon *daemon, Request *request)
{
    Volume *volume = find_volume(daemon, request, false);

    if (volume == NULL)
        return;

    const char *obstacle = format_obstacle(daemon, volume);
    if (obstacle != NULL)
        refuse(request, obstacle);
    else
        waiters_add_revocable(daemon, request,
                              start_operation(daemon->world, volume, OPERATION_FORMAT),
                              request_wait_ms(request), withdraw_format);
}

/* Also finds what is remembered of a volume that has left the files. */
static GPtrArray *storages_named(const World *world, const char *name)
{
    GPtrArray *found = g_ptr_array_new();

    FOR_EACH_VALUE(Storage, storage, world->storages) {
        if (g_strcmp0(storage->volume, name) == 0)
            g_ptr_array_add(found, storage);
    }
    return found;
}

static const char *forget_obstacle(const World *world, const Volume *volume)
{
    if (volume->layers[LAYER_STAGE] != STATE_NONE || volume->held > 0 ||
        (volume->running != NULL && volume->running->kind == STEP_FORMAT))
        return "it is in use";
    if (volume_is_shared(volume))
        return "what is known of it is the cluster's; delete it and apply it again";
    if (desired_is_protected(world, volume->name))
        return "it is protected; declare it without protect first";
    return NULL;
}

/* The rows are removed from the journal first, so that a failed write changes nothing in memory. */
static bool forget_storages(Daemon *daemon, const GPtrArray *storages, GError **error)
{
    g_autoptr(Batch) removals = batch_new();

    removals->durable = true;
    FOR_EACH(const Storage, storage, storages) {
        batch_add(removals, table_name(TABLE_STORAGE), storage->key, NULL);
        /* A write that fails may still have reached the disk. The next commit puts that right. */
        world_mark_unsaved(daemon->world, TABLE_STORAGE, storage->key);
    }
    if (!journal_write(daemon->journal, removals, error))
        return false;
    FOR_EACH(Storage, storage, storages)
        world_forget(daemon->world, storage);
    return true;
}

void operations_forget(Daemon *daemon, Request *request)
{
    const char *name = get_text(request->fields, "volume");
    g_autoptr(GPtrArray) storages = storages_named(daemon->world, name);
    Volume *volume = world_find_volume(daemon->world, name);
    const char *obstacle = volume != NULL ? forget_obstacle(daemon->world, volume) : NULL;
    g_autoptr(GError) error = NULL;

    if (storages->len == 0 && find_volume(daemon, request, false) == NULL)
        return;
    if (obstacle != NULL) {
        refuse(request, obstacle);
        return;
    }
    engine_wake(daemon);
    if (!forget_storages(daemon, storages, &error)) {
        request_fail(request, "failed", "%s; nothing was forgotten", error->message);
        return;
    }
    if (volume != NULL)
        volume_retry(daemon->world, volume);
    event_log_add(daemon->events, "volume", name, "forgotten", false, "its history is forgotten");
    request_succeed(request);
}
