/* SPDX-License-Identifier: MIT */
/* CreateSnapshot, DeleteSnapshot and ListSnapshots. A snapshot's id is its name, SOURCE@NAME. */
#include "base/text.h"
#include "base/units.h"
#include "front/csi/arguments.h"
#include "front/csi/control.h"
#include "front/csi/locks.h"
#include "front/csi/responses.h"

#include <string.h>

static Csi__V1__Snapshot *describe_snapshot(Arena *arena, const json_t *given)
{
    Csi__V1__Snapshot *snapshot = arena_message(arena, &csi__v1__snapshot__descriptor);
    const char *created = get_text(given, "created");
    g_autoptr(GDateTime) time =
        created != NULL ? g_date_time_new_from_iso8601(created, NULL) : NULL;

    snapshot->snapshot_id = (char *)get_text(given, "name");
    snapshot->source_volume_id = (char *)get_text(given, "source");
    snapshot->size_bytes = (int64_t)get_number(given, "size");
    snapshot->ready_to_use = field_is(given, "state", "ready");
    snapshot->creation_time = arena_message(arena, &csi__v1__timestamp__descriptor);
    snapshot->creation_time->seconds = time != NULL ? g_date_time_to_unix(time) : 0;
    return snapshot;
}

static bool read_parameter(GrpcCall *call, json_t *order, const char *key, const char *value)
{
    g_autoptr(GError) error = NULL;
    uint64_t limit_ms = 0;

    if (strcmp(key, "live") == 0) {
        put_flag(order, key, strcmp(value, "true") == 0);
        return get_flag(order, key) || strcmp(value, "false") == 0 ||
               grpc_fail(call, GRPC_INVALID_ARGUMENT, "live must be true or false");
    }
    if (strcmp(key, "max_freeze") != 0)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT,
                         "a snapshot takes live and max_freeze, but not \"%.40s\"", key);
    if (!duration_parse(value, &limit_ms, &error))
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "max_freeze %s", error->message);
    put_number(order, "max_freeze_ms", limit_ms);
    return true;
}

/* The `snapshot` request, or NULL. */
static json_t *read_order(GrpcCall *call, const char *name)
{
    const Csi__V1__CreateSnapshotRequest *request = grpc_request(call);
    g_autoptr(json_t) parameters = MAP_OF(request, parameters);
    g_autoptr(json_t) order = request_new("snapshot");
    const char *key = NULL;
    json_t *value = NULL;

    put_text(order, "owner", OWNER);
    put_text(order, "name", name);
    put_json(order, "names", strv_to_json((const char *const[]){request->source_volume_id, NULL}));
    json_object_foreach(parameters, key, value) {
        if (!g_str_has_prefix(key, KUBERNETES_PREFIX) &&
            !read_parameter(call, order, key, json_string_value(value)))
            return NULL;
    }
    return g_steal_pointer(&order);
}

/* In CSI a name is unique among all snapshots, and in Berth only among those of one source. */
static json_t *find_namesake(const json_t *snapshots, const char *name)
{
    FOR_EACH_JSON(snapshot, snapshots) {
        if (field_is(snapshot, "owner", OWNER) &&
            strcmp(strchr(get_text(snapshot, "name"), '@') + 1, name) == 0)
            return snapshot;
    }
    return NULL;
}

static json_t *confirm_snapshot(GrpcCall *call, json_t *present, const char *source)
{
    const char *id = get_text(present, "name");

    if (!field_is(present, "state", "ready"))
        grpc_fail(call, GRPC_ABORTED, "snapshot \"%s\" is in the state %s; try again", id,
                  get_text(present, "state"));
    else if (!field_is(present, "source", source) && !field_is(present, "volume", source))
        grpc_fail(call, GRPC_ALREADY_EXISTS, "the name is taken by snapshot \"%s\"", id);
    else
        return json_incref(present);
    return NULL;
}

/*
 * berthd calls a snapshot off when its client leaves. One that outlasts the orchestrator's deadline
 * would then never be taken, so it goes on, and a later try finds it.
 */
static json_t *take_snapshot(GrpcCall *call, json_t *order, const char *source_id)
{
    g_autoptr(json_t) source = find_source(call, source_id);
    g_autoptr(json_t) reply = source != NULL ? control_call_to_the_end(call, order) : NULL;
    json_t *snapshot = NULL;

    if (reply == NULL || !check_reply(call, reply))
        return NULL;

    const json_t *names = json_object_get(json_object_get(reply, "result"), "snapshots");
    const char *id = json_string_value(json_array_get(names, 0));
    if (control_find(call, "snapshot", id, &snapshot) && snapshot == NULL)
        grpc_fail(call, GRPC_ABORTED, "snapshot \"%s\" was deleted meanwhile", id);
    return snapshot;
}

bool create_snapshot(GrpcCall *call)
{
    const Csi__V1__CreateSnapshotRequest *request = grpc_request(call);
    Csi__V1__CreateSnapshotResponse response = CSI__V1__CREATE_SNAPSHOT_RESPONSE__INIT;

    if (!require(call, "name", request->name) ||
        !require(call, "source_volume_id", request->source_volume_id))
        return false;

    g_autofree char *name = usable_name(request->name, NAME_LIMIT);
    g_autoptr(json_t) order = read_order(call, name);
    g_autoptr(NameLock) lock = order != NULL ? name_lock(call, "snapshot", name) : NULL;
    g_autoptr(json_t) all = lock != NULL ? control_list(call, "snapshot") : NULL;
    if (all == NULL)
        return false;

    json_t *present = find_namesake(all, name);
    g_autoptr(json_t) snapshot = present != NULL
                                     ? confirm_snapshot(call, present, request->source_volume_id)
                                     : take_snapshot(call, order, request->source_volume_id);
    g_autoptr(Arena) arena = arena_new();
    if (snapshot == NULL)
        return false;
    response.snapshot = describe_snapshot(arena, snapshot);
    return grpc_reply(call, &response.base);
}

bool delete_snapshot(GrpcCall *call)
{
    const Csi__V1__DeleteSnapshotRequest *request = grpc_request(call);

    if (!require(call, "snapshot_id", request->snapshot_id))
        return false;
    if (is_snapshot_id(request->snapshot_id)) {
        g_autoptr(json_t) order = delete_request("snapshot", request->snapshot_id);
        g_autoptr(json_t) reply = control_call(call, order);

        if (!check_reply(call, reply))
            return false;
    }
    return reply_empty(call, &csi__v1__delete_snapshot_response__descriptor);
}

/* Another owner's snapshot is found by its id, so that it can be imported and copied. */
static bool is_listed(const json_t *snapshot, const Csi__V1__ListSnapshotsRequest *request)
{
    bool by_id = request->snapshot_id[0] != '\0';

    return field_is(snapshot, "state", "ready") &&
           (by_id ? field_is(snapshot, "name", request->snapshot_id)
                  : field_is(snapshot, "owner", OWNER)) &&
           (request->source_volume_id[0] == '\0' ||
            field_is(snapshot, "source", request->source_volume_id));
}

bool list_snapshots(GrpcCall *call)
{
    const Csi__V1__ListSnapshotsRequest *request = grpc_request(call);
    Csi__V1__ListSnapshotsResponse response = CSI__V1__LIST_SNAPSHOTS_RESPONSE__INIT;
    g_autoptr(Arena) arena = arena_new();
    Page page = {0};

    if (!page_start(call, request->max_entries, request->starting_token, &page))
        return false;

    g_autoptr(json_t) snapshots = control_list(call, "snapshot");
    if (snapshots == NULL)
        return false;
    response.entries = arena_list(arena, json_array_size(snapshots));
    FOR_EACH_JSON(snapshot, snapshots) {
        if (!is_listed(snapshot, request) || !page_takes(&page, arena, get_text(snapshot, "name")))
            continue;

        Csi__V1__ListSnapshotsResponse__Entry *entry =
            arena_message(arena, &csi__v1__list_snapshots_response__entry__descriptor);
        entry->snapshot = describe_snapshot(arena, snapshot);
        response.entries[response.n_entries++] = entry;
    }
    response.next_token = page.next_token;
    return grpc_reply(call, &response.base);
}
