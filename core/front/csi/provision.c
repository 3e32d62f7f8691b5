/* SPDX-License-Identifier: MIT */
/* CreateVolume and DeleteVolume. */
#include "base/text.h"
#include "front/csi/claims.h"
#include "front/csi/control.h"
#include "front/csi/responses.h"

#include <inttypes.h>
#include <string.h>

/* The parameters that are keys of the claim. The rest are its `params`, if its class allows them.
 */
static const char *const claim_keys[] = {"class", "root_uid", "root_gid", "root_mode", NULL};

static void read_parameter(json_t *draft, const char *key, json_t *value)
{
    guint64 id = 0;

    if (name_index(claim_keys, key) < 0) {
        if (json_object_get(draft, "params") == NULL)
            put_json(draft, "params", json_object());
        put_json(json_object_get(draft, "params"), key, json_incref(value));
    } else if (g_str_has_suffix(key, "id") &&
               g_ascii_string_to_unsigned(json_string_value(value), 10, 0, INT64_MAX, &id, NULL)) {
        put_number(draft, key, id);
    } else {
        put_json(draft, key, json_incref(value));
    }
}

static void read_parameters(json_t *draft, const Csi__V1__CreateVolumeRequest *request)
{
    g_autoptr(json_t) parameters = MAP_OF(request, parameters);
    const char *space = get_text(parameters, KUBERNETES_PREFIX "pvc/namespace");
    const char *pvc = get_text(parameters, KUBERNETES_PREFIX "pvc/name");
    g_autofree char *both =
        space != NULL && pvc != NULL ? g_strconcat(space, "/", pvc, NULL) : NULL;
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach(parameters, key, value) {
        if (!g_str_has_prefix(key, KUBERNETES_PREFIX))
            read_parameter(draft, key, value);
    }
    if (both != NULL)
        claim_set_label(draft, "pvc", both);
}

static bool read_origin(GrpcCall *call, const Csi__V1__VolumeContentSource *origin, json_t *draft)
{
    if (origin == NULL)
        return true;

    bool is_snapshot = origin->type_case == CSI__V1__VOLUME_CONTENT_SOURCE__TYPE_SNAPSHOT;
    if (!is_snapshot && origin->type_case != CSI__V1__VOLUME_CONTENT_SOURCE__TYPE_VOLUME)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "volume_content_source names nothing");

    /* In a claim, `from` may be a path too, so the id's form is checked here. */
    const char *id = is_snapshot ? origin->snapshot->snapshot_id : origin->volume->volume_id;
    if (!require(call, "the id in volume_content_source", id))
        return false;
    if (is_snapshot ? !is_snapshot_id(id) : !name_is_valid(id))
        return grpc_fail(call, GRPC_NOT_FOUND, "there is no %s \"%.260s\" to copy",
                         is_snapshot ? "snapshot" : "volume", id);
    put_text(draft, "from", id);
    return true;
}

static bool check_topology(GrpcCall *call, const Csi__V1__TopologyRequirement *requirement)
{
    if (requirement == NULL || requirement->n_requisite == 0)
        return true;
    for (size_t i = 0; i < requirement->n_requisite; i++) {
        if (is_here(plugin_of(call), requirement->requisite[i]))
            return true;
    }
    return grpc_fail(call, GRPC_RESOURCE_EXHAUSTED,
                     "a volume can be made only on node \"%s\", which is not a requisite topology",
                     plugin_of(call)->node_id);
}

static json_t *find_origin(GrpcCall *call, const char *from)
{
    json_t *snapshot = NULL;

    if (!is_snapshot_id(from))
        return find_source(call, from);
    if (control_find(call, "snapshot", from, &snapshot) && snapshot == NULL)
        grpc_fail(call, GRPC_NOT_FOUND, "there is no snapshot \"%s\" to copy", from);
    return snapshot;
}

/* The size that the claim would get if it named none: its source's, or else its class's. */
static bool find_usual_size(GrpcCall *call, const json_t *draft, Range range, uint64_t *size)
{
    const char *from = get_text(draft, "from");
    const char *class = get_text(draft, "class");
    g_autoptr(json_t) model = from != NULL ? find_origin(call, from) : NULL;

    if (from != NULL && model == NULL)
        return false;
    if (from != NULL && capacity_of(model) > range.limit)
        return grpc_fail(call, GRPC_OUT_OF_RANGE,
                         "\"%s\" has %" PRIu64 " bytes, which is more than limit_bytes", from,
                         capacity_of(model));
    if (from == NULL && range.required == 0 && range.limit != UINT64_MAX &&
        !control_find(call, "class", class != NULL ? class : "default", &model))
        return false;
    *size = capacity_of(model);
    return true;
}

static bool set_size(GrpcCall *call, json_t *draft, Range range)
{
    uint64_t usual = 0;
    uint64_t size = 0;

    if (!find_usual_size(call, draft, range, &usual))
        return false;
    if (range.required == 0 && range.limit == UINT64_MAX)
        return true;
    if (!choose_size(call, range, usual == 0 && range.required == 0 ? range.limit : usual, &size))
        return false;
    put_number(draft, "size", size);
    return true;
}

static bool check_size(GrpcCall *call, const json_t *claim, Range range, GrpcCode code)
{
    uint64_t size = capacity_of(claim);

    return (size >= range.required && size <= range.limit) ||
           grpc_fail(call, code, "\"%s\" exists with %" PRIu64 " bytes, outside capacity_range",
                     get_text(claim, "name"), size);
}

/* Looks first, since the source of a copy that is whole may be gone by the time of a repeat. */
static json_t *ensure_claim(GrpcCall *call, json_t *draft, Range range)
{
    const char *name = get_text(draft, "name");
    g_autoptr(json_t) claim = NULL;
    bool taken = false;

    if (!control_find(call, "claim", name, &claim))
        return NULL;
    if (claim == NULL) {
        claim = set_size(call, draft, range) ? claim_create(call, draft, &taken) : NULL;
        /* Storage that is too large is kept all the same: it may be adopted, and hold data. */
        if (claim != NULL)
            return check_size(call, claim, range, GRPC_OUT_OF_RANGE) ? json_incref(claim) : NULL;
        if (!taken || !control_find(call, "claim", name, &claim) || claim == NULL)
            return NULL;
    }
    return check_size(call, claim, range, GRPC_ALREADY_EXISTS) ? claim_confirm(call, draft, claim)
                                                               : NULL;
}

bool create_volume(GrpcCall *call)
{
    const Csi__V1__CreateVolumeRequest *request = grpc_request(call);
    Csi__V1__CreateVolumeResponse response = CSI__V1__CREATE_VOLUME_RESPONSE__INIT;
    Needs needs = {0};
    Range range = {0};

    if (!require(call, "name", request->name) ||
        !read_capabilities(call, request->volume_capabilities, request->n_volume_capabilities,
                           &needs) ||
        !read_range(call, request->capacity_range, &range))
        return false;
    if (request->n_mutable_parameters > 0)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "mutable_parameters are not supported");

    g_autofree char *name = usable_name(request->name, NAME_LIMIT);
    g_autoptr(json_t) draft = claim_draft(name, &needs);
    read_parameters(draft, request);
    if (!read_origin(call, request->volume_content_source, draft) ||
        !check_topology(call, request->accessibility_requirements))
        return false;

    g_autoptr(json_t) claim = ensure_claim(call, draft, range);
    g_autoptr(Arena) arena = arena_new();
    if (claim == NULL)
        return false;
    response.volume = describe_volume(arena, plugin_of(call), claim);
    return grpc_reply(call, &response.base);
}

static bool delete_claim(GrpcCall *call, const char *name)
{
    g_autoptr(json_t) request = delete_request("claim", name);
    g_autoptr(json_t) reply = control_call(call, request);
    g_autoptr(json_t) volume = NULL;

    if (!check_reply(call, reply))
        return false;
    if (get_flag(json_object_get(reply, "result"), "changed"))
        return true;
    if (!control_find(call, "volume", name, &volume))
        return false;
    return volume == NULL ||
           grpc_fail(call, GRPC_FAILED_PRECONDITION,
                     "\"%s\" is a volume, and CSI deletes only the claims that it made", name);
}

bool delete_volume(GrpcCall *call)
{
    const Csi__V1__DeleteVolumeRequest *request = grpc_request(call);

    return require(call, "volume_id", request->volume_id) &&
           (!name_is_valid(request->volume_id) || delete_claim(call, request->volume_id)) &&
           reply_empty(call, &csi__v1__delete_volume_response__descriptor);
}
