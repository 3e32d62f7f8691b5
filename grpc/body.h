/* SPDX-License-Identifier: MIT */
/* The body of a unary request or response: a flag, a length of four bytes, and one message. */
#pragma once

#include "grpc/status.h"

#include <protobuf-c/protobuf-c.h>
#include <stdint.h>

enum {
    GRPC_SIZE_LIMIT = 4 << 20, /* The same as gRPC's own libraries have. */
    GRPC_FIELD_LIMIT = 100000, /* A field of two bytes can take fifty times that in memory. */
};

/* Starts as zeros. */
typedef struct {
    uint8_t *bytes;
    size_t length, room;
    size_t sent;
} GrpcBody;

void grpc_body_clear(GrpcBody *body);

/* Adds bytes that have arrived. Fails as soon as they cannot be one message within the limit. */
bool grpc_body_append(GrpcBody *body, const uint8_t *bytes, size_t length, GrpcStatus *status);

/* NULL on failure. The caller frees the message with protobuf_c_message_free_unpacked. */
ProtobufCMessage *grpc_body_unpack(const GrpcBody *body, const ProtobufCMessageDescriptor *type,
                                   GrpcStatus *status);

/* Replaces what the body held. */
bool grpc_body_pack(GrpcBody *body, const ProtobufCMessage *message, GrpcStatus *status);
