/* SPDX-License-Identifier: MIT */
/*
 * Writes changes of the cluster's objects to etcd. A change is drafted in the catalog, reverted,
 * and written on condition that no other was written since. The watch then brings it back in.
 */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"

enum {
    ETCD_WAIT_MS = 5000, /* how long a client's change waits for etcd to come back */
    BINDER_EDITS = 600,  /* the most that the binder makes at a time */
};

/* A change on its way to etcd. */
typedef struct Submission {
    Change *change;
    bool by_binder, upgrades;
    json_t *parts;              /* of its writes; more than one are staged */
    size_t staged;              /* how many of them have been */
    char *token;                /* under which */
    uint64_t version, revision; /* of KEY_VERSION and of the view, when it was drafted */
} Submission;

static void end_submission(Cluster *cluster)
{
    Submission *submission = g_steal_pointer(&cluster->submission);

    cluster->proposing = PROPOSER_IDLE;
    cluster->rebind = true;
    if (submission == NULL)
        return;
    change_free(submission->change);
    json_decref(submission->parts);
    g_free(submission->token);
    g_free(submission);
}

/* Ends the submission, and answers the first client, unless it was the binder's. */
static void conclude(Cluster *cluster, const char *failure)
{
    Submission *submission = cluster->submission;
    g_autoptr(Change) change = submission != NULL ? g_steal_pointer(&submission->change) : NULL;
    Proposal *proposal =
        submission != NULL && submission->by_binder ? NULL : g_queue_pop_head(&cluster->proposals);

    end_submission(cluster);
    if (proposal != NULL)
        proposal->concluded(proposal, change, failure);
}

static void reject(Cluster *cluster, const char *why)
{
    g_autofree char *failure =
        g_strconcat(why,
                    cluster->proposing == PROPOSER_COMMITTED
                        ? "; the change is committed, and all of it takes effect once etcd allows"
                        : "; nothing was changed",
                    NULL);

    conclude(cluster, failure);
}

static void reject_as_refused(Cluster *cluster)
{
    g_autofree char *why =
        g_strconcat("etcd refused it: ", session_refusal(cluster->session), NULL);

    reject(cluster, why);
}

/* The end of a check of the version, or of the staging of a part. */
static void prepared(gpointer data, TxnResult result)
{
    Cluster *cluster = data;

    if (result == TXN_DONE)
        cluster->proposing = cluster->submission != NULL ? PROPOSER_STAGED : PROPOSER_CURRENT;
    else if (result == TXN_REFUSED)
        reject_as_refused(cluster);
    else
        end_submission(cluster);
}

static void conclude_as_unknown(Cluster *cluster)
{
    bool refused = session_is_open(cluster->session);
    g_autofree char *failure = g_strconcat(
        refused ? "etcd may have written it before it said: " : "etcd went away before it answered",
        refused ? session_refusal(cluster->session) : "",
        ", so all of the change may have been made, or none; it is safe to run the command again",
        NULL);

    conclude(cluster, failure);
}

static void committed(gpointer data, TxnResult result)
{
    Cluster *cluster = data;

    if (result == TXN_DONE)
        cluster->proposing = PROPOSER_COMMITTED;
    else if (result == TXN_REFUSED)
        reject_as_refused(cluster);
    else if (result == TXN_UNKNOWN)
        conclude_as_unknown(cluster);
    else
        end_submission(cluster);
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

/* Guards the records of the reclaims that the change cancels; all records if those are many. */
static void guard_reclaims(const Cluster *cluster, Txn *txn, const Change *change)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();

    FOR_EACH(const Edit, edit, change->edits) {
        const CachedRecord *cached = cancelled_reclaim(cluster, edit);

        if (cached != NULL)
            g_ptr_array_add(keys, cached->key);
    }
    if (keys->len > GROUP_SIZE)
        txn_guard_since(txn, KEYS_ATTACHMENTS, session_view_revision(cluster->session));
    FOR_EACH(const char, key, keys->len <= GROUP_SIZE ? keys : NULL)
        txn_guard(txn, key);
}

static void commit(Cluster *cluster, Txn *txn)
{
    const Submission *submission = cluster->submission;
    bool current = submission->upgrades || scope_has_inboxes(cluster);
    json_t *version = json_with("format", json_integer(current ? CLUSTER_FORMAT : 1));
    g_autofree char *change_id = g_uuid_string_random();

    /* No two commits write the same, so a node can find out whether its own took effect. */
    put_text(version, "change", change_id);
    guard_reclaims(cluster, txn, submission->change);
    if (submission->upgrades)
        upgrade_guard(txn, submission->revision);
    if (submission->token != NULL) {
        put_text(version, "pending", submission->token);
        text_set(&cluster->carried, submission->token);
    } else {
        txn_put_all(txn, json_array_get(submission->parts, 0));
        /* What others have staged was drafted on this version, and so can never be committed. */
        txn_remove_all(txn, KEYS_STAGED);
    }
    txn_put(txn, KEY_VERSION, version);
    txn_commit(txn, committed, cluster);
}

/* Stages the next part, or else commits. */
static void advance(Cluster *cluster)
{
    Submission *submission = cluster->submission;
    g_autofree char *conflict =
        submission->by_binder ? NULL : find_running_reclaim(cluster, submission->change);

    if (session_revision(cluster->session, KEY_VERSION) != submission->version ||
        (submission->by_binder && !cluster->is_controller)) {
        end_submission(cluster);
        return;
    }
    if (conflict != NULL) {
        reject(cluster, conflict);
        return;
    }

    Txn *txn = cluster_txn(cluster, submission->by_binder);
    txn_guard(txn, KEY_VERSION);
    cluster->proposing = PROPOSER_WRITING;
    if (submission->token == NULL || submission->staged == json_array_size(submission->parts)) {
        commit(cluster, txn);
        return;
    }
    parts_stage(txn, submission->token, submission->parts, submission->staged++);
    txn_commit(txn, prepared, cluster);
}

/* From each key that the change writes to its value, or null. It reverts the change. */
static json_t *list_writes(const Cluster *cluster, const Change *change, bool upgrades)
{
    bool inboxes = scope_has_inboxes(cluster);
    g_autoptr(GHashTable) nodes =
        inboxes || upgrades ? inboxes_find_concerned(change, upgrades) : NULL;
    g_autoptr(GHashTable) after = inboxes_survey(change->catalog, nodes);
    json_t *writes = json_object();

    FOR_EACH(const Edit, edit, change->edits) {
        const Spec *subject = edit_subject(edit);
        const Spec *last = catalog_find(change->catalog, subject->kind, subject->name);
        g_autofree char *key = objects_key(subject->kind, subject->name);

        put_json(writes, key, last != NULL ? spec_to_json(last) : NULL);
    }
    change_revert(change);

    g_autoptr(GHashTable) before = inboxes ? inboxes_survey(change->catalog, nodes) : NULL;
    inboxes_add_copies(writes, before, after);
    if (upgrades)
        upgrade_add_writes(cluster, writes);
    return writes;
}

/* Takes over the change, which is in force in the catalog. */
static void submit(Cluster *cluster, Change *change, bool by_binder, bool upgrades)
{
    g_autoptr(json_t) writes = list_writes(cluster, change, upgrades);
    bool can_stage = upgrades || scope_has_inboxes(cluster);
    Submission *submission = g_new(Submission, 1);

    *submission = (Submission){
        .change = change,
        .by_binder = by_binder,
        .upgrades = upgrades,
        .parts = can_stage ? parts_split(writes) : json_pack("[O]", writes),
        .version = session_revision(cluster->session, KEY_VERSION),
        .revision = session_view_revision(cluster->session),
    };
    cluster->submission = submission;
    if (json_array_size(submission->parts) > 1)
        submission->token = g_uuid_string_random();
    if (!can_stage && json_object_size(writes) > PART_WRITES)
        reject(cluster, "this cluster has the keys of release 1, with which a change must fit one "
                        "transaction; split it, or run `berthctl cluster upgrade`");
    else
        advance(cluster);
}

/* Why this node cannot write the first proposal, for g_free; NULL if it can. */
static char *find_obstacle(const Cluster *cluster, const Proposal *proposal)
{
    if (proposal->upgrades && !scope_has_inboxes(cluster)) {
        char *refusal = upgrade_explain_refusal(cluster);

        if (refusal != NULL)
            return refusal;
    }
    /* With an object missing from its catalog, it would fill the inboxes wrongly. */
    g_autoptr(GPtrArray) hidden = objects_explain_unusable(cluster, true);
    if (hidden->len == 0 || (!proposal->upgrades && !scope_has_inboxes(cluster)))
        return NULL;
    return g_strconcat(hidden->pdata[0], ", or run this on another node", NULL);
}

static void serve_client(Cluster *cluster)
{
    Proposal *proposal = g_queue_peek_head(&cluster->proposals);
    g_autofree char *obstacle = find_obstacle(cluster, proposal);

    cluster->proposing = PROPOSER_IDLE;
    if (obstacle != NULL) {
        reject(cluster, obstacle);
        return;
    }

    Change *change = proposal->draft(proposal);
    if (change != NULL)
        submit(cluster, change, false, upgrade_is_due(cluster, proposal->upgrades));
    else
        g_queue_pop_head(&cluster->proposals);
}

static void run_binder(Cluster *cluster)
{
    g_autoptr(Change) change = engine_propose(
        cluster->engine, get_text(as_service(cluster->config)->settings, "name"), BINDER_EDITS);

    cluster->rebind = false;
    cluster->bound_at = cluster->world->changes;
    if (cluster->is_controller && change->edits->len > 0)
        submit(cluster, g_steal_pointer(&change), true, false);
    else
        change_revert(change);
}

/* Finds out whether the catalog is up to date. */
static void check_version(Cluster *cluster)
{
    Txn *txn = cluster_txn(cluster, false);

    txn_guard(txn, KEY_VERSION);
    cluster->proposing = PROPOSER_WRITING;
    txn_commit(txn, prepared, cluster);
}

/* Clients wait only so long while this node has a trouble, or etcd refuses what is pending. */
static void reject_expired(Cluster *cluster)
{
    bool refused = cluster->pending != NULL && session_is_refused(cluster->session);
    int64_t now = clock_now();

    if (cluster->trouble == NULL && !refused && (cluster->online || cluster->pending != NULL)) {
        cluster->troubled_since = 0;
        return;
    }
    if (cluster->troubled_since == 0)
        cluster->troubled_since = now;
    for (const Proposal *first = NULL; (first = g_queue_peek_head(&cluster->proposals)) != NULL;) {
        int64_t due =
            MAX(first->since, cluster->troubled_since) + ETCD_WAIT_MS * G_TIME_SPAN_MILLISECOND;

        if (now < due) {
            cluster_wake_at(cluster, due);
            return;
        }
        if (refused)
            reject_as_refused(cluster);
        else
            reject(cluster, cluster_trouble(cluster));
    }
}

void proposals_act(Cluster *cluster)
{
    if (cluster->proposing == PROPOSER_WRITING)
        return;
    if (cluster->proposing == PROPOSER_COMMITTED && cluster->pending == NULL)
        conclude(cluster, NULL);
    reject_expired(cluster);
    if (!cluster->online || cluster->pending != NULL) {
        if (cluster->proposing != PROPOSER_COMMITTED)
            end_submission(cluster);
        return;
    }
    if (cluster->proposing == PROPOSER_STAGED)
        advance(cluster);
    else if (cluster->proposing == PROPOSER_CURRENT)
        serve_client(cluster);
    /* Clients go first then, or a write of the binder's that is refused would keep them for good.
     */
    bool binder_yields = cluster->proposals.length > 0 && session_is_refused(cluster->session);
    if (cluster->proposing == PROPOSER_IDLE && !cluster->inbox_unfinished && !binder_yields &&
        (cluster->rebind || cluster->bound_at != cluster->world->changes))
        run_binder(cluster);
    if (cluster->proposing == PROPOSER_IDLE && cluster->proposals.length > 0 &&
        cluster_is_whole(cluster))
        check_version(cluster);
}

void cluster_propose(Cluster *cluster, Proposal *proposal)
{
    proposal->since = clock_now();
    g_queue_push_tail(&cluster->proposals, proposal);
    cluster_widen(cluster);
    engine_wake(cluster->engine);
}

void proposals_reject_all(Cluster *cluster, const char *why)
{
    while (cluster->proposals.length > 0 || cluster->submission != NULL)
        reject(cluster, why);
}
