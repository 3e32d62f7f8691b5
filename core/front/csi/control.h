/* SPDX-License-Identifier: MIT */
/*
 * Requests to berthd on behalf of a call. A function here that returns false or NULL has failed the
 * call, unless it says otherwise. A later reply or failure replaces that one.
 */
#pragma once

#include "front/csi/plugin.h"

/* The owner of what berth-csi makes. */
#define OWNER "csi"

/* A request that acts as that owner, and that fails as soon as one of its steps does. */
json_t *change_request(const char *command);

/* Gives berthd's reply, and never fails the call. Its wait ends when the call's client gives up. */
json_t *control_call(GrpcCall *call, json_t *request);

/* The same for work that must go on after the client has given up. */
json_t *control_call_to_the_end(GrpcCall *call, json_t *request);

bool reply_has_reason(const json_t *reply, const char *reason);
GrpcCode reply_status(const json_t *reply);

/* Fails the call with the reply's errors. */
bool fail_as(GrpcCall *call, GrpcCode code, const json_t *reply);

/* Whether the reply is a success. If not, it fails the call with the code that fits its reason. */
bool check_reply(GrpcCall *call, const json_t *reply);

/* All the objects of a kind, in the order of their names. */
json_t *control_list(GrpcCall *call, const char *kind);

/* Sets `*object` to the one of that name, or to NULL if there is none, which is no failure. */
bool control_find(GrpcCall *call, const char *kind, const char *name, json_t **object);

/* The claim or volume that a CSI volume id names. */
json_t *find_source(GrpcCall *call, const char *id);

/* Sets `*volume` to the source's, freshly measured; to NULL if the source is a claim with none. */
bool find_volume_of(GrpcCall *call, const json_t *source, json_t **volume);

/* A request to delete one object, and to wait until it is gone. */
json_t *delete_request(const char *kind, const char *name);

/* Waits until the claim is bound, whole and as large as it should be. Gives berthd's reply. */
json_t *await_claim(GrpcCall *call, const char *name);

/* Whether the object's field is that text. */
bool field_is(const json_t *object, const char *key, const char *text);

bool is_claim(const json_t *source);

/* The bytes that a claim or volume has, or is growing to; 0 if it has no size. */
uint64_t capacity_of(const json_t *source);
