/* SPDX-License-Identifier: MIT */
/*
 * What is written to the nodes' inboxes: a copy of each object that a node's workloads need, and a
 * notice whenever an attachment record changes that the node is in.
 */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"

#include <string.h>

char *inbox_key(const char *node, const char *keys, const char *rest)
{
    return g_strconcat(KEYS_INBOXES, node, "/", keys, rest, NULL);
}

char *inbox_object_key(const char *node, Kind kind, const char *name)
{
    g_autofree char *key = objects_key(kind, name);

    return inbox_key(node, key, "");
}

void inboxes_take(Cluster *cluster, const char *key, json_t *value)
{
    const char *slash = strchr(key, '/');
    const char *rest = slash != NULL ? slash + 1 : "";

    if (g_str_has_prefix(rest, KEYS_REPORTS))
        reports_take(cluster, rest + strlen(KEYS_REPORTS), value);
    if (g_str_has_prefix(rest, KEYS_REQUESTS))
        forward_take(cluster, key, value);
    if (g_str_has_prefix(rest, KEYS_OWN)) {
        g_autofree char *node = g_strndup(key, (gsize)(slash - key));

        own_storage_take(cluster, node, rest + strlen(KEYS_OWN), value);
    }
    if (!g_str_has_prefix(key, cluster->inbox + strlen(KEYS_INBOXES)))
        return;
    if (strcmp(rest, KEY_HEAD) == 0)
        cluster->inbox_unfinished = get_flag(value, "more");
    else if (g_str_has_prefix(rest, KEYS_NOTICES KEYS_ATTACHMENTS) && value != NULL)
        cached_record_touch(cached_record_for(cluster, rest + strlen(KEYS_NOTICES)));
    else if (g_str_has_prefix(rest, KEYS_OBJECTS) && session_scope(cluster->session) == SCOPE_NODE)
        objects_take(cluster, rest + strlen(KEYS_OBJECTS), value);
}

static void add_shared(GHashTable *needs, const Spec *spec)
{
    if (spec != NULL && spec_is_shared(spec))
        g_hash_table_add(needs, (gpointer)spec);
}

/* What a mount leads to. A claim that is lost still has its binding, and a pending one its class.
 */
static void add_source(GHashTable *needs, const Catalog *catalog, const MountSpec *mount)
{
    const Spec *binding = mount->claim != NULL ? catalog_binding_of(catalog, mount->claim)
                                               : catalog_find(catalog, KIND_BINDING, mount->volume);
    const Spec *volume = catalog_volume_for(catalog, mount);
    const Spec *claim = catalog_find(catalog, KIND_CLAIM,
                                     binding != NULL ? as_binding(binding)->claim : mount->claim);

    add_shared(needs, binding);
    add_shared(needs, volume);
    add_shared(needs, claim);
    if (claim != NULL)
        add_shared(needs, catalog_find(catalog, KIND_CLASS, claim_class(claim)));
    if (volume != NULL)
        add_shared(needs, catalog_find(catalog, KIND_CLASS, volume->class_name));
}

static void add_node_of(GHashTable *nodes, const Spec *spec)
{
    if (spec_is_shared(spec) && as_workload(spec)->node != NULL)
        g_hash_table_add(nodes, g_strdup(as_workload(spec)->node));
}

/* Adds the nodes whose workloads lead to the volume or claim of that name, which may be NULL. */
static void add_users(GHashTable *nodes, const Catalog *catalog, const char *name)
{
    const Spec *of_volume = catalog_find(catalog, KIND_BINDING, name);
    const Spec *of_claim = catalog_binding_of(catalog, name);
    const char *const names[] = {name, of_volume != NULL ? as_binding(of_volume)->claim : NULL,
                                 of_claim != NULL ? of_claim->name : NULL};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        FOR_EACH(const Spec, user, catalog_lookup(catalog, INDEX_USERS, names[i]))
            add_node_of(nodes, user);
    }
}

/* It is add_source backwards. A link that the change has cut is an edit, and so is followed too. */
static void add_concerned(GHashTable *nodes, const Catalog *catalog, const Spec *spec)
{
    if (spec == NULL)
        return;
    if (spec->kind == KIND_WORKLOAD) {
        add_node_of(nodes, spec);
    } else if (spec->kind == KIND_CLASS) {
        FOR_EACH(const Spec, member, catalog_lookup(catalog, INDEX_CLASS, spec->name))
            add_users(nodes, catalog, member->name);
    } else {
        add_users(nodes, catalog, spec->name);
        add_users(nodes, catalog, as_binding(spec)->claim);
    }
}

GHashTable *inboxes_find_concerned(const Change *change, bool all)
{
    GHashTable *nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH_VALUE(const Spec, workload, all ? catalog_all(change->catalog, KIND_WORKLOAD) : NULL)
        add_node_of(nodes, workload);
    FOR_EACH(const Edit, edit, change->edits) {
        add_concerned(nodes, change->catalog, edit->before);
        add_concerned(nodes, change->catalog, edit->after);
    }
    return nodes;
}

/* By its name and not its address, so that the order of the writes can be replayed. */
static guint spec_hash(gconstpointer spec)
{
    return g_str_hash(((const Spec *)spec)->name);
}

GHashTable *inboxes_survey(const Catalog *catalog, GHashTable *nodes)
{
    GHashTable *survey =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);

    FOR_EACH_VALUE(const char, node, nodes) {
        GHashTable *needs = g_hash_table_new(spec_hash, NULL);

        g_hash_table_insert(survey, g_strdup(node), needs);
        FOR_EACH(const Spec, workload, catalog_lookup(catalog, INDEX_NODE, node)) {
            add_shared(needs, workload);
            FOR_EACH(const MountSpec, mount, as_workload(workload)->mounts)
                add_source(needs, catalog, mount);
        }
    }
    return survey;
}

/* A changed object is a new Spec, so it is entered as removed, and then with its new value. */
static void add_differences(json_t *writes, const char *node, GHashTable *before, GHashTable *after)
{
    g_autoptr(json_t) own = json_object();
    g_autofree char *head = inbox_key(node, KEY_HEAD, "");

    FOR_EACH_VALUE(const Spec, spec, before) {
        if (!g_hash_table_contains(after, spec)) {
            g_autofree char *key = inbox_object_key(node, spec->kind, spec->name);

            put_json(own, key, NULL);
        }
    }
    FOR_EACH_VALUE(const Spec, spec, after) {
        if (before == NULL || !g_hash_table_contains(before, spec)) {
            g_autofree char *key = inbox_object_key(node, spec->kind, spec->name);

            put_json(own, key, spec_to_json(spec));
        }
    }
    if (json_object_size(own) > 0)
        put_json(own, head, json_object());
    put_all(writes, own);
}

void inboxes_add_copies(json_t *writes, GHashTable *before, GHashTable *after)
{
    GHashTableIter nodes;
    gpointer node = NULL;
    gpointer needs = NULL;

    for (g_hash_table_iter_init(&nodes, after); g_hash_table_iter_next(&nodes, &node, &needs);)
        add_differences(writes, node, before != NULL ? g_hash_table_lookup(before, node) : NULL,
                        needs);
}

static void add_notice(json_t *writes, const char *node, const char *key)
{
    g_autofree char *notice = inbox_key(node, KEYS_NOTICES, key);

    put_json(writes, notice, json_object());
}

void inboxes_add_notices(json_t *writes, const Cluster *cluster, const char *key,
                         const AttachmentRecord *record)
{
    FOR_EACH(const NodeAttachment, attachment, record != NULL ? record->attachments : NULL) {
        const char *caller = nodes_live_name(cluster, attachment->caller);

        add_notice(writes, attachment->node, key);
        if (caller != NULL)
            add_notice(writes, caller, key);
    }
}

void txn_put_all(Txn *txn, json_t *writes)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach(writes, key, value) {
        if (json_is_null(value) && strcmp(key, KEYS_REPORTS) == 0)
            txn_remove_all(txn, key);
        else
            txn_put(txn, key, json_is_null(value) ? NULL : json_incref(value));
    }
}
