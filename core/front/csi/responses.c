/* SPDX-License-Identifier: MIT */
/* Berth's objects as CSI's messages, and the pages of their lists. */
#include "front/csi/responses.h"

#include "front/csi/control.h"

#include <string.h>

/* A token holds a name and no position, so that it stays good while objects come and go. */
#define TOKEN_PREFIX "after:"

Arena *arena_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

static void *arena_keep(Arena *arena, void *memory)
{
    g_ptr_array_add(arena, memory);
    return memory;
}

void *arena_message(Arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_keep(arena, g_malloc(type->sizeof_message));

    protobuf_c_message_init(type, message);
    return message;
}

void *arena_list(Arena *arena, size_t count)
{
    return arena_keep(arena, g_new0(void *, count + 1));
}

bool reply_empty(GrpcCall *call, const ProtobufCMessageDescriptor *type)
{
    g_autoptr(Arena) arena = arena_new();

    return grpc_reply(call, arena_message(arena, type));
}

Csi__V1__Topology *describe_topology(Arena *arena, const Plugin *plugin)
{
    Csi__V1__Topology *topology = arena_message(arena, &csi__v1__topology__descriptor);

    topology->n_segments = 1;
    topology->segments = arena_list(arena, 1);
    topology->segments[0] = arena_message(arena, &csi__v1__topology__segments_entry__descriptor);
    topology->segments[0]->key = plugin->topology_key;
    topology->segments[0]->value = plugin->topology_value;
    return topology;
}

static Csi__V1__VolumeContentSource *describe_origin(Arena *arena, const char *from)
{
    Csi__V1__VolumeContentSource *origin =
        arena_message(arena, &csi__v1__volume_content_source__descriptor);

    if (strchr(from, '@') != NULL) {
        origin->type_case = CSI__V1__VOLUME_CONTENT_SOURCE__TYPE_SNAPSHOT;
        origin->snapshot =
            arena_message(arena, &csi__v1__volume_content_source__snapshot_source__descriptor);
        origin->snapshot->snapshot_id = (char *)from;
    } else {
        origin->type_case = CSI__V1__VOLUME_CONTENT_SOURCE__TYPE_VOLUME;
        origin->volume =
            arena_message(arena, &csi__v1__volume_content_source__volume_source__descriptor);
        origin->volume->volume_id = (char *)from;
    }
    return origin;
}

Csi__V1__Volume *describe_volume(Arena *arena, const Plugin *plugin, const json_t *source)
{
    Csi__V1__Volume *volume = arena_message(arena, &csi__v1__volume__descriptor);
    const char *from = get_text(source, "from");

    volume->volume_id = (char *)get_text(source, "name");
    volume->capacity_bytes = (int64_t)capacity_of(source);
    /* Only this node's berthd knows the claim, even if its storage is on the network. */
    volume->n_accessible_topology = 1;
    volume->accessible_topology = arena_list(arena, 1);
    volume->accessible_topology[0] = describe_topology(arena, plugin);
    if (from != NULL && from[0] != '/')
        volume->content_source = describe_origin(arena, from);
    return volume;
}

/* What is wrong, or NULL. A volume that is down has no known health, which is no fault. */
static const char *find_fault(const json_t *source, const json_t *volume)
{
    const char *health = get_text(volume, "health");

    if (health != NULL && strcmp(health, "healthy") != 0 && strcmp(health, "unknown") != 0)
        return get_text(volume, "health_message") != NULL ? get_text(volume, "health_message")
                                                          : health;
    return get_text(source, "error");
}

Csi__V1__VolumeCondition *describe_condition(Arena *arena, const json_t *source,
                                             const json_t *volume)
{
    Csi__V1__VolumeCondition *condition =
        arena_message(arena, &csi__v1__volume_condition__descriptor);
    const char *fault = find_fault(source, volume);

    condition->abnormal = fault != NULL;
    condition->message = (char *)(fault != NULL ? fault : "no fault is known");
    return condition;
}

bool page_start(GrpcCall *call, int32_t max_entries, const char *starting_token, Page *page)
{
    bool continues = g_str_has_prefix(starting_token, TOKEN_PREFIX);

    if (max_entries < 0)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "max_entries is negative");
    if (starting_token[0] != '\0' && !continues)
        return grpc_fail(call, GRPC_ABORTED,
                         "starting_token is not one that was given; start again without one");
    *page = (Page){.after = continues ? starting_token + strlen(TOKEN_PREFIX) : "",
                   .room = max_entries > 0 ? (size_t)max_entries : SIZE_MAX,
                   .next_token = ""};
    return true;
}

bool page_takes(Page *page, Arena *arena, const char *name)
{
    if (strcmp(name, page->after) <= 0)
        return false;
    if (page->room > 0) {
        page->room--;
        page->after = name;
        return true;
    }
    if (page->next_token[0] == '\0')
        page->next_token = arena_keep(arena, g_strconcat(TOKEN_PREFIX, page->after, NULL));
    return false;
}
