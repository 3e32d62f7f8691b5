/* SPDX-License-Identifier: MIT */
#include "plan/storage.h"

#include "base/text.h"
#include "plan/world.h"

/* Its key is no volume's, which does no harm, since it has nothing to tell. */
static const Storage empty_record = {.key = ""};

Storage *world_storage(World *world, const char *key)
{
    Storage *storage = g_hash_table_lookup(world->storages, key);

    if (storage == NULL) {
        storage = g_new(Storage, 1);
        *storage = (Storage){.key = g_strdup(key)};
        g_hash_table_insert(world->storages, storage->key, storage);
    }
    return storage;
}

void storage_free(Storage *storage)
{
    g_slist_free(storage->volumes);
    json_decref(storage->memory);
    json_decref(storage->applied);
    g_free(storage->restoring);
    g_free(storage->fresh_uuid);
    g_free(storage->volume);
    g_free(storage->key);
    g_free(storage);
}

void storage_clear_marks(Storage *storage)
{
    g_clear_pointer(&storage->restoring, g_free);
    g_clear_pointer(&storage->fresh_uuid, g_free);
    storage->dirty = false;
}

void world_forget(World *world, Storage *storage)
{
    if (storage_is_known(storage))
        world_mark_unsaved(world, TABLE_STORAGE, storage->key);
    storage->history = (FormatHistory){0};
    storage->size = storage->fitted = 0;
    storage_clear_marks(storage);
    storage->alias_due = storage->modifying = false;
    replace_json(&storage->applied, NULL);
    replace_json(&storage->memory, NULL);
    if (storage->volumes == NULL)
        g_hash_table_remove(world->storages, storage->key);
}

/* NULL if the volume has none, or only the empty one. */
static Storage *own_record(const Volume *volume)
{
    return volume->storage != &empty_record ? (Storage *)volume->storage : NULL;
}

static void leave_storage(World *world, Volume *volume)
{
    Storage *storage = own_record(volume);

    volume->storage = NULL;
    if (storage == NULL)
        return;
    storage->volumes = g_slist_remove(storage->volumes, volume);
    /* Wake the storage's other volumes: after a rename, the new one waits for the old to go. */
    for (const GSList *other = storage->volumes; other != NULL; other = other->next)
        volume_mark_dirty(world, other->data);
    if (storage->volumes == NULL && !(storage->lasting && storage_is_known(storage)))
        world_forget(world, storage);
}

/* Gives the volume the record that `spec` names, unless it has one of its own already. */
static Storage *join_storage(World *world, Volume *volume, const Spec *spec)
{
    Storage *storage = own_record(volume);

    if (storage == NULL) {
        volume->storage = storage = world_storage(world, spec->storage);
        storage->volumes = g_slist_prepend(storage->volumes, volume);
    }
    storage->lasting = spec->owner == OWNER_CONFIG && !spec_is_provisioned(spec);
    if (g_strcmp0(storage->volume, volume->name) != 0)
        text_set(&storage->volume, volume->name);
    return storage;
}

/* Whether the record matters even while it is empty, as that of a device does. */
static bool needs_record(const Spec *volume)
{
    return !spec_has(volume, TRAIT_MOUNTER) || spec_has(volume, TRAIT_UNIQUE) ||
           spec_is_provisioned(volume) || spec_is_shared(volume);
}

static bool has_record(const World *world, const char *key)
{
    return g_hash_table_size(world->storages) > 0 && g_hash_table_contains(world->storages, key);
}

void volume_follow_storage(World *world, Volume *volume)
{
    const Spec *spec = volume_current(volume);
    const char *key = spec != NULL ? spec->storage : NULL;

    if (own_record(volume) == NULL || g_strcmp0(volume->storage->key, key) != 0)
        leave_storage(world, volume);
    if (key == NULL)
        return;
    if (volume->storage != NULL || needs_record(spec) || has_record(world, key))
        join_storage(world, volume, spec);
    else
        volume->storage = &empty_record;
}

static Storage *edit_storage(World *world, Volume *volume, const Spec *spec)
{
    Storage *storage = own_record(volume);

    if (storage == NULL)
        storage = join_storage(world, volume, spec);
    world_mark_unsaved(world, TABLE_STORAGE, storage->key);
    return storage;
}

Storage *volume_edit_storage(World *world, Volume *volume)
{
    return edit_storage(world, volume, volume_current(volume));
}

/* The volume may have come to name other storage since the step began. */
Storage *step_edit_storage(World *world, const Step *step)
{
    return edit_storage(world, step->volume, step->spec);
}
