/* SPDX-License-Identifier: MIT */
/* What a handler can do with its call. */
#include "grpc/connection.h"

const void *grpc_request(const GrpcCall *call)
{
    return call->request;
}

const void *grpc_context(const GrpcCall *call)
{
    return call->server->context;
}

int64_t grpc_time_left_ms(const GrpcCall *call, int64_t limit_ms)
{
    int64_t left = call->deadline - grpc_clock_ms();

    if (left < 0)
        return 0;
    return left < limit_ms ? left : limit_ms;
}

int grpc_cancel_fd(const GrpcCall *call)
{
    return call->cancel_fd;
}

bool grpc_reply(GrpcCall *call, const ProtobufCMessage *response)
{
    call->status = (GrpcStatus){.code = GRPC_OK};
    return grpc_body_pack(&call->body, response, &call->status);
}

bool grpc_fail(GrpcCall *call, GrpcCode code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    grpc_status_vset(&call->status, code, format, arguments);
    va_end(arguments);
    return false;
}
