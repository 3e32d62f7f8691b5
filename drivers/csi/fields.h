/* SPDX-License-Identifier: MIT */
/* The fields that many of CSI's messages share, to and from what Berth knows of a volume. */
#pragma once

#include "plugin.h"

/* The fact in which attach gives the plugin's publish context. */
#define FACT_PUBLISH_CONTEXT "publish_context"

/* protobuf-c has no const strings, but only reads a request. */
static inline char *as_field(const char *text)
{
    return (char *)text;
}

static inline char *volume_id_of(const struct berth_volume *volume)
{
    return as_field(berth->text(volume->params, "volume_id"));
}

/* CSI's sizes are signed. A negative one counts as 0, which means unknown. */
static inline uint64_t as_bytes(int64_t size)
{
    return size > 0 ? (uint64_t)size : 0;
}

/* Sets the message's map of that name. */
berth_status field_set_map(Plugin *plugin, ProtobufCMessage *message, const char *name,
                           const berth_values *map);

/* The same, from the map that is the volume's param `key`. */
berth_status field_set_param(Plugin *plugin, ProtobufCMessage *message, const char *name,
                             const char *key);

/* Makes the message's map of that name the call's result `key`. */
void field_give_map(berth_call *call, const ProtobufCMessage *message, const char *name,
                    const char *key);

/* How the volume is used: its mode, access, filesystem and options. It lasts as long as `plugin`.
 */
berth_status field_make_capability(Plugin *plugin, Csi__V1__VolumeCapability **capability);
