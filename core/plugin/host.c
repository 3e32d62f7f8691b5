/* SPDX-License-Identifier: MIT */
/* The services that concern the call itself. Those that touch the machine are in services.c. */
#include "plugin/host.h"

#include "base/text.h"
#include "plugin/helpers.h"
#include "plugin/services.h"

static void (*_Atomic reconcile_callback)(const char *volume);

void host_on_reconcile(void (*callback)(const char *volume))
{
    reconcile_callback = callback;
}

static uint64_t time_left_ms(const Call *call)
{
    return (uint64_t)MAX(call_deadline(call) - g_get_monotonic_time(), 0) / 1000;
}

static uint32_t cancelled(const Call *call)
{
    return call->watch->cancelled || g_get_monotonic_time() >= call_deadline(call);
}

LogLevel host_log_level(const Spec *config)
{
    LogLevel level = config != NULL ? as_driver(config)->log_level : LOG_LEVEL_INFO;

    return level == LOG_LEVEL_INFO && g_getenv("BERTH_DEBUG") != NULL ? LOG_LEVEL_DEBUG : level;
}

BERTH_PRINTF(3, 4) static void log_line(Call *call, uint32_t level, const char *format, ...)
{
    static const uint32_t finest[] = {[LOG_LEVEL_INFO] = BERTH_LOG_INFO,
                                      [LOG_LEVEL_ERROR] = BERTH_LOG_ERROR,
                                      [LOG_LEVEL_WARNING] = BERTH_LOG_WARNING,
                                      [LOG_LEVEL_DEBUG] = UINT32_MAX};

    if (level > finest[host_log_level(call->config)])
        return;

    g_autofree char *text = FORMAT_ARGUMENTS(format);
    g_autofree char *clean = call_scrub(call, text);
    g_auto(GStrv) lines = text_lines(clean);
    g_autofree char *volume = call->spec->name[0] != '\0'
                                  ? g_strdup_printf("volume \"%s\": ", call->spec->name)
                                  : g_strdup("");
    for (char **line = lines; *line != NULL; line++) {
        g_autofree char *safe = text_printable(*line);

        g_printerr("%sdriver \"%s\": %s%s\n", level <= BERTH_LOG_WARNING ? "warning: " : "",
                   call->driver->table.name, volume, safe);
    }
}

berth_status call_refuse(Call *call, berth_status status, const char *format, ...)
{
    g_free(call->message);
    call->message = FORMAT_ARGUMENTS(format);
    return status;
}

berth_status call_fail_errno(Call *call, int32_t code, const char *format, ...)
{
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    GError *error = NULL;

    error_set_errno(&error, code, "%s", text);
    return call_fail(call, BERTH_FAILED, error);
}

BERTH_PRINTF(2, 3) static const char *print(Call *call, const char *format, ...)
{
    return call_keep(call, FORMAT_ARGUMENTS(format));
}

static const berth_values *settings(const Call *call)
{
    return (const berth_values *)call->settings;
}

static const char *read_text(const berth_values *values, const char *key)
{
    return get_text((const json_t *)values, key);
}

static uint64_t read_number(const berth_values *values, const char *key)
{
    return get_flag((const json_t *)values, key) ? 1 : get_number((const json_t *)values, key);
}

static const char *read_item(const berth_values *values, const char *key, uint32_t index)
{
    return json_string_value(json_array_get(json_object_get((const json_t *)values, key), index));
}

static const berth_values *read_map(const berth_values *values, const char *key)
{
    const json_t *map = json_object_get((const json_t *)values, key);

    return call_values(json_is_object(map) ? map : NULL);
}

static const char *read_key(const berth_values *values, uint32_t index)
{
    json_t *object = (json_t *)values;
    void *entry = json_object_iter(object);

    for (; entry != NULL && index > 0; index--)
        entry = json_object_iter_next(object, entry);
    return json_object_iter_key(entry);
}

/* JSON holds only UTF-8, so the journal would not load with any other key. */
static bool accept_key(Call *call, const char *key)
{
    if (key != NULL && g_utf8_validate(key, -1, NULL))
        return true;
    call->misuse = "it gave a result whose key is NULL or not UTF-8";
    return false;
}

/* Invalid UTF-8 gets replaced, so a param or a berth.* result would name something else. */
static bool accept_text(Call *call, const char *key, const char *text)
{
    if (!accept_key(call, key))
        return false;
    if (text != NULL && !g_utf8_validate(text, -1, NULL) &&
        (driver_operation(call->operation)->gives_params || g_str_has_prefix(key, "berth.")))
        call->misuse = "it gave a result that is not UTF-8";
    return true;
}

static void set_text(Call *call, const char *key, const char *text)
{
    if (text != NULL && accept_text(call, key, text))
        put_text(call->results, key, text);
}

static void set_number(Call *call, const char *key, uint64_t number)
{
    if (accept_key(call, key))
        put_number(call->results, key, number);
}

static void add_item(Call *call, const char *key, const char *text)
{
    if (!accept_text(call, key, text))
        return;
    if (!json_is_array(json_object_get(call->results, key)))
        put_json(call->results, key, json_array());
    push_json(json_object_get(call->results, key), text_to_json(text));
}

static void set_entry(Call *call, const char *key, const char *name, const char *text)
{
    if (text == NULL || !accept_key(call, name) || !accept_text(call, key, text))
        return;
    if (!json_is_object(json_object_get(call->results, key)))
        put_json(call->results, key, json_object());
    put_text(json_object_get(call->results, key), name, text);
}

BERTH_PRINTF(3, 4) static void health(Call *call, uint32_t finding, const char *format, ...)
{
    g_autofree char *text = FORMAT_ARGUMENTS(format);

    call->health = finding <= BERTH_MISSING ? (Health)finding : HEALTH_DEGRADED;
    g_free(call->health_message);
    call->health_message = call_scrub(call, text);
}

static void remember(Call *call, const char *key, const char *text)
{
    if (!accept_key(call, key))
        return;
    if (call->remembered == NULL)
        call->remembered = json_object();
    put_text(call->remembered, key, text);
}

static void reconcile(const char *volume)
{
    void (*callback)(const char *) = reconcile_callback;

    if (callback != NULL && volume != NULL)
        callback(volume);
}

const struct berth_host host_table = {
    .size = sizeof host_table,
    .time_left_ms = time_left_ms,
    .cancelled = cancelled,
    .log = log_line,
    .progress = call_note_progress,
    .fail = call_refuse,
    .fail_errno = call_fail_errno,
    .print = print,
    .settings = settings,
    .text = read_text,
    .number = read_number,
    .item = read_item,
    .secret = service_secret,
    .set_text = set_text,
    .set_number = set_number,
    .add_item = add_item,
    .health = health,
    .remember = remember,
    .run = service_run,
    .start_helper = service_start_helper,
    .mount = service_mount,
    .unmount = service_unmount,
    .is_mounted = service_is_mounted,
    .open_pool = service_open_pool,
    .empty_tree = service_empty_tree,
    .remove_tree = service_remove_tree,
    .read_record = service_read_record,
    .write_record = service_write_record,
    .lock = service_lock,
    .reconcile = reconcile,
    .copy = service_copy,
    .estimate_copy = service_estimate_copy,
    .map = read_map,
    .key = read_key,
    .set_entry = set_entry,
    .secret_map = service_secret_map,
    .run_helper = service_run_helper,
    .stop_helper = service_stop_helper,
};
