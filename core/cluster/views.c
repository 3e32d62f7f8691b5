/* SPDX-License-Identifier: MIT */
#include "cluster/views.h"

#include "base/each.h"
#include "base/text.h"
#include "cluster/state.h"

#include <string.h>

static const char *const attach_states[] = {"detached", "uncertain", "attached"};

static json_t *list_reported(const Cluster *cluster, const char *id)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH_VALUE(const CachedRecord, cached, g_hash_table_lookup(cluster->by_node, id)) {
        FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
            if (attachment->reported && strcmp(attachment->id, id) == 0)
                g_ptr_array_add(names, attachment->volume);
        }
    }
    g_ptr_array_sort(names, text_order);
    g_ptr_array_add(names, NULL);
    return strv_to_json((const char *const *)names->pdata);
}

NodeState cluster_node_state(const Cluster *cluster, const char *name)
{
    if (g_hash_table_contains(cluster->live_nodes, name))
        return nodes_drain_of(cluster, name) == DRAIN_NONE ? NODE_LIVE : NODE_DRAINED;
    return g_hash_table_contains(cluster->members, name) ? NODE_GONE : NODE_UNKNOWN;
}

static const char *state_of(const Cluster *cluster, const char *id)
{
    if (!session_is_open(cluster->session))
        return "unknown";
    if (g_hash_table_contains(cluster->live, id))
        return "ready";
    return g_hash_table_contains(cluster->retired, id) ? "out-of-service" : "gone";
}

void cluster_list_nodes(const Cluster *cluster, const char *name, GPtrArray *views)
{
    FOR_EACH_VALUE(const json_t, member, cluster->members) {
        const char *id = get_text(member, "id");

        if (id == NULL || (name != NULL && g_strcmp0(name, get_text(member, "node")) != 0))
            continue;

        json_t *view = json_object();
        put_text(view, "name", get_text(member, "node"));
        put_text(view, "state", state_of(cluster, id));
        put_flag(view, "controller", g_strcmp0(get_text(cluster->controller, "id"), id) == 0);
        put_flag(view, "drained", nodes_drain_of(cluster, get_text(member, "node")) != DRAIN_NONE);
        put_text(view, "version", get_text(member, "version"));
        put_number(view, "pid", get_number(member, "pid"));
        put_json(view, "attached", list_reported(cluster, id));
        g_ptr_array_add(views, view);
    }
}

static json_t *view_attachment(const NodeAttachment *attachment)
{
    json_t *view = json_object();

    put_text(view, "volume", attachment->volume);
    put_text(view, "node", attachment->node);
    put_text(view, "state", attach_states[attachment->state]);
    put_flag(view, "in_use", attachment->in_use);
    put_flag(view, "wanted", attachment->wanted);
    put_flag(view, "reported", attachment->reported);
    put_json(view, "details",
             attachment->facts != NULL ? json_incref(attachment->facts) : json_object());
    put_json(view, "detach_wanted_at",
             attachment->unwanted_since != 0 ? json_integer((json_int_t)attachment->unwanted_since)
                                             : NULL);
    put_text(view, "error", attachment->error != NULL ? attachment->error : attachment->obstacle);
    return view;
}

void cluster_list_attachments(const Cluster *cluster, const char *name, GPtrArray *views)
{
    FOR_EACH_VALUE(const CachedRecord, cached, cluster->record_cache) {
        FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
            if (attachment->purpose == PURPOSE_USE &&
                (attachment->state != STATE_NONE || attachment->in_use) &&
                (name == NULL || strcmp(name, attachment->volume) == 0))
                g_ptr_array_add(views, view_attachment(attachment));
        }
    }
}

static char *explain_missing_report(const Cluster *cluster, const char *node)
{
    if (!session_is_open(cluster->session))
        return g_strdup_printf("nothing is known of node \"%s\" while etcd is away", node);
    if (g_hash_table_contains(cluster->live_nodes, node))
        return g_strdup_printf("node \"%s\" has not reported yet", node);
    if (g_hash_table_contains(cluster->members, node))
        return g_strdup_printf("node \"%s\" is gone", node);

    /* A node's mark outlasts its removal while workloads name it. */
    g_autofree char *mark = inbox_key(node, KEY_MARK, "");
    return g_strdup_printf("node \"%s\" %s", node,
                           session_revision(cluster->session, mark) != 0 ? "was removed"
                                                                         : "has never joined");
}

json_t *cluster_view_workload(const Cluster *cluster, const Spec *workload)
{
    json_t *report = reports_find(cluster, workload);

    if (report != NULL) {
        json_t *shown = json_copy(report);

        (void)json_object_del(shown, "boot"); /* reports_find has checked that both keys exist */
        (void)json_object_del(shown, "revision");
        (void)json_object_del(shown, "base");    /* there is none before a restore */
        (void)json_object_del(shown, "volumes"); /* release 1 reports none */
        return shown;
    }

    g_autofree char *why = explain_missing_report(cluster, as_workload(workload)->node);
    json_t *view = json_object();
    json_t *mounts = json_array();
    FOR_EACH(const MountSpec, mount, as_workload(workload)->mounts) {
        const Spec *volume = catalog_volume_for(cluster->world->catalog, mount);

        push_json(mounts,
                  json_pack("{ss ss? ss? sn ss? sb ss? ss? ss sb ss sn}", "name", mount->name,
                            "volume", volume != NULL ? volume->name : NULL, "claim", mount->claim,
                            "snapshot", "path", mount->at, "read_only",
                            mount->read_only || (volume != NULL && spec_is_read_only(volume)),
                            "sub_path", mount->sub_path, "idmap", mount->idmap, "state",
                            "uncertain", "wanted", true, "error", why, "retry_in_ms"));
    }
    put_text(view, "name", workload->name);
    put_text(view, "owner", owner_names[workload->owner]);
    put_text(view, "node", as_workload(workload)->node);
    put_text(view, "state", "pending");
    put_json(view, "groups",
             as_workload(workload)->groups != NULL ? json_incref(as_workload(workload)->groups)
                                                   : json_array());
    put_json(view, "holds", NULL);
    put_json(view, "mounts", mounts);
    return view;
}

json_t *cluster_view(const Cluster *cluster, GPtrArray *problems)
{

    json_t *view = json_object();

    if (cluster->trouble != NULL)
        g_ptr_array_add(problems, g_strdup(cluster->trouble));
    else if (session_is_refused(cluster->session))
        g_ptr_array_add(problems, g_strconcat("etcd refuses a write: ",
                                              session_refusal(cluster->session), NULL));
    g_ptr_array_extend_and_steal(problems, objects_explain_unusable(cluster, false));
    FOR_EACH(const char, line, cluster->own.problems)
        g_ptr_array_add(problems, g_strdup(line));
    FOR_EACH_VALUE(const CachedRecord, cached, g_hash_table_lookup(cluster->by_node, cluster->id)) {
        FOR_EACH(const NodeAttachment, attachment,
                 cached->may_be_mounted ? cached->record->attachments : NULL) {
            if (!attachment->wanted && strcmp(attachment->id, cluster->id) == 0)
                g_ptr_array_add(
                    problems, g_strdup_printf(
                                  "node \"%s\" cannot let go of volume \"%s\": " RECOVERY_OBSTACLE,
                                  attachment->node, attachment->volume));
        }
    }
    put_text(view, "name", get_text(as_service(cluster->config)->settings, "name"));
    put_flag(view, "online", cluster->online);
    put_number(view, "format", MAX(cluster->format, cluster->layout));
    put_flag(view, "whole_view", cluster_is_whole(cluster));
    put_text(view, "controller", cluster->online ? get_text(cluster->controller, "node") : NULL);
    put_number(view, "nodes", g_hash_table_size(cluster->members));
    put_number(view, "nodes_ready", cluster->online ? g_hash_table_size(cluster->live_nodes) : 0);
    return view;
}

static char *explain_report(const json_t *report, const char *what)
{
    const char *cause = NULL;

    FOR_EACH_JSON(mount, json_object_get(report, "mounts"))
        cause = cause != NULL ? cause : get_text(mount, "error");
    return g_strdup_printf("workload \"%s\" is %s on node \"%s\"%s%s", get_text(report, "name"),
                           what, get_text(report, "node"), cause != NULL ? ": " : "",
                           cause != NULL ? cause : "");
}

/*
 * Describes another node that still has the workload mounted; NULL if none. A node that is gone
 * delays a removal, but not a move.
 */
static char *find_leftover(const Cluster *cluster, const char *name, const Spec *workload)
{
    const char *id = NULL;
    json_t *report = NULL;

    json_object_foreach(g_hash_table_lookup(cluster->reports, name), id, report) {
        bool live = g_hash_table_contains(cluster->live, id);

        if (strcmp(id, cluster->id) != 0 &&
            (workload != NULL
                 ? live && g_strcmp0(get_text(report, "node"), as_workload(workload)->node) != 0
                 : !g_hash_table_contains(cluster->retired, id)))
            return explain_report(report, live ? "still mounted" : "last known to be mounted");
    }
    return NULL;
}

char *cluster_awaits_workload(const Cluster *cluster, const char *name)
{
    const Spec *workload = catalog_find(cluster->world->catalog, KIND_WORKLOAD, name);

    if (workload != NULL && !spec_is_shared(workload))
        return NULL;
    if (workload != NULL && strcmp(as_workload(workload)->node, cluster->name) != 0) {
        const json_t *report = reports_find(cluster, workload);
        g_autofree char *why =
            report == NULL ? explain_missing_report(cluster, as_workload(workload)->node) : NULL;

        if (report == NULL)
            return g_strdup_printf("workload \"%s\" is not ready: %s", name, why);
        if (g_strcmp0(get_text(report, "state"), "ready") != 0)
            return explain_report(report, "not ready");
    }
    if (!cluster->online)
        return NULL;
    /* A report that outlived this node's daemon, or its name, would hold up other nodes' waits. */
    if (workload == NULL &&
        json_object_get(g_hash_table_lookup(cluster->reports, name), cluster->id) != NULL)
        return g_strdup_printf("etcd has yet to be told that workload \"%s\" is gone", name);
    return find_leftover(cluster, name, workload);
}

static bool is_growing(const Volume *volume, const AttachmentRecord *record,
                       const NodeAttachment *attachment)
{
    uint64_t fitted = get_number(record->storage, "fitted");

    return attachment->fences && attachment->in_use && volume != NULL && volume->spec != NULL &&
           spec_has(volume->spec, TRAIT_EXPAND) && fitted != 0 && fitted < volume->size;
}

/* What the node reports of the volume, through any workload that has it there; NULL if nothing. */
static json_t *state_on(const Cluster *cluster, const char *volume, const char *node)
{
    const Catalog *catalog = cluster->world->catalog;
    const Spec *claim = catalog_claim_of(catalog, volume);
    const char *const sources[] = {volume, claim != NULL ? claim->name : volume};

    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        FOR_EACH(const Spec, user, catalog_lookup(catalog, INDEX_USERS, sources[i])) {
            json_t *state = spec_is_shared(user) && g_strcmp0(as_workload(user)->node, node) == 0
                                ? reports_volume_state(reports_find(cluster, user), volume)
                                : NULL;

            if (state != NULL)
                return state;
        }
    }
    return NULL;
}

/* What its attachment tells of a volume whose node reports nothing, in the form of a report. */
static json_t *state_by_record(const Cluster *cluster, const NodeAttachment *attachment)
{
    json_t *state = json_with("attach", text_to_json(attach_states[attachment->state]));
    uint64_t size = cluster_actual_size(cluster, attachment->volume);

    put_text(state, "error", causes_of_attachment(cluster, attachment));
    put_json(state, "actual_size", size != 0 ? json_integer((json_int_t)size) : NULL);
    return state;
}

void cluster_complete_view(const Cluster *cluster, const char *volume, json_t *view)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_autoptr(json_t) shown = NULL;
    const char *key = NULL;
    json_t *value = NULL;

    FOR_EACH_VALUE(const CachedRecord, cached,
                   volume != NULL ? g_hash_table_lookup(cluster->by_volume, volume) : NULL) {
        FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
            if (strcmp(attachment->volume, volume) != 0 || !attachment->in_use)
                continue;

            g_autoptr(json_t) state = json_incref(state_on(cluster, volume, attachment->node));
            if (state == NULL && strcmp(attachment->id, cluster->id) != 0)
                state = state_by_record(cluster, attachment);
            g_ptr_array_add(nodes, attachment->node);
            if (shown == NULL || reports_explain_state(state) != NULL)
                replace_json(&shown, g_steal_pointer(&state));
        }
    }
    json_object_foreach(shown, key, value) {
        if (json_object_get(view, key) != NULL)
            put_json(view, key, json_incref(value));
    }
    if (nodes->len > 0 && json_object_get(view, "in_use") != NULL)
        put_flag(view, "in_use", true);
    g_ptr_array_sort(nodes, text_order);
    g_ptr_array_add(nodes, NULL);
    put_json(view, "nodes", strv_to_json((const char *const *)nodes->pdata));
}

const char *cluster_other_user(const Cluster *cluster, const char *volume)
{
    const char *other = NULL;

    FOR_EACH_VALUE(const CachedRecord, cached, g_hash_table_lookup(cluster->by_volume, volume)) {
        FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
            if (strcmp(attachment->volume, volume) != 0 || !attachment->in_use)
                continue;
            if (strcmp(attachment->id, cluster->id) == 0)
                return NULL;
            other = attachment->node;
        }
    }
    return other;
}

GPtrArray *cluster_volumes_in_use(const Cluster *cluster, const char *node)
{
    GPtrArray *names = g_ptr_array_new();

    FOR_EACH_VALUE(const CachedRecord, cached, cluster->record_cache) {
        FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
            if (attachment->in_use && attachment->purpose == PURPOSE_USE &&
                strcmp(attachment->node, node) == 0)
                g_ptr_array_add(names, attachment->volume);
        }
    }
    g_ptr_array_sort(names, text_order);
    return names;
}

uint64_t cluster_actual_size(const Cluster *cluster, const char *volume)
{
    const ClusterVolume *clustered = g_hash_table_lookup(cluster->volumes, volume);
    const json_t *storage = clustered != NULL ? clustered->cached->record->storage : NULL;

    return volume_size_from(world_find_volume(cluster->world, volume), get_number(storage, "size"),
                            get_number(storage, "fitted"));
}

char *cluster_awaits_volume(const Cluster *cluster, const char *name)
{
    const Volume *volume = world_find_volume(cluster->world, name);

    if (!cluster->online)
        return NULL;
    FOR_EACH_VALUE(const CachedRecord, cached, g_hash_table_lookup(cluster->by_volume, name)) {
        FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
            bool leaving = !attachment->wanted ||
                           (cached->yielding && strcmp(attachment->id, cluster->id) == 0);
            const char *cause = causes_of_attachment(cluster, attachment);

            if (cause == NULL && !leaving)
                cause = reports_explain_state(state_on(cluster, name, attachment->node));

            if (strcmp(attachment->volume, name) == 0 &&
                (leaving || is_growing(volume, cached->record, attachment)))
                return g_strdup_printf("volume \"%s\" is not %s node \"%s\"%s%s", name,
                                       leaving ? "detached from" : "grown on", attachment->node,
                                       cause != NULL ? ": " : "", cause != NULL ? cause : "");
        }
    }
    return NULL;
}
