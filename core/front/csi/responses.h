/* SPDX-License-Identifier: MIT */
/* The parts of responses. Each lives in an arena, and borrows its strings from the JSON. */
#pragma once

#include "front/csi/plugin.h"

/* Frees all that was allocated in it. */
typedef GPtrArray Arena;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, g_ptr_array_unref)

Arena *arena_new(void);

/* A message of that type with no field set. */
void *arena_message(Arena *arena, const ProtobufCMessageDescriptor *type);

/* Room for the pointers of a repeated field. */
void *arena_list(Arena *arena, size_t count);

/* For a response that has no fields. */
bool reply_empty(GrpcCall *call, const ProtobufCMessageDescriptor *type);

Csi__V1__Topology *describe_topology(Arena *arena, const Plugin *plugin);
Csi__V1__Volume *describe_volume(Arena *arena, const Plugin *plugin, const json_t *source);

/* `volume` is that of the claim or volume `source`, and may be NULL. */
Csi__V1__VolumeCondition *describe_condition(Arena *arena, const json_t *source,
                                             const json_t *volume);

/* The part of a list that one call returns. */
typedef struct Page {
    const char *after; /* it begins after this name */
    size_t room;
    char *next_token; /* in the arena; "" on the last page */
} Page;

/* Fails the call if the arguments are not valid. */
bool page_start(GrpcCall *call, int32_t max_entries, const char *starting_token, Page *page);

/* Offer it the names in order. It says whether this one is on the page. */
bool page_takes(Page *page, Arena *arena, const char *name);
