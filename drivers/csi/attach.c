/* SPDX-License-Identifier: MIT */
#include "attach.h"

#include "fields.h"

#define FACT_NODE_ID "node_id"

berth_status identify_node(berth_call *call, const struct berth_request *request)
{
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    const Csi__V1__NodeGetInfoResponse *node = NULL;

    /* What was attached is detached by the same id, even if the node's plugin is down by then. */
    if (berth->text(request->facts, FACT_NODE_ID) != NULL) {
        berth->set_text(call, FACT_NODE_ID, berth->text(request->facts, FACT_NODE_ID));
        return BERTH_DONE;
    }

    berth_status status = plugin_node(&plugin, &node);
    if (status == BERTH_DONE && node->node_id[0] != '\0')
        berth->set_text(call, FACT_NODE_ID, node->node_id);
    /* Only a plugin that attaches must have this call. */
    return plugin_said(&plugin, GRPC_UNIMPLEMENTED) ? BERTH_DONE : status;
}

/* `node_id` becomes NULL if the plugin does not attach. An empty one would mean every node. */
static berth_status find_node(Plugin *plugin, const struct berth_request *request, char **node_id)
{
    berth_status status = plugin_learn(plugin, SERVICE_CONTROLLER);

    *node_id = NULL;
    if (status != BERTH_DONE || !CONTROLLER_CAN(plugin, PUBLISH_UNPUBLISH_VOLUME))
        return status;
    *node_id = as_field(berth->text(request->facts, FACT_NODE_ID));
    return *node_id != NULL
               ? BERTH_DONE
               : plugin_lacks(plugin, "attaches volumes, but gave no id for this node");
}

berth_status attach(const struct berth_attacher *self, berth_call *call,
                    const struct berth_request *request)
{
    Csi__V1__ControllerPublishVolumeRequest publish =
        CSI__V1__CONTROLLER_PUBLISH_VOLUME_REQUEST__INIT;
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    berth_status status = find_node(&plugin, request, &publish.node_id);

    (void)self;
    if (status != BERTH_DONE || publish.node_id == NULL)
        return status;
    publish.volume_id = volume_id_of(request->volume);
    publish.readonly = (request->volume->flags & BERTH_VOLUME_READ_ONLY) != 0 &&
                       CONTROLLER_CAN(&plugin, PUBLISH_READONLY);
    status = field_make_capability(&plugin, &publish.volume_capability);
    if (status == BERTH_DONE)
        status = field_set_param(&plugin, &publish.base, "volume_context", "context");
    if (status == BERTH_DONE)
        status = plugin_call(&plugin, SERVICE_CONTROLLER, "ControllerPublishVolume", CHANGES,
                             &publish.base);
    if (status == BERTH_DONE)
        field_give_map(call, plugin.last.response, "publish_context", FACT_PUBLISH_CONTEXT);
    return status;
}

static bool is_gone(Plugin *plugin)
{
    Csi__V1__ValidateVolumeCapabilitiesRequest question =
        CSI__V1__VALIDATE_VOLUME_CAPABILITIES_REQUEST__INIT;
    Csi__V1__VolumeCapability *capability = NULL;

    question.volume_id = volume_id_of(plugin->volume);
    question.n_volume_capabilities = 1;
    question.volume_capabilities = &capability;
    return field_make_capability(plugin, &capability) == BERTH_DONE &&
           plugin_call(plugin, SERVICE_CONTROLLER, "ValidateVolumeCapabilities", LOOKS,
                       &question.base) != BERTH_DONE &&
           plugin_said(plugin, GRPC_NOT_FOUND);
}

berth_status detach(const struct berth_attacher *self, berth_call *call,
                    const struct berth_request *request)
{
    Csi__V1__ControllerUnpublishVolumeRequest unpublish =
        CSI__V1__CONTROLLER_UNPUBLISH_VOLUME_REQUEST__INIT;
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    berth_status status = find_node(&plugin, request, &unpublish.node_id);

    (void)self;
    if (status != BERTH_DONE || unpublish.node_id == NULL)
        return status;
    unpublish.volume_id = volume_id_of(request->volume);
    status = plugin_call(&plugin, SERVICE_CONTROLLER, "ControllerUnpublishVolume", CHANGES,
                         &unpublish.base);
    if (!plugin_said(&plugin, GRPC_NOT_FOUND))
        return status;
    /* The code is also for a node that the plugin has lost, and which may still have the volume. */
    return is_gone(&plugin) ? BERTH_DONE : BERTH_OUTCOME(status);
}
