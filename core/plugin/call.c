/* SPDX-License-Identifier: MIT */
/* Makes a call in this process: builds the request, invokes the driver, and reads its status. */
#include "plugin/call.h"

#include "base/each.h"
#include "base/text.h"
#include "model/selinux.h"
#include "mount/fd.h"
#include "plugin/helpers.h"
#include "plugin/params.h"
#include "plugin/services.h"

#include <string.h>

#define REASON_SHIFT 8U

static void free_secret(gpointer secret)
{
    explicit_bzero(secret, strlen(secret));
    g_free(secret);
}

void call_clear(Call *call)
{
    g_clear_error(&call->error);
    replace_json(&call->results, NULL);
    replace_json(&call->remembered, NULL);
    g_clear_pointer(&call->health_message, g_free);
}

int64_t call_deadline(const Call *call)
{
    int64_t deadline = call->watch->deadline;

    return call->snapshot.until != 0 ? MIN(deadline, call->snapshot.until) : deadline;
}

void call_note_progress(Call *call, uint64_t done, uint64_t total)
{
    if (done != call->watch->done)
        watch_advance(call->watch, 0);
    call->watch->done = done;
    call->watch->total = total;
}

const char *call_keep(Call *call, char *text)
{
    g_ptr_array_add(call->strings, text);
    return text;
}

char *call_scrub(const Call *call, const char *text)
{
    char *clean = g_strdup(text);

    FOR_EACH(const char, secret, call->secrets) {
        g_autofree char *before = clean;

        clean = secret[0] != '\0' ? text_replace(before, secret, "[secret]") : g_strdup(before);
    }
    return clean;
}

berth_status call_fail(Call *call, berth_status outcome, GError *error)
{
    berth_status status = outcome | (berth_status)error_reason(error) << REASON_SHIFT;

    text_set(&call->message, error->message);
    g_error_free(error);
    return status;
}

const berth_values *call_values(const json_t *json)
{
    static const json_t nothing = {JSON_NULL, (size_t)-1};

    return (const berth_values *)(json != NULL ? json : &nothing);
}

/* The tag by which a driver recognises what it set up for this storage and this state folder. */
static const char *tag_for(Call *call, const Spec *spec)
{
    g_autofree char *seed = g_strconcat(call->state_dir != NULL ? call->state_dir : "", "\n",
                                        spec->storage != NULL ? spec->storage : spec->name, NULL);
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, seed, -1);

    digest[32] = '\0';
    return call_keep(call, digest);
}

static bool has_class_params(const Spec *spec)
{
    return spec->kind == KIND_CLASS || spec->origin == ORIGIN_PROVISIONING;
}

/* The spec's params with their defaults, as a new reference. */
static json_t *params_of(const Call *call, const Spec *spec)
{
    bool of_class = has_class_params(spec);

    return params_of_spec(&call->driver->params[of_class ? PARAMS_CLASS : PARAMS_VOLUME], spec);
}

static uint64_t flags_of(const Spec *spec, bool temporary)
{
    uint64_t flags = (spec_is_read_only(spec) ? BERTH_VOLUME_READ_ONLY : 0) |
                     (spec->mode == MODE_BLOCK ? BERTH_VOLUME_BLOCK : 0);

    if (temporary)
        return flags | BERTH_VOLUME_TEMPORARY;
    if (has_class_params(spec))
        return flags | BERTH_VOLUME_CLASS;
    return spec_is_provisioned(spec) ? flags | BERTH_VOLUME_PROVISIONED : flags;
}

static struct berth_volume describe_volume(Call *call, const Spec *spec, const json_t *params,
                                           bool temporary)
{
    bool own = spec == call->spec;

    return (struct berth_volume){
        .size = sizeof(struct berth_volume),
        .access = 1U << spec->access,
        .flags = flags_of(spec, temporary),
        .bytes = MAX(own ? call->size : 0, spec->size),
        .name = spec->name,
        .type = spec->type,
        .params = call_values(params),
        .memory = call_values(own ? call->memory : NULL),
        .mount_options = call_keep(call, mount_options_with_context(spec)),
        .tag = tag_for(call, spec),
        .root_uid = spec->root_uid,
        .root_gid = spec->root_gid,
        .root_mode = spec->root_mode,
        .fs = spec_has(spec, TRAIT_NAMES_FS) ? filesystem_names[spec->fs] : NULL,
    };
}

void call_notify(Call *call, uint32_t type, const char *volume)
{
    Driver *driver = call->driver;
    struct berth_event event = {sizeof event, type, ++driver->events,
                                type == BERTH_EVENT_RESET ? NULL : volume};

    if (driver->table.notify != NULL)
        driver->table.notify(call, &event);
}

static berth_status start_driver(Call *call)
{
    Driver *driver = call->driver;

    /* Required settings are checked here too, as the configuration need not list the driver. */
    FOR_EACH(const struct berth_param, setting, driver->params[PARAMS_SETTINGS].declared) {
        if ((setting->flags & BERTH_REQUIRED) != 0 &&
            json_object_get(call->settings, setting->name) == NULL)
            return call_refuse(call, BERTH_TRY_AGAIN | BERTH_INVALID,
                               "the %s driver needs the setting %s; give it in drivers = ( ... )",
                               driver->table.name, setting->name);
    }
    LOCK_SCOPE(&driver->start_lock);
    if (driver->started)
        return BERTH_DONE;
    if (driver->table.init != NULL && driver->table.init(call) != BERTH_DONE)
        return BERTH_TRY_AGAIN;
    call_notify(call, BERTH_EVENT_RESET, NULL);
    driver->started = true;
    return BERTH_DONE;
}

berth_status call_invoke(Call *call, berth_status (*invoke)(Call *, const struct berth_request *),
                         const struct berth_request *request)
{
    const DriverOperationInfo *row = driver_operation(call->operation);
    berth_status status = row->pure ? BERTH_DONE : start_driver(call);
    bool takes_turns = call->driver->table.threads == BERTH_THREADS_SERIAL || row->notification;

    if (status != BERTH_DONE)
        return status;
    /* The stubs of a described driver take their turns on the wire, where a wait has a deadline. */
    if (row->pure || !takes_turns || call->driver->description != NULL)
        return invoke(call, request);
    LOCK_SCOPE(&call->driver->call_lock);
    return invoke(call, request);
}

/* Sets the call's outcome and error. An unknown status could mean anything, so it is uncertain. */
static void set_outcome(Call *call, berth_status status)
{
    berth_status outcome = BERTH_OUTCOME(status);
    berth_status reason = status >> REASON_SHIFT;

    call->outcome = outcome < OUTCOME_COUNT && (outcome != BERTH_DONE || reason == 0)
                        ? (Outcome)outcome
                        : OUTCOME_UNCERTAIN;
    if (call->outcome == OUTCOME_DONE)
        return;

    g_autofree char *message =
        call->message != NULL ? call_scrub(call, call->message)
                              : g_strdup_printf("the %s driver gave status 0x%x and no message",
                                                call->driver->table.name, status);
    error_set(&call->error, reason < REASON_COUNT ? (Reason)reason : REASON_OTHER, "%s", message);
}

/* Builds the request around what the call has, and invokes the driver with it. */
static berth_status make_request(Call *call)
{
    const CallSnapshot *about = &call->snapshot;
    g_autoptr(json_t) source_params = about->source != NULL ? params_of(call, about->source) : NULL;
    g_autoptr(json_t) params =
        about->temporary ? json_incref(source_params) : params_of(call, call->spec);
    const struct berth_volume volume = describe_volume(call, call->spec, params, about->temporary);
    const struct berth_volume source =
        about->source != NULL ? describe_volume(call, about->source, source_params, false) : volume;
    const struct berth_snapshot snapshot = {sizeof snapshot, about->flags, about->id, &source,
                                            call_values(about->facts)};
    bool has_snapshot = driver_operation(call->operation)->has_snapshot;

    /* Drivers build paths from the id, and delete what they find there. */
    if (has_snapshot && (about->id == NULL || !name_is_valid(about->id)))
        return call_refuse(call, BERTH_FAILED | BERTH_INVALID, "the snapshot has no valid id");
    return call_invoke(call, driver_operation(call->operation)->invoke,
                       &(const struct berth_request){
                           .size = sizeof(struct berth_request),
                           .volume = &volume,
                           .facts = call_values(call->facts),
                           .node = call->node,
                           .epoch = call->epoch,
                           .target = call->target,
                           .snapshot = has_snapshot ? &snapshot : NULL,
                           .alias = call->alias,
                       });
}

void call_begin(Call *call)
{
    call->strings = g_ptr_array_new_with_free_func(g_free);
    call->secrets = g_ptr_array_new_with_free_func(free_secret);
    call->fds = g_array_new(false, false, sizeof(Fd));
    g_array_set_clear_func(call->fds, (GDestroyNotify)fd_clear);
    call->results = json_object();
    call->settings =
        params_complete(&call->driver->params[PARAMS_SETTINGS], driver_settings(call->config));
}

static berth_status check_misuse(Call *call, berth_status status)
{
    if (status != BERTH_DONE || call->misuse == NULL ||
        driver_operation(call->operation)->check == NULL)
        return status;
    return call_refuse(call, BERTH_UNCERTAIN | BERTH_INVALID, "the %s driver has a bug: %s",
                       call->driver->table.name, call->misuse);
}

bool call_end(Call *call, berth_status status)
{
    set_outcome(call, check_misuse(call, status));
    g_clear_pointer(&call->fds, g_array_unref);
    secret_maps_clear(call);
    g_clear_pointer(&call->secrets, g_ptr_array_unref);
    g_clear_pointer(&call->strings, g_ptr_array_unref);
    g_clear_pointer(&call->message, g_free);
    replace_json(&call->settings, NULL);
    return call->outcome == OUTCOME_DONE;
}

bool call_run_here(Call *call)
{
    int64_t began = g_get_monotonic_time();

    call_begin(call);
    return call_end(call, helpers_after_call(call, began, check_misuse(call, make_request(call))));
}
