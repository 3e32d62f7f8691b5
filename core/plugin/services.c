/* SPDX-License-Identifier: MIT */
#include "plugin/services.h"

#include "base/text.h"
#include "config/files.h"
#include "mount/filesystem.h"
#include "mount/point.h"
#include "mount/program.h"
#include "mount/tree.h"
#include "plugin/helpers.h"

#include <string.h>

berth_status service_secret(Call *call, const berth_values *values, const char *key,
                            const char **secret)
{
    const char *file = get_text((const json_t *)values, key);
    GError *error = NULL;
    gsize length = 0;

    if (file == NULL) {
        *secret = NULL;
        return BERTH_DONE;
    }

    g_autoptr(GBytes) bytes = config_read_file(file, false, &error);
    const char *data = bytes != NULL ? g_bytes_get_data(bytes, &length) : NULL;
    while (length > 0 && (data[length - 1] == '\n' || data[length - 1] == '\r'))
        length--;
    if (bytes != NULL && (length == 0 || memchr(data, '\0', length) != NULL))
        error_set(&error, REASON_INVALID, "it is empty, or not text");
    if (error != NULL) {
        g_prefix_error(&error, "%s %s: ", key, file);
        return BERTH_OUTCOME(call_fail(call, BERTH_FAILED, error));
    }
    *secret = g_strndup(data, length);
    g_ptr_array_add(call->secrets, (gpointer)*secret);
    return BERTH_DONE;
}

bool service_prepare(const Call *call, const struct berth_command *given, Program *program,
                     GError **error)
{
    struct berth_command command;

    COPY_TABLE(&command, given);
    if (command.arguments == NULL || command.arguments[0] == NULL)
        return error_set(error, REASON_INVALID, "the driver gave no program to run");
    for (const char *const *argument = command.arguments; *argument != NULL; argument++) {
        g_autofree char *clean = call_scrub(call, *argument);

        if (strcmp(clean, *argument) != 0)
            return error_set(error, REASON_DENIED,
                             "the driver put a secret among the arguments of %s, where anyone "
                             "could read it",
                             command.arguments[0]);
    }
    *program = (Program){
        .arguments = command.arguments,
        .environment = command.environment,
        .input = command.input,
        .deadline = command.timeout_ms == 0
                        ? 0
                        : g_get_monotonic_time() + command.timeout_ms * G_TIME_SPAN_MILLISECOND,
    };
    if (call->snapshot.until != 0 &&
        (program->deadline == 0 || call->snapshot.until < program->deadline))
        program->deadline = call->snapshot.until;
    return true;
}

berth_status service_run(Call *call, const struct berth_command *command,
                         struct berth_output *output)
{
    g_auto(Output) ran = {0};
    GError *error = NULL;
    Program program = {0};

    if (!service_prepare(call, command, &program, &error) ||
        !program_run(&program, call->watch, &ran, &error))
        return call_fail(call, ran.started ? BERTH_UNCERTAIN : BERTH_FAILED, error);
    output->exit_status = ran.status;
    output->output = call_keep(call, g_steal_pointer(&ran.output));
    output->errors = call_keep(call, g_steal_pointer(&ran.errors));
    return BERTH_DONE;
}

berth_status service_is_mounted(Call *call, const char *target, uint32_t *mounted)
{
    GError *error = NULL;
    bool found = false;
    MountId top;

    if (point_inspect(target, &found, &top, &error) || errno == ESTALE || errno == ENOTCONN) {
        *mounted = found || error != NULL;
        g_clear_error(&error);
        return BERTH_DONE;
    }
    return call_fail(call, BERTH_TRY_AGAIN, error);
}

berth_status service_mount(Call *call, const char *source, const char *target, const char *type,
                           const char *options)
{
    uint32_t mounted = 0;
    berth_status status = service_is_mounted(call, target, &mounted);
    GError *error = NULL;

    if (status != BERTH_DONE || mounted ||
        filesystem_mount(source, target, type, options != NULL ? options : "", &error))
        return status;
    return call_fail(call, BERTH_FAILED, error);
}

berth_status service_unmount(Call *call, const char *target, uint32_t flags)
{
    uint32_t mounted = 0;
    berth_status status = service_is_mounted(call, target, &mounted);
    GError *error = NULL;

    if (status != BERTH_DONE || !mounted ||
        point_unmount(target, (flags & BERTH_UNMOUNT_DEAD) != 0 || helpers_abandoned(call, target),
                      &error))
        return status;
    return call_fail(call, BERTH_TRY_AGAIN, error);
}

berth_status service_empty_tree(Call *call, int32_t folder)
{
    g_autofree char *path = fd_real_path(folder);
    GError *error = NULL;

    if (path == NULL || path_within(call->state_dir, path))
        error_set(&error, REASON_DENIED, "%s holds Berth's own state, and is never emptied",
                  path != NULL ? path : "the folder");
    else if (tree_empty(folder, call->watch, &error))
        return BERTH_DONE;
    return call_fail(call, BERTH_UNCERTAIN, error);
}

berth_status service_remove_tree(Call *call, int32_t parent, const char *name)
{
    GError *error = NULL;

    return tree_remove(parent, name, call->watch, &error) ? BERTH_DONE
                                                          : call_fail(call, BERTH_UNCERTAIN, error);
}
