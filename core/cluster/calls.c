/* SPDX-License-Identifier: MIT */
#include "cluster/state.h"

#include "daemon/engine.h"
#include "exec/job.h"
#include "model/each.h"
#include "model/schema.h"
#include "plan/ledger.h"

#include <string.h>

typedef struct DriverCall {
    Task task;
    Desk *desk;         /* NULL once it is abandoned */
    Attachment *record; /* a copy, which keeps what the call borrows */
    const Seat *seat;   /* in that; NULL while the node is being described */
    Spec *spec, *config;
    char *node;
    int64_t deadline; /* the watch's is the worker's to set */
    Watch watch;
    Call call;
    bool ended;
} DriverCall;

static void driver_call_free(DriverCall *job)
{
    call_clear(&job->call);
    json_decref(job->call.facts);
    attachment_free(job->record);
    spec_unref(job->spec);
    spec_unref(job->config);
    g_free(job->node);
    g_free(job);
}

static void work(Task *task)
{
    DriverCall *job = (DriverCall *)task;

    job->watch.started = g_get_monotonic_time();
    job->watch.deadline = job->watch.started + (int64_t)job_usual_limit(job->config) * 1000;
    if (job->call.driver != NULL)
        (void)call_run(&job->call); /* the error tells */
    else
        error_set(&job->call.error, REASON_OTHER,
                  "its driver \"%s\" is not loaded on the node that makes the call",
                  job->spec->served_by);
}

static void take_description(const DriverCall *job, Link *link)
{
    const Call *call = &job->call;
    bool calls = call->attributes == ATTACHER_HAS_CALLS;

    if (call->error != NULL) {
        seat_set_text(&link->failure.message, call->error->message);
        link->failure.retry_at =
            g_get_monotonic_time() + (int64_t)back_off_ms(link->failure.count++) * 1000;
        return;
    }
    failure_clear(&link->failure);
    spec_replace(&link->described, job->spec);
    replace_json(&link->spec, calls ? spec_to_json(job->spec) : NULL);
    replace_json(&link->info, calls ? json_incref(call->results) : NULL);
}

static void finish(Task *task)
{
    DriverCall *job = (DriverCall *)task;
    Desk *desk = job->desk;

    job->ended = true;
    if (desk == NULL) {
        driver_call_free(job);
        return;
    }

    Cluster *cluster = desk->cluster;
    Link *link = g_hash_table_lookup(cluster->links, job->spec->name);
    g_hash_table_remove(cluster->lent, job->spec->name);
    world_touch(cluster->daemon->world, TOUCHED_VOLUMES, job->spec->name);
    if (job->seat == NULL && link != NULL)
        take_description(job, link);
    if (job->seat == NULL)
        calls_abandon(desk);
    desk_touch(desk);
    engine_wake(cluster->daemon);
}

void calls_abandon(Desk *desk)
{
    DriverCall *job = g_steal_pointer(&desk->call);

    if (job != NULL && job->ended)
        driver_call_free(job);
    else if (job != NULL)
        job->desk = NULL;
}

/* A driver never gets two calls about one volume at once. The other's end touches the desk. */
static bool is_free(const Cluster *cluster, const char *name)
{
    const Volume *volume = world_find_volume(cluster->daemon->world, name);

    return !g_hash_table_contains(cluster->lent, name) &&
           (volume == NULL || volume->running == NULL);
}

static void start(Desk *desk, Operation operation, const Spec *spec, const Seat *seat)
{
    Cluster *cluster = desk->cluster;
    Daemon *daemon = cluster->daemon;
    DriverCall *job = g_new(DriverCall, 1);

    *job = (DriverCall){
        .task = {.work = work, .finish = finish},
        .desk = desk,
        .record = attachment_copy(desk->record),
        .spec = spec_ref(spec),
        .config = spec_ref(catalog_find(daemon->world->catalog, KIND_DRIVER, spec->served_by)),
        .node = g_strdup(seat != NULL ? seat->node : cluster->name),
    };
    job->call = (Call){
        .operation = operation,
        .driver = registry_find(daemon->registry, spec->served_by),
        .spec = job->spec,
        .config = job->config,
        .facts = json_object(),
        .memory = json_object_get(job->record->storage, "memory"),
        .node = job->node,
        .remote = true,
        .state_dir = daemon->state_dir,
        .watch = &job->watch,
    };
    if (seat != NULL) {
        job->seat = attachment_find(job->record, seat->id, seat->volume);
        job->call.epoch = operation == OP_IS_ATTACHED
                              ? session_revision(cluster->session, KEY_CONTROLLER)
                              : seat->epoch;
        put_all(job->call.facts, seat->info);
        put_all(job->call.facts, seat->facts);
    }
    job->deadline = g_get_monotonic_time() + (int64_t)job_usual_limit(job->config) * 1000;
    desk->call = job;
    g_hash_table_add(cluster->lent, g_strdup(spec->name));
    world_touch(daemon->world, TOUCHED_VOLUMES, spec->name);
    pool_submit(daemon->pool, &job->task, false);
}

void calls_describe_node(Desk *desk, Link *link, const Spec *spec)
{
    if (g_get_monotonic_time() < link->failure.retry_at)
        desk_wake_at(desk, link->failure.retry_at);
    else if (desk->call == NULL && is_free(desk->cluster, link->name))
        start(desk, OP_NODE_INFO, spec, NULL);
}

static Attachment *report(const Desk *desk, const DriverCall *job)
{
    const Call *call = &job->call;
    bool asked = call->operation == OP_IS_ATTACHED;
    bool absent = call->outcome == OUTCOME_FAILED && error_reason(call->error) == REASON_NOT_FOUND;
    const char *failure = call->error != NULL ? call->error->message : NULL;
    const CallResult result = {
        .seat = job->seat,
        .asked = asked,
        .facts = call->results,
        .remembered = call->remembered,
        .error = !asked   ? failure
                 : absent ? "it was found to be detached"
                          : NULL,
    };

    return member_report_call(desk->record, desk->cluster->id, &result);
}

/* Gives the record that tells why, if the call can never be made here. */
static Attachment *start_for(Desk *desk, const Seat *seat, Operation operation)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) spec = spec_from_json(KIND_VOLUME, seat->spec, &error);

    if (spec != NULL)
        start(desk, operation, spec, seat);
    if (spec != NULL || operation == OP_IS_ATTACHED)
        return NULL;
    return member_report_call(desk->record, desk->cluster->id,
                              &(CallResult){.seat = seat, .error = error->message});
}

static bool is_ours_to_verify(const Cluster *cluster, const Seat *seat)
{
    return seat->spec != NULL && seat->state == STATE_DONE && seat->wanted &&
           (seat->own_calls ? strcmp(seat->id, cluster->id) == 0 : cluster->controls);
}

Attachment *calls_plan(Desk *desk)
{
    const Cluster *cluster = desk->cluster;
    const GPtrArray *seats = desk->record->seats;
    Attachment *next = desk->call != NULL && desk->call->ended ? report(desk, desk->call) : NULL;

    desk->reporting = next != NULL;
    if (next != NULL || (desk->call != NULL && !desk->call->ended))
        return next;
    calls_abandon(desk);
    FOR_EACH(const Seat, seat, seats) {
        if (g_strcmp0(seat->caller, cluster->id) == 0 && is_free(cluster, seat->volume))
            return start_for(desk, seat, seat->call == CALL_ATTACH ? OP_ATTACH : OP_DETACH);
    }
    for (desk->unverified = MIN(desk->unverified, seats->len); desk->unverified > 0;) {
        const Seat *seat = seats->pdata[--desk->unverified];

        if (is_ours_to_verify(cluster, seat) && is_free(cluster, seat->volume))
            return start_for(desk, seat, OP_IS_ATTACHED);
    }
    return NULL;
}

int64_t calls_deadline(const Desk *desk, const Seat *seat)
{
    const Catalog *catalog = desk->cluster->daemon->world->catalog;
    const Spec *volume = catalog_find(catalog, KIND_VOLUME, seat->volume);
    const Spec *config =
        volume != NULL ? catalog_find(catalog, KIND_DRIVER, volume->served_by) : NULL;

    return desk->changed_at + (int64_t)job_usual_limit(config) * 1000;
}

void calls_review(Desk *desk)
{
    Cluster *cluster = desk->cluster;
    int64_t deadline = desk->call != NULL && !desk->call->ended ? desk->call->deadline : 0;
    bool seated = false;

    FOR_EACH(const Seat, seat, desk->record->seats)
        seated = seated || strcmp(seat->id, cluster->id) == 0;
    FOR_EACH(const Seat, seat, seated ? desk->record->seats : NULL) {
        if (seat->caller != NULL)
            deadline = MAX(deadline, calls_deadline(desk, seat));
    }
    if (g_get_monotonic_time() < deadline) {
        g_hash_table_add(cluster->calling, desk);
        desk_wake_at(desk, deadline);
    } else {
        g_hash_table_remove(cluster->calling, desk);
    }
}

static bool has_any_to_verify(const Desk *desk)
{
    FOR_EACH(const Seat, seat, desk->record->seats) {
        if (is_ours_to_verify(desk->cluster, seat))
            return true;
    }
    return false;
}

/* They are spread over half the interval, so that the storage is not asked about all at once. */
void calls_schedule_checks(Cluster *cluster)
{
    int64_t span = (int64_t)get_number(cluster->config->params, "verify_every") * 1000 / 2;
    int64_t now = g_get_monotonic_time();
    g_autoptr(GPtrArray) desks = g_ptr_array_new();

    FOR_EACH_VALUE(Desk, desk,
                   cluster->controls ? cluster->desks
                                     : g_hash_table_lookup(cluster->by_node, cluster->id)) {
        if (has_any_to_verify(desk))
            g_ptr_array_add(desks, desk);
    }
    for (guint i = 0; i < desks->len; i++) {
        Desk *desk = desks->pdata[i];

        desk->unverified = desk->record->seats->len;
        desk_wake_at(desk, now + span * i / desks->len);
    }
}
