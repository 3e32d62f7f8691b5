/* SPDX-License-Identifier: MIT */
/* Inside the server: a connection turns frames into calls, and their results into frames. */
#pragma once

#include "grpc/http2.h"
#include "grpc/server.h"

typedef struct GrpcConnection GrpcConnection;

/* From `start` to grpc_call_finish, the handler's thread has the members from `request` on. */
struct GrpcCall {
    GrpcConnection *connection; /* NULL once the client has given up. */
    GrpcCall *next;
    int32_t stream;
    enum { CALL_ARRIVING, CALL_RUNNING, CALL_ANSWERED } phase;
    bool is_post, is_grpc;
    const ProtobufCMessageDescriptor *input;

    const GrpcServer *server;
    const GrpcMethod *method;
    int64_t deadline;
    int cancel_fd;

    ProtobufCMessage *request;
    GrpcBody body; /* First the request's, and then the response's. */
    GrpcStatus status;
};

/* Has the call's handler run, and grpc_call_finish called later. If false, it has set the status.
 */
typedef bool GrpcStart(GrpcCall *call, void *context);

struct GrpcConnection {
    Http2 link;
    const GrpcServer *server;
    GrpcStart *start;
    void *context;
    GrpcCall *calls;
};

/* Takes over `fd`. NULL if there is no memory. */
GrpcConnection *grpc_connection_new(const GrpcServer *server, int fd, GrpcStart *start,
                                    void *context);

/* Cancels the calls that are running. They must still be finished. */
void grpc_connection_free(GrpcConnection *connection);

/* Queues the answer of a call whose handler has returned, or frees it if nobody waits. */
void grpc_call_finish(GrpcCall *call);
