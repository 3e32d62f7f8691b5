/* SPDX-License-Identifier: MIT */
/* The names of gRPC's codes, and the encoding of its messages. */
#include "grpc/status.h"

#include "grpc/utf8.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const code_names[] = {
    [GRPC_OK] = "OK",
    [GRPC_CANCELLED] = "CANCELLED",
    [GRPC_UNKNOWN] = "UNKNOWN",
    [GRPC_INVALID_ARGUMENT] = "INVALID_ARGUMENT",
    [GRPC_DEADLINE_EXCEEDED] = "DEADLINE_EXCEEDED",
    [GRPC_NOT_FOUND] = "NOT_FOUND",
    [GRPC_ALREADY_EXISTS] = "ALREADY_EXISTS",
    [GRPC_PERMISSION_DENIED] = "PERMISSION_DENIED",
    [GRPC_RESOURCE_EXHAUSTED] = "RESOURCE_EXHAUSTED",
    [GRPC_FAILED_PRECONDITION] = "FAILED_PRECONDITION",
    [GRPC_ABORTED] = "ABORTED",
    [GRPC_OUT_OF_RANGE] = "OUT_OF_RANGE",
    [GRPC_UNIMPLEMENTED] = "UNIMPLEMENTED",
    [GRPC_INTERNAL] = "INTERNAL",
    [GRPC_UNAVAILABLE] = "UNAVAILABLE",
    [GRPC_DATA_LOSS] = "DATA_LOSS",
    [GRPC_UNAUTHENTICATED] = "UNAUTHENTICATED",
};

const char *grpc_code_name(GrpcCode code)
{
    return code_names[(unsigned)code <= GRPC_UNAUTHENTICATED ? code : GRPC_UNKNOWN];
}

/* A message may have been cut inside a character, and may go into a log line. */
static void make_printable(char *text)
{
    for (size_t left = strlen(text), step = 0; left > 0; text += step, left -= step) {
        step = utf8_character_size((const uint8_t *)text, left);
        if (step == 0) {
            *text = '?';
            step = 1;
        } else if ((uint8_t)*text < ' ' || *text == '\x7f') {
            *text = ' ';
        }
    }
}

bool grpc_status_vset(GrpcStatus *status, GrpcCode code, const char *format, va_list arguments)
{
    status->code = code;
    if (vsnprintf(status->message, sizeof status->message, format, arguments) < 0)
        status->message[0] = '\0';
    make_printable(status->message);
    return false;
}

bool grpc_status_set(GrpcStatus *status, GrpcCode code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    grpc_status_vset(status, code, format, arguments);
    va_end(arguments);
    return false;
}

void grpc_status_encode(const GrpcStatus *status, char encoded[static GRPC_ENCODED_SIZE])
{
    static const char digits[] = "0123456789ABCDEF";

    for (const char *at = status->message; *at != '\0'; at++) {
        uint8_t byte = (uint8_t)*at;
        /* HTTP/2 forbids a space at either end of a value. */
        bool inner_space = byte == ' ' && at > status->message && at[1] != '\0';

        if (inner_space || (byte > ' ' && byte <= '~' && byte != '%')) {
            *encoded++ = *at;
        } else {
            *encoded++ = '%';
            *encoded++ = digits[byte >> 4];
            *encoded++ = digits[byte & 15];
        }
    }
    *encoded = '\0';
}

void grpc_status_decode(GrpcStatus *status, const char *encoded)
{
    size_t length = 0;

    for (const char *at = encoded; *at != '\0' && length < sizeof status->message - 1; at++) {
        char byte = *at;

        if (byte == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
            byte = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        if (byte != '\0')
            status->message[length++] = byte;
    }
    status->message[length] = '\0';
    make_printable(status->message);
}
