/* SPDX-License-Identifier: MIT */
/* Sends requests to berthd, and turns the reasons of its errors into gRPC's codes. */
#include "front/csi/control.h"

#include "base/text.h"

#include <string.h>

enum {
    LONGEST_CALL_MS = 600000, /* for a client that sets no deadline */
    REPLY_MARGIN_MS = 250,    /* berthd gives up this much earlier, so that it can say why */
    GRACE_MS = 5000,
};

json_t *change_request(const char *command)
{
    json_t *request = request_new(command);

    put_text(request, "owner", OWNER);
    put_flag(request, "fail_fast", true);
    return request;
}

/* With `wait_ms`, a daemon whose journal is damaged refuses a query, and does not say "not found".
 */
json_t *control_call(GrpcCall *call, json_t *request)
{
    uint64_t left_ms = (uint64_t)grpc_time_left_ms(call, LONGEST_CALL_MS);

    put_number(request, "wait_ms", left_ms - MIN(left_ms / 10, REPLY_MARGIN_MS));
    return client_call_cancellable(plugin_of(call)->run_dir, request, grpc_cancel_fd(call),
                                   left_ms + GRACE_MS);
}

json_t *control_call_to_the_end(GrpcCall *call, json_t *request)
{
    const Plugin *plugin = plugin_of(call);

    put_number(request, "wait_ms", LONGEST_WAIT_MS);
    return client_call_cancellable(plugin->run_dir, request, plugin->stop_fd, LONGEST_WAIT_MS);
}

bool field_is(const json_t *object, const char *key, const char *text)
{
    return g_strcmp0(get_text(object, key), text) == 0;
}

bool reply_has_reason(const json_t *reply, const char *reason)
{
    return field_is(reply, "reason", reason);
}

GrpcCode reply_status(const json_t *reply)
{
    static const struct {
        const char *reason;
        GrpcCode code;
    } codes[] = {
        {"not-found", GRPC_NOT_FOUND},         {"exists", GRPC_ALREADY_EXISTS},
        {"in-use", GRPC_FAILED_PRECONDITION},  {"denied", GRPC_FAILED_PRECONDITION},
        {"invalid", GRPC_INVALID_ARGUMENT},    {"unsupported", GRPC_INVALID_ARGUMENT},
        {"no-space", GRPC_RESOURCE_EXHAUSTED}, {"out-of-range", GRPC_OUT_OF_RANGE},
        {"timeout", GRPC_DEADLINE_EXCEEDED},
    };

    if (get_flag(reply, "ok"))
        return GRPC_OK;
    if (reply_has_code(reply, CODE_NO_DAEMON))
        return GRPC_UNAVAILABLE;
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
        if (reply_has_reason(reply, codes[i].reason))
            return codes[i].code;
    }
    return reply_has_code(reply, CODE_REFUSED) ? GRPC_FAILED_PRECONDITION : GRPC_INTERNAL;
}

bool fail_as(GrpcCall *call, GrpcCode code, const json_t *reply)
{
    g_auto(GStrv) lines = json_to_strv(json_object_get(reply, "errors"));
    g_autofree char *message = g_strjoinv("; ", lines);

    return grpc_fail(call, code, "%s", message);
}

bool check_reply(GrpcCall *call, const json_t *reply)
{
    return get_flag(reply, "ok") || fail_as(call, reply_status(reply), reply);
}

static json_t *get_objects(GrpcCall *call, const char *kind, const char *name, bool usage)
{
    g_autoptr(json_t) request = request_new("get");

    put_text(request, "kind", kind);
    put_text(request, "name", name);
    put_flag(request, "usage", usage);
    return control_call(call, request);
}

json_t *control_list(GrpcCall *call, const char *kind)
{
    g_autoptr(json_t) reply = get_objects(call, kind, NULL, false);

    return check_reply(call, reply) ? json_incref(json_object_get(reply, "result")) : NULL;
}

static bool take_object(GrpcCall *call, const json_t *reply, json_t **object)
{
    bool found = get_flag(reply, "ok");

    replace_json(object,
                 found ? json_incref(json_array_get(json_object_get(reply, "result"), 0)) : NULL);
    return reply_has_reason(reply, "not-found") || check_reply(call, reply);
}

bool control_find(GrpcCall *call, const char *kind, const char *name, json_t **object)
{
    g_autoptr(json_t) reply = get_objects(call, kind, name, false);

    return take_object(call, reply, object);
}

json_t *find_source(GrpcCall *call, const char *id)
{
    json_t *source = NULL;

    if (name_is_valid(id) && (!control_find(call, "claim", id, &source) ||
                              (source == NULL && !control_find(call, "volume", id, &source))))
        return NULL;
    if (source == NULL)
        grpc_fail(call, GRPC_NOT_FOUND, "there is no claim or volume \"%.128s\" on node \"%s\"", id,
                  plugin_of(call)->node_id);
    return source;
}

bool is_claim(const json_t *source)
{
    return json_object_get(source, "volume") != NULL;
}

bool find_volume_of(GrpcCall *call, const json_t *source, json_t **volume)
{
    const char *name = get_text(source, is_claim(source) ? "volume" : "name");
    g_autoptr(json_t) reply = name != NULL ? get_objects(call, "volume", name, true) : NULL;

    return reply == NULL || take_object(call, reply, volume);
}

json_t *delete_request(const char *kind, const char *name)
{
    json_t *request = change_request("delete");

    put_text(request, "kind", kind);
    put_json(request, "names", strv_to_json((const char *const[]){name, NULL}));
    return request;
}

json_t *await_claim(GrpcCall *call, const char *name)
{
    g_autoptr(json_t) request = request_new("wait");

    put_json(request, "claims", strv_to_json((const char *const[]){name, NULL}));
    put_flag(request, "fail_fast", true);
    return control_call(call, request);
}

/* The size that was asked for counts only where no other is known, since a growth may fail. */
uint64_t capacity_of(const json_t *source)
{
    uint64_t given = get_number(source, "storage_size");

    return given != 0 ? given : MAX(get_number(source, "size"), get_number(source, "actual_size"));
}
