/* SPDX-License-Identifier: MIT */
#include "plan/rows.h"

#include "base/dump.h"
#include "base/each.h"
#include "base/load.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/timer.h"
#include "plan/desired.h"
#include "plan/layer.h"
#include "plan/world.h"

#include <stdatomic.h>

#include <string.h>

/* How many rows are written, or checked, in about a millisecond. */
enum { ROW_STRIDE = 256 };

static const char *const own_tables[] = {"state", "mount", "storage", "meta", NULL};
static const char *const state_names[] = {"none", "uncertain", "done", NULL};
static const char *const point_names[] = {"unknown", "empty", "hiding", NULL};
static const char *const stored_names[] = {"unknown", "raw", "encrypted", NULL};
static const char *const format_names[] = {"unseen", "begun", "made", "seen", NULL};

const char *table_name(unsigned table)
{
    return table < KIND_COUNT ? kind_name(table) : own_tables[table - KIND_COUNT];
}

Batch *batch_new(void)
{
    Batch *batch = g_new0(Batch, 1);

    batch->rows = g_ptr_array_new_with_free_func(g_free);
    return batch;
}

void batch_free(Batch *batch)
{
    if (batch == NULL)
        return;
    g_ptr_array_unref(batch->rows);
    g_free(batch);
}

static Row *row_new(const char *table, const char *key, const char *value)
{
    size_t key_size = strlen(key) + 1;
    size_t value_size = value != NULL ? strlen(value) + 1 : 0;
    Row *row = g_malloc(sizeof *row + key_size + value_size);
    char *texts = (char *)(row + 1);

    *row = (Row){table, memcpy(texts, key, key_size),
                 value != NULL ? memcpy(texts + key_size, value, value_size) : NULL};
    return row;
}

void batch_add(Batch *batch, const char *table, const char *key, const char *value)
{
    g_ptr_array_add(batch->rows, row_new(table, key, value));
}

static MountId id_from_json(const json_t *value)
{
    return (MountId){(uint64_t)json_integer_value(json_array_get(value, 0)),
                     (uint64_t)json_integer_value(json_array_get(value, 1)),
                     (uint64_t)json_integer_value(json_array_get(value, 2)),
                     (uint64_t)json_integer_value(json_array_get(value, 3))};
}

static void write_root(GString *row, MountId id)
{
    const uint64_t parts[] = {id.device, id.inode, id.number, id.folder};

    dump_key(row, "root");
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_string_append_c(row, i == 0 ? '[' : ',');
        dump_integer(row, (json_int_t)parts[i]);
    }
    g_string_append_c(row, ']');
}

/* Leaves out what is false. */
static void write_flag(GString *row, const char *key, bool flag)
{
    dump_json_member(row, key, flag ? json_true() : NULL);
}

static void write_layer(GString *row, const Volume *volume, const LayerType *layer)
{
    dump_key(row, layer->name);
    g_string_append_c(row, '{');
    dump_text_member(row, "state", state_names[volume->layers[layer->id]]);
    if (json_object_size(volume->facts[layer->id]) > 0) {
        dump_key(row, "facts");
        dump_json(row, volume->facts[layer->id]);
    }
    g_string_append_c(row, '}');
}

static void write_state(GString *row, const Volume *volume)
{
    g_string_append_c(row, '{');
    write_flag(row, "provisioning", volume->provision != STATE_NONE);
    if (volume->active != NULL) {
        dump_key(row, "spec");
        spec_dump(volume->active, row);
    }
    FOR_EACH_LAYER(layer) {
        if (volume->layers[layer->id] != STATE_NONE)
            write_layer(row, volume, layer);
    }
    if (volume->staged.path != NULL) {
        dump_text_member(row, "path", volume->staged.path);
        write_root(row, volume->staged.root);
        write_flag(row, "existing", volume->staged.existing);
        write_flag(row, "read_only", volume->staged.read_only);
        write_flag(row, "managed", volume->staged.managed);
        write_flag(row, "passive", volume->staged.passive);
    }
    g_string_append_c(row, '}');
}

static void write_mount(GString *row, const Mount *mount)
{
    g_string_append_c(row, '{');
    dump_text_member(row, "owner", owner_names[mount->workload->owner]);
    dump_text_member(row, "state", state_names[mount->state]);
    dump_text_member(row, "target", mount->have->path);
    write_root(row, mount->id);
    dump_key(row, "made");
    dump_integer(row, mount->had_at.made);
    write_flag(row, "read_only", mount->have->read_only);
    write_flag(row, "always", mount->have->fs_group_policy == GROUP_ALWAYS);
    dump_text_member(row, "sub_path", mount->have->sub_path);
    dump_text_member(row, "options", mount->have->options);
    dump_text_member(row, "idmap", mount->have->idmap);
    dump_text_member(row, "point",
                     mount->point != POINT_UNKNOWN ? point_names[mount->point] : NULL);
    if (mount->have->fs_group != ID_UNSET) {
        dump_key(row, "fs_group");
        dump_integer(row, mount->have->fs_group);
    }
    g_string_append_c(row, '}');
}

json_t *storage_to_json(const Storage *storage)
{
    if (storage == NULL || !storage_is_known(storage))
        return NULL;

    json_t *row = json_object();
    put_text(row, "volume", storage->volume);
    put_text(row, "format", format_names[storage->history.state]);
    put_text(row, "uuid", storage->history.uuid);
    put_text(row, "device", storage->history.device);
    put_number(row, "size", storage->size);
    put_number(row, "fitted", storage->fitted);
    if (storage->history.stored != STORED_UNKNOWN)
        put_text(row, "stored", stored_names[storage->history.stored]);
    if (storage->history.rekeyed != 0)
        put_number(row, "rekeyed", storage->history.rekeyed);
    if (storage->restoring != NULL)
        put_text(row, "restoring", storage->restoring);
    if (storage->fresh_uuid != NULL)
        put_text(row, "fresh_uuid", storage->fresh_uuid);
    if (storage->dirty)
        put_flag(row, "dirty", true);
    if (storage->alias_due)
        put_flag(row, "alias_due", true);
    if (storage->modifying)
        put_flag(row, "modifying", true);
    if (storage->applied != NULL)
        put_json(row, "applied", json_incref(storage->applied));
    if (storage->memory != NULL)
        put_json(row, "memory", json_incref(storage->memory));
    return row;
}

/* Leaves `row` empty if it is to be removed. Says whether it must outlast a power cut. */
static bool write_row(GString *row, const World *world, unsigned table, const char *key)
{
    if (table < KIND_COUNT) {
        const Spec *spec = catalog_find(world->catalog, (Kind)table, key);

        if (spec != NULL)
            spec_dump(spec, row);
        return true;
    }
    if (table == TABLE_STATE) {
        const Volume *volume = world_find_volume(world, key);

        if (volume == NULL || (!volume_is_up(volume) && volume->provision == STATE_NONE))
            return false;
        write_state(row, volume);
        return volume->provision != STATE_NONE || volume->layers[LAYER_ATTACH] == STATE_UNCERTAIN;
    }
    if (table == TABLE_MOUNT) {
        const Mount *mount = g_hash_table_lookup(world->mounts, key);

        if (mount != NULL && mount->have != NULL)
            write_mount(row, mount);
        return false;
    }

    g_autoptr(json_t) value = table == TABLE_STORAGE
                                  ? storage_to_json(g_hash_table_lookup(world->storages, key))
                                  : json_incref(json_object_get(world->meta, key));
    if (value != NULL)
        dump_json(row, value);
    return true;
}

/* A row that is to be written. */
typedef struct RowName {
    unsigned table;
    const char *key;
} RowName;

typedef struct Collection {
    ParallelLoop loop;
    const World *world;
    const GArray *names; /* of RowName */
    GPtrArray *rows;     /* with a place for each */
    atomic_bool durable;
} Collection;

static void collect(ParallelLoop *loop, guint index)
{
    enum { USUAL_ROW_SIZE = 500 };
    Collection *collection = CONTAINER_OF(loop, Collection, loop);
    const RowName *name = &g_array_index(collection->names, RowName, index);
    g_autoptr(GString) value = g_string_sized_new(USUAL_ROW_SIZE);

    if (write_row(value, collection->world, name->table, name->key) && !collection->durable)
        collection->durable = true;
    collection->rows->pdata[index] =
        row_new(table_name(name->table), name->key, value->len > 0 ? value->str : NULL);
}

Batch *rows_collect(const World *world, const Change *change)
{
    g_autoptr(GArray) names = g_array_new(false, false, sizeof(RowName));
    Batch *batch = batch_new();

    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        FOR_EACH_VALUE(const char, key, world->unsaved[table])
            g_array_append_vals(names, &(RowName){table, key}, 1);
    }
    FOR_EACH(const Edit, edit, change != NULL ? change->edits : NULL)
        g_array_append_vals(names, &(RowName){edit_subject(edit)->kind, edit_subject(edit)->name},
                            1);

    Collection collection = {{collect, names->len, ROW_STRIDE}, world, names, batch->rows, false};
    g_ptr_array_set_size(batch->rows, (gint)names->len);
    parallel_run(&collection.loop);
    batch->durable = collection.durable;
    return batch;
}

void rows_saved(World *world)
{
    for (unsigned table = 0; table < TABLE_COUNT; table++)
        g_hash_table_remove_all(world->unsaved[table]);
    g_string_chunk_clear(world->unsaved_keys);
}

typedef struct Loader {
    World *world;
    Change *change;
    GHashTable *volumes; /* the text of each volume's row */
    bool rebooted;
    GPtrArray *unfit; /* if not NULL, rows that do not load go here, and are no error */
} Loader;

static bool get_choice(const json_t *row, const char *key, const char *const *names, int *choice,
                       GError **error)
{
    *choice = name_index(names, get_text(row, key));
    return *choice >= 0 || error_set(error, REASON_INVALID, "its %s is not valid", key);
}

static bool load_state(const Loader *loader, const char *key, json_t *row, const Spec *same,
                       GError **error)
{
    Volume *volume = world_volume(loader->world, key);

    volume->provision = get_flag(row, "provisioning") ? STATE_UNCERTAIN : STATE_NONE;
    if (same == NULL && json_object_get(row, "spec") == NULL && volume->provision != STATE_NONE)
        return true;
    volume->active = same != NULL
                         ? spec_ref(same)
                         : spec_from_json(KIND_VOLUME, json_object_get(row, "spec"), error);
    if (volume->active == NULL)
        return false;
    FOR_EACH_LAYER(layer) {
        const json_t *entry = json_object_get(row, layer->name);
        int state = STATE_NONE;

        if (loader->rebooted && !layer->remote)
            continue;
        if (entry != NULL && !get_choice(entry, "state", state_names, &state, error))
            return false;
        volume->layers[layer->id] =
            loader->rebooted && state == STATE_DONE ? STATE_UNCERTAIN : (StepState)state;
        volume->facts[layer->id] = json_incref(json_object_get(entry, "facts"));
    }
    if (loader->rebooted) {
        world_mark_unsaved(loader->world, TABLE_STATE, key);
        return true;
    }
    volume->needs_verify = VERIFY_AFTER_RESTART;
    volume->staged =
        (Staged){g_strdup(get_text(row, "path")), id_from_json(json_object_get(row, "root")),
                 get_flag(row, "existing"),       get_flag(row, "read_only"),
                 get_flag(row, "managed"),        get_flag(row, "passive")};
    return !volume_is_staged(volume) || volume->staged.path != NULL ||
           error_set(error, REASON_INVALID, "it is staged, but has no path");
}

static bool load_mount(const Loader *loader, const char *key, const json_t *row, GError **error)
{
    World *world = loader->world;
    g_auto(GStrv) names = g_strsplit(key, "/", -1);
    const char *target = get_text(row, "target");
    int state = STATE_NONE;
    int owner = OWNER_CONFIG;

    if (g_strv_length(names) != 3 || target == NULL || target[0] != '/')
        return error_set(error, REASON_INVALID, "its key or target is not valid");
    if (!get_choice(row, "state", state_names, &state, error) ||
        !get_choice(row, "owner", owner_names, &owner, error))
        return false;

    Volume *volume = world_volume(world, names[2]);
    if (loader->rebooted)
        state = STATE_NONE;
    if (state != STATE_NONE && volume->active == NULL)
        return error_set(error, REASON_INVALID, "its volume has no state");

    g_autoptr(MountTarget) have = mount_target_new(target, get_text(row, "sub_path"));
    have->options = g_strdup(get_text(row, "options"));
    have->idmap = g_strdup(get_text(row, "idmap"));
    have->read_only = get_flag(row, "read_only");
    have->fs_group_policy = get_flag(row, "always") ? GROUP_ALWAYS : GROUP_ON_ROOT_MISMATCH;
    if (json_object_get(row, "fs_group") != NULL)
        have->fs_group = (uint32_t)get_number(row, "fs_group");

    Mount *mount = world_mount(world, world_workload(world, names[0]), names[1], volume);
    mount->workload->owner = (Owner)owner;
    mount->id = id_from_json(json_object_get(row, "root"));
    mount_set_have(world, mount, have, (StepState)state);
    int point = name_index(point_names, get_text(row, "point"));
    mount->point = point >= 0 ? (PointContents)point : POINT_UNKNOWN;
    path_use_set_made(&mount->had_at, (unsigned)get_number(row, "made"));
    if (!loader->rebooted)
        g_hash_table_remove(world->unsaved[TABLE_MOUNT], key);
    return true;
}

bool storage_from_json(Storage *storage, const json_t *row, GError **error)
{
    const char *uuid = get_text(row, "uuid");
    const char *device = get_text(row, "device");
    int state = FORMAT_SEEN;
    int stored = STORED_UNKNOWN;

    if (!get_choice(row, "format", format_names, &state, error) ||
        (json_object_get(row, "stored") != NULL &&
         !get_choice(row, "stored", stored_names, &stored, error)))
        return false;
    if (storage->volume == NULL)
        storage->volume = g_strdup(get_text(row, "volume"));
    storage->history.state = (FormatState)state;
    storage->history.stored = (Stored)stored;
    storage->history.rekeyed = get_number(row, "rekeyed");
    g_strlcpy(storage->history.uuid, uuid != NULL ? uuid : "", sizeof storage->history.uuid);
    g_strlcpy(storage->history.device, device != NULL ? device : "",
              sizeof storage->history.device);
    storage->size = get_number(row, "size");
    storage->fitted = get_number(row, "fitted");
    storage_clear_marks(storage);
    storage->restoring = g_strdup(get_text(row, "restoring"));
    storage->fresh_uuid = g_strdup(get_text(row, "fresh_uuid"));
    storage->dirty = get_flag(row, "dirty");
    storage->alias_due = get_flag(row, "alias_due");
    storage->modifying = get_flag(row, "modifying");
    replace_json(&storage->applied, json_incref(json_object_get(row, "applied")));
    replace_json(&storage->memory, json_incref(json_object_get(row, "memory")));
    return true;
}

/*
 * Returns a state row without its "spec" if that is the same text as the volume's own row, as it
 * mostly is, so that it is not parsed twice. Otherwise NULL.
 */
static char *without_known_spec(const Loader *loader, const Row *row)
{
    static const char start[] = "{\"spec\":";
    const char *known = g_hash_table_lookup(loader->volumes, row->key);
    const char *spec = g_str_has_prefix(row->value, start) ? row->value + strlen(start) : "";

    return known != NULL && g_str_has_prefix(spec, known) && spec[strlen(known)] == ','
               ? g_strconcat("{", spec + strlen(known) + 1, NULL)
               : NULL;
}

static bool load_row(const Loader *loader, unsigned table, const Row *row, GError **error)
{
    g_autofree char *rest = table == TABLE_STATE ? without_known_spec(loader, row) : NULL;
    const char *text = rest != NULL ? rest : row->value;
    g_autoptr(json_t) value = load_json(text, strlen(text), JSON_DECODE_ANY, NULL);

    if (value == NULL)
        return error_set(error, REASON_INVALID, "it is not JSON");
    if (table == TABLE_STATE)
        return load_state(loader, row->key, value,
                          rest != NULL ? catalog_find(loader->world->catalog, KIND_VOLUME, row->key)
                                       : NULL,
                          error);
    if (table == TABLE_MOUNT)
        return load_mount(loader, row->key, value, error);
    if (table == TABLE_STORAGE)
        return storage_from_json(world_storage(loader->world, row->key), value, error);
    if (table == TABLE_META) {
        put_json(loader->world->meta, row->key, g_steal_pointer(&value));
        return true;
    }

    g_autoptr(Spec) spec = spec_from_json((Kind)table, value, error);
    if (spec != NULL)
        change_put(loader->change, spec);
    if (spec != NULL && table == KIND_VOLUME)
        g_hash_table_insert(loader->volumes, row->key, row->value);
    return spec != NULL;
}

static bool load_table(const Loader *loader, const Batch *batch, unsigned table, GError **error)
{
    const char *other =
        NULL; /* the rows of one table mostly follow each other, and share its name */

    FOR_EACH(Row, row, batch->rows) {
        if (row->table == other || strcmp(row->table, table_name(table)) != 0) {
            other = row->table;
            continue;
        }
        if (load_row(loader, table, row, error))
            continue;
        if (loader->unfit == NULL)
            return error_prefix(error, "the journal's record of %s \"%s\" is damaged: ", row->table,
                                row->key);
        g_ptr_array_add(loader->unfit, row);
    }
    return true;
}

/*
 * An object's row is parsed back in full. The other rows are too many for that, and are made of
 * checked objects and escaped strings, so only a key that is not UTF-8 could spoil them.
 */
static bool check_row(const Row *row, GError **error)
{
    Kind kind = kind_named(row->table);
    size_t length = strlen(row->value);

    if (kind == KIND_COUNT)
        return g_utf8_validate_len(row->value, length, NULL) ||
               error_set(error, REASON_INVALID, "it is not UTF-8");

    g_autoptr(json_t) value = load_json(row->value, length, JSON_DECODE_ANY, NULL);
    if (value == NULL)
        return error_set(error, REASON_INVALID, "it is not JSON");

    g_autoptr(Spec) spec = spec_from_json(kind, value, error);
    return spec != NULL;
}

typedef struct Inspection {
    ParallelLoop loop;
    const GPtrArray *rows;
    const Row *_Atomic unfit; /* any that has failed */
} Inspection;

static void inspect(ParallelLoop *loop, guint index)
{
    Inspection *inspection = CONTAINER_OF(loop, Inspection, loop);
    const Row *row = inspection->rows->pdata[index];

    if (row->value != NULL && !check_row(row, NULL))
        inspection->unfit = row;
}

bool rows_check(const Batch *batch, GError **error)
{
    Inspection inspection = {{inspect, batch->rows->len, ROW_STRIDE}, batch->rows, NULL};

    parallel_run(&inspection.loop);

    const Row *unfit = inspection.unfit;
    return unfit == NULL || check_row(unfit, error) ||
           error_prefix(error,
                        "cannot journal %s \"%s\", as its record would not load: ", unfit->table,
                        unfit->key);
}

/* Repeat until all rows load: dropping a volume's state, for one, invalidates its mounts. */
void rows_sift(Batch *batch)
{
    g_autoptr(GPtrArray) unfit = g_ptr_array_new();

    do {
        g_autoptr(World) world = world_new("/", "", g_rand_new_with_seed(0));
        g_autoptr(Change) change = change_new(world->catalog);
        g_autoptr(GHashTable) volumes = g_hash_table_new(g_str_hash, g_str_equal);

        g_ptr_array_set_size(unfit, 0);
        for (unsigned table = 0; table < TABLE_COUNT; table++)
            (void)load_table(&(Loader){world, change, volumes, false, unfit}, batch, table, NULL);
        FOR_EACH(Row, row, unfit)
            g_ptr_array_remove(batch->rows, row);
    } while (unfit->len > 0);
}

static void load_stopped(World *world)
{
    g_autoptr(json_t) meta = json_copy(world->meta);
    const char *key = NULL;
    const json_t *value = NULL;

    json_object_foreach(meta, key, value) {
        if (!g_str_has_prefix(key, META_STOPPED_PREFIX))
            continue;

        Volume *volume = world_find_volume(world, key + strlen(META_STOPPED_PREFIX));
        if (volume != NULL && volume->spec != NULL)
            volume->stopped = true;
        else
            world_put_meta(world, key, NULL);
    }
}

bool rows_load(World *world, const Batch *batch, const char *boot, GError **error)
{
    g_autoptr(Change) change = change_new(world->catalog);
    g_autoptr(GHashTable) volumes = g_hash_table_new(g_str_hash, g_str_equal);
    Loader loader = {world, change, volumes, false, NULL};

    if (!load_table(&loader, batch, TABLE_META, error))
        return false;
    loader.rebooted = g_strcmp0(get_text(world->meta, "boot"), boot) != 0;
    world_set_meta(world, "boot", boot);
    for (unsigned table = 0; table < TABLE_META; table++) {
        if (!load_table(&loader, batch, table, error))
            return false;
    }
    desired_adopt(world, change);
    load_stopped(world);
    if (loader.rebooted)
        desired_end_holders(world, NULL);
    world_follow_drain(world);
    FOR_EACH_LINK(Volume, volume, &world->dirty) { /* all are, and in the order of their rows */
        volume_changed(world, volume);
        volume_wake_mounts(world, volume);
    }
    return true;
}
