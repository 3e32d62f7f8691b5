/* SPDX-License-Identifier: MIT */
#include "plugin/exchange.h"

#include "model/schema.h"

json_t *exchange_request(const Call *call)
{
    json_t *request = json_object();

    put_number(request, "operation", call->operation);
    put_number(request, "kind", call->spec->kind);
    put_json(request, "spec", spec_to_json(call->spec));
    if (call->config != NULL)
        put_json(request, "config", spec_to_json(call->config));
    put_number(request, "size", call->size);
    put_json(request, "facts", json_incref(call->facts));
    put_json(request, "memory", json_incref(call->memory));
    put_text(request, "node", call->node);
    put_number(request, "epoch", call->epoch);
    put_flag(request, "remote", call->remote);
    put_text(request, "target", call->target);
    put_text(request, "state_dir", call->state_dir);
    put_flag(request, "whole", call->whole);
    put_flag(request, "walk", call->walk);
    put_number(request, "deadline", (uint64_t)call->watch->deadline);
    return request;
}

static void put_results(json_t *reply, const Call *call)
{
    const Usage *usage = &call->usage;

    put_number(reply, "outcome", call->outcome);
    put_number(reply, "reason", error_reason(call->error));
    put_text(reply, "error", call->error != NULL ? call->error->message : NULL);
    put_json(reply, "results", json_incref(call->results));
    if (call->remembered != NULL)
        put_json(reply, "remembered", json_incref(call->remembered));
    put_number(reply, "attributes", call->attributes);
    put_number(reply, "health", call->health);
    put_text(reply, "health_message", call->health_message);
    put_flag(reply, "measured", usage->known);
    put_number(reply, "capacity", usage->capacity);
    put_number(reply, "used", usage->used);
    put_number(reply, "available", usage->available);
    put_number(reply, "inodes", usage->inodes);
    put_number(reply, "inodes_used", usage->inodes_used);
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
    call->attributes = (uint32_t)get_number(reply, "attributes");
    call->health = (Health)get_below(reply, "health", HEALTH_UNKNOWN, HEALTH_UNKNOWN);
    call->health_message = g_strdup(get_text(reply, "health_message"));
    call->usage = (Usage){get_flag(reply, "measured"), get_number(reply, "capacity"),
                          get_number(reply, "used"),   get_number(reply, "available"),
                          get_number(reply, "inodes"), get_number(reply, "inodes_used")};
}

json_t *exchange_serve(Driver *driver, const json_t *request, Watch *watch, bool (*run)(Call *call))
{
    g_autoptr(Spec) config = spec_from_json(KIND_DRIVER, json_object_get(request, "config"), NULL);
    json_t *reply = json_object();
    g_auto(Call) call = {
        .operation = (DriverOperation)get_number(request, "operation"),
        .driver = driver,
        .config = config,
        .size = get_number(request, "size"),
        .facts = json_object_get(request, "facts"),
        .memory = json_object_get(request, "memory"),
        .node = get_text(request, "node"),
        .epoch = get_number(request, "epoch"),
        .remote = get_flag(request, "remote"),
        .target = get_text(request, "target"),
        .state_dir = get_text(request, "state_dir"),
        .whole = get_flag(request, "whole"),
        .walk = get_flag(request, "walk"),
        .watch = watch,
        .outcome = OUTCOME_TRY_AGAIN,
    };
    g_autoptr(Spec) spec = spec_from_json((Kind)get_number(request, "kind"),
                                          json_object_get(request, "spec"), &call.error);

    watch->started = g_get_monotonic_time();
    watch->deadline = (int64_t)get_number(request, "deadline");
    call.spec = spec;
    if (spec != NULL)
        (void)run(&call); /* the outcome is among the results */
    put_results(reply, &call);
    return reply;
}
