/* SPDX-License-Identifier: MIT */
/*
 * A blocking client for unary gRPC calls over a unix socket. Each call has a connection of its own
 * and there is no shared state, so any number of threads may call at once. It raises no SIGPIPE.
 */
#pragma once

#include "grpc/status.h"

#include <protobuf-c/protobuf-c.h>
#include <stdint.h>

typedef struct {
    const char *socket; /* A path. */
    int64_t timeout_ms; /* For the whole call. The server is told of it. */
    /* Optional. It is asked ten times a second, and true ends the call with GRPC_CANCELLED. */
    bool (*cancelled)(void *context);
    void *context;
} GrpcTarget;

/* How far a call got, which tells whether the server may have acted on it. */
typedef enum {
    GRPC_NOT_SENT,   /* There was no connection, so it has done nothing. */
    GRPC_UNANSWERED, /* A deadline, a lost connection or a broken reply: it may have, or may yet. */
    GRPC_ANSWERED,   /* The status is the server's own. */
} GrpcProgress;

typedef struct {
    GrpcStatus status;
    GrpcProgress progress;
    ProtobufCMessage *response; /* Of the method's output type. NULL unless the code is GRPC_OK. */
} GrpcResult;

/*
 * Calls the method of that name, such as "NodeStageVolume" of csi__v1__node__descriptor. Returns
 * whether the code is GRPC_OK. It always overwrites `result`, which the caller then clears.
 * Strings in the response are valid UTF-8, and an absent one is "". An absent message is NULL.
 */
bool grpc_invoke(const GrpcTarget *target, const ProtobufCServiceDescriptor *service,
                 const char *method, const ProtobufCMessage *request, GrpcResult *result);

void grpc_result_clear(GrpcResult *result);
