/* SPDX-License-Identifier: MIT */
/* A helper's life once it has started: what its exit means, and when it is stopped. */
#include "plugin/helpers.h"

#include "base/each.h"
#include "base/text.h"
#include "mount/point.h"
#include "plugin/host.h"
#include "plugin/services.h"

#include <string.h>

enum { FIRST_PAUSE_US = 500, LONGEST_PAUSE_US = 20000, LOG_TAIL_BYTES = 65536, QUOTED_LINES = 3 };

const char *helpers_ended_by(const Call *call)
{
    static const DriverOperation pairs[][2] = {
        {OP_SET_UP, OP_TEAR_DOWN}, {OP_OPEN, OP_CLOSE}, {OP_ATTACH, OP_DETACH}};

    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        if (call->operation == pairs[i][0])
            return driver_operation(pairs[i][1])->name;
    }
    return NULL;
}

/* One of start_helper's. Drivers count on its ending by itself, so it is never signalled. */
static bool is_unmanaged(const Helper *helper)
{
    return get_flag(helper->record, "unmanaged");
}

bool helpers_await(const Call *call, Helper *helper, bool or_ready, GError **error)
{
    for (gulong pause = FIRST_PAUSE_US; helper_refresh(helper, error);
         pause = MIN(pause + pause / 2, LONGEST_PAUSE_US)) {
        if (!helper->running || (or_ready && get_flag(helper->record, "ready")))
            return true;
        if (host_table.cancelled(call))
            return error_set(error, REASON_OTHER, "the helper \"%s\" %s in time", helper->name,
                             or_ready ? "was not ready" : "did not end");
        g_usleep(pause);
    }
    return false;
}

static bool end_helper(const Call *call, Helper *helper, bool at_once, GError **error)
{
    return helper_ask_to_stop(helper, at_once, error) && helpers_await(call, helper, false, error);
}

/* What start_helper has mounted elsewhere may be shared among the driver's volumes. */
static bool owns_mount(const Call *call, const Helper *helper)
{
    const char *target = get_text(helper->record, "mounts");

    return target != NULL && (!is_unmanaged(helper) || (call->operation == OP_TEAR_DOWN &&
                                                        g_str_equal(target, call->target)));
}

berth_status helpers_stop(Call *call, Helper *helper)
{
    g_autofree char *target = g_strdup(get_text(helper->record, "mounts"));
    bool serves = target != NULL && get_flag(helper->record, "ready");
    GError *error = NULL;

    /* One that an interrupted call has started may mount at any moment, even after tear_down. */
    if (!serves && !end_helper(call, helper, true, &error))
        return call_fail(call, BERTH_UNCERTAIN, error);

    berth_status status = owns_mount(call, helper) ? service_unmount(call, target, 0) : BERTH_DONE;
    if (status != BERTH_DONE)
        return status;
    /* Once it is unmounted it may have data to write out, which a signal would cut short. */
    if (serves && !is_unmanaged(helper) && !end_helper(call, helper, false, &error))
        return call_fail(call, BERTH_UNCERTAIN, error);
    return helper_forget(helper, &error) ? BERTH_DONE : call_fail(call, BERTH_UNCERTAIN, error);
}

berth_status service_stop_helper(Call *call, const char *name)
{
    GError *error = NULL;

    if (name == NULL || !name_is_valid(name) || call->state_dir == NULL)
        return call_refuse(call, BERTH_FAILED | BERTH_INVALID,
                           "the driver gave no valid name of a helper, or may do no I/O here");

    g_autoptr(Helper) helper = helper_find(call->state_dir, call->spec->name, name, &error);
    return helper != NULL ? helpers_stop(call, helper) : call_fail(call, BERTH_TRY_AGAIN, error);
}

static bool ends_now(const Call *call, const Helper *helper, int64_t began, berth_status status)
{
    const char *ended_by = get_text(helper->record, "ended_by");
    bool is_new = helper->running && get_number(helper->record, "started") >= (uint64_t)began;
    bool left_nothing =
        BERTH_OUTCOME(status) == BERTH_FAILED || BERTH_OUTCOME(status) == BERTH_TRY_AGAIN;

    if (ended_by == NULL || (status == BERTH_DONE && call->operation == OP_DELETE))
        return true;
    if (status == BERTH_DONE)
        return g_str_equal(ended_by, driver_operation(call->operation)->name);
    /* No teardown follows a call that says that it has left nothing behind. */
    return left_nothing && is_new && !is_unmanaged(helper);
}

berth_status helpers_after_call(Call *call, int64_t began, berth_status status)
{
    const DriverOperationInfo *row = driver_operation(call->operation);
    GError *error = NULL;

    /* These may run beside another call for the volume. */
    if (row->pure || row->notification || row->only_looks || call->state_dir == NULL)
        return status;

    g_autoptr(GPtrArray) helpers = helper_list(call->state_dir, call->spec->name, &error);
    if (helpers == NULL && status == BERTH_DONE)
        return call_fail(call, BERTH_UNCERTAIN, error);
    g_clear_error(&error);
    FOR_EACH(Helper, helper, helpers) {
        call->nothing_to_undo = false;
        if (ends_now(call, helper, began, status) && helpers_stop(call, helper) != BERTH_DONE)
            return BERTH_UNCERTAIN;
    }
    return status;
}

/* A helper may have printed a secret that this call has not asked for. False if one is unknown. */
static bool learn_secrets(Call *call, ParamSet set, const json_t *values)
{
    FOR_EACH(const struct berth_param, param, call->driver->params[set].declared) {
        g_autoptr(json_t) fallback = json_with(param->name, text_to_json(param->fallback));
        const json_t *source = get_text(values, param->name) != NULL ? values : fallback;
        const char *secret = NULL;

        if (param->type == BERTH_SECRET_FILE &&
            service_secret(call, (const berth_values *)source, param->name, &secret) != BERTH_DONE)
            return false;
    }
    return true;
}

/* The log's last lines, or "". */
static char *last_words(Call *call, const char *log)
{
    g_auto(Fd) fd = log != NULL ? open(log, O_RDONLY | O_CLOEXEC) : -1;
    g_autofree char *tail = g_malloc0(LOG_TAIL_BYTES + 1);
    g_autoptr(json_t) params = spec_params(call->spec);
    off_t start = fd >= 0 ? MAX(lseek(fd, 0, SEEK_END) - LOG_TAIL_BYTES, 0) : 0;

    if (fd < 0 || pread(fd, tail, LOG_TAIL_BYTES, start) <= 0 ||
        !learn_secrets(call, PARAMS_SETTINGS, call->settings) ||
        !learn_secrets(call, PARAMS_CLASS, params) || !learn_secrets(call, PARAMS_VOLUME, params))
        return g_strdup("");

    g_autofree char *clean = call_scrub(call, tail);
    g_auto(GStrv) lines = g_strsplit(g_strstrip(clean), "\n", -1);
    guint count = g_strv_length(lines);
    return text_abridge(g_strjoinv("\n", lines + count - MIN(count, QUOTED_LINES)));
}

char *helpers_describe_end(Call *call, const Helper *helper)
{
    const char *end = get_text(helper->record, "end");
    const char *program = get_text(helper->record, "program");
    g_autofree char *words = last_words(call, get_text(helper->record, "log"));

    return g_strdup_printf("the helper %s %s%s%s", program != NULL ? program : helper->name,
                           end != NULL ? end : "has ended", words[0] != '\0' ? ": " : "", words);
}

/* One of start_helper's may rightly end once it has mounted, as mount(8) does. */
static Health health_without(const Helper *helper)
{
    if (helper->running || get_text(helper->record, "ended_by") == NULL)
        return HEALTH_HEALTHY;
    if (is_unmanaged(helper))
        return get_flag(helper->record, "failed") ? HEALTH_DEGRADED : HEALTH_HEALTHY;
    return get_flag(helper->record, "optional") ? HEALTH_DEGRADED : HEALTH_STALE;
}

Health helpers_check(Call *call, char **message)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) helpers = helper_list(call->state_dir, call->spec->name, &error);
    const Helper *worst = NULL;

    if (helpers == NULL) {
        *message = g_strdup(error->message);
        return HEALTH_DEGRADED;
    }
    FOR_EACH(const Helper, helper, helpers) {
        Health health = health_without(helper);

        if (health == HEALTH_STALE || (health != HEALTH_HEALTHY && worst == NULL))
            worst = helper;
    }
    if (worst == NULL)
        return HEALTH_HEALTHY;
    *message = helpers_describe_end(call, worst);
    return health_without(worst);
}

bool helpers_abandoned(const Call *call, const char *target)
{
    g_autoptr(GPtrArray) helpers =
        call->state_dir != NULL ? helper_list(call->state_dir, call->spec->name, NULL) : NULL;

    FOR_EACH(const Helper, helper, helpers) {
        if (!helper->running && !is_unmanaged(helper) &&
            g_strcmp0(get_text(helper->record, "mounts"), target) == 0)
            return true;
    }
    return false;
}

bool helpers_serve_mount(const char *state_dir, const char *volume)
{
    g_autoptr(GPtrArray) helpers = helper_list(state_dir, volume, NULL);

    FOR_EACH(const Helper, helper, helpers) {
        if (helper->running && !is_unmanaged(helper) &&
            g_strcmp0(get_text(helper->record, "ended_by"), driver_operation(OP_TEAR_DOWN)->name) ==
                0)
            return true;
    }
    return helpers == NULL;
}
