/* SPDX-License-Identifier: MIT */
/*
 * The cluster's objects reach the catalog only from etcd. A change is drafted in the catalog,
 * taken back, and written on condition that no other has been since; the watch then brings it in.
 */
#include "cluster/state.h"

#include "daemon/engine.h"
#include "model/each.h"
#include "model/sharing.h"
#include "model/text.h"
#include "plan/desire.h"
#include "plan/propose.h"

#include <string.h>

/* How long a client's change waits for etcd to come back. */
enum { PATIENCE_MS = 5000 };

static char *key_of(Kind kind, const char *name)
{
    return g_strconcat(KEYS_OBJECTS, kind_names[kind], "/", name, NULL);
}

uint64_t objects_revision(const Cluster *cluster, Kind kind, const char *name)
{
    g_autofree char *key = key_of(kind, name);

    return session_revision(cluster->session, key);
}

/* `key` is KIND/NAME. Gives KIND_COUNT if it is not. */
static Kind split_key(const char *key, const char **name)
{
    g_autofree char *kind_name = g_strndup(key, strcspn(key, "/"));
    int kind = name_index(kind_names, kind_name);

    *name = key + MIN(strlen(kind_name) + 1, strlen(key));
    return kind >= KIND_CLASS ? (Kind)kind : KIND_COUNT;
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
                  kind_names[clash->kind], clash->name);
    else
        return g_steal_pointer(&spec);
    return NULL;
}

char *objects_explain_unusable(const Cluster *cluster, const char *key)
{
    g_autoptr(GError) error = NULL;

    spec_unref(read_object(cluster->daemon->world->catalog, key,
                           g_hash_table_lookup(cluster->unusable, key), &error));
    return error != NULL
               ? g_strdup_printf("the cluster's %s cannot be used here: %s", key, error->message)
               : NULL;
}

static Change *arriving(Cluster *cluster)
{
    if (cluster->arriving == NULL)
        cluster->arriving = change_new(cluster->daemon->world->catalog);
    return cluster->arriving;
}

void objects_take(Cluster *cluster, const char *key, json_t *value)
{
    const Catalog *catalog = cluster->daemon->world->catalog;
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
    if (kind == KIND_WORKLOAD)
        world_touch(cluster->daemon->world, TOUCHED_WORKLOADS, name);
}

void objects_take_version(Cluster *cluster, const char *key, json_t *value)
{
    if (key[0] == '\0')
        cluster->format = get_number(value, "format");
}

/* The journal keeps a copy of the objects, for a restart while etcd is away. */
static void drop_outdated_copies(Cluster *cluster)
{
    for (Kind kind = KIND_CLASS; kind < KIND_COUNT; kind++) {
        g_autoptr(GPtrArray) specs = catalog_sorted(cluster->daemon->world->catalog, kind);

        FOR_EACH(const Spec, spec, specs) {
            if (spec_is_shared(spec) && objects_revision(cluster, kind, spec->name) == 0)
                change_remove(arriving(cluster), kind, spec->name);
        }
    }
}

static void try_unusable(Cluster *cluster)
{
    g_autoptr(GHashTable) unusable = g_steal_pointer(&cluster->unusable);
    GHashTableIter objects;
    gpointer key = NULL;
    gpointer value = NULL;

    cluster->unusable = json_table_new();
    g_hash_table_iter_init(&objects, unusable);
    while (g_hash_table_iter_next(&objects, &key, &value))
        objects_take(cluster, key, value);
}

static void tell_bindings(World *world, const Change *change)
{
    FOR_EACH(const Edit, edit, change->edits) {
        if (edit->after != NULL && edit->after->claim != NULL)
            world_emit(world, KIND_CLAIM, edit->after->claim, "bound", false,
                       "bound to volume \"%s\"", edit->after->name);
    }
}

void objects_adopt(Cluster *cluster)
{
    World *world = cluster->daemon->world;
    bool first = !cluster->synced;

    if (first && session_is_open(cluster->session)) {
        cluster->synced = true;
        drop_outdated_copies(cluster);
    }
    if (cluster->tried_at != world->changes && g_hash_table_size(cluster->unusable) > 0)
        try_unusable(cluster);

    g_autoptr(Change) change = g_steal_pointer(&cluster->arriving);
    if (change != NULL) {
        desire_adopt_unsaved(world, change);
        if (!first)
            tell_bindings(world, change);
    }
    cluster->tried_at = world->changes;
}

static void conclude(Cluster *cluster, const char *failure)
{
    Proposal *proposal = g_queue_pop_head(&cluster->proposals);
    g_autoptr(Change) change = g_steal_pointer(&cluster->proposed);

    proposal->concluded(proposal, change, failure);
}

static void written(Writer *writer, TxnResult result)
{
    Cluster *cluster = CONTAINER_OF(writer, Cluster, proposer);
    bool checked = cluster->proposing == PROPOSER_CHECKING && result == TXN_DONE;

    cluster->proposing = checked ? PROPOSER_CURRENT : PROPOSER_IDLE;
    cluster->rebind = true;
    if (cluster->proposed != NULL && result == TXN_DONE) {
        objects_adopt(cluster);
        conclude(cluster, NULL);
    } else if (cluster->proposed != NULL && result == TXN_UNKNOWN) {
        conclude(cluster, "etcd went away before it answered, so the change may have been made "
                          "or not; it is safe to run the command again");
    }
    g_clear_pointer(&cluster->proposed, change_free);
}

/* With no change, this only finds out whether the catalog is up to date. */
static void write_change(Cluster *cluster, Change *change, bool as_controller)
{
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Txn *txn = cluster_txn(cluster, as_controller);

    txn_guard(txn, KEY_VERSION);
    FOR_EACH(const Edit, edit, change != NULL ? change->edits : NULL) {
        const Spec *subject = edit_subject(edit);
        const Spec *last = catalog_find(change->catalog, subject->kind, subject->name);
        g_autofree char *key = key_of(subject->kind, subject->name);

        if (g_hash_table_add(keys, g_strdup(key)))
            txn_put(txn, key, last != NULL ? spec_to_json(last) : NULL);
    }
    if (change != NULL) {
        txn_put(txn, KEY_VERSION, json_pack("{si}", "format", CLUSTER_FORMAT));
        change_revert(change);
    }
    cluster->proposing = change != NULL ? PROPOSER_WRITING : PROPOSER_CHECKING;
    txn_commit(txn, &cluster->proposer);
}

static void serve_client(Cluster *cluster)
{
    Proposal *proposal = g_queue_peek_head(&cluster->proposals);

    cluster->proposing = PROPOSER_IDLE;
    cluster->proposed = proposal->draft(proposal);
    if (cluster->proposed == NULL) {
        g_queue_pop_head(&cluster->proposals);
    } else if (cluster->proposed->edits->len > TXN_LIMIT) {
        g_autofree char *why = g_strdup_printf(
            "this would change %u objects, and etcd takes at most %d at once; split it, and "
            "nothing was changed",
            cluster->proposed->edits->len, TXN_LIMIT);

        change_revert(cluster->proposed);
        conclude(cluster, why);
    } else {
        write_change(cluster, cluster->proposed, false);
    }
}

static void run_binder(Cluster *cluster)
{
    World *world = cluster->daemon->world;
    g_autoptr(Change) change =
        propose_change(world, get_text(cluster->config->params, "name"), TXN_LIMIT);

    cluster->rebind = false;
    cluster->bound_at = world->changes;
    if (cluster->controls && change->edits->len > 0)
        write_change(cluster, change, true);
    else
        change_revert(change);
}

static void turn_away_clients(Cluster *cluster)
{
    g_autofree char *why =
        g_strconcat(cluster_trouble(cluster->daemon), "; nothing was changed", NULL);

    for (const Proposal *first = NULL; (first = g_queue_peek_head(&cluster->proposals)) != NULL;) {
        if (g_get_monotonic_time() < first->patient_until) {
            timer_set(cluster->daemon->timers, &cluster->patience, first->patient_until);
            return;
        }
        conclude(cluster, why);
    }
}

void objects_act(Cluster *cluster)
{
    if (cluster->proposing == PROPOSER_CHECKING || cluster->proposing == PROPOSER_WRITING)
        return;
    if (!cluster->online) {
        cluster->proposing = PROPOSER_IDLE;
        turn_away_clients(cluster);
        return;
    }
    if (cluster->proposing == PROPOSER_CURRENT)
        serve_client(cluster);
    if (cluster->proposing == PROPOSER_IDLE &&
        (cluster->rebind || cluster->bound_at != cluster->daemon->world->changes))
        run_binder(cluster);
    if (cluster->proposing == PROPOSER_IDLE && cluster->proposals.length > 0)
        write_change(cluster, NULL, false);
}

void cluster_propose(Daemon *daemon, Proposal *proposal)
{
    if (daemon->cluster == NULL) {
        proposal->concluded(proposal, NULL,
                            "this node is in no cluster; add cluster = { endpoints = [ ... ]; }; "
                            "to its configuration");
        return;
    }
    proposal->patient_until = g_get_monotonic_time() + PATIENCE_MS * G_TIME_SPAN_MILLISECOND;
    g_queue_push_tail(&daemon->cluster->proposals, proposal);
    engine_wake(daemon);
}

static void lose_patience(Timer *timer)
{
    engine_wake(CONTAINER_OF(timer, Cluster, patience)->daemon);
}

void objects_init(Cluster *cluster)
{
    cluster->unusable = json_table_new();
    cluster->proposer.written = written;
    cluster->patience.fire = lose_patience;
}

void objects_clear(Cluster *cluster)
{
    while (cluster->proposals.length > 0)
        conclude(cluster, "berthd is stopping, or joining anew; nothing was changed");
    if (cluster->arriving != NULL)
        change_undo(cluster->arriving);
    change_free(cluster->arriving);
    g_hash_table_unref(cluster->unusable);
    timer_cancel(&cluster->patience);
}
