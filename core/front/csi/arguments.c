/* SPDX-License-Identifier: MIT */
/* Names, capabilities, sizes and topologies, from CSI's terms to Berth's. */
#include "front/csi/arguments.h"

#include "base/text.h"
#include "base/units.h"
#include "front/csi/control.h"

#include <inttypes.h>
#include <string.h>

#define ACCESS_MODE(name) CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__MODE__##name

enum { DIGEST_LENGTH = 24, SIZE_STEP = 4096 };

/* Each covers those before it, except that readers cover no writer. */
typedef enum Sharing { ONE_WORKLOAD, ONE_NODE, MANY_READERS, MANY_NODES } Sharing;

static const char *const sharing_names[] = {"one-workload", "one-node", "many-readers",
                                            "many-nodes", NULL};

bool require(GrpcCall *call, const char *field, const char *value)
{
    return value[0] != '\0' || grpc_fail(call, GRPC_INVALID_ARGUMENT, "%s is required", field);
}

char *usable_name(const char *name, size_t limit)
{
    if (name_is_valid(name) && strlen(name) <= limit)
        return g_strdup(name);

    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    g_autofree char *stem = g_strndup(name, limit - DIGEST_LENGTH - strlen("x-"));
    g_strcanon(stem, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-", '_');
    return g_strdup_printf("%s%s-%.*s", g_ascii_isalnum(stem[0]) ? "" : "x", stem, DIGEST_LENGTH,
                           digest);
}

bool is_snapshot_id(const char *id)
{
    g_auto(GStrv) parts = g_strsplit(id, "@", 2);

    return g_strv_length(parts) == 2 && name_is_valid(parts[0]) && name_is_valid(parts[1]);
}

/* Each map has a type of its own for its entries, and its descriptor says where the two are. */
static const char *entry_part(const ProtobufCMessage *entry, unsigned index)
{
    return G_STRUCT_MEMBER(const char *, entry, entry->descriptor->fields[index].offset);
}

json_t *map_to_json(ProtobufCMessage *const *entries, size_t count)
{
    json_t *map = json_object();

    for (size_t i = 0; i < count; i++)
        put_text(map, entry_part(entries[i], 0), entry_part(entries[i], 1));
    return map;
}

static bool read_sharing(GrpcCall *call, const Csi__V1__VolumeCapability *capability,
                         Sharing *sharing)
{
    switch (capability->access_mode != NULL ? capability->access_mode->mode
                                            : ACCESS_MODE(UNKNOWN)) {
    case ACCESS_MODE(SINGLE_NODE_SINGLE_WRITER):
        *sharing = ONE_WORKLOAD;
        return true;
    case ACCESS_MODE(SINGLE_NODE_WRITER):
    case ACCESS_MODE(SINGLE_NODE_READER_ONLY):
    case ACCESS_MODE(SINGLE_NODE_MULTI_WRITER):
        *sharing = ONE_NODE;
        return true;
    case ACCESS_MODE(MULTI_NODE_READER_ONLY):
        *sharing = MANY_READERS;
        return true;
    case ACCESS_MODE(MULTI_NODE_SINGLE_WRITER):
    case ACCESS_MODE(MULTI_NODE_MULTI_WRITER):
        *sharing = MANY_NODES;
        return true;
    default:
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "a capability needs a known access_mode");
    }
}

static Sharing sharing_for_both(Sharing left, Sharing right)
{
    return left != right && MAX(left, right) == MANY_READERS ? MANY_NODES : MAX(left, right);
}

static bool read_access_type(GrpcCall *call, const Csi__V1__VolumeCapability *capability,
                             Needs *needs)
{
    bool mounts = capability->access_type_case == CSI__V1__VOLUME_CAPABILITY__ACCESS_TYPE_MOUNT;
    const char *mode = mounts ? "filesystem" : "block";
    const char *fs = mounts ? capability->mount->fs_type : "";

    if (!mounts && capability->access_type_case != CSI__V1__VOLUME_CAPABILITY__ACCESS_TYPE_BLOCK)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "a capability needs block or mount");
    if (needs->mode != NULL && strcmp(needs->mode, mode) != 0)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "no volume is both block and mount");
    if (needs->fs != NULL && fs[0] != '\0' && strcmp(needs->fs, fs) != 0)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "no volume is both %.40s and %.40s",
                         needs->fs, fs);
    needs->mode = mode;
    if (fs[0] != '\0')
        needs->fs = fs;
    return true;
}

bool read_capabilities(GrpcCall *call, Csi__V1__VolumeCapability *const *capabilities, size_t count,
                       Needs *needs)
{
    Sharing widest = ONE_WORKLOAD;

    *needs = (Needs){0};
    if (count == 0 || capabilities[0] == NULL)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "a volume capability is required");
    for (size_t i = 0; i < count; i++) {
        Sharing sharing = ONE_WORKLOAD;

        if (!read_access_type(call, capabilities[i], needs) ||
            !read_sharing(call, capabilities[i], &sharing))
            return false;
        widest = i == 0 ? sharing : sharing_for_both(widest, sharing);
    }
    needs->access = sharing_names[widest];
    return true;
}

char *why_unsuitable(const json_t *source, const Needs *needs)
{
    const char *name = get_text(source, "name");
    const char *fs = get_text(source, "fs");
    Sharing offered = (Sharing)name_index(sharing_names, get_text(source, "access"));
    Sharing wanted = (Sharing)name_index(sharing_names, needs->access);

    if (!field_is(source, "mode", needs->mode))
        return g_strdup_printf("\"%s\" has mode \"%s\", not \"%s\"", name, get_text(source, "mode"),
                               needs->mode);
    if (needs->fs != NULL && fs != NULL && strcmp(fs, "auto") != 0 && strcmp(fs, needs->fs) != 0)
        return g_strdup_printf("\"%s\" has the filesystem %s, not %.40s", name, fs, needs->fs);
    /* On one node, berthd itself keeps a second user or a writer from a volume that forbids it. */
    if (wanted >= MANY_READERS && sharing_for_both(offered, wanted) != offered)
        return g_strdup_printf("\"%s\" has access \"%s\", which does not allow \"%s\"", name,
                               get_text(source, "access"), needs->access);
    return NULL;
}

bool read_range(GrpcCall *call, const Csi__V1__CapacityRange *given, Range *range)
{
    *range = (Range){0, UINT64_MAX};
    if (given == NULL)
        return true;
    if (given->required_bytes < 0 || given->limit_bytes < 0)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "capacity_range has a negative size");
    range->required = (uint64_t)given->required_bytes;
    if (given->limit_bytes != 0)
        range->limit = (uint64_t)given->limit_bytes;
    return range->required <= range->limit ||
           grpc_fail(call, GRPC_INVALID_ARGUMENT, "required_bytes is more than limit_bytes");
}

bool choose_size(GrpcCall *call, Range range, uint64_t wanted, uint64_t *size)
{
    uint64_t least = MAX(MAX(wanted, range.required), MIB); /* No filesystem fits in less. */
    uint64_t most = MIN(range.limit, LARGEST_AMOUNT) / SIZE_STEP * SIZE_STEP;

    *size = MIN((least + SIZE_STEP - 1) / SIZE_STEP * SIZE_STEP, most);
    if (*size > 0 && *size >= range.required)
        return true;
    return grpc_fail(call, GRPC_OUT_OF_RANGE,
                     "no volume can have from %" PRIu64 " to %" PRIu64
                     " bytes; its size is a multiple of %d",
                     range.required, MIN(range.limit, LARGEST_AMOUNT), SIZE_STEP);
}

bool is_here(const Plugin *plugin, const Csi__V1__Topology *topology)
{
    g_autoptr(json_t) segments = topology != NULL ? MAP_OF(topology, segments) : NULL;

    return json_object_size(segments) == 0 ||
           field_is(segments, plugin->topology_key, plugin->topology_value);
}
