/* SPDX-License-Identifier: MIT */
#include "plan/world.h"

#include "base/each.h"
#include "base/text.h"
#include "plan/explain.h"

void membership_clear(Membership *membership)
{
    g_free(membership->wait);
    json_decref(membership->facts);
    spec_unref(membership->provisioned);
    *membership = (Membership){0};
}

static void mount_free(gpointer data)
{
    Mount *mount = data;

    mount_target_unref(mount->want);
    mount_target_unref(mount->have);
    failure_clear(&mount->failure);
    g_free(mount);
}

static void workload_free(gpointer data)
{
    Workload *workload = data;

    g_queue_clear(&workload->mounts);
    spec_unref(workload->spec);
    g_free(workload);
}

static void volume_free(gpointer data)
{
    Volume *volume = data;

    for (Layer layer = 0; layer < LAYER_COUNT; layer++)
        json_decref(volume->facts[layer]);
    volume_free_failures(volume);
    membership_clear(&volume->cluster);
    spec_unref(volume->spec);
    spec_unref(volume->binding);
    spec_unref(volume->snapshot);
    spec_unref(volume->active);
    spec_unref(volume->sourced);
    g_free(volume->sources);
    g_free(volume->staged.path);
    g_free(volume->operation_error);
    g_free(volume->health_message);
    g_free(volume);
}

static void event_free(gpointer data)
{
    Event *event = data;

    g_free(event->name);
    g_free(event->message);
    g_free(event);
}

static GHashTable *records_new(GDestroyNotify free_record)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_record);
}

World *world_new(const char *run_dir, const char *host_name, GRand *random)
{
    World *world = g_new(World, 1);

    *world = (World){
        .catalog = catalog_new(),
        .run_dir = g_strdup(run_dir),
        .host_name = g_strdup(host_name),
        .random = random,
        .meta = json_object(),
        .volumes = records_new(volume_free),
        .workloads = records_new(workload_free),
        .mounts = records_new(mount_free),
        .storages = records_new((GDestroyNotify)storage_free),
        .paths = paths_new(),
        .pending = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .provisioning = g_hash_table_new(NULL, NULL),
        .unsettled = g_hash_table_new(NULL, NULL),
        .tended = g_hash_table_new(NULL, NULL),
        .procedures = g_ptr_array_new_with_free_func((GDestroyNotify)procedure_free),
        .unsaved_keys = g_string_chunk_new(BUFSIZ),
        .events = g_ptr_array_new_with_free_func(event_free),
    };
    for (unsigned table = 0; table < TABLE_COUNT; table++)
        world->unsaved[table] = g_hash_table_new(g_str_hash, g_str_equal);
    return world;
}

void world_free(World *world)
{
    if (world == NULL)
        return;

    GHashTable *tables[] = {world->mounts,       world->workloads, world->volumes,
                            world->storages,     world->paths,     world->pending,
                            world->provisioning, world->unsettled, world->tended};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    for (unsigned table = 0; table < TABLE_COUNT; table++)
        g_hash_table_unref(world->unsaved[table]);
    for (Touched what = 0; what < TOUCHED_COUNT; what++)
        g_clear_pointer(&world->touched[what], g_hash_table_unref);
    g_string_chunk_free(world->unsaved_keys);
    g_ptr_array_unref(world->procedures);
    g_ptr_array_unref(world->events);
    json_decref(world->meta);
    g_rand_free(world->random);
    catalog_free(world->catalog);
    g_free(world->run_dir);
    g_free(world->host_name);
    g_free(world);
}

void world_mark_unsaved(World *world, unsigned table, const char *key)
{
    if (!g_hash_table_contains(world->unsaved[table], key))
        g_hash_table_add(world->unsaved[table], g_string_chunk_insert(world->unsaved_keys, key));
}

void world_touch(World *world, Touched what, const char *name)
{
    if (world->touched[what] == NULL)
        world->touched[what] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!g_hash_table_contains(world->touched[what], name))
        g_hash_table_add(world->touched[what], g_strdup(name));
}

void workload_touch(World *world, const Workload *workload)
{
    if (workload->owner == OWNER_CLUSTER)
        world_touch(world, TOUCHED_WORKLOADS, workload->name);
}

GHashTable *world_take_touched(World *world, Touched what)
{
    return g_steal_pointer(&world->touched[what]);
}

void world_set_meta(World *world, const char *key, const char *text)
{
    if (g_strcmp0(get_text(world->meta, key), text) == 0)
        return;
    put_text(world->meta, key, text);
    world_mark_unsaved(world, TABLE_META, key);
}

void world_put_meta(World *world, const char *key, json_t *value)
{
    if (value != NULL)
        put_json(world->meta, key, value);
    if (value != NULL || json_object_del(world->meta, key) == 0)
        world_mark_unsaved(world, TABLE_META, key);
}

void world_clear_events(World *world)
{
    g_ptr_array_set_size(world->events, 0);
}

void world_emit(World *world, Kind kind, const char *name, const char *type, bool warning,
                const char *format, ...)
{
    Event *event = g_new(Event, 1);

    *event = (Event){kind, g_strdup(name), type, warning, FORMAT_ARGUMENTS(format)};
    g_ptr_array_add(world->events, event);
}

void volume_mark_dirty(World *world, Volume *volume)
{
    if (volume->queued.data != NULL)
        return;
    volume->queued.data = volume;
    volume->unremarkable = false;
    g_queue_push_tail_link(&world->dirty, &volume->queued);
}

Volume *world_volume(World *world, const char *name)
{
    Volume *volume = world_find_volume(world, name);

    if (volume == NULL) {
        volume = NEW_NAMED(Volume, name, name);
        volume->failures = no_failures;
        volume->health = HEALTH_UNKNOWN;
        g_hash_table_insert(world->volumes, volume->name, volume);
        volume_mark_dirty(world, volume);
    }
    return volume;
}

Workload *world_workload(World *world, const char *name)
{
    Workload *workload = world_find_workload(world, name);

    if (workload == NULL) {
        workload = NEW_NAMED(Workload, name, name);
        g_hash_table_insert(world->workloads, workload->name, workload);
    }
    return workload;
}

Mount *world_mount(World *world, Workload *workload, const char *name, Volume *volume)
{
    g_autofree char *key = g_strconcat(workload->name, "/", name, "/", volume->name, NULL);
    Mount *mount = g_hash_table_lookup(world->mounts, key);

    if (mount == NULL) {
        mount = g_malloc0(sizeof *mount + strlen(key) + strlen(name) + 2);
        mount->name = g_stpcpy(mount->key, key) + 1;
        g_stpcpy(mount->name, name);
        mount->workload = workload;
        mount->volume = volume;
        mount->member.data = mount;
        mount->wanted_at = mount->had_at = (PathUse){.mount = mount, .is_target = true};
        g_queue_push_tail_link(&volume->mounts, &mount->member);
        g_queue_push_tail(&workload->mounts, mount);
        g_hash_table_insert(world->mounts, mount->key, mount);
    }
    return mount;
}

void world_prune_workload(World *world, Workload *workload)
{
    if (workload->spec == NULL && workload->mounts.length == 0)
        g_hash_table_remove(world->workloads, workload->name);
}

/*
 * Adds the mount to its volume's `unsettled`, or removes it. Unwanted mounts go first, which frees
 * the volume for its next workload.
 */
static void requeue(World *world, Mount *mount, bool unsettled)
{
    Volume *volume = mount->volume;

    if (unsettled && mount->queued.data == NULL) {
        mount->queued.data = mount;
        mount->workload->unsteady++;
        if (mount->want == NULL)
            g_queue_push_head_link(&volume->unsettled, &mount->queued);
        else
            g_queue_push_tail_link(&volume->unsettled, &mount->queued);
    } else if (!unsettled && mount->queued.data != NULL) {
        g_queue_unlink(&volume->unsettled, &mount->queued);
        mount->queued.data = NULL;
        mount->workload->unsteady--;
    } else if (!unsettled) {
        return;
    }
    volume_mark_dirty(world, volume);
}

static void wake_targets(World *world, const PathNode *node)
{
    FOR_EACH_USE(use, node->targets)
        requeue(world, use->mount, !mount_is_steady(use->mount) || mount_is_evicted(use->mount));
}

void paths_wake_above(World *world, const PathNode *node)
{
    for (; node != NULL; node = node->parent)
        wake_targets(world, node);
}

static void wake_around(World *world, const PathNode *top)
{
    if (top == NULL)
        return;
    paths_wake_above(world, top->parent);
    for (const PathNode *node = top; node != NULL; node = path_walk(top, node)) {
        wake_targets(world, node);
        FOR_EACH_USE(use, node->sources)
            volume_mark_dirty(world, use->volume);
    }
}

void mount_set_want(World *world, Mount *mount, const MountTarget *want)
{
    MountTarget *old = mount->want;

    mount->volume->wanted += (want != NULL ? 1U : 0U) - (old != NULL ? 1U : 0U);
    mount->want = mount_target_ref(want);
    mount->clearing = false;
    failure_clear(&mount->failure);
    wake_around(world, mount->wanted_at.node);
    if (want == mount->have)
        path_use_join(world->paths, &mount->wanted_at, &mount->had_at);
    else
        path_use_move(world->paths, &mount->wanted_at, want != NULL ? want->path : NULL);
    mount_target_unref(old);
}

void mount_set_have(World *world, Mount *mount, const MountTarget *have, StepState state)
{
    MountTarget *old = mount->have;

    mount->volume->held += (state != STATE_NONE ? 1U : 0U) - (mount->state != STATE_NONE ? 1U : 0U);
    mount->have = mount_target_ref(have);
    mount->state = state;
    if (state == STATE_NONE)
        mount->id = (MountId){0};
    if (have == NULL)
        wake_around(world, mount->had_at.node);
    if (have == mount->want)
        path_use_join(world->paths, &mount->had_at, &mount->wanted_at);
    else if (have != old)
        path_use_move(world->paths, &mount->had_at, have != NULL ? have->path : NULL);
    path_use_hold(&mount->had_at, state != STATE_NONE);
    world_mark_unsaved(world, TABLE_MOUNT, mount->key);
    mount_target_unref(old);
}

void mount_changed(World *world, Mount *mount)
{
    Workload *workload = mount->workload;

    volume_mark_dirty(world, mount->volume);
    workload_touch(world, workload);
    if (mount->volume->shared)
        world_touch(world, TOUCHED_VOLUMES, mount->volume->name);
    wake_around(world, mount->wanted_at.node);
    if (mount->had_at.node != mount->wanted_at.node)
        wake_around(world, mount->had_at.node);
    if (mount->want != NULL || mount->have != NULL)
        return;

    requeue(world, mount, false);
    g_queue_unlink(&mount->volume->mounts, &mount->member);
    g_queue_remove(&workload->mounts, mount);
    g_hash_table_remove(world->mounts, mount->key);
    world_prune_workload(world, workload);
}

void volume_wake_mounts(World *world, Volume *volume)
{
    FOR_EACH_LINK(Mount, mount, &volume->mounts)
        mount_changed(world, mount);
}

void volume_requeue_first(World *world, Volume *volume)
{
    volume_mark_dirty(world, volume);
    g_queue_unlink(&world->dirty, &volume->queued);
    g_queue_push_head_link(&world->dirty, &volume->queued);
}

void volume_suspect(World *world, Volume *volume)
{
    if (!volume_is_up(volume))
        return;
    if (volume->needs_verify == VERIFY_NOT_NEEDED)
        volume->needs_verify = VERIFY_AFTER_DRIFT;
    else if (volume->running != NULL && volume->needs_verify == VERIFY_AFTER_RESTART)
        volume->verify_again = true;
    volume_changed(world, volume);
}

static void mark_clean(World *world, Volume *volume)
{
    g_queue_unlink(&world->dirty, &volume->queued);
    volume->queued.data = NULL;
}

bool world_prune_volume(World *world, Volume *volume)
{
    volume_changed(world, volume);
    if (volume->spec != NULL || volume->active != NULL || volume->running != NULL ||
        volume->mounts.length > 0 || volume->procedure != NULL ||
        snapshot_is_transient(volume->snapshot))
        return false;
    if (volume->snapshot != NULL) {
        /* This takes its folders out of the tree of paths, which must not point to it any more. */
        spec_replace(&volume->snapshot, NULL);
        volume_changed(world, volume);
    }
    mark_clean(world, volume);
    g_hash_table_remove(world->tended, volume);
    g_hash_table_remove(world->unsettled, volume);
    g_hash_table_remove(world->volumes, volume->name);
    return true;
}

static void follow_drain(World *world, Volume *volume)
{
    bool drained = world->draining && volume_needs_network(volume);

    if (drained == volume->drained)
        return;
    volume->drained = drained;
    volume_wake_mounts(world, volume);
    volume_changed(world, volume);
}

void world_follow_drain(World *world)
{
    world->draining =
        g_strcmp0(get_text(world->meta, "drained"), get_text(world->meta, "boot")) == 0;
    FOR_EACH_VALUE(Volume, volume, world->volumes)
        volume_mark_dirty(world, volume);
}

void world_set_drained(World *world, bool drained)
{
    world_set_meta(world, "drained", drained ? get_text(world->meta, "boot") : "");
    world_follow_drain(world);
}

void volume_request_measure(World *world, Volume *volume, Measure measure)
{
    if (volume_is_staged(volume) && measure != MEASURE_NONE && volume->measure != measure &&
        volume->measure != MEASURE_WALK) {
        volume->measure = measure;
        volume_changed(world, volume);
    }
}

void volume_forget_stale(Volume *volume)
{
    FOR_EACH_LINK(Mount, mount, &volume->mounts)
        mount->was_stale = false;
}

Volume *world_next_dirty(World *world)
{
    while (world->dirty.head != NULL) {
        Volume *volume = world->dirty.head->data;

        if (!world_prune_volume(world, volume)) {
            follow_drain(world, volume);
            mark_clean(world, volume);
            volume->unremarkable = volume_is_unremarkable(volume);
            return volume;
        }
    }
    return NULL;
}

void volume_retry(World *world, Volume *volume)
{
    for (BackOffClass back_off_class = 0; back_off_class < BACK_OFF_COUNT; back_off_class++)
        volume_end_back_off(volume, back_off_class);
    FOR_EACH_LINK(Mount, mount, &volume->unsettled)
        mount->failure.retry_at = 0;
    volume_mark_dirty(world, volume);
}

void volume_set_health(World *world, Volume *volume, Health health, const char *message)
{
    if (health != volume->health && volume->health != HEALTH_UNKNOWN)
        world_emit(world, KIND_VOLUME, volume->name, "health", health != HEALTH_HEALTHY, "%s%s%s",
                   health_name(health), message != NULL ? ": " : "",
                   message != NULL ? message : "");
    volume->health = health;
    text_set(&volume->health_message, message);
}

void mount_set_point(World *world, Mount *mount, PointContents point)
{
    if (mount->point == point)
        return;
    mount->point = point;
    world_mark_unsaved(world, TABLE_MOUNT, mount->key);

    g_autofree char *warning = explain_hidden_files(mount);
    if (warning != NULL)
        world_emit(world, KIND_WORKLOAD, mount->workload->name, "hidden", true, "%s", warning);
}
