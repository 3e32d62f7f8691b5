/* SPDX-License-Identifier: MIT */
/*
 * The gRPC module's decoders. The first byte picks a method of CSI. The rest is taken as its
 * request, as its response, as a status message, and as the frames that follow a good start of its
 * call.
 */
#include "fuzz.h"

#include "grpc/connection.h"
#include "grpc/csi.pb-c.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

enum { CHUNK = 64, MOST_RUNNING = 8 };

typedef struct Running {
    GrpcCall *calls[MOST_RUNNING];
    size_t count;
} Running;

/* What was accepted can be sent on, and is then accepted again. */
static void decode(const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t size)
{
    const uint8_t prefix[] = {0, 0, (uint8_t)(size >> 16), (uint8_t)(size >> 8), (uint8_t)size};
    GrpcBody body = {0};
    GrpcStatus status = {0};
    bool whole = grpc_body_append(&body, prefix, sizeof prefix, &status) &&
                 grpc_body_append(&body, data, size, &status);
    ProtobufCMessage *message = whole ? grpc_body_unpack(&body, type, &status) : NULL;

    assert((message != NULL) == (status.code == GRPC_OK));
    if (message != NULL && grpc_body_pack(&body, message, &status)) {
        ProtobufCMessage *again = grpc_body_unpack(&body, type, &status);

        assert(again != NULL);
        protobuf_c_message_free_unpacked(again, NULL);
    }
    if (message != NULL)
        protobuf_c_message_free_unpacked(message, NULL);
    grpc_body_clear(&body);
}

static void decode_status(const uint8_t *data, size_t size)
{
    char text[GRPC_ENCODED_SIZE] = "";
    GrpcStatus first = {0};
    GrpcStatus second = {0};

    memcpy(text, data, size < sizeof text ? size : sizeof text - 1);
    grpc_status_decode(&first, text);
    grpc_status_encode(&first, text);
    grpc_status_decode(&second, text);
    assert(strcmp(first.message, second.message) == 0 && strchr(text, '\n') == NULL);
}

static bool start(GrpcCall *call, void *context)
{
    Running *running = context;

    if (running->count == MOST_RUNNING)
        return grpc_fail(call, GRPC_UNAVAILABLE, "too many calls");
    running->calls[running->count++] = call;
    return true;
}

static void finish_calls(Running *running)
{
    while (running->count > 0) {
        GrpcCall *call = running->calls[--running->count];

        grpc_reply(call, call->request);
        grpc_call_finish(call);
    }
}

static bool feed(GrpcConnection *connection, const void *bytes, size_t size)
{
    const uint8_t *output = NULL;
    ssize_t result = nghttp2_session_mem_recv(connection->link.session, bytes, size);

    while (result > 0)
        result = nghttp2_session_mem_send(connection->link.session, &output);
    return result == 0;
}

/* The preface, empty settings, and the headers of a call, in HPACK's literal form. */
static bool begin_call(GrpcConnection *connection, const char *service, const char *method)
{
    static const char opening[] = NGHTTP2_CLIENT_MAGIC "\0\0\0\4\0\0\0\0\0";
    char block[256];
    int length = snprintf(block, sizeof block, "\x83\x04%c/%s/%s\x0f\x10\x10" GRPC_CONTENT_TYPE,
                          (int)(strlen(service) + strlen(method) + 2), service, method);
    const uint8_t head[] = {0, 0, (uint8_t)length, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, 0, 0,
                            0, 1};

    return feed(connection, opening, sizeof opening - 1) && feed(connection, head, sizeof head) &&
           feed(connection, block, (size_t)length);
}

static void converse(const ProtobufCServiceDescriptor *service, const char *method,
                     const uint8_t *data, size_t size)
{
    const GrpcMethod methods[] = {{method, NULL}, {0}};
    const GrpcService services[] = {{service, methods}, {0}};
    const GrpcServer server = {.services = services};
    Running running = {0};
    GrpcConnection *connection = grpc_connection_new(&server, -1, start, &running);
    bool open = begin_call(connection, service->name, method);

    assert(open && connection->calls != NULL && connection->calls->phase == CALL_ARRIVING);
    for (size_t at = 0; open && at < size; at += CHUNK) {
        finish_calls(&running);
        open = feed(connection, data + at, size - at < CHUNK ? size - at : CHUNK);
    }
    grpc_connection_free(connection);
    finish_calls(&running);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const ProtobufCServiceDescriptor *const services[] = {&csi__v1__controller__descriptor,
                                                                 &csi__v1__node__descriptor,
                                                                 &csi__v1__identity__descriptor};

    if (size == 0)
        return 0;

    const ProtobufCServiceDescriptor *service = services[data[0] / 16 % 3];
    const ProtobufCMethodDescriptor *method = &service->methods[data[0] % 16 % service->n_methods];
    decode(method->input, data + 1, size - 1);
    decode(method->output, data + 1, size - 1);
    decode_status(data + 1, size - 1);
    converse(service, method->name, data + 1, size - 1);
    return 0;
}
