/* SPDX-License-Identifier: MIT */
/* The mounter: the plugin publishes a filesystem at Berth's target, and stages it beside that. */
#include "node.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMORY_ROOT "root_prepared"

/* Returns an errno, or ENOTEMPTY. */
static int check_new(DIR *root)
{
    const struct dirent *entry = NULL;

    for (errno = 0; (entry = readdir(root)) != NULL; errno = 0) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            strcmp(entry->d_name, "lost+found") != 0)
            return ENOTEMPTY;
    }
    return errno;
}

/* CSI cannot ask for the root's owner and mode, so they are set once, while the volume is empty. */
static berth_status prepare_root(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;

    if ((volume->flags & (BERTH_VOLUME_PROVISIONED | BERTH_VOLUME_READ_ONLY)) !=
            BERTH_VOLUME_PROVISIONED ||
        (volume->root_uid & volume->root_gid & volume->root_mode) == BERTH_UNSET ||
        berth->text(volume->memory, MEMORY_ROOT) != NULL)
        return BERTH_DONE;

    DIR *root = opendir(request->target);
    int code = root != NULL ? check_new(root) : errno;
    if (root != NULL && code == 0 &&
        (fchown(dirfd(root), volume->root_uid, volume->root_gid) < 0 ||
         (volume->root_mode != BERTH_UNSET && fchmod(dirfd(root), volume->root_mode) < 0)))
        code = errno;
    if (root != NULL)
        closedir(root);
    if (code != 0 && code != ENOTEMPTY) {
        berth->fail_errno(call, code, "cannot set the owner and mode of its root");
        return BERTH_UNCERTAIN;
    }
    berth->remember(call, MEMORY_ROOT, "yes");
    return BERTH_DONE;
}

berth_status set_up(const struct berth_mounter *self, berth_call *call,
                    const struct berth_request *request)
{
    const Paths paths = node_paths(call, request);
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    uint32_t mounted = 0;
    berth_status status = berth->is_mounted(call, request->target, &mounted);

    (void)self;
    /* In CSI the plugin makes the target. One that finds it there may take it for published. */
    if (status == BERTH_DONE && !mounted)
        status = node_remove(&plugin, request->target);
    if (status == BERTH_DONE)
        status = node_publish(&plugin, request->facts, &paths);
    if (status != BERTH_DONE)
        return status;
    if (berth->is_mounted(call, request->target, &mounted) != BERTH_DONE || !mounted)
        return berth->fail(
            call, BERTH_UNCERTAIN,
            "the CSI plugin at %s says that it has mounted %s, but Berth sees no "
            "mount there; a plugin in a container needs the folder volumes of Berth's run folder "
            "at the same path, with shared propagation",
            plugin_socket(request->volume, SERVICE_NODE), request->target);
    return prepare_root(call, request);
}

berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                       const struct berth_request *request)
{
    const Paths paths = node_paths(call, request);
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);

    (void)self;
    return node_unpublish(&plugin, &paths);
}
