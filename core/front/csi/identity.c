/* SPDX-License-Identifier: MIT */
/* CSI's Identity service, and kubelet's Registration. */
#include "base/text.h"
#include "front/csi/control.h"
#include "front/csi/responses.h"
#include "grpc/registration.pb-c.h"

static bool get_plugin_info(GrpcCall *call)
{
    Csi__V1__GetPluginInfoResponse response = CSI__V1__GET_PLUGIN_INFO_RESPONSE__INIT;

    response.name = (char *)plugin_of(call)->name;
    response.vendor_version = PACKAGE_VERSION;
    return grpc_reply(call, &response.base);
}

static Csi__V1__PluginCapability *offer_service(Arena *arena,
                                                Csi__V1__PluginCapability__Service__Type type)
{
    Csi__V1__PluginCapability *offer =
        arena_message(arena, &csi__v1__plugin_capability__descriptor);

    offer->type_case = CSI__V1__PLUGIN_CAPABILITY__TYPE_SERVICE;
    offer->service = arena_message(arena, &csi__v1__plugin_capability__service__descriptor);
    offer->service->type = type;
    return offer;
}

static Csi__V1__PluginCapability *offer_online_growth(Arena *arena)
{
    Csi__V1__PluginCapability *offer =
        arena_message(arena, &csi__v1__plugin_capability__descriptor);

    offer->type_case = CSI__V1__PLUGIN_CAPABILITY__TYPE_VOLUME_EXPANSION;
    offer->volume_expansion =
        arena_message(arena, &csi__v1__plugin_capability__volume_expansion__descriptor);
    offer->volume_expansion->type = CSI__V1__PLUGIN_CAPABILITY__VOLUME_EXPANSION__TYPE__ONLINE;
    return offer;
}

static bool get_plugin_capabilities(GrpcCall *call)
{
    Csi__V1__GetPluginCapabilitiesResponse response =
        CSI__V1__GET_PLUGIN_CAPABILITIES_RESPONSE__INIT;
    g_autoptr(Arena) arena = arena_new();
    Csi__V1__PluginCapability *offers[] = {
        offer_service(arena, CSI__V1__PLUGIN_CAPABILITY__SERVICE__TYPE__CONTROLLER_SERVICE),
        offer_service(arena,
                      CSI__V1__PLUGIN_CAPABILITY__SERVICE__TYPE__VOLUME_ACCESSIBILITY_CONSTRAINTS),
        offer_online_growth(arena),
    };

    response.n_capabilities = G_N_ELEMENTS(offers);
    response.capabilities = offers;
    return grpc_reply(call, &response.base);
}

/* A sidecar exits on an error, but waits for a plugin that is not ready, as while berthd starts. */
static bool probe(GrpcCall *call)
{
    Csi__V1__ProbeResponse response = CSI__V1__PROBE_RESPONSE__INIT;
    Csi__V1__BoolValue ready = CSI__V1__BOOL_VALUE__INIT;
    g_autoptr(json_t) nodes = control_list(call, "node");

    ready.value = nodes != NULL;
    response.ready = &ready;
    return grpc_reply(call, &response.base);
}

const GrpcMethod identity_methods[] = {
    {"GetPluginInfo", get_plugin_info},
    {"GetPluginCapabilities", get_plugin_capabilities},
    {"Probe", probe},
    {0},
};

/* With no `endpoint` in the answer, kubelet sends its CSI calls to this same socket. */
static bool get_info(GrpcCall *call)
{
    Pluginregistration__PluginInfo response = PLUGINREGISTRATION__PLUGIN_INFO__INIT;
    char *versions[] = {"1.0.0"};

    response.type = "CSIPlugin";
    response.name = (char *)plugin_of(call)->name;
    response.n_supported_versions = G_N_ELEMENTS(versions);
    response.supported_versions = versions;
    return grpc_reply(call, &response.base);
}

static bool notify_registration_status(GrpcCall *call)
{
    const Pluginregistration__RegistrationStatus *request = grpc_request(call);
    g_autofree char *why = text_abridge(text_printable(request->error));

    if (request->plugin_registered)
        g_printerr("berth-csi: kubelet has registered %s\n", plugin_of(call)->name);
    else
        g_printerr("berth-csi: kubelet has refused %s: %s\n", plugin_of(call)->name, why);
    return reply_empty(call, &pluginregistration__registration_status_response__descriptor);
}

const GrpcMethod registration_methods[] = {
    {"GetInfo", get_info},
    {"NotifyRegistrationStatus", notify_registration_status},
    {0},
};
