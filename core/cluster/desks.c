/* SPDX-License-Identifier: MIT */
/*
 * Each record is looked at when it, its volume or one of its nodes changes. It has one write at a
 * time, be it the node's, a caller's or the controller's.
 */
#include "cluster/state.h"

#include "daemon/engine.h"
#include "model/each.h"

#include <string.h>

enum { MOST_WRITES = 16 };

static void enqueue(GQueue *queue, GList *link, Desk *desk)
{
    if (link->data != NULL)
        return;
    link->data = desk;
    g_queue_push_tail_link(queue, link);
}

static void dequeue(GQueue *queue, GList *link)
{
    if (g_steal_pointer(&link->data) != NULL)
        g_queue_unlink(queue, link);
}

void desk_touch(Desk *desk)
{
    enqueue(&desk->cluster->dirty, &desk->dirty, desk);
}

void desks_touch(Cluster *cluster, const char *id)
{
    FOR_EACH_VALUE(Desk, desk,
                   id != NULL ? g_hash_table_lookup(cluster->by_node, id) : cluster->desks)
        desk_touch(desk);
}

static void ring(Timer *timer)
{
    Desk *desk = CONTAINER_OF(timer, Desk, timer);

    desk_touch(desk);
    engine_wake(desk->cluster->daemon);
}

void desk_wake_at(Desk *desk, int64_t due)
{
    if (desk->timer.place == NULL || due < desk->timer.due)
        timer_set(desk->cluster->daemon->timers, &desk->timer, due);
}

static void written(Writer *writer, TxnResult result)
{
    Desk *desk = CONTAINER_OF(writer, Desk, writer);

    if (desk->reporting && result == TXN_DONE)
        calls_abandon(desk);
    desk->writing = desk->yielding = desk->reporting = false;
    desk->cluster->writes--;
    desk_touch(desk);
}

Desk *desk_for(Cluster *cluster, const char *key)
{
    Desk *desk = g_hash_table_lookup(cluster->desks, key);

    if (desk == NULL) {
        desk = g_new(Desk, 1);
        *desk = (Desk){
            .cluster = cluster,
            .key = g_strdup(key),
            .record = attachment_new(),
            .links = g_ptr_array_new(),
            .writer.written = written,
            .timer.fire = ring,
        };
        g_hash_table_insert(cluster->desks, desk->key, desk);
    }
    return desk;
}

static void desk_free(gpointer data)
{
    Desk *desk = data;

    calls_abandon(desk);
    while (desk->links->len > 0)
        link_free(desk->cluster, desk->links->pdata[0]);
    nodes_await_controller(desk->cluster, desk, false);
    g_hash_table_remove(desk->cluster->calling, desk);
    dequeue(&desk->cluster->dirty, &desk->dirty);
    dequeue(&desk->cluster->due, &desk->due);
    timer_cancel(&desk->timer);
    g_ptr_array_unref(desk->links);
    attachment_free(desk->record);
    g_free(desk->key);
    g_free(desk);
}

static void index_desk(GHashTable *index, const char *key, Desk *desk, bool member)
{
    GHashTable *desks = g_hash_table_lookup(index, key);

    if (member && desks == NULL) {
        desks = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(index, g_strdup(key), desks);
    }
    if (member)
        g_hash_table_add(desks, desk);
    else if (desks != NULL && g_hash_table_remove(desks, desk) && g_hash_table_size(desks) == 0)
        g_hash_table_remove(index, key);
}

static void index_seats(Cluster *cluster, Desk *desk, bool member)
{
    FOR_EACH(const Seat, seat, desk->record->seats) {
        index_desk(cluster->by_node, seat->id, desk, member);
        index_desk(cluster->by_volume, seat->volume, desk, member);
        if (seat->caller != NULL)
            index_desk(cluster->by_node, seat->caller, desk, member);
    }
}

void desks_take(Cluster *cluster, const char *key, json_t *value)
{
    g_autofree char *whole = g_strconcat(KEYS_ATTACHMENTS, key, NULL);
    Attachment *record = attachment_from_json(value, session_revision(cluster->session, whole));
    Desk *desk = desk_for(cluster, key);

    index_seats(cluster, desk, false);
    attachment_free(desk->record);
    desk->record = record != NULL ? record : attachment_new();
    desk->damaged = value != NULL && record == NULL;
    desk->changed_at = cluster->progress_at = g_get_monotonic_time();
    index_seats(cluster, desk, true);
    desk_touch(desk);
}

/* All are judged before any is told, since what was lost is given up before more is taken. */
void desks_review(Cluster *cluster)
{
    bool was_giving_up = g_hash_table_size(cluster->giving_up) > 0;

    FOR_EACH_LINK(Desk, desk, &cluster->dirty) {
        recovery_review(desk);
        FOR_EACH(Link, link, desk->links)
            link_judge(cluster, link);
    }
    if (was_giving_up && g_hash_table_size(cluster->giving_up) == 0)
        desks_touch(cluster, cluster->id);
    FOR_EACH_LINK(Desk, desk, &cluster->dirty) {
        FOR_EACH(Link, link, desk->links)
            link_enforce(cluster, link);
        dequeue(&cluster->dirty, &desk->dirty);
        enqueue(&cluster->due, &desk->due, desk);
    }
}

static void write_record(Desk *desk, Txn *txn, const Attachment *next)
{
    g_autofree char *key = g_strconcat(KEYS_ATTACHMENTS, desk->key, NULL);

    txn_guard(txn, key);
    txn_put(txn, key, next != NULL ? attachment_to_json(next) : NULL);
    txn_commit(txn, &desk->writer);
    desk->writing = true;
    desk->yielding = member_yields(desk->record, next, desk->cluster->id);
    desk->cluster->writes++;
}

static bool is_linked(const Desk *desk, const char *volume)
{
    FOR_EACH(const Link, link, desk->links) {
        if (strcmp(link->name, volume) == 0)
            return true;
    }
    return false;
}

static Attachment *plan_as_member(Desk *desk)
{
    Cluster *cluster = desk->cluster;
    Attachment *next = NULL;

    FOR_EACH(Link, link, desk->links)
        next = next != NULL ? next : link_plan(cluster, link);
    FOR_EACH(const Seat, seat, desk->record->seats) {
        if (next == NULL && strcmp(seat->id, cluster->id) == 0 && !is_linked(desk, seat->volume))
            next = member_plan(desk->record, &(Need){.ask = {.id = seat->id,
                                                             .volume = seat->volume,
                                                             .obstacle = RECOVERY_OBSTACLE},
                                                     .up = desk->doubted});
    }
    return next != NULL ? next : calls_plan(desk);
}

static Outlook outlook_of(const Desk *desk)
{
    const Cluster *cluster = desk->cluster;
    int64_t now = g_get_monotonic_time();
    uint64_t grace = get_number(cluster->config->params, "lease") / 2;

    return (Outlook){
        .live = cluster->live,
        .retired = cluster->retired,
        .self = cluster->id,
        .epoch = session_revision(cluster->session, KEY_CONTROLLER),
        .now = (uint64_t)g_get_real_time() / 1000,
        .unchanged = (uint64_t)(now - desk->changed_at) / 1000,
        .grace = grace - MIN((uint64_t)(now - cluster->online_since) / 1000, grace),
        .force_after = get_number(cluster->config->params, "force_detach_after"),
    };
}

/* Only what any controller would do at once, whatever its clock and settings. */
static bool awaits_controller(const Desk *desk)
{
    const Cluster *cluster = desk->cluster;
    GHashTable *own = g_hash_table_lookup(cluster->by_node, cluster->id);

    if (!cluster->online || cluster->controls || desk->writing || own == NULL ||
        !g_hash_table_contains(own, desk))
        return false;

    Outlook outlook = outlook_of(desk);
    outlook.unchanged = outlook.force_after = 0;
    outlook.grace = 1;

    g_autoptr(Attachment) next = controller_plan(desk->record, &outlook).next;
    return next != NULL;
}

static void guard_absence(const Cluster *cluster, Txn *txn, const Seat *seat)
{
    nodes_guard(txn, seat->node);
    if (seat->purpose != PURPOSE_PROVISION)
        event_log_add(cluster->daemon->events, "volume", seat->volume, "taken", true,
                      "it is taken from node \"%s\", %s", seat->node,
                      seat->ousted ? "which will be fenced"
                      : g_hash_table_contains(cluster->retired, seat->id)
                          ? "which is out of service"
                          : "by force: nothing keeps that node from writing");
}

static void plan_as_controller(Desk *desk)
{
    const Cluster *cluster = desk->cluster;
    const Outlook outlook = outlook_of(desk);
    const Ruling ruling = controller_plan(desk->record, &outlook);
    g_autoptr(Attachment) next = ruling.next;
    const Attachment *record = next != NULL ? next : desk->record;
    /* What is known of the storage is kept while a volume names it. */
    bool spent = record->revision != 0 && record->seats->len == 0 &&
                 (record->storage == NULL ||
                  (desk->links->len == 0 && g_hash_table_size(cluster->unusable) == 0));

    if (ruling.wake_in != 0)
        desk_wake_at(desk, g_get_monotonic_time() + (int64_t)ruling.wake_in * 1000);
    if (next == NULL && !spent)
        return;

    Txn *txn = cluster_txn(cluster, true);
    if (ruling.absent != NULL)
        guard_absence(cluster, txn, ruling.absent);
    write_record(desk, txn, spent ? NULL : next);
}

static void write_next(Cluster *cluster, Desk *desk)
{
    g_autoptr(Attachment) next = plan_as_member(desk);

    if (next != NULL)
        write_record(desk, cluster_txn(cluster, false), next);
    else if (cluster->controls)
        plan_as_controller(desk);
}

static void act(Cluster *cluster, Desk *desk)
{
    bool judged = true;

    FOR_EACH(Link, link, desk->links)
        judged = link_release_step(cluster, link) && judged;
    if (!judged)
        desk_touch(desk);
    else if (cluster->online && !desk->writing && !desk->damaged)
        write_next(cluster, desk);
    nodes_await_controller(cluster, desk, awaits_controller(desk));
    calls_review(desk);
    if (desk->record->revision == 0 && desk->links->len == 0 && !desk->writing && !desk->damaged &&
        desk->call == NULL)
        g_hash_table_remove(cluster->desks, desk->key);
}

void desks_act(Cluster *cluster)
{
    while (cluster->due.length > 0 && (cluster->writes < MOST_WRITES || !cluster->online)) {
        Desk *desk = cluster->due.head->data;

        dequeue(&cluster->due, &desk->due);
        act(cluster, desk);
    }
}

static void schedule_verification(Cluster *cluster)
{
    timer_set(cluster->daemon->timers, &cluster->verification,
              g_get_monotonic_time() +
                  (int64_t)get_number(cluster->config->params, "verify_every") * 1000);
}

static void verify(Timer *timer)
{
    Cluster *cluster = CONTAINER_OF(timer, Cluster, verification);

    calls_schedule_checks(cluster);
    schedule_verification(cluster);
}

static GHashTable *index_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                 (GDestroyNotify)g_hash_table_unref);
}

void desks_init(Cluster *cluster)
{
    cluster->desks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, desk_free);
    cluster->links = g_hash_table_new(g_str_hash, g_str_equal);
    cluster->by_node = index_new();
    cluster->by_volume = index_new();
    cluster->giving_up = g_hash_table_new(NULL, NULL);
    cluster->calling = g_hash_table_new(NULL, NULL);
    cluster->lent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    cluster->verification.fire = verify;
    schedule_verification(cluster);
}

void desks_clear(Cluster *cluster)
{
    GHashTable *tables[] = {cluster->desks,     cluster->links,     cluster->by_node,
                            cluster->by_volume, cluster->giving_up, cluster->lent,
                            cluster->calling};

    /* Or a link that goes would touch the desks that have gone before it. */
    g_hash_table_remove_all(cluster->giving_up);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    timer_cancel(&cluster->verification);
}
