/* SPDX-License-Identifier: MIT */
/* How a gRPC call ends: a code and a message. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

typedef enum {
    GRPC_OK = 0,
    GRPC_CANCELLED = 1,
    GRPC_UNKNOWN = 2,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_NOT_FOUND = 5,
    GRPC_ALREADY_EXISTS = 6,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_ABORTED = 10,
    GRPC_OUT_OF_RANGE = 11,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_DATA_LOSS = 15,
    GRPC_UNAUTHENTICATED = 16,
} GrpcCode;

enum { GRPC_MESSAGE_SIZE = 1024 };

typedef struct {
    GrpcCode code;
    char message[GRPC_MESSAGE_SIZE]; /* A longer one is cut. */
} GrpcStatus;

/* Gives "NOT_FOUND", for example. */
const char *grpc_code_name(GrpcCode code);

/* These return false, so that a function can fail in one statement. */
bool grpc_status_set(GrpcStatus *status, GrpcCode code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool grpc_status_vset(GrpcStatus *status, GrpcCode code, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

/* The header `grpc-message` is percent-encoded. */
enum { GRPC_ENCODED_SIZE = 3 * GRPC_MESSAGE_SIZE };
void grpc_status_encode(const GrpcStatus *status, char encoded[static GRPC_ENCODED_SIZE]);

/* Sets the message from that header. What is not printable text becomes a space or a `?`. */
void grpc_status_decode(GrpcStatus *status, const char *encoded);
