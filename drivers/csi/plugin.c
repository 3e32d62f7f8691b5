/* SPDX-License-Identifier: MIT */
#include "plugin.h"

#include "fields.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SCHEME "unix://"

enum {
    /* A call ends this long before the callback is killed, so that its error names the socket. */
    MARGIN_MS = 250,
    FIRST_PAUSE_MS = 20,
    LONGEST_PAUSE_MS = 2000,
    ABORTED_TRIES = 8,
    CAPABILITY_BITS = 64,
};

typedef struct Block {
    struct Block *next;
    max_align_t data[];
} Block;

Plugin plugin_open(berth_call *call, const struct berth_volume *volume)
{
    Plugin plugin = {.call = call,
                     .volume = volume,
                     .limit_ms = berth->number(berth->settings(call), "call_timeout")};

    /* Any answer may quote a secret, so they are always read. Only a call that sends them fails. */
    if (berth->secret_map(call, volume->params, "secrets_file", &plugin.secrets) != BERTH_DONE)
        plugin.secrets = NULL;
    return plugin;
}

void plugin_close(Plugin *plugin)
{
    grpc_result_clear(&plugin->last);
    if (plugin->node != NULL)
        protobuf_c_message_free_unpacked(plugin->node, NULL);
    for (Block *block = plugin->blocks, *next = NULL; block != NULL; block = next) {
        next = block->next;
        free(block);
    }
}

void *plugin_allocate(Plugin *plugin, size_t size)
{
    Block *block = calloc(1, sizeof *block + size);

    if (block == NULL) {
        berth->fail(plugin->call, BERTH_TRY_AGAIN, "there is no memory for a request");
        return NULL;
    }
    block->next = plugin->blocks;
    plugin->blocks = block;
    return block->data;
}

const char *plugin_socket(const struct berth_volume *volume, Service service)
{
    const char *own = berth->text(volume->params, "controller_socket");
    const char *socket =
        own != NULL && service != SERVICE_NODE ? own : berth->text(volume->params, "socket");

    return strncmp(socket, SCHEME, strlen(SCHEME)) == 0 ? socket + strlen(SCHEME) : socket;
}

bool plugin_said(const Plugin *plugin, GrpcCode code)
{
    return plugin->last.progress == GRPC_ANSWERED && plugin->last.status.code == code;
}

berth_status plugin_outcome(const Plugin *plugin, berth_status status)
{
    return status != BERTH_DONE && plugin->changed ? BERTH_UNCERTAIN | BERTH_REASON(status)
                                                   : status;
}

berth_status plugin_lacks(const Plugin *plugin, const char *lack)
{
    return berth->fail(plugin->call, BERTH_FAILED | BERTH_UNSUPPORTED, "the CSI plugin at %s %s",
                       plugin_socket(plugin->volume, SERVICE_CONTROLLER), lack);
}

bool plugin_pause(const Plugin *plugin, unsigned count)
{
    uint64_t pause_ms = count < ABORTED_TRIES ? (uint64_t)FIRST_PAUSE_MS << count : UINT64_MAX;

    if (pause_ms > LONGEST_PAUSE_MS)
        pause_ms = LONGEST_PAUSE_MS;
    if (berth->cancelled(plugin->call) || berth->time_left_ms(plugin->call) < pause_ms + MARGIN_MS)
        return false;

    const struct timespec pause = {(time_t)(pause_ms / 1000), (long)(pause_ms % 1000 * 1000000)};
    (void)nanosleep(&pause, NULL); /* a shorter pause only makes the next try sooner */
    return true;
}

/*
 * Only the codes with which CSI has a plugin refuse a call promise that nothing was done. After any
 * other, such as a deadline or an internal error, the plugin may have done a part, or be at it yet.
 */
static berth_status status_of(const GrpcResult *result, Effect effect)
{
    berth_status unknown = effect == CHANGES ? BERTH_UNCERTAIN : BERTH_TRY_AGAIN;

    if (result->progress != GRPC_ANSWERED)
        return result->progress == GRPC_NOT_SENT ? BERTH_TRY_AGAIN : unknown;
    switch (result->status.code) {
    case GRPC_INVALID_ARGUMENT:
    case GRPC_OUT_OF_RANGE:
        return BERTH_FAILED | BERTH_INVALID;
    case GRPC_NOT_FOUND:
        return BERTH_FAILED | BERTH_NOT_FOUND;
    case GRPC_ALREADY_EXISTS:
        return BERTH_FAILED | BERTH_EXISTS;
    case GRPC_PERMISSION_DENIED:
    case GRPC_UNAUTHENTICATED:
        return BERTH_FAILED | BERTH_DENIED;
    case GRPC_RESOURCE_EXHAUSTED:
        return BERTH_FAILED | BERTH_NO_SPACE;
    case GRPC_FAILED_PRECONDITION:
        return BERTH_FAILED | BERTH_IN_USE;
    case GRPC_UNIMPLEMENTED:
        return BERTH_FAILED | BERTH_UNSUPPORTED;
    default:
        return unknown;
    }
}

/* A message that was cut may end in the start of a secret, which the host would not recognise. */
static void drop_cut_secret(const Plugin *plugin, char *message)
{
    const char *name = NULL;
    size_t length = strlen(message);

    if (plugin->secrets == NULL || length < GRPC_MESSAGE_SIZE / 2)
        return;
    for (uint32_t i = 0; (name = berth->key(plugin->secrets, i)) != NULL; i++) {
        const char *secret = berth->text(plugin->secrets, name);

        for (size_t start = 0; start < length; start++) {
            if (strncmp(message + start, secret, length - start) == 0) {
                message[start] = '\0';
                length = start;
            }
        }
    }
}

static berth_status report(Plugin *plugin, const char *socket, const char *method, Effect effect)
{
    GrpcStatus *said = &plugin->last.status;
    berth_status status = plugin_outcome(plugin, status_of(&plugin->last, effect));

    drop_cut_secret(plugin, said->message);
    if (plugin->last.progress == GRPC_NOT_SENT)
        return berth->fail(plugin->call, status,
                           "the CSI plugin at %s cannot be reached; is it running? (%s)", socket,
                           said->message);
    if (plugin->last.progress == GRPC_UNANSWERED)
        return berth->fail(plugin->call, status, "the CSI plugin at %s did not answer %s: %s",
                           socket, method, said->message);
    return berth->fail(plugin->call, status, "the CSI plugin at %s answered %s with %s%s%s", socket,
                       method, grpc_code_name(said->code), said->message[0] != '\0' ? ": " : "",
                       said->message);
}

static bool is_cancelled(void *call)
{
    return berth->cancelled(call) != 0;
}

static bool invoke(Plugin *plugin, Service service, const char *method,
                   const ProtobufCMessage *request)
{
    static const ProtobufCServiceDescriptor *const services[SERVICE_COUNT] = {
        [SERVICE_IDENTITY] = &csi__v1__identity__descriptor,
        [SERVICE_CONTROLLER] = &csi__v1__controller__descriptor,
        [SERVICE_NODE] = &csi__v1__node__descriptor,
    };
    uint64_t left_ms = berth->time_left_ms(plugin->call);

    left_ms -= left_ms > 2 * (uint64_t)MARGIN_MS ? MARGIN_MS : left_ms / 2;
    if (plugin->limit_ms != 0 && plugin->limit_ms < left_ms)
        left_ms = plugin->limit_ms;

    const GrpcTarget target = {plugin_socket(plugin->volume, service), (int64_t)left_ms,
                               is_cancelled, plugin->call};
    grpc_result_clear(&plugin->last);
    berth->log(plugin->call, BERTH_LOG_DEBUG, "calling %s at %s", method, target.socket);
    return grpc_invoke(&target, services[service], method, request, &plugin->last);
}

static berth_status add_secrets(Plugin *plugin, ProtobufCMessage *request)
{
    berth_status status = BERTH_DONE;

    if (protobuf_c_message_descriptor_get_field_by_name(request->descriptor, "secrets") == NULL)
        return BERTH_DONE;
    if (plugin->secrets == NULL)
        status = berth->secret_map(plugin->call, plugin->volume->params, "secrets_file",
                                   &plugin->secrets);
    return status == BERTH_DONE ? field_set_map(plugin, request, "secrets", plugin->secrets)
                                : status;
}

berth_status plugin_call(Plugin *plugin, Service service, const char *method, Effect effect,
                         ProtobufCMessage *request)
{
    berth_status status = add_secrets(plugin, request);
    unsigned tries = 0;

    plugin->last.progress = GRPC_NOT_SENT;
    if (status != BERTH_DONE)
        return plugin_outcome(plugin, status);
    while (!invoke(plugin, service, method, request)) {
        /* The plugin is still at an earlier call for this volume, such as one that timed out. */
        bool pending = effect == CHANGES && plugin_said(plugin, GRPC_ABORTED);

        if (!pending || tries == ABORTED_TRIES || !plugin_pause(plugin, tries++))
            return report(plugin, plugin_socket(plugin->volume, service), method, effect);
    }
    plugin->changed = plugin->changed || effect == CHANGES;
    return BERTH_DONE;
}

/* Types from a later version of CSI are of no use here, and may not fit. */
static void note_capability(Plugin *plugin, Service service, unsigned type)
{
    if (type < CAPABILITY_BITS)
        plugin->capabilities[service] |= (uint64_t)1 << type;
}

static berth_status learn_identity(Plugin *plugin)
{
    Csi__V1__GetPluginCapabilitiesRequest request = CSI__V1__GET_PLUGIN_CAPABILITIES_REQUEST__INIT;
    berth_status status =
        plugin_call(plugin, SERVICE_IDENTITY, "GetPluginCapabilities", LOOKS, &request.base);

    if (status != BERTH_DONE)
        return status;

    const Csi__V1__GetPluginCapabilitiesResponse *all = RESPONSE(plugin, GetPluginCapabilities);
    for (size_t i = 0; i < all->n_capabilities; i++) {
        const Csi__V1__PluginCapability *one = all->capabilities[i];

        if (one->type_case == CSI__V1__PLUGIN_CAPABILITY__TYPE_SERVICE)
            note_capability(plugin, SERVICE_IDENTITY, one->service->type);
        else if (one->type_case == CSI__V1__PLUGIN_CAPABILITY__TYPE_VOLUME_EXPANSION)
            plugin->expands_offline = one->volume_expansion->type ==
                                      CSI__V1__PLUGIN_CAPABILITY__VOLUME_EXPANSION__TYPE__OFFLINE;
    }
    return BERTH_DONE;
}

static berth_status learn_controller(Plugin *plugin)
{
    Csi__V1__ControllerGetCapabilitiesRequest request =
        CSI__V1__CONTROLLER_GET_CAPABILITIES_REQUEST__INIT;
    berth_status status = learn_identity(plugin);

    if (status != BERTH_DONE || !PLUGIN_HAS(plugin, CONTROLLER_SERVICE))
        return status;
    status =
        plugin_call(plugin, SERVICE_CONTROLLER, "ControllerGetCapabilities", LOOKS, &request.base);
    if (status != BERTH_DONE)
        return status;

    const Csi__V1__ControllerGetCapabilitiesResponse *all =
        RESPONSE(plugin, ControllerGetCapabilities);
    for (size_t i = 0; i < all->n_capabilities; i++) {
        if (all->capabilities[i]->type_case == CSI__V1__CONTROLLER_SERVICE_CAPABILITY__TYPE_RPC)
            note_capability(plugin, SERVICE_CONTROLLER, all->capabilities[i]->rpc->type);
    }
    return BERTH_DONE;
}

static berth_status learn_node(Plugin *plugin)
{
    Csi__V1__NodeGetCapabilitiesRequest request = CSI__V1__NODE_GET_CAPABILITIES_REQUEST__INIT;
    berth_status status =
        plugin_call(plugin, SERVICE_NODE, "NodeGetCapabilities", LOOKS, &request.base);

    if (status != BERTH_DONE)
        return status;

    const Csi__V1__NodeGetCapabilitiesResponse *all = RESPONSE(plugin, NodeGetCapabilities);
    for (size_t i = 0; i < all->n_capabilities; i++) {
        if (all->capabilities[i]->type_case == CSI__V1__NODE_SERVICE_CAPABILITY__TYPE_RPC)
            note_capability(plugin, SERVICE_NODE, all->capabilities[i]->rpc->type);
    }
    return BERTH_DONE;
}

/* Whatever the code, a failure here says nothing of the volume, so it has no reason. */
static berth_status without_reason(const Plugin *plugin, berth_status status)
{
    return status == BERTH_DONE ? status : plugin_outcome(plugin, BERTH_TRY_AGAIN);
}

berth_status plugin_learn(Plugin *plugin, Service service)
{
    if (plugin->learned[service])
        return BERTH_DONE;

    berth_status status = service == SERVICE_NODE ? learn_node(plugin) : learn_controller(plugin);
    plugin->learned[service] = status == BERTH_DONE;
    return without_reason(plugin, status);
}

berth_status plugin_node(Plugin *plugin, const Csi__V1__NodeGetInfoResponse **node)
{
    Csi__V1__NodeGetInfoRequest request = CSI__V1__NODE_GET_INFO_REQUEST__INIT;

    if (plugin->node == NULL) {
        berth_status status =
            plugin_call(plugin, SERVICE_NODE, "NodeGetInfo", LOOKS, &request.base);

        if (status != BERTH_DONE)
            return without_reason(plugin, status);
        plugin->node = plugin->last.response;
        plugin->last.response = NULL;
    }
    *node = (const Csi__V1__NodeGetInfoResponse *)plugin->node;
    return BERTH_DONE;
}
