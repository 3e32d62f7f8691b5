/* SPDX-License-Identifier: MIT */
/* Where the header passes a descriptor, the wire passes a path, which is opened here. */
#include "plugin/wire/dispatch.h"

#include "base/text.h"
#include "mount/fd.h"
#include "plugin/host.h"
#include "plugin/wire/reply.h"
#include "plugin/wire/structs.h"

#include <errno.h>
#include <string.h>

enum {
    MOST_ARGUMENTS = 12,
    MOST_HELD = 256, /* locks and secrets of one call, which berthd's descriptors and memory hold */
    ALONE_SECONDS = 10,
};

/* The arguments of any service. */
typedef struct Arguments {
    const char *source, *target, *type, *options, *path, *name, *text;
    uint32_t flags, level;
    uint64_t done, total;
    struct berth_command command;
    struct berth_helper helper;
} Arguments;

/* When a service may be used. */
typedef enum Scope {
    SCOPE_WORK,    /* in a call that may do I/O */
    SCOPE_CALL,    /* in any call */
    SCOPE_RECORDS, /* as for work, and outside of calls: it is quick, and needs no volume */
    SCOPE_ALWAYS,
} Scope;

typedef struct Service {
    const char *name;
    berth_status (*serve)(Call *call, const Arguments *given, json_t *answer);
    Scope scope;
    Member arguments[MOST_ARGUMENTS];
} Service;

static berth_status serve_log(Call *call, const Arguments *given, json_t *answer G_GNUC_UNUSED)
{
    host_table.log(call, given->level, "%s", given->text);
    return BERTH_DONE;
}

static berth_status serve_cancelled(Call *call, const Arguments *given G_GNUC_UNUSED,
                                    json_t *answer)
{
    put_flag(answer, "cancelled", host_table.cancelled(call) != 0);
    put_number(answer, "time_left_ms", host_table.time_left_ms(call));
    return BERTH_DONE;
}

static berth_status serve_progress(Call *call, const Arguments *given, json_t *answer)
{
    host_table.progress(call, given->done, given->total);
    return serve_cancelled(call, given, answer);
}

static berth_status serve_reconcile(Call *call G_GNUC_UNUSED, const Arguments *given,
                                    json_t *answer G_GNUC_UNUSED)
{
    if (name_is_valid(given->name))
        host_table.reconcile(given->name);
    return BERTH_DONE;
}

static berth_status serve_secret(Call *call, const Arguments *given, json_t *answer)
{
    g_autoptr(json_t) values = json_with("the secret file", text_to_json(given->path));
    const char *secret = NULL;
    berth_status status =
        host_table.secret(call, (const berth_values *)values, "the secret file", &secret);

    if (status != BERTH_DONE)
        return status;
    /* JSON would replace the other bytes, and the driver would then use a wrong secret. */
    if (!g_utf8_validate(secret, -1, NULL))
        return call_refuse(call, BERTH_FAILED | BERTH_INVALID, "the secret file %s is not UTF-8",
                           given->path);
    put_text(answer, "secret", secret);
    return BERTH_DONE;
}

static berth_status serve_secret_map(Call *call, const Arguments *given, json_t *answer)
{
    g_autoptr(json_t) values = json_with("the secret file", text_to_json(given->path));
    const berth_values *secrets = NULL;
    berth_status status =
        host_table.secret_map(call, (const berth_values *)values, "the secret file", &secrets);

    if (status == BERTH_DONE)
        put_json(answer, "secrets", json_deep_copy((const json_t *)secrets));
    return status;
}

static berth_status serve_run(Call *call, const Arguments *given, json_t *answer)
{
    struct berth_output output = {.size = sizeof output};
    berth_status status = host_table.run(call, &given->command, &output);

    if (status != BERTH_DONE)
        return status;
    put_number(answer, "exit_status", (uint64_t)output.exit_status);
    put_text(answer, "output", output.output);
    put_text(answer, "errors", output.errors);
    return BERTH_DONE;
}

static berth_status serve_start_helper(Call *call, const Arguments *given,
                                       json_t *answer G_GNUC_UNUSED)
{
    return host_table.start_helper(call, &given->command, given->target);
}

static berth_status serve_run_helper(Call *call, const Arguments *given,
                                     json_t *answer G_GNUC_UNUSED)
{
    struct berth_helper helper = given->helper;

    helper.size = sizeof helper;
    helper.command = &given->command;
    return host_table.run_helper(call, &helper);
}

static berth_status serve_stop_helper(Call *call, const Arguments *given,
                                      json_t *answer G_GNUC_UNUSED)
{
    return host_table.stop_helper(call, given->name);
}

static berth_status serve_mount(Call *call, const Arguments *given, json_t *answer G_GNUC_UNUSED)
{
    return host_table.mount(call, given->source, given->target, given->type, given->options);
}

static berth_status serve_unmount(Call *call, const Arguments *given, json_t *answer G_GNUC_UNUSED)
{
    return host_table.unmount(call, given->target, given->flags);
}

static berth_status serve_is_mounted(Call *call, const Arguments *given, json_t *answer)
{
    uint32_t mounted = 0;
    berth_status status = host_table.is_mounted(call, given->target, &mounted);

    if (status == BERTH_DONE)
        put_flag(answer, "mounted", mounted != 0);
    return status;
}

static berth_status serve_open_pool(Call *call, const Arguments *given, json_t *answer)
{
    guint held = call->fds->len;
    const char *path = NULL;
    int32_t fd = -1;
    berth_status status = host_table.open_pool(call, given->path, &fd, &path);

    if (status != BERTH_DONE)
        return status;

    /* In a call that only looks, the descriptor may be of the folder that is to hold the pool. */
    g_autofree char *opened = access(path, F_OK) < 0 ? fd_real_path(fd) : NULL;
    put_text(answer, "path", path);
    put_text(answer, "existing", opened != NULL ? opened : path);
    g_array_set_size(call->fds, held);
    return BERTH_DONE;
}

/* O_NONBLOCK keeps a named pipe from holding the call up. */
static int open_given(const char *path, int flags)
{
    return open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static berth_status serve_empty_tree(Call *call, const Arguments *given,
                                     json_t *answer G_GNUC_UNUSED)
{
    g_autofree char *path = path_normalise(given->path);

    /* With a last slash or dot, O_NOFOLLOW would follow a link all the same. */
    if (path == NULL)
        return call_refuse(call, BERTH_FAILED | BERTH_INVALID, "%s has a \"..\"", given->path);

    g_auto(Fd) folder = open_given(path, O_DIRECTORY | O_NOFOLLOW);
    return folder >= 0 ? host_table.empty_tree(call, folder)
                       : call_fail_errno(call, errno, "cannot open %s", given->path);
}

static berth_status serve_remove_tree(Call *call, const Arguments *given,
                                      json_t *answer G_GNUC_UNUSED)
{
    static const char *const no_entries[] = {"", ".", "..", NULL};

    if (strchr(given->name, '/') != NULL || name_index(no_entries, given->name) >= 0)
        return call_refuse(call, BERTH_FAILED | BERTH_INVALID, "\"%s\" names no entry of %s",
                           given->name, given->path);

    g_auto(Fd) parent = open_given(given->path, O_DIRECTORY);
    return parent >= 0 ? host_table.remove_tree(call, parent, given->name)
                       : call_fail_errno(call, errno, "cannot open %s", given->path);
}

static berth_status serve_read_record(Call *call, const Arguments *given, json_t *answer)
{
    const char *text = NULL;
    berth_status status = host_table.read_record(call, given->name, &text);

    put_text(answer, "text", text);
    return status;
}

static berth_status serve_write_record(Call *call, const Arguments *given,
                                       json_t *answer G_GNUC_UNUSED)
{
    return host_table.write_record(call, given->name, given->text);
}

static berth_status serve_lock(Call *call, const Arguments *given, json_t *answer G_GNUC_UNUSED)
{
    return host_table.lock(call, given->name);
}

static berth_status serve_copy(Call *call, const Arguments *given, json_t *answer G_GNUC_UNUSED)
{
    g_auto(Fd) source = open_given(given->source, O_RDONLY);

    if (source < 0)
        return call_fail_errno(call, errno, "cannot open %s", given->source);

    g_auto(Fd) target = open_given(given->target, O_RDWR | O_NOFOLLOW);
    if (target < 0 && errno == EISDIR)
        target = open_given(given->target, O_DIRECTORY | O_NOFOLLOW);
    return target >= 0
               ? host_table.copy(call, source, target, given->flags)
               : BERTH_OUTCOME(call_fail_errno(call, errno, "cannot open %s", given->target));
}

static berth_status serve_estimate_copy(Call *call, const Arguments *given, json_t *answer)
{
    struct berth_estimate estimate = {.size = sizeof estimate};
    g_auto(Fd) source = open_given(given->source, O_RDONLY);
    g_auto(Fd) folder = source >= 0 ? open_given(given->path, O_DIRECTORY) : -1;

    if (folder < 0)
        return call_fail_errno(call, errno, "cannot open %s",
                               source < 0 ? given->source : given->path);

    berth_status status = host_table.estimate_copy(call, source, folder, &estimate);
    if (status == BERTH_DONE) {
        put_json(answer, "estimate", json_object());
        layout_write(estimate_layout.members, &estimate, json_object_get(answer, "estimate"));
    }
    return status;
}

static const char *const levels[] = {"error", "warning", "info", "debug", NULL};
static const char *const readiness[] = {"started", "mount",  "fuse", "file",
                                        "socket",  "output", NULL};
static const char *const helper_flags[] = {"optional", "read-only", NULL};
static const char *const unmount_flags[] = {"dead", NULL};
static const char *const copy_flags[] = {"atomic", "no-sync", "unshared", NULL};

/* clang-format off */
#define MAY(key, member, ...) MEMBER_AS(key, Arguments, member, __VA_ARGS__, .strict = true)
#define MUST(...) MAY(__VA_ARGS__, .required = true)
#define COMMAND \
    MUST("arguments", command.arguments, MEMBER_TEXTS), \
    MAY("environment", command.environment, MEMBER_TEXTS), \
    MAY("input", command.input, MEMBER_TEXT), \
    MAY("timeout_ms", command.timeout_ms, MEMBER_NUMBER)

static const Service services[] = {
    {"log", serve_log, SCOPE_ALWAYS,
     {MUST("level", level, MEMBER_CHOICE, .names = levels), MUST("message", text, MEMBER_TEXT)}},
    {"cancelled", serve_cancelled, SCOPE_CALL, {{0}}},
    {"progress", serve_progress, SCOPE_CALL,
     {MUST("done", done, MEMBER_NUMBER), MAY("total", total, MEMBER_NUMBER)}},
    {"reconcile", serve_reconcile, SCOPE_ALWAYS, {MUST("volume", name, MEMBER_TEXT)}},
    {"secret", serve_secret, SCOPE_WORK, {MUST("file", path, MEMBER_PATH)}},
    {"secret_map", serve_secret_map, SCOPE_WORK, {MUST("file", path, MEMBER_PATH)}},
    {"run", serve_run, SCOPE_WORK, {COMMAND}},
    {"start_helper", serve_start_helper, SCOPE_WORK,
     {COMMAND, MUST("target", target, MEMBER_PATH)}},
    {"run_helper", serve_run_helper, SCOPE_WORK,
     {COMMAND, MUST("name", helper.name, MEMBER_TEXT),
      MAY("ready", helper.ready, MEMBER_CHOICE, .names = readiness),
      MAY("sign", helper.sign, MEMBER_TEXT), MAY("user", helper.user, MEMBER_TEXT),
      MAY("stop_ms", helper.stop_ms, MEMBER_NUMBER),
      MAY("flags", helper.flags, MEMBER_BITS, .names = helper_flags)}},
    {"stop_helper", serve_stop_helper, SCOPE_WORK, {MUST("name", name, MEMBER_TEXT)}},
    {"mount", serve_mount, SCOPE_WORK,
     {MUST("source", source, MEMBER_TEXT), MUST("target", target, MEMBER_PATH),
      MUST("type", type, MEMBER_TEXT), MAY("options", options, MEMBER_TEXT)}},
    {"unmount", serve_unmount, SCOPE_WORK,
     {MUST("target", target, MEMBER_PATH),
      MAY("flags", flags, MEMBER_BITS, .names = unmount_flags)}},
    {"is_mounted", serve_is_mounted, SCOPE_WORK, {MUST("target", target, MEMBER_PATH)}},
    {"open_pool", serve_open_pool, SCOPE_WORK, {MAY("pool", path, MEMBER_PATH)}},
    {"empty_tree", serve_empty_tree, SCOPE_WORK, {MUST("folder", path, MEMBER_PATH)}},
    {"remove_tree", serve_remove_tree, SCOPE_WORK,
     {MUST("parent", path, MEMBER_PATH), MUST("name", name, MEMBER_TEXT)}},
    {"read_record", serve_read_record, SCOPE_RECORDS, {MUST("key", name, MEMBER_TEXT)}},
    {"write_record", serve_write_record, SCOPE_RECORDS,
     {MUST("key", name, MEMBER_TEXT), MAY("text", text, MEMBER_TEXT)}},
    {"lock", serve_lock, SCOPE_WORK, {MUST("name", name, MEMBER_TEXT)}},
    {"copy", serve_copy, SCOPE_WORK,
     {MUST("source", source, MEMBER_PATH), MUST("target", target, MEMBER_PATH),
      MAY("flags", flags, MEMBER_BITS, .names = copy_flags)}},
    {"estimate_copy", serve_estimate_copy, SCOPE_WORK,
     {MUST("source", source, MEMBER_PATH), MUST("folder", path, MEMBER_PATH)}},
};
/* clang-format on */

json_t *dispatch_names(void)
{
    json_t *names = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(services); i++)
        push_json(names, text_to_json(services[i].name));
    return names;
}

/* NULL if the request is not valid. */
static const Service *read_request(const json_t *request, Arguments *given, GPtrArray *arena,
                                   GError **error)
{
    const char *name = get_text(request, "service");

    *given = (Arguments){.command.size = sizeof given->command};
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++) {
        if (g_strcmp0(services[i].name, name) != 0)
            continue;
        if (layout_read(services[i].arguments, request, given, arena, error))
            return &services[i];
        error_prefix(error, "the driver's request for %s is wrong: ", name);
        return NULL;
    }
    if (name == NULL)
        layout_mismatch("service", "a text", json_object_get(request, "service"), error);
    else
        error_set(error, REASON_UNSUPPORTED, "this Berth has no service \"%.80s\"", name);
    return NULL;
}

bool dispatch_check(const json_t *request, GError **error)
{
    g_autoptr(GPtrArray) arena = g_ptr_array_new_with_free_func(g_free);
    Arguments given;

    return read_request(request, &given, arena, error) != NULL;
}

static berth_status check_scope(Call *call, const Service *service, bool alone)
{
    bool does_io = service->scope == SCOPE_WORK || service->scope == SCOPE_RECORDS;

    if (alone && (service->scope == SCOPE_WORK || service->scope == SCOPE_CALL))
        return call_refuse(call, BERTH_FAILED | BERTH_INVALID,
                           "%s needs the \"id\" of a call that is under way", service->name);
    if (alone && does_io && call->state_dir == NULL)
        return call_refuse(call, BERTH_TRY_AGAIN, "%s works only after the first call or event",
                           service->name);
    if (does_io && call->state_dir == NULL)
        return call_refuse(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "the driver used %s in a call that may do no I/O", service->name);
    if ((service->serve == serve_lock || service->serve == serve_secret ||
         service->serve == serve_secret_map) &&
        call->fds->len + call->secrets->len >= MOST_HELD)
        return call_refuse(call, BERTH_FAILED, "one call may hold only %d locks and secrets",
                           MOST_HELD);
    return BERTH_DONE;
}

static berth_status serve(Call *call, const json_t *request, bool alone, json_t *answer)
{
    g_autoptr(GPtrArray) arena = g_ptr_array_new_with_free_func(g_free);
    GError *error = NULL;
    Arguments given;
    const Service *service = read_request(request, &given, arena, &error);

    if (service == NULL)
        return call_fail(call, BERTH_FAILED, error);

    berth_status status = check_scope(call, service, alone);
    return status == BERTH_DONE ? service->serve(call, &given, answer) : status;
}

static json_t *answer_request(Call *call, const json_t *request, bool alone)
{
    json_t *answer = json_object();
    guint kept = call->strings->len;
    berth_status status = serve(call, request, alone, answer);
    g_autofree char *message = status != BERTH_DONE ? call_scrub(call, call->message) : NULL;

    reply_write_status(answer, status, message);
    /* The answer has copies, and a long call may ask for any number of services. */
    g_ptr_array_set_size(call->strings, (gint)kept);
    return answer;
}

json_t *dispatch_service(Call *call, const json_t *request)
{
    return answer_request(call, request, false);
}

json_t *dispatch_alone(const char *driver, const Spec *config, const char *state_dir,
                       const json_t *request)
{
    Watch watch = {.deadline = g_get_monotonic_time() + ALONE_SECONDS * G_TIME_SPAN_SECOND};
    g_autoptr(Spec) no_volume = spec_new(KIND_VOLUME, "");
    g_auto(Call) call = {.operation = OP_NOTIFY_RESET,
                         .driver = &(Driver){.table.name = driver},
                         .spec = no_volume,
                         .config = config,
                         .state_dir = state_dir,
                         .watch = &watch};

    call_begin(&call);
    json_t *answer = answer_request(&call, request, true);
    (void)call_end(&call, BERTH_DONE); /* the service's own status is in the answer */
    return answer;
}
