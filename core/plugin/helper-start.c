/* SPDX-License-Identifier: MIT */
/* Starts a helper under its keeper, and waits until it is ready. */
#include "base/fd.h"
#include "base/text.h"
#include "mount/program.h"
#include "plugin/helpers.h"
#include "plugin/services.h"

#include <string.h>

enum { DEFAULT_STOP_MS = 10000, INPUT_LIMIT = 1 << 20 };

/* What a helper is started from. */
typedef struct Launch {
    struct berth_helper wish;
    Program program;
    bool unmanaged;
    const char *ended_by;
    const char *log;
} Launch;

static bool mounts(const struct berth_helper *wish)
{
    return wish->ready == BERTH_READY_MOUNT || wish->ready == BERTH_READY_FUSE;
}

/* JSON holds only UTF-8, and an argument may be any bytes. */
static json_t *escape(const char *text)
{
    g_autofree char *escaped = text != NULL ? g_strescape(text, NULL) : NULL;

    return text_to_json(escaped);
}

static json_t *escape_all(const char *const *texts)
{
    json_t *list = json_array();

    for (; texts != NULL && *texts != NULL; texts++)
        push_json(list, escape(*texts));
    return list;
}

static json_t *make_record(const Launch *launch)
{
    json_t *record = json_object();

    put_text(record, "program", launch->program.arguments[0]);
    put_text(record, "log", launch->log);
    put_text(record, "ended_by", launch->ended_by);
    put_text(record, "mounts", mounts(&launch->wish) ? launch->wish.sign : NULL);
    put_flag(record, "unmanaged", launch->unmanaged);
    put_flag(record, "optional", (launch->wish.flags & BERTH_HELPER_OPTIONAL) != 0);
    put_number(record, "started", (uint64_t)g_get_monotonic_time());
    return record;
}

/* They are not among the keeper's arguments, where anyone could read the environment. */
static char *make_orders(const Call *call, const Launch *launch, const Helper *helper,
                         const char *file)
{
    const struct berth_helper *wish = &launch->wish;
    int64_t own_limit = launch->unmanaged ? 0 : launch->program.deadline;
    g_autoptr(json_t) orders = json_object();

    put_json(orders, "file", escape(file));
    put_json(orders, "arguments", escape_all(launch->program.arguments));
    put_json(orders, "environment", escape_all(launch->program.environment));
    put_json(orders, "user", escape(wish->user));
    put_json(orders, "sign", escape(wish->sign));
    put_json(orders, "log", escape(launch->log));
    put_json(orders, "record", escape(helper->record_file));
    put_json(orders, "bell", escape(helper->bell_file));
    put_number(orders, "ready", wish->ready);
    put_number(orders, "flags", wish->flags);
    put_number(orders, "stop_ms", wish->stop_ms != 0 ? wish->stop_ms : DEFAULT_STOP_MS);
    put_number(orders, "deadline",
               (uint64_t)MIN(call_deadline(call), own_limit != 0 ? own_limit : INT64_MAX));
    put_flag(orders, "unmanaged", launch->unmanaged);
    return json_to_text(orders);
}

/* A pipe gives its contents away once. A file would show them in /proc for the helper's life. */
static int fill_pipe(const char *text, GError **error)
{
    size_t length = text != NULL ? strlen(text) : 0;
    int ends[2] = {-1, -1};
    bool made = pipe2(ends, O_CLOEXEC) == 0;
    g_auto(Fd) output = ends[0];
    g_auto(Fd) input = ends[1];

    if (length > INPUT_LIMIT)
        error_set(error, REASON_INVALID, "a helper's input may have 1MiB at most");
    else if (!made || (length > 0 && (fcntl(input, F_SETPIPE_SZ, (int)length) < 0 ||
                                      write(input, text, length) != (ssize_t)length)))
        error_set_errno(error, errno, "cannot hand the helper its input");
    else
        return fd_steal(&output);
    return -1;
}

/* The keeper goes into the background at once, so no process here has to reap it. */
static bool start_keeper(const Call *call, const Launch *launch, const Helper *helper,
                         const char *file, GError **error)
{
    g_autoptr(json_t) record = make_record(launch);
    g_autofree char *orders = make_orders(call, launch, helper, file);
    g_autofree char *keeper = program_helper(KEEPER_NAME);
    g_auto(Fd) input = fill_pipe(launch->program.input, error);
    g_auto(Fd) control = input >= 0 ? helper_create(helper, record, error) : -1;
    const char *const arguments[] = {KEEPER_NAME, call->spec->name, helper->name, NULL};
    const int inherited[] = {control, input};
    const Program program = {.arguments = arguments,
                             .file = keeper,
                             .input = orders,
                             .inherited = inherited,
                             .inherited_count = G_N_ELEMENTS(inherited)};

    return control >= 0 && program_check(&program, call->watch, error);
}

/* Waits for a helper that is starting. If it fails, what there is of it is removed. */
static berth_status await_ready(Call *call, const Launch *launch, Helper *helper)
{
    GError *error = NULL;

    if (!helpers_await(call, helper, true, &error)) {
        /* Its keeper has the same deadline, so only a cancelled call needs this. */
        (void)helper_ask_to_stop(helper, true, NULL);
        return call_fail(call, BERTH_UNCERTAIN, error);
    }
    if (get_flag(helper->record, "ready") && (helper->running || launch->unmanaged))
        return BERTH_DONE;

    g_autofree char *end = helpers_describe_end(call, helper);
    if (launch->unmanaged)
        return call_refuse(call, BERTH_UNCERTAIN, "%s", end);
    return call_refuse(
        call, helpers_stop(call, helper) == BERTH_DONE ? BERTH_FAILED : BERTH_UNCERTAIN, "%s", end);
}

static berth_status launch_helper(Call *call, Launch *launch, Helper *helper)
{
    GError *error = NULL;
    g_autofree char *key = g_strconcat(call->spec->name, "/", helper->name, NULL);
    g_autofree char *log = driver_file(call, "logs", key, &error);
    g_autofree char *file = log != NULL ? program_find(launch->program.arguments[0], &error) : NULL;

    launch->log = log;
    if (file == NULL)
        return call_fail(call, BERTH_FAILED, error);
    if (!start_keeper(call, launch, helper, file, &error))
        return call_fail(call, BERTH_UNCERTAIN, error);
    return await_ready(call, launch, helper);
}

/* Takes up a helper that an earlier call has started, or else replaces it. */
static berth_status start_or_resume(Call *call, Launch *launch)
{
    const struct berth_helper *wish = &launch->wish;
    GError *error = NULL;
    g_autoptr(Helper) helper =
        service_prepare(call, wish->command, &launch->program, &error)
            ? helper_find(call->state_dir, call->spec->name, wish->name, &error)
            : NULL;
    uint32_t mounted = 1;

    if (helper == NULL)
        return call_fail(call, BERTH_FAILED, error);

    berth_status status =
        mounts(wish) ? service_is_mounted(call, wish->sign, &mounted) : BERTH_DONE;
    if (status != BERTH_DONE)
        return status;
    if (helper->running && (mounted || !get_flag(helper->record, "ready")))
        return await_ready(call, launch, helper);

    /* A helper that another callback starts again keeps its place in the volume's life. */
    g_autofree char *ended_by = g_strdup(get_text(helper->record, "ended_by"));
    launch->ended_by = ended_by != NULL ? ended_by : helpers_ended_by(call);
    status = helpers_stop(call, helper);
    if (status == BERTH_DONE && mounts(wish))
        status = service_is_mounted(call, wish->sign, &mounted);
    if (status != BERTH_DONE || (mounts(wish) && mounted))
        return status;
    return launch_helper(call, launch, helper);
}

static const char *find_mistake(const Call *call, const Launch *launch)
{
    const struct berth_helper *wish = &launch->wish;
    const DriverOperationInfo *row = driver_operation(call->operation);
    bool takes_path = wish->ready != BERTH_READY_STARTED && wish->ready != BERTH_READY_OUTPUT;

    if (call->state_dir == NULL || row->only_looks || (row->notification && !launch->unmanaged))
        return "in a call that may start none";
    if (wish->name == NULL || !name_is_valid(wish->name))
        return "without a valid name";
    if (wish->command == NULL)
        return "without a command";
    if (wish->ready > BERTH_READY_OUTPUT ||
        (wish->flags & ~(BERTH_HELPER_OPTIONAL | BERTH_HELPER_READ_ONLY)) != 0)
        return "with a `ready` or `flags` that this Berth does not know";
    if (wish->ready != BERTH_READY_STARTED && (wish->sign == NULL || wish->sign[0] == '\0'))
        return "without the `sign` of its being ready";
    return takes_path && wish->sign[0] != '/' ? "whose `sign` is no absolute path" : NULL;
}

static berth_status start(Call *call, Launch *launch)
{
    const char *mistake = find_mistake(call, launch);

    if (mistake != NULL)
        return call_refuse(call, BERTH_FAILED | BERTH_INVALID,
                           "the %s driver has a bug: it asked for a helper %s",
                           call->driver->table.name, mistake);
    return start_or_resume(call, launch);
}

berth_status service_run_helper(Call *call, const struct berth_helper *given)
{
    Launch launch = {0};

    COPY_TABLE(&launch.wish, given);
    return start(call, &launch);
}

berth_status service_start_helper(Call *call, const struct berth_command *command,
                                  const char *target)
{
    g_autofree char *name = g_strdup_printf("mount-%08x", g_str_hash(target));
    Launch launch = {.unmanaged = true};
    uint32_t mounted = 0;
    berth_status status = service_is_mounted(call, target, &mounted);

    launch.wish = (struct berth_helper){
        .ready = BERTH_READY_MOUNT, .name = name, .command = command, .sign = target};
    return status != BERTH_DONE || mounted ? status : start(call, &launch);
}
