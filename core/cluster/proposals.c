/* SPDX-License-Identifier: MIT */
/*
 * Writes changes of the cluster's objects to etcd. A change is drafted in the catalog, reverted,
 * and written on condition that no other was written since. The watch then brings it back in.
 */
#include "cluster/state.h"

#include "base/each.h"

/* How long a client's change waits for etcd to come back. */
enum { ETCD_WAIT_MS = 5000 };

static void conclude(Cluster *cluster, const char *failure)
{
    Proposal *proposal = g_queue_pop_head(&cluster->proposals);
    g_autoptr(Change) change = g_steal_pointer(&cluster->proposed);

    cluster->begun = false;
    proposal->concluded(proposal, change, failure);
}

static void reject(Cluster *cluster, const char *why)
{
    g_autofree char *failure = g_strconcat(
        why,
        cluster->begun
            ? "; some volumes may follow their class's change already, so run the command again"
            : "; nothing was changed",
        NULL);

    conclude(cluster, failure);
}

static void written(gpointer data, TxnResult result)
{
    Cluster *cluster = data;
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

/* If the edit cancels a volume's reclaim, that volume's record; else NULL. */
static const CachedRecord *cancelled_reclaim(const Cluster *cluster, const Edit *edit)
{
    const Spec *binding = edit->before;
    const ClusterVolume *clustered =
        binding != NULL && edit->after == NULL && binding->kind == KIND_BINDING &&
                as_binding(binding)->claim == NULL && binding->reclaim != RECLAIM_RETAIN
            ? g_hash_table_lookup(cluster->volumes, binding->name)
            : NULL;

    return clustered != NULL ? clustered->cached : NULL;
}

static char *find_running_reclaim(const Cluster *cluster, const Change *change)
{
    FOR_EACH(const Edit, edit, change->edits) {
        const CachedRecord *cached = cancelled_reclaim(cluster, edit);

        FOR_EACH(const NodeAttachment, attachment,
                 cached != NULL ? cached->record->attachments : NULL) {
            if (attachment->purpose == PURPOSE_RECLAIM && attachment->in_use &&
                attachment->error == NULL)
                return g_strdup_printf("volume \"%s\" is being reclaimed just now, by node \"%s\"",
                                       attachment->volume, attachment->node);
        }
    }
    return NULL;
}

/* Writes `edits`, which are some or all of the change's, and reverts the change in the catalog. */
static void write_edits(Cluster *cluster, const Change *change, const GPtrArray *edits,
                        bool as_controller)
{
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Txn *txn = cluster_txn(cluster, as_controller);

    txn_guard(txn, KEY_VERSION);
    FOR_EACH(const Edit, edit, edits) {
        const Spec *subject = edit_subject(edit);
        const Spec *last = catalog_find(change->catalog, subject->kind, subject->name);
        const CachedRecord *cached = cancelled_reclaim(cluster, edit);
        g_autofree char *key = objects_key(subject->kind, subject->name);
        if (cached != NULL)
            txn_guard(txn, cached->key);
        if (g_hash_table_add(keys, g_strdup(key)))
            txn_put(txn, key, last != NULL ? spec_to_json(last) : NULL);
    }
    txn_put(txn, KEY_VERSION, json_pack("{si}", "format", CLUSTER_FORMAT));
    change_revert(change);
    cluster->proposing = PROPOSER_WRITING;
    txn_commit(txn, written, cluster);
}

/* Finds out whether the catalog is up to date. */
static void check_version(Cluster *cluster)
{
    Txn *txn = cluster_txn(cluster, false);

    txn_guard(txn, KEY_VERSION);
    cluster->proposing = PROPOSER_CHECKING;
    txn_commit(txn, written, cluster);
}

/* The edits that only pass a change of a class on to its volumes. */
static GPtrArray *list_followers(const Change *change)
{
    GPtrArray *edits = g_ptr_array_new();

    FOR_EACH(Edit, edit, change->edits) {
        const Spec *volume = edit->before != NULL ? edit->after : NULL;
        const Spec *last =
            volume != NULL ? catalog_find(change->catalog, KIND_VOLUME, volume->name) : NULL;

        if (last != NULL && volume->kind == KIND_VOLUME && spec_is_provisioned(volume) &&
            last->size == edit->before->size)
            g_ptr_array_add(edits, edit);
    }
    return edits;
}

/*
 * The change is too large for one transaction. A class may have any number of volumes, so their
 * edits are written first, in batches, and the rest is drafted again.
 */
static void write_in_parts(Cluster *cluster)
{
    g_autoptr(Change) change = g_steal_pointer(&cluster->proposed);
    g_autoptr(GPtrArray) followers = list_followers(change);

    if (change->edits->len - followers->len <= TXN_LIMIT) {
        cluster->begun = true;
        g_ptr_array_set_size(followers, (gint)MIN(followers->len, TXN_LIMIT));
        write_edits(cluster, change, followers, false);
        return;
    }

    g_autofree char *why = g_strdup_printf(
        "this would change %u objects, and etcd takes at most %d at once, so split it",
        change->edits->len - followers->len, TXN_LIMIT);
    change_revert(change);
    reject(cluster, why);
}

static void serve_client(Cluster *cluster)
{
    Proposal *proposal = g_queue_peek_head(&cluster->proposals);

    cluster->proposing = PROPOSER_IDLE;
    cluster->proposed = proposal->draft(proposal);
    if (cluster->proposed == NULL) {
        cluster->begun = false;
        g_queue_pop_head(&cluster->proposals);
        return;
    }

    g_autofree char *conflict = find_running_reclaim(cluster, cluster->proposed);
    if (conflict != NULL) {
        change_revert(cluster->proposed);
        reject(cluster, conflict);
    } else if (cluster->proposed->edits->len > TXN_LIMIT) {
        write_in_parts(cluster);
    } else {
        write_edits(cluster, cluster->proposed, cluster->proposed->edits, false);
    }
}

static void run_binder(Cluster *cluster)
{
    const World *world = cluster->world;
    g_autoptr(Change) change =
        engine_propose(cluster->engine, get_text(cluster->config->params, "name"), TXN_LIMIT);

    cluster->rebind = false;
    cluster->bound_at = world->changes;
    if (cluster->is_controller && change->edits->len > 0)
        write_edits(cluster, change, change->edits, true);
    else
        change_revert(change);
}

static void reject_expired(Cluster *cluster)
{
    for (const Proposal *first = NULL; (first = g_queue_peek_head(&cluster->proposals)) != NULL;) {
        if (g_get_monotonic_time() < first->deadline) {
            cluster_wake_at(cluster, first->deadline);
            return;
        }
        reject(cluster, cluster_trouble(cluster));
    }
}

void proposals_act(Cluster *cluster)
{
    if (cluster->proposing == PROPOSER_CHECKING || cluster->proposing == PROPOSER_WRITING)
        return;
    if (!cluster->online) {
        cluster->proposing = PROPOSER_IDLE;
        reject_expired(cluster);
        return;
    }
    if (cluster->proposing == PROPOSER_CURRENT)
        serve_client(cluster);
    if (cluster->proposing == PROPOSER_IDLE &&
        (cluster->rebind || cluster->bound_at != cluster->world->changes))
        run_binder(cluster);
    if (cluster->proposing == PROPOSER_IDLE && cluster->proposals.length > 0)
        check_version(cluster);
}

void cluster_propose(Cluster *cluster, Proposal *proposal)
{

    proposal->deadline = g_get_monotonic_time() + ETCD_WAIT_MS * G_TIME_SPAN_MILLISECOND;
    g_queue_push_tail(&cluster->proposals, proposal);
    engine_wake(cluster->engine);
}

void proposals_reject_all(Cluster *cluster, const char *why)
{
    while (cluster->proposals.length > 0)
        reject(cluster, why);
}
