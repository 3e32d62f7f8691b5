/* SPDX-License-Identifier: MIT */
/* CSI's Controller service: its table, and the calls that only look. */
#include "base/text.h"
#include "front/csi/claims.h"
#include "front/csi/control.h"
#include "front/csi/responses.h"

#include <string.h>

#define OFFER(name) CSI__V1__CONTROLLER_SERVICE_CAPABILITY__RPC__TYPE__##name

static bool get_capabilities(GrpcCall *call)
{
    static const Csi__V1__ControllerServiceCapability__RPC__Type offers[] = {
        OFFER(CREATE_DELETE_VOLUME), OFFER(LIST_VOLUMES),
        OFFER(GET_CAPACITY),         OFFER(CREATE_DELETE_SNAPSHOT),
        OFFER(LIST_SNAPSHOTS),       OFFER(CLONE_VOLUME),
        OFFER(EXPAND_VOLUME),        OFFER(VOLUME_CONDITION),
        OFFER(GET_VOLUME),           OFFER(SINGLE_NODE_MULTI_WRITER),
    };
    Csi__V1__ControllerGetCapabilitiesResponse response =
        CSI__V1__CONTROLLER_GET_CAPABILITIES_RESPONSE__INIT;
    g_autoptr(Arena) arena = arena_new();

    response.capabilities = arena_list(arena, G_N_ELEMENTS(offers));
    for (size_t i = 0; i < G_N_ELEMENTS(offers); i++) {
        Csi__V1__ControllerServiceCapability *offer =
            arena_message(arena, &csi__v1__controller_service_capability__descriptor);

        offer->type_case = CSI__V1__CONTROLLER_SERVICE_CAPABILITY__TYPE_RPC;
        offer->rpc = arena_message(arena, &csi__v1__controller_service_capability__rpc__descriptor);
        offer->rpc->type = offers[i];
        if (offers[i] != OFFER(EXPAND_VOLUME) || plugin_of(call)->controller_expands)
            response.capabilities[response.n_capabilities++] = offer;
    }
    return grpc_reply(call, &response.base);
}

static char *why_not_confirmed(const json_t *source, const Needs *needs, const json_t *parameters)
{
    const char *class = get_text(parameters, "class");

    if (class != NULL && !field_is(source, "class", class))
        return g_strdup_printf("\"%s\" is not of class \"%s\"", get_text(source, "name"), class);
    if (field_is(source, "access", "one-workload") && strcmp(needs->access, "one-workload") != 0)
        return g_strdup_printf("\"%s\" is for a single writer", get_text(source, "name"));
    return why_unsuitable(source, needs);
}

/* Only the capabilities are confirmed. A client sees from that which fields were checked. */
static bool validate_volume_capabilities(GrpcCall *call)
{
    const Csi__V1__ValidateVolumeCapabilitiesRequest *request = grpc_request(call);
    Csi__V1__ValidateVolumeCapabilitiesResponse response =
        CSI__V1__VALIDATE_VOLUME_CAPABILITIES_RESPONSE__INIT;
    Csi__V1__ValidateVolumeCapabilitiesResponse__Confirmed confirmed =
        CSI__V1__VALIDATE_VOLUME_CAPABILITIES_RESPONSE__CONFIRMED__INIT;
    g_autoptr(json_t) parameters = MAP_OF(request, parameters);
    Needs needs = {0};

    if (!require(call, "volume_id", request->volume_id) ||
        !read_capabilities(call, request->volume_capabilities, request->n_volume_capabilities,
                           &needs))
        return false;

    g_autoptr(json_t) source = find_source(call, request->volume_id);
    if (source == NULL)
        return false;

    g_autofree char *why = why_not_confirmed(source, &needs, parameters);
    confirmed.n_volume_capabilities = request->n_volume_capabilities;
    confirmed.volume_capabilities = request->volume_capabilities;
    if (why == NULL)
        response.confirmed = &confirmed;
    else
        response.message = why;
    return grpc_reply(call, &response.base);
}

static bool get_volume(GrpcCall *call)
{
    const Csi__V1__ControllerGetVolumeRequest *request = grpc_request(call);
    Csi__V1__ControllerGetVolumeResponse response = CSI__V1__CONTROLLER_GET_VOLUME_RESPONSE__INIT;
    g_autoptr(json_t) source = require(call, "volume_id", request->volume_id)
                                   ? find_source(call, request->volume_id)
                                   : NULL;
    g_autoptr(json_t) volume = NULL;
    g_autoptr(Arena) arena = arena_new();

    if (source == NULL || !find_volume_of(call, source, &volume))
        return false;
    response.volume = describe_volume(arena, plugin_of(call), source);
    response.status =
        arena_message(arena, &csi__v1__controller_get_volume_response__volume_status__descriptor);
    response.status->volume_condition = describe_condition(arena, source, volume);
    return grpc_reply(call, &response.base);
}

static json_t *index_by_claim(const json_t *volumes)
{
    json_t *index = json_object();

    FOR_EACH_JSON(volume, volumes) {
        if (get_text(volume, "claim") != NULL)
            put_json(index, get_text(volume, "claim"), json_incref(volume));
    }
    return index;
}

static bool list_volumes(GrpcCall *call)
{
    const Csi__V1__ListVolumesRequest *request = grpc_request(call);
    Csi__V1__ListVolumesResponse response = CSI__V1__LIST_VOLUMES_RESPONSE__INIT;
    g_autoptr(Arena) arena = arena_new();
    Page page = {0};

    if (!page_start(call, request->max_entries, request->starting_token, &page))
        return false;

    g_autoptr(json_t) claims = control_list(call, "claim");
    g_autoptr(json_t) volumes = claims != NULL ? control_list(call, "volume") : NULL;
    g_autoptr(json_t) volume_of = index_by_claim(volumes);
    if (volumes == NULL)
        return false;
    response.entries = arena_list(arena, json_array_size(claims));
    FOR_EACH_JSON(claim, claims) {
        const char *name = get_text(claim, "name");

        if (!field_is(claim, "owner", OWNER) || field_is(claim, "phase", "pending") ||
            claim_inline_path(claim) != NULL || !page_takes(&page, arena, name))
            continue;

        Csi__V1__ListVolumesResponse__Entry *entry =
            arena_message(arena, &csi__v1__list_volumes_response__entry__descriptor);
        entry->volume = describe_volume(arena, plugin_of(call), claim);
        entry->status =
            arena_message(arena, &csi__v1__list_volumes_response__volume_status__descriptor);
        entry->status->volume_condition =
            describe_condition(arena, claim, json_object_get(volume_of, name));
        response.entries[response.n_entries++] = entry;
    }
    response.next_token = page.next_token;
    return grpc_reply(call, &response.base);
}

static uint64_t available_in(const json_t *pools, const char *class)
{
    FOR_EACH_JSON(pool, pools) {
        FOR_EACH_JSON(member, json_object_get(pool, "classes")) {
            if (g_strcmp0(json_string_value(member), class) == 0)
                return get_number(pool, "available");
        }
    }
    return 0;
}

static bool find_room(GrpcCall *call, const json_t *class, uint64_t *room)
{
    g_autoptr(json_t) pools = control_list(call, "pool");
    uint64_t most = get_number(class, "max_total");

    *room = available_in(pools, get_text(class, "name"));
    if (most != 0)
        *room = MIN(*room, most - MIN(get_number(class, "promised"), most));
    return pools != NULL;
}

/* There is no room on another node, or in a class that this node lacks. */
static bool get_capacity(GrpcCall *call)
{
    const Csi__V1__GetCapacityRequest *request = grpc_request(call);
    Csi__V1__GetCapacityResponse response = CSI__V1__GET_CAPACITY_RESPONSE__INIT;
    Csi__V1__Int64Value largest = CSI__V1__INT64_VALUE__INIT;
    g_autoptr(json_t) parameters = MAP_OF(request, parameters);
    const char *name =
        get_text(parameters, "class") != NULL ? get_text(parameters, "class") : "default";
    g_autoptr(json_t) class = NULL;
    uint64_t room = 0;

    if (is_here(plugin_of(call), request->accessible_topology) && name_is_valid(name) &&
        (!control_find(call, "class", name, &class) ||
         (class != NULL && !find_room(call, class, &room))))
        return false;
    response.available_capacity = (int64_t)room;
    largest.value = (int64_t)MIN(get_number(class, "max_size"), room);
    if (get_number(class, "max_size") != 0)
        response.maximum_volume_size = &largest;
    return grpc_reply(call, &response.base);
}

const GrpcMethod controller_methods[] = {
    {"CreateVolume", create_volume},
    {"DeleteVolume", delete_volume},
    {"ValidateVolumeCapabilities", validate_volume_capabilities},
    {"ListVolumes", list_volumes},
    {"GetCapacity", get_capacity},
    {"ControllerGetCapabilities", get_capabilities},
    {"CreateSnapshot", create_snapshot},
    {"DeleteSnapshot", delete_snapshot},
    {"ListSnapshots", list_snapshots},
    {"ControllerExpandVolume", controller_expand_volume},
    {"ControllerGetVolume", get_volume},
    {0},
};
