/* SPDX-License-Identifier: MIT */
/*
 * Frames, checks and decodes messages. protobuf-c gives strings as C strings and does not look at
 * them, so the volume "db\0x" would arrive as "db". Each message is therefore walked first.
 */
#include "grpc/body.h"

#include "grpc/utf8.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PREFIX_SIZE = 5 };

typedef struct {
    const uint8_t *at, *end;
} Span;

void grpc_body_clear(GrpcBody *body)
{
    /* It may have held secrets. */
    if (body->bytes != NULL)
        explicit_bzero(body->bytes, body->length);
    free(body->bytes);
    *body = (GrpcBody){0};
}

static uint32_t announced_size(const GrpcBody *body)
{
    uint32_t size = 0;

    memcpy(&size, body->bytes + 1, sizeof size);
    return ntohl(size);
}

static bool check_prefix(const GrpcBody *body, GrpcStatus *status)
{
    if (body->bytes[0] == 1)
        return grpc_status_set(status, GRPC_UNIMPLEMENTED, "compressed messages are not supported");
    if (body->bytes[0] != 0)
        return grpc_status_set(status, GRPC_INTERNAL, "the body is not a gRPC message");
    if (announced_size(body) > GRPC_SIZE_LIMIT)
        return grpc_status_set(status, GRPC_RESOURCE_EXHAUSTED,
                               "a message of %" PRIu32 " bytes is over the limit of %d",
                               announced_size(body), GRPC_SIZE_LIMIT);
    if (body->length - PREFIX_SIZE > announced_size(body))
        return grpc_status_set(status, GRPC_INTERNAL, "the body goes on after its one message");
    return true;
}

bool grpc_body_append(GrpcBody *body, const uint8_t *bytes, size_t length, GrpcStatus *status)
{
    if (length == 0)
        return true;
    if (length > body->room - body->length) {
        size_t room = 2 * body->length + length;
        uint8_t *larger = realloc(body->bytes, room);

        if (larger == NULL)
            return grpc_status_set(status, GRPC_RESOURCE_EXHAUSTED, "no memory for the message");
        body->bytes = larger;
        body->room = room;
    }
    memcpy(body->bytes + body->length, bytes, length);
    body->length += length;
    return body->length < PREFIX_SIZE || check_prefix(body, status);
}

static bool take_varint(Span *span, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && span->at < span->end; shift += 7) {
        uint8_t byte = *span->at++;

        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* `content` is left empty for a varint. */
static bool take_field(Span *span, unsigned *number, Span *content)
{
    uint64_t tag = 0;
    uint64_t size = 0;

    if (!take_varint(span, &tag) || tag > UINT32_MAX || tag >> 3 == 0)
        return false;
    *number = (unsigned)(tag >> 3);
    *content = (Span){span->at, span->at};
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return take_varint(span, &size);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = 4;
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        size = 8;
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!take_varint(span, &size))
            return false;
        break;
    default:
        return false;
    }
    if (size > (size_t)(span->end - span->at))
        return false;
    *content = (Span){span->at, span->at + size};
    span->at = content->end;
    return true;
}

static bool is_text(Span span)
{
    for (size_t size = 0; span.at < span.end; span.at += size) {
        size = utf8_character_size(span.at, (size_t)(span.end - span.at));
        if (size == 0)
            return false;
    }
    return true;
}

/* No message of the schemas contains itself, so they bound the depth. */
static bool check_message(Span span, const ProtobufCMessageDescriptor *type, size_t *fields,
                          GrpcStatus *status)
{
    while (span.at < span.end) {
        unsigned number = 0;
        Span content = {0};

        if (!take_field(&span, &number, &content))
            return grpc_status_set(status, GRPC_INTERNAL, "the %s is malformed", type->name);
        if (++*fields > GRPC_FIELD_LIMIT)
            return grpc_status_set(status, GRPC_RESOURCE_EXHAUSTED,
                                   "the message has over %d fields", GRPC_FIELD_LIMIT);

        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, number);
        if (field == NULL)
            continue;
        if (field->type == PROTOBUF_C_TYPE_STRING && !is_text(content))
            return grpc_status_set(status, GRPC_INVALID_ARGUMENT,
                                   "%s.%s has a NUL, or is not UTF-8", type->name, field->name);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE &&
            !check_message(content, field->descriptor, fields, status))
            return false;
    }
    return true;
}

ProtobufCMessage *grpc_body_unpack(const GrpcBody *body, const ProtobufCMessageDescriptor *type,
                                   GrpcStatus *status)
{
    size_t fields = 0;

    if (body->length < PREFIX_SIZE || body->length - PREFIX_SIZE != announced_size(body)) {
        grpc_status_set(status, GRPC_INTERNAL, "the %s is missing or cut short", type->name);
        return NULL;
    }

    Span span = {body->bytes + PREFIX_SIZE, body->bytes + body->length};
    if (!check_message(span, type, &fields, status))
        return NULL;

    ProtobufCMessage *message =
        protobuf_c_message_unpack(type, NULL, body->length - PREFIX_SIZE, span.at);
    if (message == NULL)
        grpc_status_set(status, GRPC_INTERNAL, "the %s is malformed", type->name);
    return message;
}

bool grpc_body_pack(GrpcBody *body, const ProtobufCMessage *message, GrpcStatus *status)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint32_t announced = htonl((uint32_t)size);

    grpc_body_clear(body);
    if (size > GRPC_SIZE_LIMIT)
        return grpc_status_set(status, GRPC_RESOURCE_EXHAUSTED,
                               "a %s of %zu bytes is over the limit of %d",
                               message->descriptor->name, size, GRPC_SIZE_LIMIT);
    body->bytes = malloc(PREFIX_SIZE + size);
    if (body->bytes == NULL)
        return grpc_status_set(status, GRPC_RESOURCE_EXHAUSTED, "no memory for the message");
    body->bytes[0] = 0;
    memcpy(body->bytes + 1, &announced, sizeof announced);
    body->length = PREFIX_SIZE + protobuf_c_message_pack(message, body->bytes + PREFIX_SIZE);
    body->room = body->length;
    return true;
}
