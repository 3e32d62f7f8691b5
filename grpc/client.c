/* SPDX-License-Identifier: MIT */
/* One call on one connection: connect, send, and poll until the stream closes. */
#include "grpc/client.h"

#include "grpc/http2.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    CANCEL_CHECK_MS = 100,
    BACKLOG_WAIT_MS = 10,
    LONGEST_TIMEOUT_MS = 99999999, /* `grpc-timeout` has at most eight digits. */
    HTTP_OK = 200,
};

typedef struct {
    const GrpcTarget *target;
    int64_t deadline;
    Http2 link;
    GrpcBody request, response;
    long http_status;
    bool has_answer, closed;
    uint32_t reset_code;
    GrpcStatus answer;  /* The server's. */
    GrpcStatus failure; /* This side's, which counts first. */
} Exchange;

static ssize_t read_request(nghttp2_session *session, int32_t stream, uint8_t *buffer, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)session, (void)stream, (void)context;
    return http2_read_body(source->ptr, buffer, room, flags);
}

static GrpcCode parse_code(const char *text)
{
    char *end = NULL;
    unsigned long code = strtoul(text, &end, 10);

    return end > text && *end == '\0' && code <= GRPC_UNAUTHENTICATED ? (GrpcCode)code
                                                                      : GRPC_UNKNOWN;
}

/* An error's status comes with the first headers, and that of a success with the trailers. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *context)
{
    Exchange *exchange = context;

    (void)session, (void)frame, (void)name_length, (void)value_length, (void)flags;
    if (strcmp((const char *)name, ":status") == 0) {
        exchange->http_status = strtol((const char *)value, NULL, 10);
    } else if (strcmp((const char *)name, "grpc-status") == 0) {
        exchange->answer.code = parse_code((const char *)value);
        exchange->has_answer = true;
    } else if (strcmp((const char *)name, "grpc-message") == 0) {
        grpc_status_decode(&exchange->answer, (const char *)value);
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t length, void *context)
{
    Exchange *exchange = context;

    (void)session, (void)flags, (void)stream;
    if (exchange->http_status != HTTP_OK ||
        grpc_body_append(&exchange->response, bytes, length, &exchange->failure))
        return 0;
    return NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* A server may answer before it has read the whole request, and leave the stream half open. */
static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    Exchange *exchange = context;

    (void)session;
    if (frame->hd.type == NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0)
        exchange->closed = true;
    return 0;
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t code, void *context)
{
    Exchange *exchange = context;

    (void)session, (void)stream;
    exchange->closed = true;
    exchange->reset_code = code;
    return 0;
}

static bool open_session(Exchange *exchange)
{
    static const nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}};
    nghttp2_session_callbacks *callbacks = NULL;

    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        return false;
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);

    int code = nghttp2_session_client_new(&exchange->link.session, callbacks, exchange);
    nghttp2_session_callbacks_del(callbacks);
    return code == 0 &&
           nghttp2_submit_settings(exchange->link.session, NGHTTP2_FLAG_NONE, settings, 1) == 0;
}

static bool submit_request(Exchange *exchange, const char *service, const char *method)
{
    int64_t timeout_ms = exchange->target->timeout_ms;
    bool in_seconds = timeout_ms > LONGEST_TIMEOUT_MS;
    int64_t count = in_seconds ? timeout_ms / 1000 : timeout_ms;
    char path[256];
    char timeout[32];

    (void)snprintf(path, sizeof path, "/%s/%s", service, method);
    (void)snprintf(timeout, sizeof timeout, "%" PRId64 "%c",
                   count < LONGEST_TIMEOUT_MS ? count : LONGEST_TIMEOUT_MS, in_seconds ? 'S' : 'm');

    const nghttp2_nv headers[] = {
        http2_header(":method", "POST"),       http2_header(":scheme", "http"),
        http2_header(":path", path),           http2_header(":authority", "localhost"),
        http2_header("te", "trailers"),        http2_header("content-type", GRPC_CONTENT_TYPE),
        http2_header("grpc-timeout", timeout), http2_header("user-agent", "berth"),
    };
    nghttp2_data_provider body = {{.ptr = &exchange->request}, read_request};
    if (open_session(exchange) &&
        nghttp2_submit_request(exchange->link.session, NULL, headers,
                               sizeof headers / sizeof *headers, &body, NULL) > 0)
        return true;
    return grpc_status_set(&exchange->failure, GRPC_RESOURCE_EXHAUSTED, "no memory for the call");
}

static bool may_go_on(Exchange *exchange)
{
    const GrpcTarget *target = exchange->target;

    if (grpc_clock_ms() >= exchange->deadline)
        return grpc_status_set(&exchange->failure, GRPC_DEADLINE_EXCEEDED,
                               "no answer from %s in %" PRId64 " ms", target->socket,
                               target->timeout_ms);
    if (target->cancelled != NULL && target->cancelled(target->context))
        return grpc_status_set(&exchange->failure, GRPC_CANCELLED, "the call was cancelled");
    return true;
}

static bool connect_to_server(Exchange *exchange)
{
    const char *path = exchange->target->socket;
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof address.sun_path)
        return grpc_status_set(&exchange->failure, GRPC_INVALID_ARGUMENT,
                               "%s is too long for a socket; use a shorter path to it", path);
    memcpy(address.sun_path, path, strlen(path));
    exchange->link.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    while (may_go_on(exchange)) {
        if (exchange->link.fd >= 0 &&
            connect(exchange->link.fd, (const struct sockaddr *)&address, sizeof address) == 0)
            return true;
        if (errno != EAGAIN)
            return grpc_status_set(&exchange->failure, GRPC_UNAVAILABLE, "cannot connect to %s: %m",
                                   path);
        /* The server's backlog is full, and a unix socket gives no event when it has room. */
        (void)poll(NULL, 0, BACKLOG_WAIT_MS);
    }
    return false;
}

static void await_answer(Exchange *exchange)
{
    while (!exchange->closed && may_go_on(exchange)) {
        /* After a failure to send, an answer may still be there to read. */
        bool writable = http2_send(&exchange->link);
        struct pollfd socket = {exchange->link.fd, http2_events(&exchange->link), 0};
        int64_t left = exchange->deadline - grpc_clock_ms();
        int wait_ms = left < CANCEL_CHECK_MS ? (int)left : CANCEL_CHECK_MS;

        if (socket.events == 0)
            return;

        int ready = poll(&socket, 1, wait_ms > 0 ? wait_ms : 0);
        if ((ready < 0 && errno != EINTR) || (!writable && (socket.revents & POLLIN) == 0))
            return;
        if (ready > 0 && !http2_receive(&exchange->link))
            return;
    }
}

/* Says why a call that has not failed on this side has no status. */
static void explain_silence(Exchange *exchange)
{
    const char *socket = exchange->target->socket;

    /* A server may mark the deadline with a bare reset. */
    if (!may_go_on(exchange))
        return;
    if (exchange->reset_code != NGHTTP2_NO_ERROR)
        grpc_status_set(&exchange->failure, GRPC_UNAVAILABLE, "%s reset the call: %s", socket,
                        nghttp2_http2_strerror(exchange->reset_code));
    else if (exchange->closed)
        grpc_status_set(&exchange->failure, GRPC_UNKNOWN,
                        "%s answered with HTTP status %ld, and no gRPC status", socket,
                        exchange->http_status);
    else
        grpc_status_set(&exchange->failure, GRPC_UNAVAILABLE,
                        "the connection to %s was lost before the answer, or is not gRPC", socket);
}

static void conclude(Exchange *exchange, const ProtobufCMessageDescriptor *type, GrpcResult *result)
{
    result->progress = GRPC_UNANSWERED;
    if (exchange->failure.code != GRPC_OK)
        return;
    if (!exchange->has_answer || !exchange->closed) {
        explain_silence(exchange);
        return;
    }
    if (exchange->answer.code == GRPC_OK)
        result->response = grpc_body_unpack(&exchange->response, type, &exchange->failure);
    if (exchange->failure.code == GRPC_OK)
        result->progress = GRPC_ANSWERED;
    else
        exchange->failure.code = GRPC_INTERNAL; /* The reply is at fault, and not the request. */
}

bool grpc_invoke(const GrpcTarget *target, const ProtobufCServiceDescriptor *service,
                 const char *method, const ProtobufCMessage *request, GrpcResult *result)
{
    const ProtobufCMethodDescriptor *found =
        protobuf_c_service_descriptor_get_method_by_name(service, method);
    int64_t now = grpc_clock_ms();
    Exchange exchange = {
        .target = target,
        .deadline = target->timeout_ms < INT64_MAX - now ? now + target->timeout_ms : INT64_MAX,
        .link.fd = -1,
    };

    *result = (GrpcResult){.progress = GRPC_NOT_SENT};
    if (found == NULL || found->input != request->descriptor)
        return grpc_status_set(&result->status, GRPC_INTERNAL,
                               "%s has no method %s that takes a %s", service->name, method,
                               request->descriptor->name);
    if (grpc_body_pack(&exchange.request, request, &exchange.failure) &&
        connect_to_server(&exchange) && submit_request(&exchange, service->name, method)) {
        await_answer(&exchange);
        conclude(&exchange, found->output, result);
    }
    result->status = result->progress == GRPC_ANSWERED ? exchange.answer : exchange.failure;
    http2_close(&exchange.link);
    grpc_body_clear(&exchange.request);
    grpc_body_clear(&exchange.response);
    return result->status.code == GRPC_OK;
}

void grpc_result_clear(GrpcResult *result)
{
    if (result->response != NULL)
        protobuf_c_message_free_unpacked(result->response, NULL);
    result->response = NULL;
}
