/* SPDX-License-Identifier: MIT */
/* Brings the cluster's objects from etcd into the catalog. Even this node's changes arrive so. */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"
#include "model/sharing.h"

#include <string.h>

char *objects_key(Kind kind, const char *name)
{
    return g_strconcat(KEYS_OBJECTS, kind_name(kind), "/", name, NULL);
}

uint64_t objects_revision(const Cluster *cluster, Kind kind, const char *name)
{
    g_autofree char *key = session_scope(cluster->session) == SCOPE_NODE
                               ? inbox_object_key(cluster->name, kind, name)
                               : objects_key(kind, name);

    return session_revision(cluster->session, key);
}

/* `key` is KIND/NAME. Gives KIND_COUNT if it is not. */
static Kind split_key(const char *key, const char **name)
{
    g_autofree char *prefix = g_strndup(key, strcspn(key, "/"));
    Kind kind = kind_named(prefix);

    *name = key + MIN(strlen(prefix) + 1, strlen(key));
    return kind != KIND_COUNT && kind_info(kind)->shareable ? kind : KIND_COUNT;
}

static Spec *read_object(const Catalog *catalog, const char *key, json_t *value, GError **error)
{
    const char *name = NULL;
    Kind kind = split_key(key, &name);
    g_autoptr(Spec) spec = spec_from_json(kind, value, error);
    const Spec *clash = spec != NULL ? sharing_find_clash(catalog, spec) : NULL;

    if (spec == NULL)
        return NULL;
    if (!spec_is_shared(spec) || strcmp(spec->name, name) != 0)
        error_set(error, REASON_INVALID, "its key in etcd holds another object");
    else if (clash != NULL)
        error_set(error, REASON_EXISTS, "this node has a %s \"%s\" of its own; rename one",
                  kind_name(clash->kind), clash->name);
    else
        return g_steal_pointer(&spec);
    return NULL;
}

GPtrArray *objects_explain_unusable(const Cluster *cluster, bool hidden)
{
    g_autofree const char **keys =
        (const char **)g_hash_table_get_keys_as_array(cluster->unusable, NULL);
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

    for (const char **key = keys; *key != NULL; key++) {
        g_autoptr(GError) error = NULL;

        spec_unref(read_object(cluster->world->catalog, *key,
                               g_hash_table_lookup(cluster->unusable, *key), &error));
        if (error != NULL && (!hidden || error_reason(error) == REASON_EXISTS))
            g_ptr_array_add(lines, g_strdup_printf("the cluster's %s cannot be used here: %s", *key,
                                                   error->message));
    }
    return lines;
}

static Change *arriving(Cluster *cluster)
{
    if (cluster->arriving == NULL)
        cluster->arriving = engine_begin_change(cluster->engine);
    return cluster->arriving;
}

void objects_take(Cluster *cluster, const char *key, json_t *value)
{
    /* When the scope changes, an object leaves the view under one key and stays under another. */
    if (value != NULL || !g_hash_table_contains(cluster->incoming, key))
        g_hash_table_insert(cluster->incoming, g_strdup(key),
                            value != NULL ? json_incref(value) : json_false());
    cluster->parts_moved_at = clock_now();
}

static void enter(Cluster *cluster, const char *key, json_t *value)
{
    const Catalog *catalog = cluster->world->catalog;
    const char *name = NULL;
    Kind kind = split_key(key, &name);

    if (kind == KIND_COUNT)
        return;

    const Spec *present = catalog_find(catalog, kind, name);
    g_autoptr(Spec) spec = value != NULL ? read_object(catalog, key, value, NULL) : NULL;
    if (value != NULL && spec == NULL)
        g_hash_table_insert(cluster->unusable, g_strdup(key), json_incref(value));
    else
        g_hash_table_remove(cluster->unusable, key);
    if (spec != NULL)
        change_put(arriving(cluster), spec);
    else if (value == NULL && present != NULL && spec_is_shared(present))
        change_remove(arriving(cluster), kind, name);
    cluster->own.settled = false;
    if (kind == KIND_WORKLOAD)
        engine_touch(cluster->engine, TOUCHED_WORKLOADS, name);
}

void objects_take_version(Cluster *cluster, const char *key, json_t *value)
{
    if (key[0] != '\0')
        return;
    /* An erase may have waited for the change. */
    if (cluster->pending != NULL)
        record_cache_touch(cluster, cluster->id);
    cluster->format = get_number(value, "format");
    text_set(&cluster->pending, get_text(value, "pending"));
    cluster->parts_moved_at = clock_now();
}

void objects_take_layout(Cluster *cluster, const char *key, json_t *value)
{
    if (key[0] == '\0')
        cluster->layout = get_number(value, "format");
}

/* Whether an object is gone is up to the view, as it is now that all of the change has come. */
static void enter_incoming(Cluster *cluster)
{
    GHashTableIter objects;
    gpointer key = NULL;
    gpointer value = NULL;

    g_hash_table_iter_init(&objects, cluster->incoming);
    while (g_hash_table_iter_next(&objects, &key, &value)) {
        const char *name = NULL;
        Kind kind = split_key(key, &name);

        if (kind == KIND_COUNT)
            continue;
        if (objects_revision(cluster, kind, name) == 0)
            enter(cluster, key, NULL);
        else if (!json_is_false((json_t *)value))
            enter(cluster, key, value);
    }
    engine_note_work(cluster->engine, g_hash_table_size(cluster->incoming));
    g_hash_table_remove_all(cluster->incoming);
}

static bool is_outdated_copy(const Cluster *cluster, const Spec *spec)
{
    return spec != NULL && spec_is_shared(spec) &&
           objects_revision(cluster, spec->kind, spec->name) == 0;
}

/* The journal keeps a copy of the objects, for a restart while etcd is away. */
static void drop_outdated_copies(Cluster *cluster)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        g_autoptr(GPtrArray) specs = catalog_sorted(cluster->world->catalog, kind);

        FOR_EACH(const Spec, spec, specs) {
            if (is_outdated_copy(cluster, spec))
                change_remove(arriving(cluster), kind, spec->name);
        }
    }
}

static void retry_unusable(Cluster *cluster)
{
    g_autoptr(GHashTable) unusable = g_steal_pointer(&cluster->unusable);
    g_autofree char **keys = (char **)g_hash_table_get_keys_as_array(unusable, NULL);

    cluster->unusable = json_table_new();
    for (char **key = keys; *key != NULL; key++)
        enter(cluster, *key, g_hash_table_lookup(unusable, *key));
}

/*
 * Every change writes the version key. So if that is missing along with objects that this node
 * knows, etcd has lost them: they were not deleted by a client.
 */
static bool has_lost_keys(const Cluster *cluster, bool after_read)
{
    if (session_scope(cluster->session) == SCOPE_NODE ||
        session_revision(cluster->session, KEY_VERSION) != 0)
        return false;
    FOR_EACH(const Edit, edit, cluster->arriving != NULL ? cluster->arriving->edits : NULL) {
        if (is_outdated_copy(cluster, edit->before))
            return true;
    }
    for (Kind kind = 0; after_read && kind < KIND_COUNT; kind++) {
        FOR_EACH_VALUE(const Spec, spec, catalog_all(cluster->world->catalog, kind)) {
            if (is_outdated_copy(cluster, spec))
                return true;
        }
    }
    return false;
}

/* Undoes the removals that have arrived, so that an etcd without its data unmounts nothing. */
static void keep_copies(Cluster *cluster)
{
    Change *change = cluster->arriving;
    guint count = change != NULL ? change->edits->len : 0;

    for (guint i = 0; i < count; i++) {
        const Edit *edit = change->edits->pdata[i];

        if (edit->after == NULL)
            change_put(change, edit->before);
    }
}

void objects_adopt(Cluster *cluster)
{
    const World *world = cluster->world;
    unsigned reads = session_reads(cluster->session);
    /* After a full read, what arrives is not new. */
    bool first = !cluster->synced || cluster->adopted_read != reads;

    halt_review(cluster);
    if (cluster->pending != NULL || cluster->inbox_unfinished || halt_is_in_force(cluster))
        return;
    enter_incoming(cluster);
    cluster->adopted_read = reads;
    cluster->keys_lost = has_lost_keys(cluster, first);
    if (cluster->keys_lost) {
        cluster->synced = false;
        keep_copies(cluster);
    } else if (first && reads > 0) {
        cluster->synced = true;
        drop_outdated_copies(cluster);
    }
    if (cluster->tried_at != world->changes && g_hash_table_size(cluster->unusable) > 0)
        retry_unusable(cluster);

    g_autoptr(Change) change = g_steal_pointer(&cluster->arriving);
    if (change != NULL)
        engine_adopt(cluster->engine, change, !first);
    cluster->tried_at = world->changes;
}
