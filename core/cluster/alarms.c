/* SPDX-License-Identifier: MIT */
/*
 * What is wrong anywhere in the cluster: nodes that are gone with workloads, and volumes that are
 * stuck. The controller looks for these, and publishes them to the nodes that have only an inbox.
 */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"
#include "cluster/views.h"

#include <string.h>

enum {
    SURVEY_MS = 2000, /* a volume is stuck once two surveys in a row find it waiting */
    MOST_LISTED = 200,
    LONGEST_CAUSE = 500,
};

typedef struct Survey {
    const Cluster *cluster;
    json_t *waiting; /* from "VOLUME NODE" to { volume, node, cause } */
    json_t *gone;    /* from a node's name to its number of workloads */
} Survey;

/* The first cause counts. Any of the texts may be NULL, and nothing is noted then. */
static void note_waiting(Survey *survey, const char *volume, const char *node, const char *cause)
{
    g_autofree char *key = g_strjoin(" ", volume, node, NULL);

    if (volume == NULL || node == NULL || cause == NULL ||
        json_object_get(survey->waiting, key) != NULL)
        return;

    g_autofree char *brief = g_strndup(cause, LONGEST_CAUSE);
    json_t *entry = json_pack("{ssss}", "volume", volume, "node", node);
    put_text(entry, "cause", brief);
    put_json(survey->waiting, key, entry);
}

static void survey_report(Survey *survey, const json_t *report, const char *node)
{
    FOR_EACH_JSON(mount, json_object_get(report, "mounts")) {
        const char *volume = get_text(mount, "volume");
        const json_t *state = reports_volume_state(report, volume);

        note_waiting(survey, volume != NULL ? volume : get_text(mount, "claim"), node,
                     get_text(mount, "error"));
        note_waiting(survey, volume, node, reports_explain_state(state));
    }
}

static void survey_workloads(Survey *survey)
{
    const Cluster *cluster = survey->cluster;

    FOR_EACH_VALUE(const Spec, workload, catalog_all(cluster->world->catalog, KIND_WORKLOAD)) {
        const char *node = spec_is_shared(workload) ? as_workload(workload)->node : NULL;

        if (node != NULL && g_hash_table_contains(cluster->live_nodes, node))
            survey_report(survey, reports_find(cluster, workload), node);
        else if (node != NULL)
            put_number(survey->gone, node, get_number(survey->gone, node) + 1);
    }
}

/* Whether a node that is gone has the volume for a workload that the cluster does not know of. */
static bool is_stranded(const Survey *survey, const NodeAttachment *attachment)
{
    return attachment->in_use && !g_hash_table_contains(survey->cluster->live, attachment->id) &&
           json_object_get(survey->gone, attachment->node) == NULL;
}

/* These are the volumes that no workload waits for, but that cannot be let go, made or erased. */
static void survey_records(Survey *survey)
{
    FOR_EACH_VALUE(const CachedRecord, cached, survey->cluster->record_cache) {
        FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
            if (!attachment->wanted || attachment->purpose != PURPOSE_USE ||
                is_stranded(survey, attachment))
                note_waiting(survey, attachment->volume, attachment->node,
                             causes_of_attachment(survey->cluster, attachment));
        }
    }
}

/* Sorted, so that the same findings give the same value, and need no write. */
static GPtrArray *sorted_keys(json_t *object)
{
    GPtrArray *keys = g_ptr_array_new();
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach(object, key, value)
        g_ptr_array_add(keys, (gpointer)key);
    g_ptr_array_sort(keys, text_order);
    return keys;
}

static json_t *summarise(const Survey *survey, const json_t *waited)
{
    g_autoptr(GPtrArray) nodes = sorted_keys(survey->gone);
    g_autoptr(GPtrArray) keys = sorted_keys(survey->waiting);
    json_t *gone = json_array();
    json_t *stuck = json_array();
    json_int_t count = 0;

    FOR_EACH(const char, node, nodes)
        push_json(gone, json_pack("{sssO}", "node", node, "workloads",
                                  json_object_get(survey->gone, node)));
    FOR_EACH(const char, key, keys) {
        if (json_object_get(waited, key) != NULL && count++ < MOST_LISTED)
            push_json(stuck, json_incref(json_object_get(survey->waiting, key)));
    }
    return json_pack("{sososI}", "gone", gone, "stuck", stuck, "stuck_count", count);
}

static bool is_empty(const json_t *alarms)
{
    return json_array_size(json_object_get(alarms, "gone")) == 0 &&
           get_number(alarms, "stuck_count") == 0;
}

static void published(gpointer data, TxnResult result)
{
    Cluster *cluster = data;

    cluster->publishing = false;
    if (result != TXN_DONE)
        alarms_note_change(cluster);
}

/* Takes over `alarms`. */
static void publish(Cluster *cluster, json_t *alarms)
{
    if (is_empty(alarms))
        replace_json(&alarms, NULL);
    if (alarms == cluster->alarms || json_equal(alarms, cluster->alarms)) {
        json_decref(alarms);
    } else if (!scope_has_inboxes(cluster)) {
        replace_json(&cluster->alarms, alarms);
    } else {
        Txn *txn = cluster_txn(cluster, true);

        txn_put(txn, KEY_HEALTH, alarms);
        cluster->publishing = true;
        txn_commit(txn, published, cluster);
    }
}

void alarms_note_change(Cluster *cluster)
{
    if (cluster->survey_due == 0)
        cluster->survey_due = clock_now() + SURVEY_MS * G_TIME_SPAN_MILLISECOND;
}

void alarms_take(Cluster *cluster, const char *key, json_t *value)
{
    if (key[0] == '\0')
        replace_json(&cluster->alarms, json_incref(value));
}

/* In the first format each node has all the keys, and the controller may be too old to publish. */
void alarms_act(Cluster *cluster)
{
    /* What this node found by itself before an upgrade is in no key, whose removal would end it. */
    if (scope_has_inboxes(cluster) && session_revision(cluster->session, KEY_HEALTH) == 0)
        replace_json(&cluster->alarms, NULL);
    if (cluster->survey_due == 0 || cluster->publishing || !cluster->online ||
        cluster->pending != NULL || (scope_has_inboxes(cluster) && !cluster->is_controller))
        return;
    if (clock_now() < cluster->survey_due) {
        cluster_wake_at(cluster, cluster->survey_due);
        return;
    }

    Survey survey = {cluster, json_object(), json_object()};
    survey_workloads(&survey);
    survey_records(&survey);

    json_t *alarms = summarise(&survey, cluster->waiting);
    cluster->survey_due = 0;
    if (get_number(alarms, "stuck_count") < json_object_size(survey.waiting)) {
        alarms_note_change(cluster);
        cluster_wake_at(cluster, cluster->survey_due);
    }
    replace_json(&cluster->waiting, survey.waiting);
    json_decref(survey.gone);
    publish(cluster, alarms);
}

const json_t *cluster_alarms(const Cluster *cluster)
{
    return cluster->online ? cluster->alarms : NULL;
}
