/* SPDX-License-Identifier: MIT */
/*
 * A server for unary gRPC calls. One thread has all the connections, and sleeps while they are
 * quiet. Each call gets a thread of its own, so a handler may block.
 */
#pragma once

#include "grpc/status.h"

#include <protobuf-c/protobuf-c.h>
#include <stdint.h>

typedef struct GrpcCall GrpcCall;

typedef struct {
    const char *name;
    /* Ends with grpc_reply or grpc_fail, and returns what that returned. */
    bool (*handle)(GrpcCall *call);
} GrpcMethod;

typedef struct {
    const ProtobufCServiceDescriptor *descriptor;
    const GrpcMethod *methods; /* Ends with a row of zeros. Other methods are UNIMPLEMENTED. */
} GrpcService;

typedef struct {
    const GrpcService *services; /* Ends with a row of zeros. */
    const void *context;         /* For the handlers. */
    /* Optional. It is called after each handler, on that handler's thread. */
    void (*on_handled)(const char *method, const GrpcStatus *status);
} GrpcServer;

/*
 * Serves the listening socket, which must not block, until `stop_fd` is readable. It then cancels
 * the calls and waits for their handlers. Returns 0 or an errno.
 */
int grpc_serve(const GrpcServer *server, int listener, int stop_fd);

/* The method's input. Its strings are valid UTF-8, an absent one is "", an absent message NULL. */
const void *grpc_request(const GrpcCall *call);
const void *grpc_context(const GrpcCall *call);

/* The time until the client's deadline, and at most `limit_ms`. */
int64_t grpc_time_left_ms(const GrpcCall *call, int64_t limit_ms);

/* A descriptor that becomes readable when the client has given up. */
int grpc_cancel_fd(const GrpcCall *call);

/* Encodes the response at once, so it may be on the stack. Returns whether that worked. */
bool grpc_reply(GrpcCall *call, const ProtobufCMessage *response);

/* Returns false. */
bool grpc_fail(GrpcCall *call, GrpcCode code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
