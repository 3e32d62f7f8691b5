/* SPDX-License-Identifier: MIT */
/* Checks and translates what requests have in common. A function that returns false fails the call.
 */
#pragma once

#include "front/csi/plugin.h"

/* Kubernetes adds parameters with this prefix by itself. */
#define KUBERNETES_PREFIX "csi.storage.k8s.io/"

/* Fails if the field of that name is empty. */
bool require(GrpcCall *call, const char *field, const char *value);

/* `name` if it is valid in Berth and has at most `limit` characters; else one made from it. */
char *usable_name(const char *name, size_t limit);

/* Whether it has the form SOURCE@NAME. */
bool is_snapshot_id(const char *id);

/* One of a request's maps as an object of strings. */
#define MAP_OF(request, map) map_to_json((ProtobufCMessage **)(request)->map, (request)->n_##map)
json_t *map_to_json(ProtobufCMessage *const *entries, size_t count);

/* What a volume must be like to serve one or more capabilities. The strings are borrowed. */
typedef struct Needs {
    const char *mode, *access; /* as a claim spells them */
    const char *fs;            /* NULL for any */
} Needs;

bool read_capabilities(GrpcCall *call, Csi__V1__VolumeCapability *const *capabilities, size_t count,
                       Needs *needs);

/* Why the claim or volume cannot serve them, for g_free; or NULL. */
char *why_unsuitable(const json_t *source, const Needs *needs);

typedef struct Range {
    uint64_t required; /* 0 if there is no least size */
    uint64_t limit;    /* UINT64_MAX if there is none */
} Range;

/* `given` may be NULL. */
bool read_range(GrpcCall *call, const Csi__V1__CapacityRange *given, Range *range);

/* Sets `*size` to one in the range that storage can have, and as near to `wanted` as may be. */
bool choose_size(GrpcCall *call, Range range, uint64_t wanted, uint64_t *size);

/* Whether the topology, which may be NULL, includes this node. */
bool is_here(const Plugin *plugin, const Csi__V1__Topology *topology);
