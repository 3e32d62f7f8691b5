/* SPDX-License-Identifier: MIT */
/* What the controller does for volumes that exist: growth, changes of parameters, and capacity. */
#include "storage.h"

#include "fields.h"
#include "node.h"

static berth_status expand_at_controller(Plugin *plugin)
{
    Csi__V1__ControllerExpandVolumeRequest request =
        CSI__V1__CONTROLLER_EXPAND_VOLUME_REQUEST__INIT;
    Csi__V1__CapacityRange range = CSI__V1__CAPACITY_RANGE__INIT;
    uint64_t wanted = plugin->volume->bytes;

    request.volume_id = volume_id_of(plugin->volume);
    range.required_bytes = (int64_t)wanted;
    request.capacity_range = &range;

    berth_status status = field_make_capability(plugin, &request.volume_capability);
    if (status == BERTH_DONE)
        status = plugin_call(plugin, SERVICE_CONTROLLER, "ControllerExpandVolume", CHANGES,
                             &request.base);
    if (status != BERTH_DONE)
        return status;

    uint64_t bytes = as_bytes(RESPONSE(plugin, ControllerExpandVolume)->capacity_bytes);
    if (bytes != 0 && bytes < wanted) {
        plugin_lacks(plugin, "answered ControllerExpandVolume with less than was asked for");
        return BERTH_UNCERTAIN;
    }
    berth->set_number(plugin->call, BERTH_KEY_BYTES, bytes != 0 ? bytes : wanted);
    return BERTH_DONE;
}

berth_status expand(berth_call *call, const struct berth_request *request)
{
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    berth_status status = plugin_learn(&plugin, SERVICE_CONTROLLER);

    if (status != BERTH_DONE)
        return status;
    if (CONTROLLER_CAN(&plugin, EXPAND_VOLUME)) {
        if (!plugin.expands_offline || berth->text(request->facts, FACT_PUBLISHED) == NULL)
            return expand_at_controller(&plugin);
        return plugin_lacks(&plugin, "grows only a volume that is down; `berthctl stop` it, wait "
                                     "until it has grown, and `berthctl start` it");
    }
    status = plugin_learn(&plugin, SERVICE_NODE);
    if (status != BERTH_DONE)
        return status;
    if (!NODE_CAN(&plugin, EXPAND_VOLUME))
        return plugin_lacks(&plugin, "cannot grow volumes; put the size back");
    /* This plugin does all of it on the node, in refresh_device. */
    berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes);
    return BERTH_DONE;
}

berth_status modify(berth_call *call, const struct berth_request *request)
{
    const berth_values *wanted = berth->map(request->volume->params, "mutable_parameters");
    Csi__V1__ControllerModifyVolumeRequest change = CSI__V1__CONTROLLER_MODIFY_VOLUME_REQUEST__INIT;

    /* CSI cannot take a parameter back, and refuses a call without any. */
    if (berth->key(wanted, 0) == NULL)
        return BERTH_DONE;

    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    berth_status status = plugin_learn(&plugin, SERVICE_CONTROLLER);
    if (status != BERTH_DONE)
        return status;
    if (!CONTROLLER_CAN(&plugin, MODIFY_VOLUME))
        return plugin_lacks(&plugin, "cannot modify volumes; remove mutable_parameters");
    change.volume_id = volume_id_of(request->volume);
    status = field_set_map(&plugin, &change.base, "mutable_parameters", wanted);
    return status == BERTH_DONE ? plugin_call(&plugin, SERVICE_CONTROLLER, "ControllerModifyVolume",
                                              CHANGES, &change.base)
                                : status;
}

/* CSI has no pools, but gives a capacity for each set of parameters. */
static const char *pool_name(const Plugin *plugin)
{
    const berth_values *parameters = berth->map(plugin->volume->params, "parameters");
    const char *name = plugin_socket(plugin->volume, SERVICE_CONTROLLER);
    const char *key = NULL;

    for (uint32_t i = 0; (key = berth->key(parameters, i)) != NULL; i++)
        name = berth->print(plugin->call, "%s%s%s=%s", name, i == 0 ? "?" : "&", key,
                            berth->text(parameters, key));
    return name;
}

berth_status pool_usage(berth_call *call, const struct berth_request *request,
                        struct berth_pool *pool)
{
    Csi__V1__GetCapacityRequest question = CSI__V1__GET_CAPACITY_REQUEST__INIT;
    const Csi__V1__NodeGetInfoResponse *node = NULL;
    AUTO_PLUGIN plugin = plugin_open(call, request->volume);
    berth_status status = plugin_learn(&plugin, SERVICE_CONTROLLER);

    if (status != BERTH_DONE)
        return status;
    if (!CONTROLLER_CAN(&plugin, GET_CAPACITY))
        return plugin_lacks(&plugin, "does not tell its capacity");
    if (PLUGIN_HAS(&plugin, VOLUME_ACCESSIBILITY_CONSTRAINTS))
        status = plugin_node(&plugin, &node);
    question.accessible_topology = node != NULL ? node->accessible_topology : NULL;
    if (status == BERTH_DONE)
        status = field_set_param(&plugin, &question.base, "parameters", "parameters");
    if (status == BERTH_DONE)
        status = plugin_call(&plugin, SERVICE_CONTROLLER, "GetCapacity", LOOKS, &question.base);
    if (status != BERTH_DONE)
        return status;
    /* CSI tells only what is free. */
    pool->capacity = pool->available = as_bytes(RESPONSE(&plugin, GetCapacity)->available_capacity);
    berth->set_text(call, BERTH_KEY_POOL, pool_name(&plugin));
    return BERTH_DONE;
}
