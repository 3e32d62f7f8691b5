/* SPDX-License-Identifier: MIT */
/*
 * Driver calls that the cluster makes outside any volume's steps: node_info for this node, and
 * attach, detach and is_attached for any node. They run on the worker pool.
 */
#include "cluster/state.h"

#include "base/each.h"
#include "base/text.h"
#include "exec/job.h"
#include "plan/transitions.h"

#include <string.h>

typedef struct DriverCall {
    Task task;
    CachedRecord *cached;             /* NULL once it is abandoned */
    AttachmentRecord *record;         /* a copy, which owns what `call` borrows */
    const NodeAttachment *attachment; /* in `record`; NULL for node_info */
    Spec *spec;
    int64_t deadline; /* for the main thread; the worker sets the one in `job` */
    Job job;
    Call call;
    bool ended;
} DriverCall;

static void driver_call_free(DriverCall *own)
{
    call_clear(&own->call);
    json_decref(own->call.facts);
    record_free(own->record);
    spec_unref(own->spec);
    spec_unref(own->job.config);
    g_free(own);
}

static void work(Task *task)
{
    DriverCall *own = (DriverCall *)task;

    job_start_clock(&own->job, job_usual_limit(own->job.config));
    (void)job_run_call(&own->job, &own->call); /* a failure is in call.error */
}

static void store_node_info(const DriverCall *own, ClusterVolume *clustered)
{
    const Call *call = &own->call;
    bool calls = call->attributes == ATTACHER_HAS_CALLS;

    if (call->error != NULL) {
        text_set(&clustered->failure.message, call->error->message);
        clustered->failure.retry_at =
            clock_now() + (int64_t)back_off_ms(clustered->failure.count++) * 1000;
        return;
    }
    cluster_volume_forget_node_info(clustered);
    spec_replace(&clustered->described, own->spec);
    replace_json(&clustered->spec, calls ? spec_to_json(own->spec) : NULL);
    replace_json(&clustered->info, calls ? json_incref(call->results) : NULL);
}

static void finish(Task *task)
{
    DriverCall *own = (DriverCall *)task;
    CachedRecord *cached = own->cached;

    own->ended = true;
    if (cached == NULL) {
        driver_call_free(own);
        return;
    }

    Cluster *cluster = cached->cluster;
    ClusterVolume *clustered = g_hash_table_lookup(cluster->volumes, own->spec->name);
    g_hash_table_remove(cluster->in_driver_call, own->spec->name);
    engine_touch(cluster->engine, TOUCHED_VOLUMES, own->spec->name);
    if (own->attachment == NULL && clustered != NULL)
        store_node_info(own, clustered);
    if (own->attachment == NULL)
        calls_abandon(cached);
    cached_record_touch(cached);
    engine_wake(cluster->engine);
}

void calls_abandon(CachedRecord *cached)
{
    DriverCall *own = g_steal_pointer(&cached->call);

    if (own != NULL && own->ended)
        driver_call_free(own);
    else if (own != NULL)
        own->cached = NULL;
}

/*
 * A driver never gets two calls about one volume at once. When the other call ends, the cached
 * record is touched, and this is asked again.
 */
static bool is_free(const Cluster *cluster, const char *name)
{
    const Volume *volume = world_find_volume(cluster->world, name);

    return !g_hash_table_contains(cluster->in_driver_call, name) &&
           (volume == NULL || volume->running == NULL);
}

static void start(CachedRecord *cached, DriverOperation operation, const Spec *spec,
                  const NodeAttachment *attachment)
{
    Cluster *cluster = cached->cluster;
    const EngineSetup *setup = engine_setup(cluster->engine);
    DriverCall *own = g_new(DriverCall, 1);

    *own = (DriverCall){
        .task = {.work = work, .finish = finish},
        .cached = cached,
        .record = record_copy(cached->record),
        .spec = spec_ref(spec),
        .job.driver = registry_find(setup->registry, spec->served_by),
        .job.state_dir = setup->state_dir,
        .job.config = spec_ref(catalog_find(cluster->world->catalog, KIND_DRIVER, spec->served_by)),
    };
    own->call = (Call){
        .operation = operation,
        .spec = own->spec,
        .facts = json_object(),
        .memory = json_object_get(own->record->storage, "memory"),
        .node = g_intern_string(attachment != NULL ? attachment->node : cluster->name),
        .remote = true,
    };
    if (attachment != NULL) {
        own->attachment = record_find(own->record, attachment->id, attachment->volume);
        own->call.epoch = operation == OP_IS_ATTACHED ? cluster_epoch(cluster) : attachment->epoch;
        put_all(own->call.facts, attachment->info);
        put_all(own->call.facts, attachment->facts);
    }
    own->deadline = clock_now() + (int64_t)job_usual_limit(own->job.config) * 1000;
    cached->call = own;
    g_hash_table_add(cluster->in_driver_call, g_strdup(spec->name));
    engine_touch(cluster->engine, TOUCHED_VOLUMES, spec->name);
    pool_submit(setup->pool, &own->task, false);
}

void calls_describe_node(CachedRecord *cached, ClusterVolume *clustered, const Spec *spec)
{
    if (clock_now() < clustered->failure.retry_at)
        cached_record_wake_at(cached, clustered->failure.retry_at);
    else if (cached->call == NULL && is_free(cached->cluster, clustered->name))
        start(cached, OP_NODE_INFO, spec, NULL);
}

static AttachmentRecord *record_with_result(const CachedRecord *cached, const DriverCall *own)
{
    const Call *call = &own->call;
    bool asked = call->operation == OP_IS_ATTACHED;
    bool absent = call->outcome == OUTCOME_FAILED && error_reason(call->error) == REASON_NOT_FOUND;
    const char *failure = call->error != NULL ? call->error->message : NULL;

    if (asked)
        failure = absent ? "it was found to be detached" : NULL;
    const CallResult result = {
        .attachment = own->attachment,
        .asked = asked,
        .facts = call->results,
        .remembered = call->remembered,
        .error = failure,
    };

    return member_report_call(cached->record, cached->cluster->id, &result);
}

/* Starts the call and returns NULL. If the spec is unreadable, returns a record with that error. */
static AttachmentRecord *start_for(CachedRecord *cached, const NodeAttachment *attachment,
                                   DriverOperation operation)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) spec = spec_from_json(KIND_VOLUME, attachment->spec, &error);

    if (spec != NULL)
        start(cached, operation, spec, attachment);
    if (spec != NULL || operation == OP_IS_ATTACHED)
        return NULL;
    return member_report_call(cached->record, cached->cluster->id,
                              &(CallResult){.attachment = attachment, .error = error->message});
}

static bool is_ours_to_verify(const Cluster *cluster, const NodeAttachment *attachment)
{
    return attachment->spec != NULL && attachment->state == STATE_DONE && attachment->wanted &&
           (attachment->own_calls ? strcmp(attachment->id, cluster->id) == 0
                                  : cluster->is_controller);
}

AttachmentRecord *calls_plan(CachedRecord *cached)
{
    const Cluster *cluster = cached->cluster;
    const GPtrArray *attachments = cached->record->attachments;
    AttachmentRecord *next = cached->call != NULL && cached->call->ended
                                 ? record_with_result(cached, cached->call)
                                 : NULL;

    cached->reporting = next != NULL;
    if (next != NULL || (cached->call != NULL && !cached->call->ended))
        return next;
    calls_abandon(cached);
    FOR_EACH(const NodeAttachment, attachment, attachments) {
        if (g_strcmp0(attachment->caller, cluster->id) == 0 && is_free(cluster, attachment->volume))
            return start_for(cached, attachment,
                             attachment->call == CALL_ATTACH ? OP_ATTACH : OP_DETACH);
    }
    for (cached->unverified = MIN(cached->unverified, attachments->len); cached->unverified > 0;) {
        const NodeAttachment *attachment = attachments->pdata[--cached->unverified];

        if (is_ours_to_verify(cluster, attachment) && is_free(cluster, attachment->volume))
            return start_for(cached, attachment, OP_IS_ATTACHED);
    }
    return NULL;
}

int64_t calls_deadline(const CachedRecord *cached, const NodeAttachment *attachment)
{
    const Catalog *catalog = cached->cluster->world->catalog;
    const Spec *volume = catalog_find(catalog, KIND_VOLUME, attachment->volume);
    const Spec *config =
        volume != NULL ? catalog_find(catalog, KIND_DRIVER, volume->served_by) : NULL;

    return cached->changed_at + (int64_t)job_usual_limit(config) * 1000;
}

void calls_review(CachedRecord *cached)
{
    Cluster *cluster = cached->cluster;
    int64_t deadline = cached->call != NULL && !cached->call->ended ? cached->call->deadline : 0;
    bool involved = false;

    FOR_EACH(const NodeAttachment, attachment, cached->record->attachments)
        involved = involved || strcmp(attachment->id, cluster->id) == 0;
    FOR_EACH(const NodeAttachment, attachment, involved ? cached->record->attachments : NULL) {
        if (attachment->caller != NULL)
            deadline = MAX(deadline, calls_deadline(cached, attachment));
    }

    bool calling = clock_now() < deadline;
    set_member(cluster->calling, cached, calling);
    if (calling)
        cached_record_wake_at(cached, deadline);
}

static bool has_any_to_verify(const CachedRecord *cached)
{
    FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
        if (is_ours_to_verify(cached->cluster, attachment))
            return true;
    }
    return false;
}

/* The checks are spread over half the interval, so that the storage does not get all at once. */
void calls_schedule_checks(Cluster *cluster)
{
    int64_t span =
        (int64_t)get_number(as_service(cluster->config)->settings, "verify_every") * 1000 / 2;
    int64_t now = clock_now();
    g_autoptr(GPtrArray) records = g_ptr_array_new();

    FOR_EACH_VALUE(CachedRecord, cached,
                   cluster->is_controller ? cluster->record_cache
                                          : g_hash_table_lookup(cluster->by_node, cluster->id)) {
        if (has_any_to_verify(cached))
            g_ptr_array_add(records, cached);
    }
    for (guint i = 0; i < records->len; i++) {
        CachedRecord *cached = records->pdata[i];

        cached->unverified = cached->record->attachments->len;
        cached_record_wake_at(cached, now + span * i / records->len);
    }
}
