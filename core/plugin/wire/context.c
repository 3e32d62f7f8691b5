/* SPDX-License-Identifier: MIT */
#include "plugin/wire/context.h"

#include "base/text.h"
#include "plugin/host.h"
#include "plugin/params.h"

/*
 * A shared object's process has the host's services in it, since they pass descriptors. What they
 * need to know travels as "host", which a program is never sent and which is no part of the
 * contract.
 */
static json_t *describe_for_services(const Call *call)
{
    json_t *host = json_object();

    put_number(host, "operation", call->operation);
    put_text(host, "volume", call->spec->name);
    put_text(host, "state_dir", call->state_dir);
    put_number(host, "deadline", (uint64_t)call->watch->deadline);
    put_number(host, "until", (uint64_t)call->snapshot.until);
    put_number(host, "patience", (uint64_t)call->watch->patience);
    put_number(host, "done", call->watch->done);
    put_number(host, "total", call->watch->total);
    put_json(host, "results", json_incref(call->results));
    return host;
}

void context_write(const Call *call, json_t *message)
{
    put_json(
        message, "settings",
        params_complete(&call->driver->params[PARAMS_SETTINGS], driver_settings(call->config)));
    put_text(message, "log_level", log_level_names[host_log_level(call->config)]);
    if (!driver_operation(call->operation)->notification)
        put_number(message, "time_left_ms", host_table.time_left_ms(call));
    if (!driver_is_program(call->driver->file))
        put_json(message, "host", describe_for_services(call));
}

void context_read(Context *context, const json_t *message, const char *volume)
{
    const json_t *host = json_object_get(message, "host");
    int level = name_index(log_level_names, get_text(message, "log_level"));

    *context = (Context){
        .watch = {.started = g_get_monotonic_time(),
                  .deadline = (int64_t)get_number(host, "deadline"),
                  .patience = (int64_t)get_number(host, "patience"),
                  .done = get_number(host, "done"),
                  .total = get_number(host, "total")},
        .volume = spec_new(KIND_VOLUME, volume != NULL ? volume : get_text(host, "volume")),
        .config = spec_new(KIND_DRIVER, ""),
    };
    spec_set_params(context->volume, json_object_get(json_object_get(message, "volume"), "params"));
    context->config->as.driver.settings = json_incref(json_object_get(message, "settings"));
    context->config->as.driver.log_level = (LogLevel)MAX(level, 0);
    context->call = (Call){
        .operation = (DriverOperation)get_number(host, "operation"),
        .spec = context->volume,
        .config = context->config,
        .target = get_text(message, "target"),
        .state_dir = get_text(host, "state_dir"),
        .snapshot.until = (int64_t)get_number(host, "until"),
        .watch = &context->watch,
    };
}

void context_clear(Context *context)
{
    call_clear(&context->call);
    spec_replace(&context->volume, NULL);
    spec_replace(&context->config, NULL);
}
