/* SPDX-License-Identifier: MIT */
/*
 * The cache of etcd's attachment records. A record is reviewed when it, its volume or one of its
 * nodes changes. It has one write at a time, whether this node writes as a member, with the result
 * of a driver call, or as the controller.
 */
#include "cluster/state.h"

#include "base/each.h"

#include <string.h>

enum { MAX_WRITES = 16 };

static void enqueue(GQueue *queue, GList *entry, CachedRecord *cached)
{
    if (entry->data != NULL)
        return;
    entry->data = cached;
    g_queue_push_tail_link(queue, entry);
}

static void dequeue(GQueue *queue, GList *entry)
{
    if (g_steal_pointer(&entry->data) != NULL)
        g_queue_unlink(queue, entry);
}

void cached_record_touch(CachedRecord *cached)
{
    enqueue(&cached->cluster->dirty, &cached->dirty, cached);
}

void record_cache_touch(Cluster *cluster, const char *id)
{
    FOR_EACH_VALUE(CachedRecord, cached,
                   id != NULL ? g_hash_table_lookup(cluster->by_node, id) : cluster->record_cache)
        cached_record_touch(cached);
}

static void on_timer(Timer *timer)
{
    CachedRecord *cached = CONTAINER_OF(timer, CachedRecord, timer);

    cached_record_touch(cached);
    engine_wake(cached->cluster->engine);
}

void cached_record_wake_at(CachedRecord *cached, int64_t due)
{
    if (cached->timer.place == NULL || due < cached->timer.due)
        timer_set(&cached->timer, due);
}

static void written(gpointer data, TxnResult result)
{
    CachedRecord *cached = data;

    if (cached->reporting && result == TXN_DONE)
        calls_abandon(cached);
    cached->writing = cached->yielding = cached->reporting = false;
    cached->cluster->writes--;
    cached_record_touch(cached);
}

CachedRecord *cached_record_for(Cluster *cluster, const char *key)
{
    CachedRecord *cached = g_hash_table_lookup(cluster->record_cache, key);

    if (cached == NULL) {
        cached = g_new(CachedRecord, 1);
        *cached = (CachedRecord){
            .cluster = cluster,
            .key = g_strdup(key),
            .record = record_new(),
            .volumes = g_ptr_array_new(),
            .timer.fire = on_timer,
        };
        g_hash_table_insert(cluster->record_cache, cached->key, cached);
    }
    return cached;
}

static void cached_record_free(gpointer data)
{
    CachedRecord *cached = data;

    calls_abandon(cached);
    while (cached->volumes->len > 0)
        cluster_volume_free(cached->cluster, cached->volumes->pdata[0]);
    nodes_await_controller(cached->cluster, cached, false);
    g_hash_table_remove(cached->cluster->calling, cached);
    dequeue(&cached->cluster->dirty, &cached->dirty);
    dequeue(&cached->cluster->due, &cached->due);
    timer_cancel(&cached->timer);
    g_ptr_array_unref(cached->volumes);
    record_free(cached->record);
    g_free(cached->key);
    g_free(cached);
}

/* By its key and not its address, so that the order of a set can be replayed. */
static guint cached_record_hash(gconstpointer cached)
{
    return g_str_hash(((const CachedRecord *)cached)->key);
}

GHashTable *record_set_new(void)
{
    return g_hash_table_new(cached_record_hash, NULL);
}

static void index_record(GHashTable *index, const char *key, CachedRecord *cached, bool member)
{
    GHashTable *records = g_hash_table_lookup(index, key);

    if (member && records == NULL) {
        records = record_set_new();
        g_hash_table_insert(index, g_strdup(key), records);
    }
    if (member)
        g_hash_table_add(records, cached);
    else if (records != NULL && g_hash_table_remove(records, cached) &&
             g_hash_table_size(records) == 0)
        g_hash_table_remove(index, key);
}

static void index_attachments(Cluster *cluster, CachedRecord *cached, bool member)
{
    FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
        index_record(cluster->by_node, attachment->id, cached, member);
        index_record(cluster->by_volume, attachment->volume, cached, member);
        if (attachment->caller != NULL)
            index_record(cluster->by_node, attachment->caller, cached, member);
    }
}

void record_cache_take(Cluster *cluster, const char *key, json_t *value)
{
    g_autofree char *whole = g_strconcat(KEYS_ATTACHMENTS, key, NULL);
    AttachmentRecord *record = record_from_json(value, session_revision(cluster->session, whole));
    CachedRecord *cached = cached_record_for(cluster, whole);

    index_attachments(cluster, cached, false);
    record_free(cached->record);
    cached->record = record != NULL ? record : record_new();
    cached->damaged = value != NULL && record == NULL;
    cached->changed_at = cluster->progress_at = clock_now();
    index_attachments(cluster, cached, true);
    cached_record_touch(cached);
}

/*
 * All permits are worked out before any is applied, because a node takes down the volumes that it
 * has lost before it sets up others.
 */
void record_cache_review(Cluster *cluster)
{
    bool was_giving_up = g_hash_table_size(cluster->giving_up) > 0;

    FOR_EACH_LINK(CachedRecord, cached, &cluster->dirty) {
        halt_review_record(cached);
        recovery_review(cached);
        FOR_EACH(ClusterVolume, clustered, cached->volumes)
            cluster_volume_update_permit(cluster, clustered);
    }
    if (was_giving_up && g_hash_table_size(cluster->giving_up) == 0)
        record_cache_touch(cluster, cluster->id);
    FOR_EACH_LINK(CachedRecord, cached, &cluster->dirty) {
        FOR_EACH(ClusterVolume, clustered, cached->volumes)
            cluster_volume_apply_permit(cluster, clustered);
        dequeue(&cluster->dirty, &cached->dirty);
        enqueue(&cluster->due, &cached->due, cached);
    }
}

static char *own_notice(const CachedRecord *cached)
{
    return inbox_key(cached->cluster->name, KEYS_NOTICES, cached->key);
}

static bool is_in(const Cluster *cluster, const AttachmentRecord *record)
{
    FOR_EACH(const NodeAttachment, attachment, record != NULL ? record->attachments : NULL) {
        if (strcmp(attachment->node, cluster->name) == 0 ||
            g_strcmp0(attachment->caller, cluster->id) == 0)
            return true;
    }
    return false;
}

/* If the view lacks the record as it is, the write fails, and a notice to this node has it read. */
static void notify_nodes(const CachedRecord *cached, Txn *txn, const AttachmentRecord *next)
{
    const Cluster *cluster = cached->cluster;
    g_autoptr(json_t) notices = json_object();
    g_autofree char *own = own_notice(cached);

    inboxes_add_notices(notices, cluster, cached->key, cached->record);
    inboxes_add_notices(notices, cluster, cached->key, next);
    if (session_scope(cluster->session) == SCOPE_NODE)
        put_json(notices, own, json_object());
    else if (!is_in(cluster, next) && (cached->call == NULL || cached->reporting))
        put_json(notices, own, NULL); /* which spares it the write of drop_notice */
    txn_put_all(txn, notices);
    txn_put_otherwise(txn, own, json_object());
}

/* Removes this node's notice of a record that it is no longer in. */
static void drop_notice(CachedRecord *cached)
{
    Cluster *cluster = cached->cluster;
    g_autofree char *own = own_notice(cached);

    if (session_revision(cluster->session, own) == 0 || cached->call != NULL ||
        is_in(cluster, cached->record))
        return;

    Txn *txn = cluster_txn(cluster, false);
    txn_guard(txn, own);
    txn_put(txn, own, NULL);
    txn_commit(txn, written, cached);
    cached->writing = true;
    cluster->writes++;
}

static void write_record(CachedRecord *cached, Txn *txn, const AttachmentRecord *next)
{
    scope_guard(cached->cluster, txn);
    if (scope_has_inboxes(cached->cluster))
        notify_nodes(cached, txn, next);
    txn_guard(txn, cached->key);
    txn_put(txn, cached->key, next != NULL ? record_to_json(next) : NULL);
    txn_commit(txn, written, cached);
    cached->writing = true;
    cached->yielding = member_yields(cached->record, next, cached->cluster->id);
    cached->cluster->writes++;
}

static bool has_volume(const CachedRecord *cached, const char *volume)
{
    const ClusterVolume *clustered = g_hash_table_lookup(cached->cluster->volumes, volume);

    return clustered != NULL && clustered->cached == cached;
}

static AttachmentRecord *plan_as_member(CachedRecord *cached)
{
    Cluster *cluster = cached->cluster;
    AttachmentRecord *next = NULL;

    FOR_EACH(ClusterVolume, clustered, cached->volumes)
        next = next != NULL ? next : cluster_volume_plan(cluster, clustered);
    FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
        if (next == NULL && strcmp(attachment->id, cluster->id) == 0 &&
            !has_volume(cached, attachment->volume))
            next = member_plan(cached->record, &(Need){.ask = {.id = attachment->id,
                                                               .volume = attachment->volume,
                                                               .obstacle = RECOVERY_OBSTACLE},
                                                       .up = cached->may_be_mounted});
    }
    return next != NULL ? next : calls_plan(cached);
}

static ControllerInput controller_input(const CachedRecord *cached)
{
    const Cluster *cluster = cached->cluster;
    int64_t now = clock_now();
    uint64_t grace = get_number(as_service(cluster->config)->settings, "lease") / 2;

    return (ControllerInput){
        .live = cluster->live,
        .retired = cluster->retired,
        .self = cluster->id,
        .epoch = cluster_epoch(cluster),
        .base = cluster->base,
        .now = (uint64_t)g_get_real_time() / 1000,
        .unchanged = (uint64_t)(now - cached->changed_at) / 1000,
        .grace = grace - MIN((uint64_t)(now - cluster->online_since) / 1000, grace),
        .force_after = get_number(as_service(cluster->config)->settings, "force_detach_after"),
    };
}

/*
 * Whether a record of this node waits for the controller. Only a change that any controller would
 * make at once counts, whatever its clock and settings.
 */
static bool awaits_controller(const CachedRecord *cached)
{
    const Cluster *cluster = cached->cluster;
    GHashTable *own = g_hash_table_lookup(cluster->by_node, cluster->id);

    if (!cluster->online || cluster->is_controller || cached->writing || own == NULL ||
        !g_hash_table_contains(own, cached))
        return false;

    /* Only the controller knows whether that still holds. */
    FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
        if (attachment->taken_by != NULL && attachment->wanted)
            return false;
    }

    ControllerInput input = controller_input(cached);
    input.unchanged = input.force_after = 0;
    input.grace = 1;

    g_autoptr(AttachmentRecord) next = controller_plan(cached->record, &input).next;
    return next != NULL;
}

/* Storage is being taken from a node, so the write must fail if that node has come back. */
static void guard_absence(const Cluster *cluster, Txn *txn, const NodeAttachment *attachment)
{
    nodes_guard(txn, attachment->node);
    if (attachment->purpose != PURPOSE_PROVISION)
        engine_log(cluster->engine, "volume", attachment->volume, "taken", true,
                   "it is taken from node \"%s\", %s", attachment->node,
                   attachment->preempted ? "which will be fenced"
                   : g_hash_table_contains(cluster->retired, attachment->id)
                       ? "which is out of service"
                       : "by force: nothing keeps that node from writing");
}

/* `record` is the cached one, or what this node is about to make of it. */
static ControllerDecision decide(const CachedRecord *cached, const AttachmentRecord *record)
{
    static const char keys[] = KEYS_ATTACHMENTS KEYS_STORAGE;
    g_autofree char *taken_by =
        g_str_has_prefix(cached->key, keys)
            ? own_storage_describe_owner(cached->cluster, cached->key + strlen(keys), NULL)
            : NULL;
    ControllerInput input = controller_input(cached);

    input.taken_by = taken_by;
    if (record != cached->record)
        input.unchanged = 0;
    return controller_plan(record, &input);
}

static void plan_as_controller(CachedRecord *cached)
{
    Cluster *cluster = cached->cluster;
    const ControllerDecision decision = decide(cached, cached->record);
    g_autoptr(AttachmentRecord) next = decision.next;
    const AttachmentRecord *record = next != NULL ? next : cached->record;
    /* What is known of the storage is kept while a volume names it. */
    bool obsolete = record->revision != 0 && record->attachments->len == 0 &&
                    (record->storage == NULL ||
                     (cached->volumes->len == 0 && g_hash_table_size(cluster->unusable) == 0));

    if (decision.wake_in != 0)
        cached_record_wake_at(cached, clock_now() + (int64_t)decision.wake_in * 1000);
    if (next == NULL && !obsolete)
        return;

    Txn *txn = cluster_txn(cluster, true);
    if (decision.absent != NULL)
        guard_absence(cluster, txn, decision.absent);
    nodes_add_heartbeat(cluster, txn);
    write_record(cached, txn, obsolete ? NULL : next);
}

/* The controller writes the result of a call together with its own next step, to save a write. */
static void write_as_member(Cluster *cluster, CachedRecord *cached, const AttachmentRecord *next)
{
    const ControllerDecision decision = cluster->is_controller && cached->reporting
                                            ? decide(cached, next)
                                            : (ControllerDecision){0};
    g_autoptr(AttachmentRecord) further = decision.next;
    bool goes_further = further != NULL && decision.absent == NULL;
    Txn *txn = cluster_txn(cluster, goes_further);

    halt_add_mark(cluster, txn);
    if (goes_further)
        nodes_add_heartbeat(cluster, txn);
    write_record(cached, txn, goes_further ? further : next);
}

static void write_next(Cluster *cluster, CachedRecord *cached)
{
    g_autoptr(AttachmentRecord) next = plan_as_member(cached);

    if (next != NULL)
        write_as_member(cluster, cached, next);
    else if (cluster->is_controller)
        plan_as_controller(cached);
    if (!cached->writing)
        drop_notice(cached);
}

static void act(Cluster *cluster, CachedRecord *cached)
{
    bool unchanged = true;

    FOR_EACH(ClusterVolume, clustered, cached->volumes)
        unchanged = cluster_volume_release_step(cluster, clustered) && unchanged;
    if (!unchanged)
        cached_record_touch(cached);
    else if (cluster->online && !cached->writing && !cached->damaged)
        write_next(cluster, cached);
    nodes_await_controller(cluster, cached, awaits_controller(cached));
    calls_review(cached);
    if (cached->record->revision == 0 && cached->volumes->len == 0 && !cached->writing &&
        !cached->damaged && cached->call == NULL)
        g_hash_table_remove(cluster->record_cache, cached->key);
}

void record_cache_act(Cluster *cluster)
{
    while (cluster->due.length > 0 && (cluster->writes < MAX_WRITES || !cluster->online)) {
        CachedRecord *cached = cluster->due.head->data;

        dequeue(&cluster->due, &cached->due);
        act(cluster, cached);
    }
}

static void verify(Timer *timer)
{
    Cluster *cluster = CONTAINER_OF(timer, Cluster, verification);

    calls_schedule_checks(cluster);
    timer_set(timer, clock_now() + (int64_t)get_number(as_service(cluster->config)->settings,
                                                       "verify_every") *
                                       1000);
}

static GHashTable *index_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                 (GDestroyNotify)g_hash_table_unref);
}

void record_cache_init(Cluster *cluster)
{
    cluster->record_cache =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, cached_record_free);
    cluster->volumes = g_hash_table_new(g_str_hash, g_str_equal);
    cluster->by_node = index_new();
    cluster->by_volume = index_new();
    cluster->giving_up = g_hash_table_new(NULL, NULL);
    cluster->calling = g_hash_table_new(NULL, NULL);
    cluster->in_driver_call = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    cluster->verification.fire = verify;
    verify(&cluster->verification); /* there are no records yet, so this only sets the timer */
}

void record_cache_clear(Cluster *cluster)
{
    GHashTable *tables[] = {cluster->record_cache, cluster->volumes,   cluster->by_node,
                            cluster->by_volume,    cluster->giving_up, cluster->in_driver_call,
                            cluster->calling};

    /* Empty this first, or freeing a volume would touch records that have been freed already. */
    g_hash_table_remove_all(cluster->giving_up);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    timer_cancel(&cluster->verification);
}
