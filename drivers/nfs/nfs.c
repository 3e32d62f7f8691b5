/* SPDX-License-Identifier: MIT */
/* nfs: an export of an NFS server, or a folder on one for each claim. */
#include "../lib/remote/remote.h"

#include <string.h>

/* mount.nfs tells of each version that it tried, so the most telling cause comes first. */
static const Cause causes[] = {
    {"No such file or directory", BERTH_FAILED | BERTH_NOT_FOUND,
     "no such export, or none for this machine"},
    {"access denied", BERTH_FAILED | BERTH_DENIED,
     "access denied: the server does not export it to this machine, or has no such export"},
    {"Operation not permitted", BERTH_FAILED | BERTH_DENIED,
     "access denied: the server does not export it to this machine"},
    {"Connection refused", BERTH_TRY_AGAIN,
     "the connection was refused; is the NFS server running?"},
    {"timed out", BERTH_TRY_AGAIN, "the server is unreachable"},
    {"No route to host", BERTH_TRY_AGAIN, "the server is unreachable"},
    {"Network is unreachable", BERTH_TRY_AGAIN, "the server is unreachable"},
    {"rpc.statd is not running", BERTH_TRY_AGAIN,
     "version 3 needs rpc.statd on this machine, and it is not running; start rpc-statd.service, "
     "or add nolock to mount_options"},
    {"not supported", BERTH_FAILED | BERTH_UNSUPPORTED,
     "the server does not offer that version or transport, or its NFS service is not running"},
    {"incorrect mount option", BERTH_FAILED | BERTH_INVALID, "one of mount_options is not valid"},
    {"No such device", BERTH_FAILED | BERTH_UNSUPPORTED, "this kernel has no NFS client"},
    {NULL, 0, NULL},
};

static const char *path_of(berth_call *call, const struct berth_volume *volume)
{
    (void)call;
    return berth->text(volume->params, "export");
}

static const char *source_of(berth_call *call, const struct berth_volume *volume, const char *path)
{
    const char *host = remote_host(call, volume);

    return strchr(host, ':') != NULL ? berth->print(call, "[%s]:%s", host, path)
                                     : berth->print(call, "%s:%s", host, path);
}

/*
 * mount.nfs negotiates the version, as mount(2) cannot. Berth does the retrying, so it must not,
 * and least of all in the background. With a cache of its own, a volume can be forced down without
 * failing the I/O of others on the same export.
 */
static berth_status mount_export(berth_call *call, const struct berth_volume *volume,
                                 const char *source, const char *target, Purpose purpose)
{
    const char *access = (volume->flags & BERTH_VOLUME_READ_ONLY) != 0 ? ",ro" : "";
    const char *options = berth->print(call, "nosharecache,%s%sfg,retry=0%s", volume->mount_options,
                                       volume->mount_options[0] != '\0' ? "," : "",
                                       purpose == PURPOSE_VISIT ? ",rw,nolock" : access);
    const char *const arguments[] = {"mount.nfs", source, target, "-nv", "-o", options, NULL};

    return remote_run_mount(call, volume, (struct berth_command){.arguments = arguments});
}

static const char *const server_keys[] = {"server", NULL};

const Protocol protocol = {
    .noun = "export",
    .path_key = "export",
    .inherited_keys = server_keys,
    .server_keys = server_keys,
    .packages = "nfs-common (or nfs-utils)",
    .causes = causes,
    .has_owners = true,
    .squashes_root = true,
    .path_of = path_of,
    .source_of = source_of,
    .mount = mount_export,
};

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    return remote_check_server(call, volume, "the path goes in export");
}

static const struct berth_param settings[] = {
    REMOTE_SETTINGS,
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
    .flags = BERTH_DRIVER_NETWORK | BERTH_DRIVER_MOUNT_OPTIONS,
    .name = "nfs",
    .version = PACKAGE_VERSION,
    .summary = "an export of an NFS server",
    .settings = settings,
    .class_params = class_params,
    .volume_params = volume_params,
    .can_support = can_support,
    REMOTE_DRIVER,
};

BERTH_DRIVER(driver)
