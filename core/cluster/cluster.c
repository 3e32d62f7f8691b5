/* SPDX-License-Identifier: MIT */
/* Joins and leaves the cluster, routes etcd's keys to their files, and orders each turn's work. */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"
#include "cluster/transport.h"
#include "engine/recover.h"
#include "model/service.h"

#include <string.h>

typedef struct Route {
    const char *keys;
    void (*take)(Cluster *cluster, const char *rest, json_t *value);
} Route;

static const Route routes[] = {
    {KEYS_ATTACHMENTS, record_cache_take},
    {KEYS_OBJECTS, objects_take},
    {KEYS_REPORTS, reports_take},
    {KEYS_LIVE, nodes_take_live},
    {KEYS_MEMBERS, nodes_take_member},
    {KEYS_RETIRED, nodes_take_retired},
    {KEY_VERSION, objects_take_version},
    {KEY_CONTROLLER, nodes_take_controller},
    {KEYS_INBOXES, inboxes_take},
    {KEYS_STAGED, parts_take},
    {KEY_LAYOUT, objects_take_layout},
    {KEY_HEARTBEAT, nodes_take_heartbeat},
    {KEY_HEALTH, alarms_take},
    {KEYS_HALTED, halt_take},
    {KEY_GRANTS, halt_take_base},
    {KEY_IDENTITY, halt_take_identity},
};

static void key_changed(gpointer data, const char *key, json_t *value)
{
    alarms_note_change(data);
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (g_str_has_prefix(key, routes[i].keys))
            routes[i].take(data, key + strlen(routes[i].keys), value);
    }
}

static void view_settled(gpointer data)
{
    Cluster *cluster = data;

    objects_adopt(cluster);
    engine_wake(cluster->engine);
}

static void on_alarm(Timer *timer)
{
    engine_wake(CONTAINER_OF(timer, Cluster, alarm)->engine);
}

void cluster_wake_at(Cluster *cluster, int64_t due)
{
    if (cluster->alarm.place == NULL || due < cluster->alarm.due)
        timer_set(&cluster->alarm, due);
}

Txn *cluster_txn(const Cluster *cluster, bool as_controller)
{
    Txn *txn = txn_new(cluster->session);

    txn_guard(txn, cluster->live_key);
    if (as_controller)
        txn_guard(txn, KEY_CONTROLLER);
    return txn;
}

uint64_t cluster_epoch(const Cluster *cluster)
{
    return cluster->base + session_revision(cluster->session, KEY_CONTROLLER);
}

typedef struct AdminTxn {
    const Cluster *cluster;
    Concluded *concluded;
    gpointer data;
} AdminTxn;

static void end_admin_txn(gpointer data, TxnResult result)
{
    static const char *const failures[] = {
        [TXN_OUTDATED] =
            "a node has just come, gone or changed; see `berthctl get nodes`, and try again",
        [TXN_REFUSED] = "etcd refused it: ",
        [TXN_UNKNOWN] =
            "etcd did not say whether it was done; see `berthctl get nodes`, and try again",
    };
    g_autofree AdminTxn *own = data;
    g_autofree char *failure =
        g_strconcat(failures[result],
                    result == TXN_REFUSED ? session_refusal(own->cluster->session) : "", NULL);

    own->concluded(own->data, failure);
}

void cluster_commit_for_admin(Cluster *cluster, Txn *txn, Concluded *concluded, gpointer data)
{
    txn_commit(txn, end_admin_txn,
               g_memdup(&(AdminTxn){cluster, concluded, data}, sizeof(AdminTxn)));
}

/*
 * The id depends on the node's name, so that machines that were cloned with their journals differ.
 */
static char *make_id(Engine *engine)
{
    enum { ID_LENGTH = 16 };
    const World *world = engine_world(engine);

    if (get_text(world->meta, "id") == NULL) {
        g_autofree char *random = g_uuid_string_random();

        engine_set_meta(engine, "id", random);
    }

    g_autofree char *seed = g_strconcat(get_text(world->meta, "id"), world_node_name(world), NULL);
    char *id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, seed, -1);
    id[ID_LENGTH] = '\0';
    return id;
}

static Cluster *cluster_new(Engine *engine, const Spec *config)
{
    const char *node = world_node_name(engine_world(engine));
    Cluster *cluster = g_new(Cluster, 1);

    *cluster = (Cluster){
        .engine = engine,
        .world = engine_world(engine),
        .config = spec_ref(config),
        .name = g_strdup(node),
        .id = make_id(engine),
        .live_key = g_strconcat(KEYS_LIVE, node, NULL),
        .inbox = inbox_key(node, "", ""),
        .alarm.fire = on_alarm,
        .live_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .incoming = json_table_new(),
        .staged = json_table_new(),
        .halts = json_table_new(),
        .exchanges = forward_table_new(),
        .members = json_table_new(),
        .live_nodes = json_table_new(),
        .live = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .retired = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .awaited = record_set_new(),
        .unusable = json_table_new(),
        .reports = json_table_new(),
    };
    record_cache_init(cluster);
    own_storage_init(cluster);
    cluster->session = session_new(&(SessionSetup){as_service(config)->settings, cluster->inbox,
                                                   key_changed, view_settled, cluster},
                                   scope_at_start(cluster->world));
    engine_touch_all(engine);
    return cluster;
}

void cluster_free(Cluster *cluster)
{
    if (cluster == NULL)
        return;
    /* The lease is not revoked, so that no volume is taken from a node that only restarts. */
    session_free(cluster->session);
    record_cache_clear(cluster);
    own_storage_clear(cluster);
    forward_abandon(cluster);
    proposals_reject_all(cluster, "berthd is stopping, or joining anew");

    timer_cancel(&cluster->alarm);
    g_hash_table_unref(cluster->members);
    g_hash_table_unref(cluster->live_nodes);
    g_hash_table_unref(cluster->live);
    g_hash_table_unref(cluster->retired);
    g_hash_table_unref(cluster->awaited);
    g_hash_table_unref(cluster->unusable);
    g_hash_table_unref(cluster->reports);
    g_hash_table_unref(cluster->live_names);
    g_hash_table_unref(cluster->incoming);
    g_hash_table_unref(cluster->staged);
    g_hash_table_unref(cluster->halts);
    g_hash_table_unref(cluster->exchanges);
    json_decref(cluster->alarms);
    json_decref(cluster->waiting);
    json_decref(cluster->controller);
    spec_unref(cluster->config);
    g_free(cluster->name);
    g_free(cluster->id);
    g_free(cluster->live_key);
    g_free(cluster->inbox);
    g_free(cluster->identity);
    g_free(cluster->pending);
    g_free(cluster->carried);
    g_free(cluster->trouble);
    g_free(cluster);
}

Cluster *cluster_configure(Cluster *cluster, Engine *engine)
{
    const World *world = engine_world(engine);
    const Spec *config = catalog_find(world->catalog, KIND_SERVICE, SERVICE_CLUSTER);

    if (cluster != NULL &&
        (cluster->config != config || strcmp(cluster->name, world_node_name(world)) != 0))
        g_clear_pointer(&cluster, cluster_free);
    if (config != NULL && engine_is_damaged(engine))
        recovery_note_damage(engine);
    else if (config != NULL && cluster == NULL)
        cluster = cluster_new(engine, config);
    return cluster;
}

bool cluster_is_unread(const Cluster *cluster, const World *world)
{
    const Spec *config = catalog_find(world->catalog, KIND_SERVICE, SERVICE_CLUSTER);
    return config != NULL && (cluster == NULL || !cluster->synced || !cluster_is_whole(cluster) ||
                              cluster->config != config);
}

static void refuse_if_in_use(const World *world, const Spec *spec, Problems *problems)
{
    FOR_EACH_VALUE(const Volume, volume, world->volumes) {
        if (volume_is_shared(volume) && volume_is_up(volume)) {
            problems_add(problems, SEVERITY_REFUSAL, spec->place,
                         "this node cannot leave its cluster, or change its name or prefix, while "
                         "it has the cluster's volume \"%s\"; run `berthctl drain` first",
                         volume->name);
            return;
        }
    }
}

static void drop_shared_objects(Change *change)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        g_autoptr(GPtrArray) specs = catalog_sorted(change->catalog, kind);

        FOR_EACH(const Spec, spec, specs) {
            if (spec_is_shared(spec))
                change_remove(change, kind, spec->name);
        }
    }
}

static void vet_cluster_group(const World *world, Change *change, const Edit *edit,
                              Problems *problems)
{
    g_autoptr(GError) error = NULL;

    if (edit->after != NULL && !transport_is_supported(&error))
        problems_add(problems, SEVERITY_ERROR, edit->after->place, "cluster: %s", error->message);
    if (edit->before == NULL ||
        (edit->after != NULL &&
         json_equal(json_object_get(as_service(edit->before)->settings, "prefix"),
                    json_object_get(as_service(edit->after)->settings, "prefix"))))
        return;
    refuse_if_in_use(world, edit_subject(edit), problems);
    drop_shared_objects(change);
}

void cluster_vet(const Cluster *cluster, const World *world, Change *change, Problems *problems)
{
    FOR_EACH(const Edit, edit, change->edits) {
        const Spec *spec = edit_subject(edit);

        if (cluster != NULL)
            own_storage_vet(cluster, edit, problems);
        if (spec->kind == KIND_SERVICE && strcmp(spec->name, SERVICE_CLUSTER) == 0)
            vet_cluster_group(world, change, edit, problems);
        else if (spec->kind == KIND_NODE && cluster != NULL &&
                 strcmp(cluster->name, world_node_name(world)) != 0)
            refuse_if_in_use(world, spec, problems);
        else if (cluster != NULL && spec == edit->after && as_workload(spec)->node != NULL &&
                 !g_hash_table_contains(cluster->members, as_workload(spec)->node))
            problems_add(problems, SEVERITY_WARNING, spec->place,
                         "workload \"%s\": no node \"%s\" has joined the cluster yet", spec->name,
                         as_workload(spec)->node);
    }
}

static char *find_trouble(const Cluster *cluster)
{
    const char *error = session_error(cluster->session);
    uint64_t format = MAX(cluster->format, cluster->layout);

    if (error != NULL)
        return g_strdup(error);
    if (format > CLUSTER_FORMAT)
        return g_strdup_printf("its keys in etcd are of format %" G_GUINT64_FORMAT
                               ", and this berthd knows only %d; upgrade it",
                               format, CLUSTER_FORMAT);
    if (halt_is_in_force(cluster))
        return g_strdup(
            "etcd has gone back in time, as after a restore, so the cluster is halted; run "
            "`berthctl drain` on every node, and then `berthctl cluster resume`");
    if (cluster->keys_lost)
        return g_strdup_printf("etcd has lost the cluster's objects under %s, or is another etcd; "
                               "check `endpoints`, or restore it from a backup",
                               get_text(as_service(cluster->config)->settings, "prefix"));

    return nodes_explain_refusal(cluster);
}

static void update_status(Cluster *cluster)
{
    g_autofree char *trouble = find_trouble(cluster);

    cluster->barred = trouble != NULL;
    if (!cluster->barred && session_is_refused(cluster->session) &&
        !session_holds(cluster->session, cluster->live_key))
        trouble = g_strconcat("etcd refuses this node: ", session_refusal(cluster->session), NULL);

    /* A catalog that lacks some of what was read is older than the records, so it is not acted on.
     */
    bool online = trouble == NULL && session_holds(cluster->session, cluster->live_key) &&
                  cluster->adopted_read == session_reads(cluster->session);
    bool is_controller =
        online && session_holds(cluster->session, KEY_CONTROLLER) && cluster_is_whole(cluster);
    bool trouble_changed = (trouble == NULL) != (cluster->trouble == NULL);

    if (trouble != NULL && trouble_changed)
        CLUSTER_EVENT(cluster, "away", true, "%s; the mounts stay", trouble);
    if (online && !cluster->online) {
        cluster->online_since = clock_now();
        CLUSTER_EVENT(cluster, "joined", false, "this node has joined as \"%s\"", cluster->name);
    }
    if (is_controller != cluster->is_controller)
        CLUSTER_EVENT(cluster, "controller", false, "this node is %s the controller",
                      is_controller ? "now" : "no longer");
    if (online != cluster->online || is_controller != cluster->is_controller || trouble_changed) {
        record_cache_touch(cluster, NULL);
        cluster->rebind = true;
        cluster->own.settled = false;
    }
    cluster->online = online;
    cluster->is_controller = is_controller;
    text_set(&cluster->trouble, trouble);
}

void cluster_review(Cluster *cluster)
{

    if (cluster == NULL)
        return;
    objects_adopt(cluster);
    update_status(cluster);
    cluster_volumes_follow_world(cluster);
    recovery_check_attachments(cluster);
    record_cache_review(cluster);
    own_storage_review(cluster);
}

void cluster_act(Cluster *cluster)
{
    if (cluster == NULL)
        return;
    cluster_review(cluster);
    record_cache_act(cluster);
    nodes_act(cluster);
    parts_act(cluster);
    proposals_act(cluster);
    own_storage_act(cluster);
    reports_act(cluster);
    forward_act(cluster);
    alarms_act(cluster);
    halt_act(cluster);
    scope_act(cluster);
    if (cluster->dirty.length > 0)
        engine_wake(cluster->engine);
}

const char *cluster_trouble(const Cluster *cluster)
{
    if (cluster == NULL || cluster->online)
        return NULL;
    return cluster->trouble != NULL ? cluster->trouble : "this node is joining the cluster";
}

bool cluster_is_away(const Cluster *cluster)
{
    return cluster != NULL && cluster->trouble != NULL;
}

bool cluster_is_busy(const Cluster *cluster)
{
    if (cluster == NULL || cluster->trouble != NULL)
        return false;
    return !cluster->online || cluster->joining || cluster->writes > 0 ||
           cluster->proposing != PROPOSER_IDLE || cluster->reporting != NULL ||
           cluster->pending != NULL || cluster->inbox_unfinished ||
           g_hash_table_size(cluster->awaited) > 0 || g_hash_table_size(cluster->calling) > 0 ||
           cluster->dirty.length > 0 || own_storage_is_busy(cluster);
}
