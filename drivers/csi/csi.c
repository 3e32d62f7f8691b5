/* SPDX-License-Identifier: MIT */
/*
 * csi: the volumes of any plugin that speaks the Container Storage Interface at a unix socket.
 *
 *   provision, delete_volume   CreateVolume, DeleteVolume
 *   attach, detach             ControllerPublishVolume, ControllerUnpublishVolume
 *   set_up, or open_device     NodeStageVolume and NodePublishVolume
 *   expand, refresh_device     ControllerExpandVolume, NodeExpandVolume
 *
 * The table has every callback, and each asks the plugin what it can do.
 */
#include "../lib/bundled.h"
#include "../lib/callbacks.h"
#include "attach.h"
#include "fields.h"
#include "node.h"
#include "storage.h"

#include <string.h>
#include <sys/un.h>

static berth_status check_socket(berth_call *call, const struct berth_volume *volume,
                                 Service service, const char *key)
{
    const char *path = plugin_socket(volume, service);
    const size_t longest = sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1;

    if (path[0] != '/')
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "%s must be a unix socket, like \"/run/csi/csi.sock\" or "
                           "\"unix:///run/csi/csi.sock\", not \"%s\"",
                           key, berth->text(volume->params, key));
    if (strlen(path) > longest)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "%s is longer than the %zu bytes that a socket's path may have", key,
                           longest);
    return BERTH_DONE;
}

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    berth_status status = check_socket(call, volume, SERVICE_NODE, "socket");

    if (status == BERTH_DONE)
        status = check_socket(call, volume, SERVICE_CONTROLLER, "controller_socket");
    if (status == BERTH_DONE && volume_id_of(volume) != NULL && volume_id_of(volume)[0] == '\0')
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "volume_id must not be empty");
    return status;
}

static berth_status volume_id(berth_call *call, const struct berth_volume *volume)
{
    berth->set_text(
        call, BERTH_KEY_ID,
        berth->print(call, "%s:%s", plugin_socket(volume, SERVICE_NODE), volume_id_of(volume)));
    return BERTH_DONE;
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter shared = {sizeof shared, 0, set_up, tear_down, NULL};
    static const struct berth_mounter own = {sizeof own, BERTH_MOUNTER_MANAGED, set_up, tear_down,
                                             NULL};

    (void)call;
    /* As in Kubernetes, fs_group leaves the files of a volume for many nodes alone. */
    *mounter = (volume->access & (BERTH_ONE_NODE | BERTH_ONE_WORKLOAD)) != 0 ? &own : &shared;
    return BERTH_DONE;
}

static berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    static const struct berth_attacher for_filesystem = {
        .size = sizeof for_filesystem,
        .attach = attach,
        .detach = detach,
        .refresh_device = refresh_device,
    };
    static const struct berth_attacher for_device = {
        .size = sizeof for_device,
        .attach = attach,
        .detach = detach,
        .open_device = open_device,
        .refresh_device = refresh_device,
        .close_device = close_device,
    };

    (void)call;
    *attacher = (volume->flags & BERTH_VOLUME_BLOCK) != 0 ? &for_device : &for_filesystem;
    return BERTH_DONE;
}

/* clang-format off */
#define SHARED_PARAMS(followed, modified) \
    BERTH_PARAM("socket", BERTH_TEXT, BERTH_REQUIRED | (followed), NULL, "the plugin's socket"), \
    BERTH_PARAM("controller_socket", BERTH_TEXT, followed, NULL, \
                "its controller's socket, if that is another"), \
    BERTH_PARAM("secrets_file", BERTH_SECRET_FILE, followed, NULL, \
                "its secrets, as KEY=VALUE lines or JSON"), \
    BERTH_PARAM("parameters", BERTH_MAP, 0, NULL, "for making a volume, as in a StorageClass"), \
    BERTH_PARAM("mutable_parameters", BERTH_MAP, modified, NULL, \
                "those that can change, as in a VolumeAttributesClass"), \
    BERTH_PARAM("snapshot_parameters", BERTH_MAP, followed, NULL, \
                "for taking a snapshot, as in a VolumeSnapshotClass")
/* clang-format on */

/* Berth gives a snapshot hours, which a plugin that hangs must not use up. */
static const struct berth_param settings[] = {
    BERTH_PARAM("call_timeout", BERTH_DURATION, 0, "10m", "the longest wait for one answer"),
    BERTH_PARAMS_END,
};

static const struct berth_param class_params[] = {
    SHARED_PARAMS(BERTH_CHANGEABLE, BERTH_CHANGEABLE),
    BERTH_PARAMS_END,
};

static const struct berth_param volume_params[] = {
    BERTH_PARAM("volume_id", BERTH_TEXT, BERTH_REQUIRED, NULL, "the plugin's id of the volume"),
    BERTH_PARAM("context", BERTH_MAP, 0, NULL, "what else the plugin needs to know of it"),
    SHARED_PARAMS(0, BERTH_MODIFIABLE),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    /* A call looks at what the plugin has mounted, which may hang with its server. */
    .threads = BERTH_THREADS_PROCESS,
    .flags = BERTH_DRIVER_NETWORK | BERTH_DRIVER_MOUNT_OPTIONS | BERTH_DRIVER_ENFORCES_SIZE |
             BERTH_DRIVER_FORMATS | BERTH_DRIVER_BLOCK | BERTH_DRIVER_YIELDS,
    .access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD | BERTH_MANY_READERS | BERTH_MANY_NODES,
    .name = "csi",
    .version = PACKAGE_VERSION,
    .summary = "the volumes of a CSI plugin",
    .settings = settings,
    .class_params = class_params,
    .volume_params = volume_params,
    .can_support = can_support,
    .volume_id = volume_id,
    .new_mounter = new_mounter,
    .new_attacher = new_attacher,
    .identify_node = identify_node,
    .provision = provision,
    .delete_volume = delete_volume,
    .expand = expand,
    .modify = modify,
    .usage = usage,
    .check_health = check_health,
    .pool_usage = pool_usage,
    .estimate_snapshot = estimate_snapshot,
    .create_snapshot = create_snapshot,
    .finish_snapshot = finish_snapshot,
    .delete_snapshot = delete_snapshot,
    .clone_snapshot = clone_snapshot,
};

BERTH_DRIVER(driver)
