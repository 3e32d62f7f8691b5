/* SPDX-License-Identifier: MIT */
/*
 * Injects faults into attach, fence and delete. It notes each call in FOLDER/calls and each
 * attachment as FOLDER/at-NODE; a call fails while FOLDER/fail-CALL exists, and waits while
 * FOLDER/hold-CALL does.
 */
#define _GNU_SOURCE
#include <berth/driver.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

static const char *file(berth_call *call, const char *prefix, const char *name)
{
    return berth->print(call, "%s/%s%s", berth->text(berth->settings(call), "folder"), prefix,
                        name);
}

static berth_status note(berth_call *call, const char *name, const struct berth_request *request)
{
    int fd = open(file(call, "calls", ""), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int written =
        dprintf(fd, "%s %s by=%d for=%s epoch=%llu grant=%llu\n", name, request->node, getpid(),
                berth->text(request->facts, "pid"), (unsigned long long)request->epoch,
                (unsigned long long)berth->number(request->facts, BERTH_KEY_GRANT));

    if (written < 0 || close(fd) < 0)
        return berth->fail_errno(call, errno, "cannot note the call");
    while (access(file(call, "hold-", name), F_OK) == 0)
        usleep(10000);
    return access(file(call, "fail-", name), F_OK) == 0
               ? berth->fail(call, BERTH_FAILED, "%s is made to fail", name)
               : BERTH_DONE;
}

static berth_status node_info(berth_call *call)
{
    berth->set_text(call, "pid", berth->print(call, "%d", getpid()));
    return BERTH_DONE;
}

static berth_status attach(const struct berth_attacher *self UNUSED, berth_call *call,
                           const struct berth_request *request)
{
    berth_status status = note(call, "attach", request);

    berth->set_text(call, "port", request->node);
    if (status == BERTH_DONE && symlink("data", file(call, "at-", request->node)) < 0 &&
        errno != EEXIST)
        return berth->fail_errno(call, errno, "cannot attach");
    return status;
}

static berth_status detach(const struct berth_attacher *self UNUSED, berth_call *call,
                           const struct berth_request *request)
{
    berth_status status = note(call, "detach", request);

    if (status == BERTH_DONE && unlink(file(call, "at-", request->node)) < 0 && errno != ENOENT)
        return berth->fail_errno(call, errno, "cannot detach");
    return status;
}

static berth_status is_attached(const struct berth_attacher *self UNUSED, berth_call *call,
                                const struct berth_request *request)
{
    return access(file(call, "at-", request->node), F_OK) == 0
               ? BERTH_DONE
               : berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "it is not attached");
}

static berth_status fence(const struct berth_attacher *self UNUSED, berth_call *call,
                          const struct berth_request *request)
{
    return access(file(call, "can-fence", ""), F_OK) == 0
               ? note(call, "fence", request)
               : berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED, "it cannot fence");
}

static berth_status set_up(const struct berth_mounter *self UNUSED, berth_call *call,
                           const struct berth_request *request)
{
    berth->set_text(call, BERTH_KEY_PATH, file(call, "data", ""));
    return access(file(call, "at-", berth->text(request->facts, "port")), F_OK) == 0
               ? note(call, "set_up", request)
               : berth->fail(call, BERTH_FAILED, "it is not attached");
}

static berth_status provision(berth_call *call, const struct berth_request *request)
{
    return symlink("data", file(call, "made-", request->volume->name)) == 0 || errno == EEXIST
               ? BERTH_DONE
               : berth->fail_errno(call, errno, "cannot provision");
}

static berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    berth_status status = note(call, "delete", request);

    if (status == BERTH_DONE && unlink(file(call, "made-", request->volume->name)) < 0 &&
        errno != ENOENT)
        return berth->fail_errno(call, errno, "cannot delete");
    return status;
}

static berth_status new_attacher(berth_call *call UNUSED, const struct berth_volume *volume UNUSED,
                                 const struct berth_attacher **attacher)
{
    static const struct berth_attacher table = {sizeof table, .attach = attach, .detach = detach,
                                                .is_attached = is_attached, .fence = fence};

    *attacher = &table;
    return BERTH_DONE;
}

static berth_status new_mounter(berth_call *call UNUSED, const struct berth_volume *volume UNUSED,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter table = {sizeof table, BERTH_MOUNTER_EXISTING_PATH, set_up};

    *mounter = &table;
    return BERTH_DONE;
}

static berth_status volume_id(berth_call *call, const struct berth_volume *volume)
{
    const char *id = berth->text(volume->params, "id");

    if (id != NULL)
        berth->set_text(call, BERTH_KEY_ID, id);
    return BERTH_DONE;
}

static const struct berth_param volume_params[] = {
    BERTH_PARAM("id", BERTH_TEXT, 0, NULL, "what identifies the storage"),
    BERTH_PARAMS_END,
};

static const struct berth_param settings[] = {
    BERTH_PARAM("folder", BERTH_PATH, BERTH_REQUIRED, NULL, "where it keeps everything"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .flags = BERTH_DRIVER_NETWORK,
    .access = BERTH_ONE_NODE | BERTH_MANY_NODES,
    .name = "san",
    .version = "1",
    .settings = settings,
    .volume_params = volume_params,
    .volume_id = volume_id,
    .new_attacher = new_attacher,
    .new_mounter = new_mounter,
    .provision = provision,
    .delete_volume = delete_volume,
    .node_info = node_info,
};

BERTH_DRIVER(driver)
