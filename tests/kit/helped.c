/* SPDX-License-Identifier: MIT */
/*
 * A driver whose params describe its helper: a shell script, whose $1 is the target. Unless the
 * helper mounts, the volume is a tmpfs.
 */
#undef BERTH_HOST /* the linter defines it for all tests */
#include <berth/driver.h>

#include <stdbool.h>

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    const berth_values *params = request->volume->params;
    const char *sign = berth->text(params, "sign");
    const char *const arguments[] = {
        "sh", "-c", berth->text(params, "script"), "sh", request->target, NULL};
    struct berth_command command = {.size = sizeof command,
                                    .timeout_ms = (uint32_t)berth->number(params, "patience"),
                                    .arguments = arguments};
    const struct berth_helper helper = {
        .size = sizeof helper,
        .ready = (uint32_t)berth->number(params, "ready"),
        .name = "server",
        .command = &command,
        .sign = sign != NULL ? sign : request->target,
        .user = berth->text(params, "user"),
        .stop_ms = (uint32_t)berth->number(params, "stop"),
        .flags = (uint32_t)berth->number(params, "flags"),
    };

    (void)self;
    berth_status status = berth->secret(call, params, "key_file", &command.input);
    if (status == BERTH_DONE)
        status = berth->number(params, "old") ? berth->start_helper(call, &command, request->target)
                                              : berth->run_helper(call, &helper);
    if (status == BERTH_DONE && berth->number(params, "fails"))
        return berth->fail(call, BERTH_FAILED, "it has changed its mind");
    const char *mode = request->volume->flags & BERTH_VOLUME_READ_ONLY ? "ro" : "rw";
    return status == BERTH_DONE ? berth->mount(call, "helped", request->target, "tmpfs", mode)
                                : status;
}

static berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                              const struct berth_request *request)
{
    (void)self;
    return berth->unmount(call, request->target, 0);
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter table = {
        .size = sizeof table, .set_up = set_up, .tear_down = tear_down};

    (void)call;
    (void)volume;
    *mounter = &table;
    return BERTH_DONE;
}

static const struct berth_param volume_params[] = {
    BERTH_PARAM("script", BERTH_TEXT, BERTH_REQUIRED, NULL, "the helper"),
    BERTH_PARAM("ready", BERTH_NUMBER, 0, NULL, "BERTH_READY_*"),
    BERTH_PARAM("sign", BERTH_TEXT, 0, NULL, "by default, the target"),
    BERTH_PARAM("user", BERTH_TEXT, 0, NULL, "whom it runs as"),
    BERTH_PARAM("flags", BERTH_NUMBER, 0, NULL, "BERTH_HELPER_*"),
    BERTH_PARAM("patience", BERTH_DURATION, 0, NULL, "the time that it has to get ready"),
    BERTH_PARAM("stop", BERTH_DURATION, 0, NULL, "the time that it has to end"),
    BERTH_PARAM("key_file", BERTH_SECRET_FILE, 0, NULL, "its input"),
    BERTH_PARAM("old", BERTH_FLAG, 0, NULL, "use start_helper"),
    BERTH_PARAM("fails", BERTH_FLAG, 0, NULL, "set_up fails once the helper is ready"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .flags = BERTH_DRIVER_EPHEMERAL,
    .name = "helped",
    .version = "1",
    .volume_params = volume_params,
    .new_mounter = new_mounter,
};

BERTH_DRIVER(driver)
