/* SPDX-License-Identifier: MIT */
#include "daemon/recover.h"

#include "base/each.h"
#include "base/text.h"
#include "daemon/engine.h"
#include "mount/table.h"
#include "plan/repair.h"
#include "store/files.h"

#include <string.h>

/* The row of `meta` with the boot and the mount points that were found at recovery. */
#define STRAYS "strays"

static void mark_damaged(Batch *batch, const char *description)
{
    g_autoptr(json_t) value = text_to_json(description);
    g_autofree char *text = json_to_text(value);

    /* Of two rows with one key, the later is kept. */
    batch_add(batch, table_name(TABLE_META), META_DAMAGED, text);
}

bool recover_salvage(const Daemon *daemon, const char *damage, GError **error)
{
    g_autoptr(Batch) batch = store_salvage(daemon->state_dir, error);
    g_autofree char *aside = batch != NULL ? store_set_aside(daemon->state_dir, error) : NULL;

    if (aside == NULL)
        return false;
    rows_sift(batch);

    g_autofree char *description =
        g_strdup_printf("%s; it is set aside in %s, and %u of its records "
                        "could be read",
                        damage, aside, batch->rows->len);
    mark_damaged(batch, description);
    return store_replace(daemon->state_dir, batch, error);
}

bool recover_holds(const Daemon *daemon)
{
    return json_object_get(daemon->world->meta, META_DAMAGED) != NULL;
}

char *recover_notice(const Daemon *daemon)
{
    if (!recover_holds(daemon))
        return NULL;
    return g_strdup_printf("%s. Nothing is mounted, unmounted or erased until `berthctl recover`; "
                           "first apply again whatever `berthctl get` no longer shows",
                           get_text(daemon->world->meta, META_DAMAGED));
}

bool recover_refuses(const Daemon *daemon, Request *request)
{
    static const char *const harmless[] = {"status", "get",    "describe", "events",  "metrics",
                                           "apply",  "reload", "restart",  "recover", NULL};

    if (!recover_holds(daemon) ||
        (name_index(harmless, get_text(request->fields, "command")) >= 0 &&
         !json_is_integer(json_object_get(request->fields, "wait_ms"))))
        return false;
    request_fail(request, "refused",
                 "the journal was damaged, so berthd holds still until `berthctl recover`, and "
                 "nothing can be erased or waited for; see `berthctl status`");
    return true;
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash != NULL ? slash + 1 : path;
}

/*
 * Maps each mount point to the name of the volume that it seems to show: the staged volume with the
 * same device, or else the last component of the mount's root.
 */
static GHashTable *identify_mounts(const Daemon *daemon, GHashTable *table)
{
    GHashTable *mounted = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) staged = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autofree char *staging = g_strconcat(daemon->run_dir, "/volumes/", NULL);

    FOR_EACH_VALUE(MountEntry, entry, table) {
        if (g_str_has_prefix(entry->target, staging) && strcmp(entry->root, "/") == 0)
            g_hash_table_insert(staged, &entry->device, (char *)last_name(entry->target));
    }
    FOR_EACH_VALUE(const MountEntry, entry, table) {
        char *name = g_hash_table_lookup(staged, &entry->device);

        g_hash_table_insert(mounted, entry->target,
                            name != NULL ? name : (char *)last_name(entry->root));
    }
    return mounted;
}

static void note_strays(World *world, GHashTable *table, GPtrArray *notes)
{
    json_t *paths = json_object();

    FOR_EACH_VALUE(const MountEntry, entry, table) {
        if (g_utf8_validate(entry->target, -1, NULL))
            put_flag(paths, entry->target, true);
    }
    FOR_EACH_VALUE(const Mount, mount, world->mounts) {
        if (mount->state != STATE_NONE)
            (void)json_object_del(paths, mount->have->path); /* it may not be mounted */
    }

    g_autofree char *workloads = g_strconcat(world->run_dir, "/workloads/", NULL);
    g_autofree char *staging = g_strconcat(world->run_dir, "/volumes/", NULL);
    FOR_EACH_VALUE(const MountEntry, entry, table) {
        const char *path = entry->target;
        const Volume *volume = world_find_volume(world, last_name(path));

        if (g_str_has_prefix(path, workloads) ? !g_hash_table_contains(world->paths, path)
                                              : g_str_has_prefix(path, staging) && volume == NULL)
            g_ptr_array_add(notes, g_strdup_printf("nothing declared accounts for the mount at %s; "
                                                   "it is left alone",
                                                   path));
    }
    put_json(world->meta, STRAYS,
             json_pack("{sssO}", "boot", get_text(world->meta, "boot"), "paths", paths));
    json_decref(paths);
    world_mark_unsaved(world, TABLE_META, STRAYS);
}

/* Marks the step uncertain, so that it checks the existing mount and keeps it if it is right. */
void recover_adopt(World *world, Step *step)
{
    const json_t *strays = json_object_get(world->meta, STRAYS);

    if (strays == NULL || (step->kind != STEP_STAGE && step->kind != STEP_PUBLISH))
        return;
    if (g_strcmp0(get_text(strays, "boot"), get_text(world->meta, "boot")) != 0)
        (void)json_object_del(world->meta, STRAYS); /* it was there just now */
    else if (json_object_del(json_object_get(strays, "paths"),
                             step->kind == STEP_STAGE ? step->staging : step->target->path) == 0)
        step->before = STATE_UNCERTAIN;
    else
        return;
    world_mark_unsaved(world, TABLE_META, STRAYS);
}

static json_t *lines_to_json(GPtrArray *lines)
{
    json_t *list = json_array();

    g_ptr_array_sort(lines, text_order);
    FOR_EACH(const char, line, lines)
        push_json(list, text_to_json(line));
    return list;
}

static void release_hold(Daemon *daemon, Request *request, GPtrArray *notes)
{
    World *world = daemon->world;
    g_autoptr(json_t) mark = json_incref(json_object_get(world->meta, META_DAMAGED));
    g_autoptr(GError) error = NULL;

    (void)json_object_del(world->meta, META_DAMAGED); /* the caller has seen it there */
    world_mark_unsaved(world, TABLE_META, META_DAMAGED);
    engine_wake(daemon);
    if (!engine_commit(daemon, NULL, &error)) {
        put_json(world->meta, META_DAMAGED, g_steal_pointer(&mark));
        request_fail(request, "failed", "%s; nothing is recovered", error->message);
        return;
    }
    request_set(request, "result",
                json_pack("{sbso}", "changed", true, "notes", lines_to_json(notes)));
    FOR_EACH(const char, note, notes)
        event_log_add(daemon->events, "journal", "", "recovered", true, "%s", note);
    event_log_add(daemon->events, "journal", "", "recovered", false, "the journal is recovered");
    request_succeed(request);
}

static void recover(Daemon *daemon, Request *request, GHashTable *table)
{
    g_autoptr(GHashTable) mounted = identify_mounts(daemon, table);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) obstacles = g_ptr_array_new_with_free_func(g_free);

    if (repair_world(daemon->world, &(RepairReport){mounted, notes, obstacles})) {
        note_strays(daemon->world, table, notes);
        release_hold(daemon, request, notes);
    } else {
        request_fail_with(request, "refused", lines_to_json(obstacles));
    }
}

void recover_command(Daemon *daemon, Request *request)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) table = mount_table_get(&error);

    if (!recover_holds(daemon)) {
        request_set(request, "result", json_pack("{sbs[]}", "changed", false, "notes"));
        request_succeed(request);
    } else if (daemon->config_errors != NULL || daemon->reloads.length > 0) {
        request_fail(request, "refused",
                     "cannot recover before the configuration has loaded; see `berthctl status`, "
                     "and then run `berthctl reload`");
    } else if (table == NULL) {
        request_fail(request, "failed", "%s", error->message);
    } else {
        recover(daemon, request, table);
    }
}
