/* SPDX-License-Identifier: MIT */
#include "engine/confirm.h"

#include "base/each.h"
#include "engine/private.h"
#include "mount/fd.h"
#include "mount/lookup.h"
#include "plan/transitions.h"

#include <string.h>

/*
 * With fewer mounts, verify steps take little time. They are better, as they come after the load
 * and so also find a folder that was renamed during it, of which the kernel gives no notice.
 */
enum { FEWEST_MOUNTS = 500 };

/* A bind of a folder, which its target was found to lead to. */
typedef struct Bind {
    const MountEntry *entry;
    MountId id;
} Bind;

struct Confirmation {
    Task task;
    Engine *engine;
    bool due; /* the worker is done, and the rest has not been used yet */
    GHashTable *table;
    MountLookup *lookup;
    GHashTable *binds; /* by mount number */
};

/* Whether the mount's target leads to it, past no filesystem that could hang. */
static bool is_in_reach(const Confirmation *confirmation, const MountEntry *entry)
{
    if (mount_lookup_find(confirmation->lookup, entry->target) != entry)
        return false;
    while (entry != NULL && entry->local && entry->parent != entry->number)
        entry = mount_table_find(confirmation->table, entry->parent);
    return entry == NULL || entry->local;
}

/* The table alone will not do: it has no inodes, and the kernel reuses its numbers. */
static void examine_binds(Task *task)
{
    Confirmation *confirmation = (Confirmation *)task;

    confirmation->table = mount_table_get(NULL); /* without it, nothing is confirmed */
    if (confirmation->table != NULL && g_hash_table_size(confirmation->table) < FEWEST_MOUNTS)
        g_clear_pointer(&confirmation->table, g_hash_table_unref);
    confirmation->lookup = mount_lookup_new(confirmation->table);
    confirmation->binds = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    FOR_EACH_VALUE(const MountEntry, entry, confirmation->table) {
        struct statx root;

        if (strcmp(entry->root, "/") == 0 || !is_in_reach(confirmation, entry) ||
            fd_stat(AT_FDCWD, entry->target, &root) != 0)
            continue;

        Bind *bind = g_new(Bind, 1);
        *bind = (Bind){entry, mount_id_of(&root)};
        g_hash_table_replace(confirmation->binds, &bind->id.number, bind);
    }
}

/* Whether the mount is the journalled one, shows its volume's folder, and needs nothing done. */
static bool is_intact(const Confirmation *confirmation, const Mount *mount)
{
    const Volume *volume = mount->volume;
    const Bind *bind = g_hash_table_lookup(confirmation->binds, &mount->id.number);

    if (bind == NULL || mount->state != STATE_DONE || mount->point != POINT_EMPTY ||
        mount->have->sub_path != NULL)
        return false;
    return mount_id_same_root(bind->id, mount->id) &&
           mount_id_same_root(bind->id, volume->staged.root) &&
           strcmp(bind->entry->target, mount->have->path) == 0 &&
           bind->entry->read_only == mount_is_read_only(mount) &&
           mount_lookup_shows(confirmation->lookup, bind->entry, volume->staged.path);
}

static bool can_confirm(const Confirmation *confirmation, const Volume *volume)
{
    if (volume->needs_verify != VERIFY_AFTER_RESTART || volume->running != NULL ||
        !volume_is_staged(volume) || !volume->staged.passive || volume->held == 0)
        return false;
    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        if (mount->state != STATE_NONE && !is_intact(confirmation, mount))
            return false;
    }

    /* A verify step also tells a driver that takes events that the volume is up. */
    const Driver *driver =
        registry_find(confirmation->engine->setup->registry, volume->active->served_by);
    return driver != NULL && driver->table.notify == NULL;
}

static void drop_findings(Confirmation *confirmation)
{
    confirmation->due = false;
    g_clear_pointer(&confirmation->binds, g_hash_table_unref);
    g_clear_pointer(&confirmation->lookup, mount_lookup_free);
    g_clear_pointer(&confirmation->table, g_hash_table_unref);
}

void confirmation_apply(Confirmation *confirmation)
{
    World *world = confirmation->engine->world;

    if (!confirmation->due)
        return;
    if (mount_table_is_current(confirmation->table)) {
        /* A volume that waits for its verify step is in this queue. */
        FOR_EACH_LINK(Volume, volume, &world->dirty) {
            if (can_confirm(confirmation, volume))
                transition_confirm(world, volume);
        }
    }
    drop_findings(confirmation);
}

static void on_examined(Task *task)
{
    Confirmation *confirmation = (Confirmation *)task;

    confirmation->due = true;
    if (confirmation->engine->status.started)
        confirmation_apply(confirmation);
    engine_wake(confirmation->engine); /* a daemon that is stopping waits for every task */
}

Confirmation *confirmation_begin(Engine *engine)
{
    Confirmation *confirmation = g_new(Confirmation, 1);

    *confirmation =
        (Confirmation){.task = {.work = examine_binds, .finish = on_examined}, .engine = engine};
    pool_submit(engine->setup->pool, &confirmation->task, true);
    return confirmation;
}

void confirmation_free(Confirmation *confirmation)
{
    if (confirmation != NULL)
        drop_findings(confirmation);
    g_free(confirmation);
}
