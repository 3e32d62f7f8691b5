/* SPDX-License-Identifier: MIT */
#include "engine/recover.h"

#include "base/each.h"
#include "base/text.h"
#include "engine/private.h"
#include "mount/table.h"
#include "plan/repair.h"

#include <string.h>

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash != NULL ? slash + 1 : path;
}

/*
 * Maps each mount point to the name of the volume that it seems to show: the staged volume with the
 * same device, or else the last component of the mount's root.
 */
static GHashTable *identify_mounts(const Engine *engine, GHashTable *table)
{
    GHashTable *mounted = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) staged = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autofree char *staging = g_strconcat(engine->setup->run_dir, "/volumes/", NULL);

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

        if (g_str_has_prefix(path, workloads) ? path_find(world->paths, path) == NULL
                                              : g_str_has_prefix(path, staging) && volume == NULL)
            g_ptr_array_add(notes, g_strdup_printf("nothing declared accounts for the mount at %s; "
                                                   "it is left alone",
                                                   path));
    }
    put_json(world->meta, META_STRAYS,
             json_pack("{ssso}", "boot", get_text(world->meta, "boot"), "paths", paths));
    world_mark_unsaved(world, TABLE_META, META_STRAYS);
}

static bool remove_mark(Engine *engine, const GPtrArray *notes, GError **error)
{
    g_autoptr(json_t) mark = json_incref(json_object_get(engine->world->meta, META_DAMAGED));

    world_put_meta(engine->world, META_DAMAGED, NULL);
    if (!engine_save(engine, NULL, error)) {
        world_put_meta(engine->world, META_DAMAGED, g_steal_pointer(&mark));
        return false;
    }
    FOR_EACH(const char, note, notes)
        engine_log(engine, "journal", "", "recovered", true, "%s", note);
    engine_log(engine, "journal", "", "recovered", false, "the journal is recovered");
    return true;
}

bool engine_recover(Engine *engine, GPtrArray *notes, GPtrArray *obstacles, GError **error)
{
    g_autoptr(GHashTable) table = mount_table_get(error);
    g_autoptr(GHashTable) mounted = table != NULL ? identify_mounts(engine, table) : NULL;

    if (table == NULL || !repair_world(engine->world, &(RepairReport){mounted, notes, obstacles}))
        return false;
    note_strays(engine->world, table, notes);
    g_ptr_array_sort(notes, text_order);
    return remove_mark(engine, notes, error);
}
