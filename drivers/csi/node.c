/* SPDX-License-Identifier: MIT */
#include "node.h"

#include "fields.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

Paths node_paths(berth_call *call, const struct berth_request *request)
{
    const char *scratch = berth->print(call, "%s" BERTH_SCRATCH_SUFFIX, request->target);
    bool raw = (request->volume->flags & BERTH_VOLUME_BLOCK) != 0;

    return (Paths){scratch, berth->print(call, "%s/staging", scratch),
                   raw ? berth->print(call, "%s/device", scratch) : request->target};
}

berth_status node_remove(const Plugin *plugin, const char *path)
{
    if (remove(path) == 0 || errno == ENOENT)
        return BERTH_DONE;
    return plugin_outcome(plugin, berth->fail_errno(plugin->call, errno, "cannot remove %s", path));
}

static berth_status set_contexts(Plugin *plugin, const berth_values *facts,
                                 ProtobufCMessage *request)
{
    berth_status status = field_set_param(plugin, request, "volume_context", "context");

    return status == BERTH_DONE ? field_set_map(plugin, request, "publish_context",
                                                berth->map(facts, FACT_PUBLISH_CONTEXT))
                                : status;
}

static berth_status stage(Plugin *plugin, const berth_values *facts, const Paths *paths)
{
    Csi__V1__NodeStageVolumeRequest request = CSI__V1__NODE_STAGE_VOLUME_REQUEST__INIT;

    request.volume_id = volume_id_of(plugin->volume);
    request.staging_target_path = as_field(paths->staged);

    berth_status status = field_make_capability(plugin, &request.volume_capability);
    if (status == BERTH_DONE)
        status = set_contexts(plugin, facts, &request.base);
    if (status != BERTH_DONE)
        return status;

    bool made = mkdir(paths->staged, 0750) == 0;
    if (!made && errno != EEXIST)
        return BERTH_OUTCOME(
            berth->fail_errno(plugin->call, errno, "cannot make %s", paths->staged));
    status = plugin_call(plugin, SERVICE_NODE, "NodeStageVolume", CHANGES, &request.base);
    if (status == BERTH_DONE)
        berth->set_text(plugin->call, FACT_STAGED, paths->staged);
    else if (made && BERTH_OUTCOME(status) != BERTH_UNCERTAIN && remove(paths->staged) < 0)
        return BERTH_UNCERTAIN | BERTH_REASON(status); /* the plugin has left something there */
    return status;
}

/* A plugin may refuse after it has mounted. Berth must not forget that mount. */
static berth_status check_nothing_mounted(const Plugin *plugin, const char *path,
                                          berth_status status)
{
    uint32_t mounted = 0;

    if (berth->is_mounted(plugin->call, path, &mounted) == BERTH_DONE && !mounted)
        return status;
    return BERTH_UNCERTAIN | BERTH_REASON(status);
}

static berth_status publish(Plugin *plugin, const berth_values *facts, const Paths *paths)
{
    Csi__V1__NodePublishVolumeRequest request = CSI__V1__NODE_PUBLISH_VOLUME_REQUEST__INIT;
    berth_status status = plugin_learn(plugin, SERVICE_NODE);

    if (status == BERTH_DONE && NODE_CAN(plugin, STAGE_UNSTAGE_VOLUME)) {
        request.staging_target_path = as_field(paths->staged);
        status = stage(plugin, facts, paths);
    }
    request.volume_id = volume_id_of(plugin->volume);
    request.target_path = as_field(paths->published);
    request.readonly = (plugin->volume->flags & BERTH_VOLUME_READ_ONLY) != 0;
    if (status == BERTH_DONE)
        status = field_make_capability(plugin, &request.volume_capability);
    if (status == BERTH_DONE)
        status = set_contexts(plugin, facts, &request.base);
    if (status != BERTH_DONE)
        return status;
    status = plugin_call(plugin, SERVICE_NODE, "NodePublishVolume", CHANGES, &request.base);
    if (status != BERTH_DONE)
        return check_nothing_mounted(plugin, paths->published, status);
    berth->set_text(plugin->call, FACT_PUBLISHED, paths->published);
    return BERTH_DONE;
}

berth_status node_publish(Plugin *plugin, const berth_values *facts, const Paths *paths)
{
    const char *scratch = paths->scratch;
    const char *parent =
        berth->print(plugin->call, "%.*s", (int)(strrchr(scratch, '/') - scratch), scratch);

    if ((mkdir(parent, 0755) < 0 && errno != EEXIST) ||
        (mkdir(scratch, 0700) < 0 && errno != EEXIST))
        return BERTH_OUTCOME(berth->fail_errno(plugin->call, errno, "cannot make %s", scratch));

    berth_status status = publish(plugin, facts, paths);
    if (status == BERTH_DONE || (BERTH_OUTCOME(status) != BERTH_UNCERTAIN && remove(scratch) == 0))
        return status;
    return BERTH_UNCERTAIN | BERTH_REASON(status);
}

/* Makes a call that is to unmount `path`, and sees to it that it has. */
static berth_status undo(Plugin *plugin, const char *method, ProtobufCMessage *request,
                         const char *path)
{
    berth_status status = plugin_call(plugin, SERVICE_NODE, method, CHANGES, request);
    uint32_t mounted = 0;

    /* A plugin that no longer knows the volume will never unmount it. */
    if (plugin_said(plugin, GRPC_NOT_FOUND))
        status = berth->unmount(plugin->call, path, 0);
    else if (plugin_said(plugin, GRPC_FAILED_PRECONDITION))
        status = BERTH_TRY_AGAIN | BERTH_IN_USE; /* it is busy, which should pass */
    if (status == BERTH_DONE)
        status = berth->is_mounted(plugin->call, path, &mounted);
    if (status != BERTH_DONE)
        return plugin_outcome(plugin, status);
    if (mounted)
        return berth->fail(plugin->call, BERTH_UNCERTAIN | BERTH_IN_USE,
                           "the CSI plugin at %s says that %s is done, but %s is still mounted",
                           plugin_socket(plugin->volume, SERVICE_NODE), method, path);
    return node_remove(plugin, path);
}

berth_status node_unpublish(Plugin *plugin, const Paths *paths)
{
    Csi__V1__NodeUnpublishVolumeRequest unpublish = CSI__V1__NODE_UNPUBLISH_VOLUME_REQUEST__INIT;
    Csi__V1__NodeUnstageVolumeRequest unstage = CSI__V1__NODE_UNSTAGE_VOLUME_REQUEST__INIT;
    berth_status status = plugin_learn(plugin, SERVICE_NODE);

    unpublish.volume_id = unstage.volume_id = volume_id_of(plugin->volume);
    unpublish.target_path = as_field(paths->published);
    unstage.staging_target_path = as_field(paths->staged);
    if (status == BERTH_DONE)
        status = undo(plugin, "NodeUnpublishVolume", &unpublish.base, paths->published);
    if (status == BERTH_DONE && NODE_CAN(plugin, STAGE_UNSTAGE_VOLUME))
        status = undo(plugin, "NodeUnstageVolume", &unstage.base, paths->staged);
    return status == BERTH_DONE ? node_remove(plugin, paths->scratch) : status;
}

berth_status refresh_device(const struct berth_attacher *self, berth_call *call,
                            const struct berth_request *request)
{
    Csi__V1__NodeExpandVolumeRequest growth = CSI__V1__NODE_EXPAND_VOLUME_REQUEST__INIT;
    Csi__V1__CapacityRange range = CSI__V1__CAPACITY_RANGE__INIT;
    const char *staged = berth->text(request->facts, FACT_STAGED);
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    berth_status status = plugin_learn(&plugin, SERVICE_NODE);

    (void)self;
    growth.volume_path = as_field(berth->text(request->facts, FACT_PUBLISHED));
    if (status != BERTH_DONE || !NODE_CAN(&plugin, EXPAND_VOLUME) || growth.volume_path == NULL)
        return status;
    growth.volume_id = volume_id_of(request->volume);
    growth.staging_target_path = as_field(staged != NULL ? staged : "");
    range.required_bytes = (int64_t)request->volume->bytes;
    growth.capacity_range = &range;
    status = field_make_capability(&plugin, &growth.volume_capability);
    return status == BERTH_DONE
               ? plugin_call(&plugin, SERVICE_NODE, "NodeExpandVolume", CHANGES, &growth.base)
               : status;
}
