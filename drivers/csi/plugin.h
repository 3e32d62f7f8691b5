/* SPDX-License-Identifier: MIT */
/* One callback's conversation with a CSI plugin: its capabilities, its calls, and what they mean.
 */
#pragma once

#include "grpc/client.h"
#include "grpc/csi.pb-c.h"

#include <berth/driver.h>

typedef enum Service { SERVICE_IDENTITY, SERVICE_CONTROLLER, SERVICE_NODE, SERVICE_COUNT } Service;

/* Whether a call that gets no answer may have changed something. */
typedef enum Effect { LOOKS, CHANGES } Effect;

/* Nothing here outlasts the callback, so a plugin may be restarted or upgraded at any time. */
typedef struct Plugin {
    berth_call *call;
    const struct berth_volume *volume;
    uint64_t limit_ms; /* for each call; 0 for all the time that the callback has left */

    GrpcResult last;                      /* its response lasts until the next call */
    bool changed;                         /* an earlier call has changed something */
    uint64_t capabilities[SERVICE_COUNT]; /* a bit for each type, once plugin_learn has asked */
    bool learned[SERVICE_COUNT];
    bool expands_offline;        /* only while the volume is not published */
    const berth_values *secrets; /* NULL if the file could not be read */
    ProtobufCMessage *node;      /* the answer to NodeGetInfo, once it has been asked */
    struct Block *blocks;
} Plugin;

Plugin plugin_open(berth_call *call, const struct berth_volume *volume);
void plugin_close(Plugin *plugin);
#define AUTO_PLUGIN __attribute__((cleanup(plugin_close))) Plugin

/* The socket that serves the node's or the controller's calls. */
const char *plugin_socket(const struct berth_volume *volume, Service service);

/* Makes the call, with the secrets if its request takes any. Unless it is done, see `last`. */
berth_status plugin_call(Plugin *plugin, Service service, const char *method, Effect effect,
                         ProtobufCMessage *request);

/* The response of the last call, which was done. */
#define RESPONSE(plugin, Method) ((const Csi__V1__##Method##Response *)(plugin)->last.response)

/* Whether the plugin itself answered the last call with that code. */
bool plugin_said(const Plugin *plugin, GrpcCode code);

/* A failure becomes uncertain if an earlier call of this callback has changed something. */
berth_status plugin_outcome(const Plugin *plugin, berth_status status);

/* Asks for the capabilities of the controller or of the node. */
berth_status plugin_learn(Plugin *plugin, Service service);

/* These are valid after plugin_learn. With the controller's, the plugin's own are learned. */
#define HAS_CAPABILITY(plugin, service, type) (((plugin)->capabilities[service] >> (type)&1U) != 0)
#define PLUGIN_HAS(plugin, type)                                                                   \
    HAS_CAPABILITY(plugin, SERVICE_IDENTITY, CSI__V1__PLUGIN_CAPABILITY__SERVICE__TYPE__##type)
#define CONTROLLER_CAN(plugin, type)                                                               \
    HAS_CAPABILITY(plugin, SERVICE_CONTROLLER,                                                     \
                   CSI__V1__CONTROLLER_SERVICE_CAPABILITY__RPC__TYPE__##type)
#define NODE_CAN(plugin, type)                                                                     \
    HAS_CAPABILITY(plugin, SERVICE_NODE, CSI__V1__NODE_SERVICE_CAPABILITY__RPC__TYPE__##type)

/* Fails as unsupported. `lack` follows the plugin's name, as in "cannot delete volumes". */
berth_status plugin_lacks(const Plugin *plugin, const char *lack);

/* What the plugin says of this node. It lasts as long as `plugin`. */
berth_status plugin_node(Plugin *plugin, const Csi__V1__NodeGetInfoResponse **node);

/* Zeroed memory that lasts as long as `plugin`; NULL, with the call's message set, if none is left.
 */
void *plugin_allocate(Plugin *plugin, size_t size);

/* Waits a little longer each time. False once the callback's time is up. */
bool plugin_pause(const Plugin *plugin, unsigned count);
