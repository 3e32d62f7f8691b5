/* SPDX-License-Identifier: MIT */
/* nfs: an export of an NFS server, or a folder on one for each claim. */
#include "../lib/callbacks.h"
#include "../lib/patience.h"
#include "../lib/pool.h"
#include "export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:%"

enum { PROBE_MS = 5000, DEAD_UNMOUNT_MS = 1000, FOLDER_MODE = 0755 };

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    const char *server = berth->text(volume->params, "server");
    bool bracketed = server[0] == '[';
    const char *host = bracketed ? server + 1 : server;
    size_t length = strspn(host, HOST_LETTERS);
    const char *colon = strchr(host, ':');

    if (length == 0 || host[0] == '-' || strcmp(host + length, bracketed ? "]" : "") != 0)
        return berth->fail(
            call, BERTH_FAILED | BERTH_INVALID,
            "server must be a host name or an address, not \"%s\"; the path goes in export",
            server);
    if (colon != NULL && colon == strrchr(host, ':'))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "server takes no port; write mount_options = [ \"port=%s\" ]",
                           colon + 1);
    return BERTH_DONE;
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    uint32_t mounted = 0;
    berth_status status = berth->is_mounted(call, request->target, &mounted);

    (void)self;
    if (status != BERTH_DONE || mounted)
        return status;
    return export_mount(call, request->volume, export_of(request->volume), request->target);
}

/* A server that squashes root may refuse it even a look, and has then answered all the same. */
static uint32_t health_of(const char *target)
{
    switch (probe_within(target, PROBE_MS)) {
    case 0:
    case EACCES:
        return BERTH_HEALTHY;
    case ESTALE:
    case ENOENT:
        return BERTH_STALE;
    default:
        return BERTH_UNREACHABLE;
    }
}

static berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                              const struct berth_request *request)
{
    /* A process with dirty pages lets go only at the second force. */
    static const int ways[] = {0, MNT_FORCE, MNT_FORCE, MNT_DETACH};
    uint32_t mounted = 0;
    berth_status status = berth->is_mounted(call, request->target, &mounted);

    (void)self;
    if (status != BERTH_DONE || !mounted)
        return status;
    if (health_of(request->target) == BERTH_HEALTHY)
        return berth->unmount(call, request->target, 0);

    /* The last unmount of a dead server does not return, but the mount is gone by then. */
    int error = 0;
    for (size_t i = 0; i < sizeof ways / sizeof *ways && status == BERTH_DONE && mounted; i++) {
        error = unmount_within(request->target, ways[i], DEAD_UNMOUNT_MS);
        status = berth->is_mounted(call, request->target, &mounted);
    }
    if (status != BERTH_DONE || !mounted)
        return status;
    return berth->fail_errno(call, error, "cannot unmount %s", request->target);
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter nfs = {
        .size = sizeof nfs,
        .attributes = BERTH_MOUNTER_SELINUX,
        .set_up = set_up,
        .tear_down = tear_down,
    };

    (void)call;
    (void)volume;
    *mounter = &nfs;
    return BERTH_DONE;
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    const char *server = berth->text(request->volume->params, "server");
    uint32_t health = health_of(request->target);

    if (health == BERTH_STALE)
        berth->health(call, health, "%s no longer knows the folder that was mounted", server);
    else if (health == BERTH_UNREACHABLE)
        berth->health(call, health, "%s does not answer", server);
    return BERTH_DONE;
}

/* Under another name first, so that a crash never leaves a root with the wrong owner. */
static berth_status make_folder(berth_call *call, int export, const struct berth_volume *volume)
{
    const char *draft = berth->print(call, ".berth-%s", volume->tag);
    mode_t mode = volume->root_mode == BERTH_UNSET ? FOLDER_MODE : volume->root_mode;
    bool owned = volume->root_uid != BERTH_UNSET || volume->root_gid != BERTH_UNSET;
    const char *verb = "set the owner of";

    if (mkdirat(export, draft, 0700) < 0 && errno != EEXIST)
        return berth->fail_errno(call, errno, "cannot make a folder in %s", export_of(volume));

    int folder = openat(export, draft, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool done = folder >= 0 && (!owned || fchown(folder, volume->root_uid, volume->root_gid) == 0);
    if (done) {
        verb = "finish";
        done = fchmod(folder, mode) == 0 && renameat(export, draft, export, volume->name) == 0;
    }
    int error = errno;
    if (folder >= 0)
        close(folder);
    if (done)
        return BERTH_DONE;

    berth_status status =
        berth->fail_errno(call, error, "cannot %s %s/%s (does the server squash root?)", verb,
                          export_of(volume), volume->name);
    return unlinkat(export, draft, AT_REMOVEDIR) == 0 ? status : BERTH_UNCERTAIN;
}

static berth_status provision(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    SCOPED_PLACE(place);
    struct stat found;

    place.path = export_of(volume);
    place.name = volume->name;
    berth_status status = export_visit(call, request, place.path, &place.folder);
    if (status == BERTH_DONE)
        status = place_follow_alias(call, &place);
    if (status != BERTH_DONE)
        return status;

    const char *path = place_path(call, &place);
    bool existed = fstatat(place.folder, place.name, &found, AT_SYMLINK_NOFOLLOW) == 0;
    if (!existed)
        status = errno == ENOENT ? make_folder(call, place.folder, volume)
                                 : berth->fail_errno(call, errno, "cannot reach %s", path);
    else if (!S_ISDIR(found.st_mode))
        status = berth->fail(call, BERTH_FAILED | BERTH_EXISTS, "%s is there, and is not a folder",
                             path);
    berth->set_text(call, "server", berth->text(volume->params, "server"));
    berth->set_text(call, "export", path);
    berth->set_number(call, BERTH_KEY_BYTES, volume->bytes);
    berth->set_number(call, BERTH_KEY_EXISTED, existed);
    return status;
}

static berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(place);

    if (!(request->volume->flags & BERTH_VOLUME_PROVISIONED))
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "%s was not provisioned, so it is never deleted",
                           export_of(request->volume));
    berth_status status = export_visit_parent(call, request, export_of(request->volume), &place);
    return status == BERTH_DONE ? place_remove(call, &place) : status;
}

static berth_status recycle(berth_call *call, const struct berth_request *request)
{
    const char *export = export_of(request->volume);
    SCOPED_PLACE(place);

    place.name = ".";
    berth_status status = request->volume->flags & BERTH_VOLUME_PROVISIONED
                              ? export_visit_parent(call, request, export, &place)
                              : export_visit(call, request, export, &place.folder);
    if (status != BERTH_DONE)
        return status;

    SCOPED_FD int folder = openat(place.folder, place.name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder >= 0 ? berth->empty_tree(call, folder)
                       : berth->fail_errno(call, errno, "cannot open %s", export);
}

static berth_status pool_usage(berth_call *call, const struct berth_request *request,
                               struct berth_pool *pool)
{
    const struct berth_volume *volume = request->volume;
    const char *export = (volume->flags & BERTH_VOLUME_PROVISIONED) != 0
                             ? path_parent(call, export_of(volume))
                             : export_of(volume);
    const char *name = berth->print(call, "%s:%s", berth->text(volume->params, "server"), export);
    SCOPED_FD int root = -1;
    berth_status status = export_visit(call, request, export, &root);

    if (status == BERTH_DONE)
        status = pool_measure(call, root, name, pool);
    /* The device number of a mount that lasts for one call says nothing. */
    berth->set_text(call, BERTH_KEY_ID, name);
    pool->flags = BERTH_POOL_THIN;
    return status;
}

static const struct berth_param settings[] = {
    BERTH_PARAM("mount_timeout", BERTH_DURATION, 0, "30s", "how long one try to mount may take"),
    BERTH_RECYCLE_SETTINGS("300s"),
    BERTH_PARAMS_END,
};

static const struct berth_param class_params[] = {
    BERTH_PARAM("server", BERTH_TEXT, BERTH_REQUIRED | BERTH_CHANGEABLE, NULL,
                "a host name or address"),
    BERTH_PARAM("export", BERTH_PATH, BERTH_REQUIRED, NULL, "the export that holds the volumes"),
    BERTH_PARAMS_END,
};

static const struct berth_param volume_params[] = {
    BERTH_PARAM("server", BERTH_TEXT, BERTH_REQUIRED, NULL, "a host name or address"),
    BERTH_PARAM("export", BERTH_PATH, BERTH_REQUIRED, NULL, "the path on the server"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PROCESS,
    .flags = BERTH_DRIVER_NETWORK | BERTH_DRIVER_MOUNT_OPTIONS,
    .access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD | BERTH_MANY_READERS | BERTH_MANY_NODES,
    .name = "nfs",
    .version = PACKAGE_VERSION,
    .summary = "an export of an NFS server",
    .settings = settings,
    .class_params = class_params,
    .volume_params = volume_params,
    .can_support = can_support,
    .new_mounter = new_mounter,
    .provision = provision,
    .delete_volume = delete_volume,
    .recycle = recycle,
    .check_health = check_health,
    SNAPSHOT_CALLBACKS,
    .pool_usage = pool_usage,
};

BERTH_DRIVER(driver)
