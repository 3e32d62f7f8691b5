/* SPDX-License-Identifier: MIT */
/*
 * Keeps a node's own volumes and the cluster's off each other's storage.
 *
 * A node announces the storage of its own volumes in its inbox, and the controller gives none of
 * that to a volume of the cluster. A declared volume is set up only once it is announced. That
 * write holds only if the cluster's objects are still those among which the node found no rival.
 */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"
#include "plugin/params.h"

/* A row of `meta`, from a storage's identity to whether it was last found to be free. */
#define FINDINGS "cluster-own-storage"

static bool is_own(const Spec *spec)
{
    return spec != NULL && !spec_is_shared(spec) && spec_has(spec, TRAIT_UNIQUE) &&
           !as_volume(spec)->temporary &&
           !(spec_is_provisioned(spec) && g_strcmp0(spec->class_name, DEFAULT_CLASS) == 0);
}

static char *record_key(const char *storage)
{
    return g_strconcat(KEYS_ATTACHMENTS KEYS_STORAGE, storage, NULL);
}

void own_storage_take(Cluster *cluster, const char *node, const char *storage, json_t *value)
{
    OwnStorage *own = &cluster->own;
    g_autofree char *key = record_key(storage);
    CachedRecord *cached = g_hash_table_lookup(cluster->record_cache, key);
    json_t *owners = g_hash_table_lookup(own->owners, storage);

    if (owners == NULL)
        g_hash_table_insert(own->owners, g_strdup(storage), owners = json_object());
    if (value != NULL)
        put_json(owners, node, json_incref(value));
    else if (json_object_del(owners, node) < 0 || json_object_size(owners) == 0)
        g_hash_table_remove(own->owners, storage);
    if (cached != NULL)
        cached_record_touch(cached);
    if (strcmp(node, cluster->name) != 0)
        return;
    if (value != NULL)
        put_json(own->announced, storage, json_true());
    else
        (void)json_object_del(own->announced, storage); /* the view had it, so it is there */
    own->settled = false;
}

char *own_storage_describe_owner(const Cluster *cluster, const char *storage, const char *except)
{
    const char *node = NULL;
    const char *first = NULL;
    json_t *owners = g_hash_table_lookup(cluster->own.owners, storage);
    json_t *value = NULL;

    /* Every controller must name the same one, or each would rewrite the record. */
    json_object_foreach(owners, node, value) {
        if (g_strcmp0(node, except) != 0 && (first == NULL || strcmp(node, first) < 0))
            first = node;
    }
    if (first == NULL)
        return NULL;

    const char *volume = get_text(json_object_get(owners, first), "volume");
    return g_strdup_printf("volume \"%s\", which is node \"%s\"'s own",
                           volume != NULL ? volume : "", first);
}

void own_storage_vet(const Cluster *cluster, const Edit *edit, Problems *problems)
{
    const Spec *spec = edit->after;

    if (spec == NULL || !spec_is_shared(spec) || !spec_has(spec, TRAIT_UNIQUE) ||
        spec->storage == NULL ||
        (edit->before != NULL && g_strcmp0(edit->before->storage, spec->storage) == 0))
        return;

    /* This node's own are in its catalog, where the usual check finds them. */
    g_autofree char *owner = own_storage_describe_owner(cluster, spec->storage, cluster->name);
    if (owner != NULL)
        problems_add(problems, SEVERITY_ERROR, spec->place,
                     "volume \"%s\": it is the same device as %s; remove that one first",
                     spec->name, owner);
}

/* A volume of the cluster that names the storage, or is still on it after its deletion; or NULL. */
static const char *find_rival(const Cluster *cluster, const char *storage)
{
    g_autofree char *key = record_key(storage);
    const CachedRecord *cached = g_hash_table_lookup(cluster->record_cache, key);

    FOR_EACH(const Spec, spec, catalog_lookup(cluster->world->catalog, INDEX_STORAGE, storage)) {
        if (spec_is_shared(spec))
            return spec->name;
    }
    /* One that has the name of this node's own is hidden from the catalog. */
    FOR_EACH_VALUE(const json_t, object, cluster->unusable) {
        if (g_strcmp0(get_text(object, "storage"), storage) == 0 &&
            get_text(object, "name") != NULL)
            return get_text(object, "name");
    }
    if (cached == NULL || cached->record->attachments->len == 0)
        return NULL;
    return ((const NodeAttachment *)cached->record->attachments->pdata[0])->volume;
}

/* Why the check cannot be made for now, or NULL. */
static const char *find_hindrance(const Cluster *cluster)
{
    if (cluster->trouble != NULL)
        return cluster->trouble;
    return session_is_refused(cluster->session) ? session_refusal(cluster->session) : NULL;
}

/*
 * Whether the volume does without a check that cannot be made. One does at the admin's word. On a
 * node that has yet to join, so do those that it has used before, and local ones, which etcd itself
 * may be waiting for.
 */
static bool is_excused(const Cluster *cluster, const Volume *volume)
{
    g_autoptr(json_t) params = spec_params(volume->spec);
    const json_t *shared = json_object_get(params, PARAM_SHARED);
    const Storage *storage = volume->storage;
    bool used = storage != NULL && strcmp(storage->key, volume->spec->storage) == 0 &&
                storage_is_known(storage);
    bool local = shared == NULL && !spec_has(volume->spec, TRAIT_NETWORK);

    return json_is_false(shared) || (!halt_has_joined(cluster) && (used || local));
}

static void bar(const Cluster *cluster, const Volume *volume, bool barred, const char *why)
{
    if (barred || volume->cluster.permit == PERMIT_BARRED)
        engine_set_permit(cluster->engine, volume->name, barred ? PERMIT_BARRED : PERMIT_NONE,
                          false, barred ? why : NULL);
}

/* An attachment outlasts a reboot, so it alone does not count. */
static bool is_open_on(const Volume *volume, const char *storage)
{
    return volume_is_open(volume) && is_own(volume->active) &&
           g_strcmp0(volume->active->storage, storage) == 0;
}

/* What is mounted stays, and is announced, so that the cluster's volume waits. */
static void review_contested(Cluster *cluster, const Volume *volume, const char *rival)
{
    g_autofree char *why = g_strdup_printf(
        "it is the same device as the cluster's volume \"%s\"; remove one of the two", rival);
    bool up = is_open_on(volume, volume->spec->storage);

    bar(cluster, volume, !up, why);
    if (up)
        g_ptr_array_add(cluster->own.problems,
                        g_strdup_printf("volume \"%s\": %s", volume->name, why));
}

static void review_unchecked(Cluster *cluster, const Volume *volume, bool was_contested)
{
    const char *hindrance = find_hindrance(cluster);
    bool excused = hindrance != NULL && !was_contested && is_excused(cluster, volume);
    g_autofree char *why =
        hindrance != NULL
            ? g_strdup_printf(
                  "it waits until etcd can say that its storage is not the cluster's%s: %s",
                  was_contested ? ""
                                : " (if only this node sees it, add shared = false; to "
                                  "its params)",
                  hindrance)
            : NULL;

    bar(cluster, volume, !excused && !is_open_on(volume, volume->spec->storage), why);
}

static void review_declared(Cluster *cluster, const Volume *volume, json_t *findings)
{
    OwnStorage *own = &cluster->own;
    const char *storage = volume->spec->storage;
    const char *rival = find_rival(cluster, storage);
    json_t *finding =
        json_object_get(own->passed, storage) != NULL
            ? json_true()
            : json_object_get(json_object_get(cluster->world->meta, FINDINGS), storage);

    if (rival != NULL)
        finding = json_false();
    if (finding != NULL)
        put_json(findings, storage, finding);
    if (rival != NULL)
        review_contested(cluster, volume, rival);
    else if (json_is_true(finding))
        bar(cluster, volume, false, NULL);
    else
        review_unchecked(cluster, volume, finding != NULL);

    /* An announcement goes with `node remove`, and with etcd's data. */
    if (json_is_true(finding) &&
        (!cluster->online || json_object_get(own->announced, storage) != NULL)) {
        put_text(own->wanted, storage, volume->name);
        return;
    }
    if (rival == NULL)
        put_text(own->unchecked, storage, volume->name);
    own->needs_all = true;
}

/* Returns whether the volume may change what is announced with no change of the catalog. */
static bool review_volume(Cluster *cluster, const Volume *volume, json_t *findings)
{
    const Spec *spec = is_own(volume->spec) ? volume->spec : NULL;
    const Spec *active = volume_is_up(volume) && is_own(volume->active) ? volume->active : NULL;

    if (active != NULL && active->storage != NULL)
        put_text(cluster->own.wanted, active->storage, volume->name);
    if (spec == NULL || spec->storage == NULL || spec_is_provisioned(spec)) {
        bar(cluster, volume, false, NULL);
        /* What Berth provisions is new, so no volume of the cluster can have it yet. */
        if (spec != NULL && spec->storage != NULL)
            put_text(cluster->own.wanted, spec->storage, volume->name);
    } else if (volume_is_shared(volume)) {
        return true; /* the cluster's volume of that name is still going down */
    } else {
        review_declared(cluster, volume, findings);
    }
    return active != NULL && (spec == NULL || g_strcmp0(active->storage, spec->storage) != 0);
}

void own_storage_review(Cluster *cluster)
{
    OwnStorage *own = &cluster->own;
    const World *world = cluster->world;

    if (own->settled && own->reviewed_at == world->changes)
        return;

    json_t *findings = json_object();
    bool changing = false;
    own->needs_all = false;
    json_object_clear(own->wanted);
    json_object_clear(own->unchecked);
    g_ptr_array_set_size(own->problems, 0);
    FOR_EACH_VALUE(const Volume, volume, world->volumes)
        changing = review_volume(cluster, volume, findings) || changing;
    json_object_clear(own->passed);
    engine_put_meta(cluster->engine, FINDINGS, findings);
    own->settled = !changing && !own->needs_all;
    own->reviewed_at = world->changes;
    own->compared = false;
}

bool own_storage_is_busy(const Cluster *cluster)
{
    return find_hindrance(cluster) == NULL &&
           (cluster->own.checking != NULL || json_object_size(cluster->own.unchecked) > 0);
}

static void written(gpointer data, TxnResult result)
{
    OwnStorage *own = &((Cluster *)data)->own;

    if (result == TXN_DONE)
        put_all(own->passed, own->checking);
    replace_json(&own->checking, NULL);
    own->settled = false;
}

/* With no `volume`, the announcement is withdrawn. False if the transaction is full. */
static bool add_write(const Cluster *cluster, json_t *writes, const char *storage, json_t *volume)
{
    g_autofree char *key = inbox_key(cluster->name, KEYS_OWN, storage);

    if (json_object_size(writes) == GROUP_SIZE)
        return false;
    put_json(writes, key, volume != NULL ? json_with("volume", json_incref(volume)) : NULL);
    return true;
}

static void add_differences(const Cluster *cluster, json_t *writes)
{
    const OwnStorage *own = &cluster->own;
    const char *storage = NULL;
    json_t *value = NULL;

    json_object_foreach(own->wanted, storage, value) {
        if (json_object_get(own->announced, storage) == NULL &&
            json_object_get(own->unchecked, storage) == NULL &&
            !add_write(cluster, writes, storage, value))
            return;
    }
    json_object_foreach(own->announced, storage, value) {
        if (json_object_get(own->wanted, storage) == NULL &&
            json_object_get(own->unchecked, storage) == NULL &&
            !add_write(cluster, writes, storage, NULL))
            return;
    }
}

void own_storage_act(Cluster *cluster)
{
    OwnStorage *own = &cluster->own;
    const char *storage = NULL;
    json_t *volume = NULL;

    if (own->compared || own->checking != NULL || !cluster->online)
        return;

    g_autoptr(json_t) writes = json_object();
    g_autoptr(json_t) checking = json_object();
    bool knows_all =
        cluster_is_whole(cluster) && cluster->pending == NULL && !cluster->inbox_unfinished;
    json_object_foreach(knows_all ? own->unchecked : NULL, storage, volume) {
        if (add_write(cluster, writes, storage, volume))
            put_json(checking, storage, json_true());
    }
    add_differences(cluster, writes);
    own->compared = true;
    if (json_object_size(writes) == 0)
        return;

    Txn *txn = cluster_txn(cluster, false);
    if (json_object_size(checking) > 0)
        txn_guard(txn, KEY_VERSION);
    txn_put_all(txn, writes);
    own->checking = g_steal_pointer(&checking);
    txn_commit(txn, written, cluster);
}

void own_storage_init(Cluster *cluster)
{
    cluster->own = (OwnStorage){
        .owners = json_table_new(),
        .announced = json_object(),
        .wanted = json_object(),
        .unchecked = json_object(),
        .passed = json_object(),
        .problems = g_ptr_array_new_with_free_func(g_free),
    };
}

void own_storage_clear(Cluster *cluster)
{
    OwnStorage *own = &cluster->own;

    FOR_EACH_VALUE(const Volume, volume, cluster->world->volumes)
        bar(cluster, volume, false, NULL);
    g_hash_table_unref(own->owners);
    json_decref(own->announced);
    json_decref(own->wanted);
    json_decref(own->unchecked);
    json_decref(own->passed);
    g_ptr_array_unref(own->problems);
}
