/* SPDX-License-Identifier: MIT */
#include "plugin/exchange.h"

#include "model/schema.h"
#include "plugin/host.h"

/* clang-format off */
#define ARGUMENTS(X, j, s) \
    X(j, s, number, operation) X(j, s, number, size) X(j, s, text, node) X(j, s, number, epoch) \
    X(j, s, flag, remote) X(j, s, text, target) X(j, s, text, state_dir) X(j, s, flag, whole) \
    X(j, s, flag, walk) X(j, s, text, alias) X(j, s, text, snapshot.id) \
    X(j, s, number, snapshot.flags) X(j, s, time, snapshot.until) \
    X(j, s, flag, snapshot.temporary) X(j, s, time, watch->patience) \
    X(j, s, flag, read_only)
#define FIGURES(X, j, s) \
    X(j, s, number, attributes) X(j, s, flag, usage.known) X(j, s, number, usage.capacity) \
    X(j, s, number, usage.used) X(j, s, number, usage.available) X(j, s, number, usage.inodes) \
    X(j, s, number, usage.inodes_used) X(j, s, number, estimate.flags) \
    X(j, s, number, estimate.duration_ms) X(j, s, number, estimate.used) \
    X(j, s, number, estimate.needed) X(j, s, number, pool.flags) X(j, s, number, pool.capacity) \
    X(j, s, number, pool.used) X(j, s, number, pool.available) \
    X(j, s, number, pool.metadata_capacity) X(j, s, number, pool.metadata_used)
/* clang-format on */

/* Times are signed, but never negative. */
#define put_time(json, key, time) put_number(json, key, (uint64_t)(time))
#define get_time get_number

json_t *exchange_request(const Call *call)
{
    json_t *request = json_object();

    ARGUMENTS(PUT_MEMBER, request, call);
    put_number(request, "kind", call->spec->kind);
    put_json(request, "spec", spec_to_json(call->spec));
    if (call->config != NULL)
        put_json(request, "config", spec_to_json(call->config));
    put_json(request, "facts", json_incref(call->facts));
    put_json(request, "memory", json_incref(call->memory));
    put_json(request, "snapshot", json_incref(call->snapshot.facts));
    if (call->snapshot.source != NULL)
        put_json(request, "source", spec_to_json(call->snapshot.source));
    put_number(request, "done", call->watch->done);
    put_number(request, "total", call->watch->total);
    put_number(request, "deadline", (uint64_t)call->watch->deadline);
    return request;
}

static json_t *make_reply(const Call *call)
{
    json_t *reply = json_object();

    FIGURES(PUT_MEMBER, reply, call);
    put_number(reply, "outcome", call->outcome);
    put_number(reply, "reason", error_reason(call->error));
    put_text(reply, "error", call->error != NULL ? call->error->message : NULL);
    put_json(reply, "results", json_incref(call->results));
    if (call->remembered != NULL)
        put_json(reply, "remembered", json_incref(call->remembered));
    put_number(reply, "health", call->health);
    put_text(reply, "health_message", call->health_message);
    return reply;
}

/* Checks the range, because a driver may have corrupted the process that replied. */
static unsigned get_below(const json_t *reply, const char *key, unsigned limit, unsigned fallback)
{
    uint64_t number = get_number(reply, key);

    return json_is_integer(json_object_get(reply, key)) && number < limit ? (unsigned)number
                                                                          : fallback;
}

void exchange_take_reply(Call *call, const json_t *reply)
{
    const char *message = get_text(reply, "error");

    call->outcome = (Outcome)get_below(reply, "outcome", OUTCOME_COUNT, OUTCOME_UNCERTAIN);
    if (call->outcome != OUTCOME_DONE)
        error_set(&call->error, (Reason)get_below(reply, "reason", REASON_COUNT, REASON_OTHER),
                  "%s", message != NULL ? message : "the driver gave no reason");
    call->results = json_incref(json_object_get(reply, "results"));
    call->remembered = json_incref(json_object_get(reply, "remembered"));
    call->health = (Health)get_below(reply, "health", HEALTH_UNKNOWN, HEALTH_UNKNOWN);
    call->health_message = g_strdup(get_text(reply, "health_message"));
    FIGURES(GET_MEMBER, reply, call);
}

void exchange_take_reconciles(const json_t *reply)
{
    g_auto(GStrv) volumes = json_to_strv(json_object_get(reply, "reconcile"));

    for (char **volume = volumes; *volume != NULL; volume++)
        host_table.reconcile(*volume);
}

json_t *exchange_serve(Driver *driver, const json_t *request, Watch *watch, bool (*run)(Call *call))
{
    g_autoptr(Spec) config = spec_from_json(KIND_DRIVER, json_object_get(request, "config"), NULL);
    g_auto(Call) call = {
        .driver = driver,
        .config = config,
        .facts = json_object_get(request, "facts"),
        .memory = json_object_get(request, "memory"),
        .snapshot.facts = json_object_get(request, "snapshot"),
        .watch = watch,
        .outcome = OUTCOME_TRY_AGAIN,
    };
    g_autoptr(Spec) spec = spec_from_json((Kind)get_number(request, "kind"),
                                          json_object_get(request, "spec"), &call.error);
    json_t *given = json_object_get(request, "source");
    g_autoptr(Spec) source =
        spec != NULL && given != NULL ? spec_from_json(KIND_VOLUME, given, &call.error) : NULL;

    ARGUMENTS(GET_MEMBER, request, &call);
    watch->started = g_get_monotonic_time();
    watch->deadline = (int64_t)get_number(request, "deadline");
    watch->done = get_number(request, "done");
    watch->total = get_number(request, "total");
    call.spec = spec;
    call.snapshot.source = source;
    if (call.error == NULL)
        (void)run(&call); /* the outcome is among the results */
    return make_reply(&call);
}
