/* SPDX-License-Identifier: MIT */
/*
 * Makes a call in this process: builds the driver's request, dispatches it, and reads the status.
 */
#include "plugin/call.h"

#include "base/each.h"
#include "base/text.h"
#include "model/options.h"
#include "mount/point.h"
#include "plugin/measure.h"
#include "plugin/params.h"
#include "plugin/results.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REASON_SHIFT 8U

typedef berth_status (*AttacherCall)(const struct berth_attacher *self, berth_call *call,
                                     const struct berth_request *request);
typedef berth_status (*PlainCall)(berth_call *call, const struct berth_request *request);

static void release_held(Call *call)
{
    for (guint i = 0; call->fds != NULL && i < call->fds->len; i++)
        close(g_array_index(call->fds, int, i));
    FOR_EACH(char, secret, call->secrets)
        explicit_bzero(secret, strlen(secret));
    g_clear_pointer(&call->fds, g_array_unref);
    g_clear_pointer(&call->secrets, g_ptr_array_unref);
    g_clear_pointer(&call->strings, g_ptr_array_unref);
    g_clear_pointer(&call->message, g_free);
    replace_json(&call->settings, NULL);
}

void call_clear(Call *call)
{
    g_clear_error(&call->error);
    replace_json(&call->results, NULL);
    replace_json(&call->remembered, NULL);
    g_clear_pointer(&call->health_message, g_free);
}

const char *call_keep(Call *call, char *text)
{
    if (call->strings == NULL)
        call->strings = g_ptr_array_new_with_free_func(g_free);
    if (text != NULL)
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

    g_free(call->message);
    call->message = g_strdup(error->message);
    g_error_free(error);
    return status;
}

static berth_status refuse(Call *call, berth_status status, const char *message)
{
    call->message = g_strdup(message);
    return status;
}

static const berth_values *values(const json_t *json)
{
    static const json_t nothing = {JSON_NULL, (size_t)-1};

    return (const berth_values *)(json != NULL ? json : &nothing);
}

/* The tag by which a driver recognises what it set up for this storage and this state folder. */
static const char *tag_for(Call *call)
{
    const Spec *spec = call->spec;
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

static struct berth_volume describe_volume(Call *call, const json_t *params)
{
    const Spec *spec = call->spec;

    return (struct berth_volume){
        .size = sizeof(struct berth_volume),
        .access = 1U << spec->access,
        .flags = (spec_is_read_only(spec) ? BERTH_VOLUME_READ_ONLY : 0) |
                 (spec->mode == MODE_BLOCK ? BERTH_VOLUME_BLOCK : 0) |
                 (spec->origin == ORIGIN_PROVISIONED ? BERTH_VOLUME_PROVISIONED : 0) |
                 (has_class_params(spec) ? BERTH_VOLUME_CLASS : 0),
        .bytes = MAX(call->size, spec->size),
        .name = spec->name,
        .type = spec->type,
        .params = values(params),
        .memory = values(call->memory),
        .mount_options = call_keep(call, options_join(spec->mount_options)),
        .tag = tag_for(call),
        .root_uid = spec->root_uid,
        .root_gid = spec->root_gid,
        .root_mode = spec->root_mode,
    };
}

static berth_status call_mounter(Call *call, const struct berth_request *request)
{
    const struct berth_mounter *given = NULL;
    struct berth_mounter mounter;
    GError *error = NULL;
    berth_status status = call->driver->table.new_mounter(call, request->volume, &given);

    if (status != BERTH_DONE)
        return status;
    if (given == NULL)
        return refuse(call, BERTH_FAILED, "the driver gave no mounter");
    COPY_TABLE(&mounter, given);
    call->attributes = mounter.attributes;
    if (call->operation == OP_TEAR_DOWN)
        status = mounter.tear_down != NULL ? mounter.tear_down(given, call, request) : BERTH_DONE;
    else if (mounter.set_up == NULL)
        status = refuse(call, BERTH_FAILED, "the driver's mounter has no set_up");
    else if ((mounter.attributes & BERTH_MOUNTER_EXISTING_PATH) == 0 &&
             !point_make(call->target, &error))
        status = call_fail(call, BERTH_FAILED, error);
    else
        status = mounter.set_up(given, call, request);
    /* A mount is recognised by its root's inode number, which FUSE sets only after a stat. */
    if (call->operation == OP_SET_UP && status == BERTH_DONE &&
        (mounter.attributes & BERTH_MOUNTER_EXISTING_PATH) == 0)
        (void)stat(call->target, &(struct stat){0}); /* on failure, the number stays as it is */
    if (mounter.destroy != NULL)
        mounter.destroy(given);
    return status;
}

static AttacherCall attacher_call(const struct berth_attacher *attacher, DriverOperation operation)
{
    switch (operation) {
    case OP_ATTACH:
        return attacher->attach;
    case OP_IS_ATTACHED:
        return attacher->is_attached;
    case OP_FENCE:
        return attacher->fence;
    case OP_OPEN:
        return attacher->open_device;
    case OP_REFRESH:
        return attacher->refresh_device;
    case OP_CLOSE:
        return attacher->close_device;
    default:
        return attacher->detach;
    }
}

/* Outside a cluster, node and controller are one, so node_info's results are added here. */
static berth_status with_node_info(Call *call, AttacherCall operation,
                                   const struct berth_attacher *self, struct berth_request request)
{
    g_autoptr(json_t) facts = json_object();
    berth_status status = call->driver->table.node_info(call);

    if (status != BERTH_DONE)
        return status;
    put_all(facts, call->results);
    put_all(facts, call->facts);
    request.facts = values(facts);
    return operation(self, call, &request);
}

static berth_status describe_node(Call *call, const struct berth_attacher *attacher)
{
    if (attacher->attach == NULL && attacher->detach == NULL)
        return BERTH_DONE;
    call->attributes = ATTACHER_HAS_CALLS;
    return call->driver->table.node_info != NULL ? call->driver->table.node_info(call) : BERTH_DONE;
}

static berth_status call_attacher(Call *call, const struct berth_request *request)
{
    const struct berth_attacher *given = NULL;
    struct berth_attacher attacher;
    berth_status status = call->driver->table.new_attacher(call, request->volume, &given);

    if (status != BERTH_DONE)
        return status;
    if (given == NULL)
        return refuse(call, BERTH_FAILED, "the driver gave no attacher");
    COPY_TABLE(&attacher, given);

    AttacherCall operation = attacher_call(&attacher, call->operation);
    bool controller_op = call->operation == OP_ATTACH || call->operation == OP_DETACH ||
                         call->operation == OP_IS_ATTACHED;
    if (call->operation == OP_NODE_INFO)
        status = describe_node(call, &attacher);
    else if (operation == NULL &&
             (call->operation == OP_FENCE || call->operation == OP_IS_ATTACHED))
        status = refuse(call, BERTH_FAILED | BERTH_UNSUPPORTED, "its driver does not support that");
    else if (operation != NULL && controller_op && !call->remote &&
             call->driver->table.node_info != NULL)
        status = with_node_info(call, operation, given, *request);
    else if (operation != NULL)
        status = operation(given, call, request);
    if (attacher.destroy != NULL)
        attacher.destroy(given);
    return status;
}

static berth_status call_plain(Call *call, PlainCall operation, const struct berth_request *request)
{
    return operation != NULL
               ? operation(call, request)
               : refuse(call, BERTH_FAILED | BERTH_UNSUPPORTED, "its driver does not support that");
}

static berth_status notify(Call *call, uint32_t type)
{
    Driver *driver = call->driver;
    struct berth_event event = {sizeof event, type, ++driver->events,
                                type == BERTH_EVENT_RESET ? NULL : call->spec->name};

    if (driver->table.notify != NULL)
        driver->table.notify(call, &event);
    return BERTH_DONE;
}

static berth_status dispatch(Call *call, const struct berth_request *request)
{
    const struct berth_driver *table = &call->driver->table;

    switch (call->operation) {
    case OP_CAN_SUPPORT:
        return table->can_support != NULL ? table->can_support(call, request->volume) : BERTH_DONE;
    case OP_VOLUME_ID:
        return table->volume_id != NULL ? table->volume_id(call, request->volume) : BERTH_DONE;

    case OP_PROVISION:
        return call_plain(call, table->provision, request);
    case OP_EXPAND:
        return call_plain(call, table->expand, request);
    case OP_RECYCLE:
        return call_plain(call, table->recycle, request);
    case OP_DELETE:
        return call_plain(call, table->delete_volume, request);
    case OP_MEASURE:
        return measure_volume(call, request);
    case OP_SET_UP:
    case OP_TEAR_DOWN:
        return table->new_mounter != NULL ? call_mounter(call, request)
                                          : call_plain(call, NULL, request);
    case OP_NOTIFY_RESET:
        return notify(call, BERTH_EVENT_RESET);
    case OP_NOTIFY_UP:
    case OP_NOTIFY_DOWN:
        return notify(call, call->operation == OP_NOTIFY_UP ? BERTH_EVENT_UP : BERTH_EVENT_DOWN);
    default:
        return table->new_attacher != NULL ? call_attacher(call, request)
                                           : call_plain(call, NULL, request);
    }
}

static berth_status start_driver(Call *call)
{
    Driver *driver = call->driver;
    berth_status status = BERTH_DONE;

    /* Required settings are checked here too, as the configuration need not list the driver. */
    FOR_EACH(const struct berth_param, setting, driver->params[PARAMS_SETTINGS].declared) {
        if ((setting->flags & BERTH_REQUIRED) != 0 &&
            json_object_get(call->settings, setting->name) == NULL)
            return refuse(
                call, BERTH_TRY_AGAIN | BERTH_INVALID,
                call_keep(call,
                          g_strdup_printf(
                              "the %s driver needs the setting %s; give it in drivers = ( ... )",
                              driver->table.name, setting->name)));
    }
    g_mutex_lock(&driver->start_lock);
    if (!driver->started) {
        status = driver->table.init != NULL ? driver->table.init(call) : BERTH_DONE;
        driver->started = status == BERTH_DONE && notify(call, BERTH_EVENT_RESET) == BERTH_DONE;
    }
    g_mutex_unlock(&driver->start_lock);
    return status == BERTH_DONE ? status : BERTH_TRY_AGAIN;
}

static berth_status dispatch_locked(Call *call, const struct berth_request *request)
{
    Driver *driver = call->driver;
    bool serial = driver->table.threads == BERTH_THREADS_SERIAL || call->operation >= OP_NOTIFY_UP;

    if (call->operation <= OP_VOLUME_ID)
        return dispatch(call, request);

    berth_status status = start_driver(call);
    if (status != BERTH_DONE)
        return status;
    if (serial)
        g_mutex_lock(&driver->call_lock);
    status = dispatch(call, request);
    if (serial)
        g_mutex_unlock(&driver->call_lock);
    return status;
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

bool call_run_here(Call *call)
{
    const Params *declared = call->driver->params;
    g_autoptr(json_t) params = params_complete(
        &declared[has_class_params(call->spec) ? PARAMS_CLASS : PARAMS_VOLUME], call->spec->params);
    const struct berth_volume volume = describe_volume(call, params);
    const struct berth_request request = {
        .size = sizeof request,
        .volume = &volume,
        .facts = values(call->facts),
        .node = call->node,
        .epoch = call->epoch,
        .target = call->target,
    };

    call->results = json_object();
    call->settings = params_complete(&declared[PARAMS_SETTINGS],
                                     call->config != NULL ? call->config->params : NULL);

    berth_status status = dispatch_locked(call, &request);
    if (status == BERTH_DONE && call->misuse != NULL && results_matter(call->operation))
        status = call_fail(call, BERTH_UNCERTAIN,
                           g_error_new(berth_error_quark(), REASON_INVALID,
                                       "the %s driver has a bug: %s", call->driver->table.name,
                                       call->misuse));
    set_outcome(call, status);
    release_held(call);
    return call->outcome == OUTCOME_DONE;
}
