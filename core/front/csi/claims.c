/* SPDX-License-Identifier: MIT */
/* Creates claims, and tells a repeated request from another one of the same name. */
#include "front/csi/claims.h"

#include "front/csi/control.h"

#include <string.h>

json_t *claim_draft(const char *name, const Needs *needs)
{
    json_t *claim = json_object();

    put_text(claim, "name", name);
    put_text(claim, "mode", needs->mode);
    put_text(claim, "access", needs->access);
    if (needs->fs != NULL)
        put_text(claim, "fs", needs->fs);
    return claim;
}

void claim_set_label(json_t *claim, const char *key, const char *value)
{
    if (json_object_get(claim, "labels") == NULL)
        put_json(claim, "labels", json_object());
    put_text(json_object_get(claim, "labels"), key, value);
}

const char *claim_inline_path(const json_t *claim)
{
    return get_text(json_object_get(claim, "labels"), LABEL_INLINE);
}

static json_t *apply_request(json_t *claim)
{
    json_t *request = change_request("apply");

    put_json(request, "objects", json_pack("{s[O]}", "claims", claim));
    return request;
}

/*
 * Most codes tell the orchestrator that no volume was made, and it then forgets the name. While the
 * claim stays, the code must be one after which it asks again.
 */
static GrpcCode code_of_failure(const json_t *reply, bool claim_stays)
{
    GrpcCode code = reply_status(reply);

    if (claim_stays)
        return code == GRPC_DEADLINE_EXCEEDED ? code : GRPC_UNAVAILABLE;
    /* NOT_FOUND means the content source, which was found. Here it is the class or its pool. */
    return code == GRPC_NOT_FOUND ? GRPC_INVALID_ARGUMENT : code;
}

static json_t *read_back(GrpcCall *call, const char *name)
{
    json_t *claim = NULL;

    if (control_find(call, "claim", name, &claim) && claim == NULL)
        grpc_fail(call, GRPC_ABORTED, "claim \"%s\" was deleted meanwhile", name);
    return claim;
}

json_t *claim_create(GrpcCall *call, json_t *draft, bool *taken)
{
    g_autoptr(json_t) request = apply_request(draft);

    put_flag(request, "create", true);

    g_autoptr(json_t) reply = control_call(call, request);
    bool accepted = json_object_get(reply, "result") != NULL;

    *taken = !accepted && reply_has_reason(reply, "exists");
    if (get_flag(reply, "ok"))
        return read_back(call, get_text(draft, "name"));
    fail_as(call, code_of_failure(reply, accepted && get_text(reply, "taken_back") == NULL), reply);
    return NULL;
}

/* The size may have grown since, and the labels only describe. */
static const char *find_difference(const json_t *changes)
{
    FOR_EACH_JSON(change, changes) {
        FOR_EACH_JSON(key, json_object_get(change, "keys")) {
            const char *name = json_string_value(key);

            if (strcmp(name, "size") != 0 && strcmp(name, "labels") != 0)
                return name;
        }
    }
    return NULL;
}

/* A dry run has berthd compare the two, as only it knows which spellings mean the same. */
static bool check_alike(GrpcCall *call, const json_t *draft, const json_t *present)
{
    const char *name = get_text(present, "name");
    g_autoptr(json_t) unsized = json_deep_copy(draft);
    g_autoptr(json_t) request = apply_request(unsized);

    if (!field_is(present, "owner", OWNER))
        return grpc_fail(call, GRPC_ALREADY_EXISTS,
                         "there is a claim \"%s\" already, which was not made through CSI", name);
    if (g_strcmp0(claim_inline_path(draft), claim_inline_path(present)) != 0)
        return grpc_fail(call, GRPC_ALREADY_EXISTS, "\"%s\" exists already, for another use", name);
    (void)json_object_del(unsized, "size"); /* it fails only if there is none */
    put_flag(request, "dry_run", true);

    g_autoptr(json_t) reply = control_call(call, request);
    if (reply_has_code(reply, CODE_INVALID) || reply_has_code(reply, CODE_REFUSED))
        return fail_as(call, GRPC_ALREADY_EXISTS, reply);

    const char *key = find_difference(json_object_get(json_object_get(reply, "result"), "changes"));
    if (key != NULL)
        return grpc_fail(call, GRPC_ALREADY_EXISTS, "\"%s\" exists already, and its %s differs",
                         name, key);
    return check_reply(call, reply);
}

json_t *claim_confirm(GrpcCall *call, const json_t *draft, const json_t *present)
{
    const char *name = get_text(present, "name");

    if (!check_alike(call, draft, present))
        return NULL;
    if (field_is(present, "phase", "bound"))
        return json_deep_copy(present);

    g_autoptr(json_t) reply = await_claim(call, name);
    if (get_flag(reply, "ok"))
        return read_back(call, name);
    fail_as(call, code_of_failure(reply, true), reply);
    return NULL;
}
