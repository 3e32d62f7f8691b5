/* SPDX-License-Identifier: MIT */
/* CSI's Node service: its table, and the calls that only look. */
#include "front/csi/arguments.h"
#include "front/csi/control.h"
#include "front/csi/responses.h"
#include "front/csi/target.h"

#define OFFER(name) CSI__V1__NODE_SERVICE_CAPABILITY__RPC__TYPE__##name

static bool get_capabilities(GrpcCall *call)
{
    static const Csi__V1__NodeServiceCapability__RPC__Type offers[] = {
        OFFER(GET_VOLUME_STATS),         OFFER(EXPAND_VOLUME),      OFFER(VOLUME_CONDITION),
        OFFER(SINGLE_NODE_MULTI_WRITER), OFFER(VOLUME_MOUNT_GROUP),
    };
    Csi__V1__NodeGetCapabilitiesResponse response = CSI__V1__NODE_GET_CAPABILITIES_RESPONSE__INIT;
    g_autoptr(Arena) arena = arena_new();

    response.capabilities = arena_list(arena, G_N_ELEMENTS(offers));
    for (size_t i = 0; i < G_N_ELEMENTS(offers); i++) {
        Csi__V1__NodeServiceCapability *offer =
            arena_message(arena, &csi__v1__node_service_capability__descriptor);

        offer->type_case = CSI__V1__NODE_SERVICE_CAPABILITY__TYPE_RPC;
        offer->rpc = arena_message(arena, &csi__v1__node_service_capability__rpc__descriptor);
        offer->rpc->type = offers[i];
        response.capabilities[response.n_capabilities++] = offer;
    }
    return grpc_reply(call, &response.base);
}

static bool get_info(GrpcCall *call)
{
    Csi__V1__NodeGetInfoResponse response = CSI__V1__NODE_GET_INFO_RESPONSE__INIT;
    g_autoptr(Arena) arena = arena_new();

    response.node_id = (char *)plugin_of(call)->node_id;
    response.accessible_topology = describe_topology(arena, plugin_of(call));
    return grpc_reply(call, &response.base);
}

static Csi__V1__VolumeUsage *describe_usage(Arena *arena, Csi__V1__VolumeUsage__Unit unit,
                                            uint64_t total, uint64_t used, uint64_t available)
{
    Csi__V1__VolumeUsage *usage = arena_message(arena, &csi__v1__volume_usage__descriptor);

    usage->unit = unit;
    usage->total = (int64_t)total;
    usage->used = (int64_t)used;
    usage->available = (int64_t)available;
    return usage;
}

static bool get_volume_stats(GrpcCall *call)
{
    const Csi__V1__NodeGetVolumeStatsRequest *request = grpc_request(call);
    Csi__V1__NodeGetVolumeStatsResponse response = CSI__V1__NODE_GET_VOLUME_STATS_RESPONSE__INIT;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(json_t) volume = NULL;

    if (!require(call, "volume_id", request->volume_id) ||
        !require(call, "volume_path", request->volume_path))
        return false;

    g_autoptr(json_t) source = find_source(call, request->volume_id);
    if (source == NULL || !check_published(call, source, request->volume_path) ||
        !find_volume_of(call, source, &volume))
        return false;

    /* A device has only its size, and so has a filesystem that could not be measured. */
    const json_t *usage = json_object_get(volume, "usage");
    uint64_t total = json_is_object(usage) ? get_number(usage, "capacity") : capacity_of(source);
    uint64_t inodes = get_number(usage, "inodes");
    uint64_t inodes_used = MIN(get_number(usage, "inodes_used"), inodes);
    Csi__V1__VolumeUsage *usages[] = {
        describe_usage(arena, CSI__V1__VOLUME_USAGE__UNIT__BYTES, total, get_number(usage, "used"),
                       get_number(usage, "available")),
        describe_usage(arena, CSI__V1__VOLUME_USAGE__UNIT__INODES, inodes, inodes_used,
                       inodes - inodes_used),
    };
    response.usage = usages;
    response.n_usage = inodes > 0 ? 2 : 1;
    response.volume_condition = describe_condition(arena, source, volume);
    return grpc_reply(call, &response.base);
}

const GrpcMethod node_methods[] = {
    {"NodePublishVolume", publish_volume},
    {"NodeUnpublishVolume", unpublish_volume},
    {"NodeGetVolumeStats", get_volume_stats},
    {"NodeExpandVolume", node_expand_volume},
    {"NodeGetCapabilities", get_capabilities},
    {"NodeGetInfo", get_info},
    {0},
};
