/* SPDX-License-Identifier: MIT */
/*
 * ControllerExpandVolume and NodeExpandVolume. berthd grows the storage and the filesystem in one
 * go, so both do the same, and either is enough.
 */
#include "front/csi/arguments.h"
#include "front/csi/control.h"
#include "front/csi/target.h"

#include <inttypes.h>

static json_t *resize(GrpcCall *call, const char *name, uint64_t size)
{
    g_autoptr(json_t) request = change_request("resize");
    g_autofree char *bytes = g_strdup_printf("%" PRIu64, size);

    put_text(request, "name", name);
    put_text(request, "size", bytes);
    return control_call(call, request);
}

/* Sets `*capacity` to the size afterwards. A repeat waits for the growth that the first began, and
 * a smaller size replaces one that has failed. */
static bool grow(GrpcCall *call, const json_t *source, Range range, int64_t *capacity)
{
    const char *name = get_text(source, "name");
    uint64_t size = capacity_of(source);
    g_autoptr(json_t) reply = NULL;

    if (size > range.limit)
        return grpc_fail(call, GRPC_OUT_OF_RANGE, "\"%s\" has %" PRIu64 " bytes, and cannot shrink",
                         name, size);
    if (size < range.required) {
        if (!choose_size(call, range, 0, &size))
            return false;
        reply = resize(call, name, size);
    } else if (is_claim(source)) {
        reply = await_claim(call, name);
    }
    if (reply != NULL && !check_reply(call, reply))
        return false;

    g_autoptr(json_t) grown = find_source(call, name);
    *capacity = (int64_t)capacity_of(grown);
    return grown != NULL;
}

bool controller_expand_volume(GrpcCall *call)
{
    const Csi__V1__ControllerExpandVolumeRequest *request = grpc_request(call);
    Csi__V1__ControllerExpandVolumeResponse response =
        CSI__V1__CONTROLLER_EXPAND_VOLUME_RESPONSE__INIT;
    Range range = {0};

    if (!require(call, "volume_id", request->volume_id) ||
        !read_range(call, request->capacity_range, &range))
        return false;
    if (range.required == 0 && range.limit == UINT64_MAX)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "capacity_range is required");

    g_autoptr(json_t) source = find_source(call, request->volume_id);
    /* An idle filesystem grows at its next mount, and the node's call then tells how that went. */
    response.node_expansion_required = source != NULL && get_text(source, "fs") != NULL;
    return source != NULL && grow(call, source, range, &response.capacity_bytes) &&
           grpc_reply(call, &response.base);
}

bool node_expand_volume(GrpcCall *call)
{
    const Csi__V1__NodeExpandVolumeRequest *request = grpc_request(call);
    Csi__V1__NodeExpandVolumeResponse response = CSI__V1__NODE_EXPAND_VOLUME_RESPONSE__INIT;
    Range range = {0};

    if (!require(call, "volume_id", request->volume_id) ||
        !require(call, "volume_path", request->volume_path) ||
        !read_range(call, request->capacity_range, &range))
        return false;

    g_autoptr(json_t) source = find_source(call, request->volume_id);
    if (source == NULL || !check_published(call, source, request->volume_path))
        return false;
    return grow(call, source, range, &response.capacity_bytes) && grpc_reply(call, &response.base);
}
