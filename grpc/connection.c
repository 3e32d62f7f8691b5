/* SPDX-License-Identifier: MIT */
/* The server's side of HTTP/2: each stream is a call. */
#include "grpc/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { STREAM_LIMIT = 100, TIMEOUT_DIGITS = 8 };

static void call_free(GrpcCall *call)
{
    if (call->request != NULL)
        protobuf_c_message_free_unpacked(call->request, NULL);
    if (call->cancel_fd >= 0)
        (void)close(call->cancel_fd);
    grpc_body_clear(&call->body);
    free(call);
}

/* The stream is over. A call whose handler still runs lives on until that returns. */
static void detach_call(GrpcConnection *connection, GrpcCall *call)
{
    GrpcCall **link = &connection->calls;

    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    call->connection = NULL;
    if (call->phase == CALL_RUNNING)
        (void)eventfd_write(call->cancel_fd, 1); /* One write cannot overflow the counter. */
    else
        call_free(call);
}

static ssize_t read_response(nghttp2_session *session, int32_t stream, uint8_t *buffer, size_t room,
                             uint32_t *flags, nghttp2_data_source *source, void *context)
{
    const nghttp2_nv trailer = http2_header("grpc-status", "0");
    ssize_t length = http2_read_body(source->ptr, buffer, room, flags);

    (void)context;
    if ((*flags & NGHTTP2_DATA_FLAG_EOF) == 0)
        return length;
    *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return nghttp2_submit_trailer(session, stream, &trailer, 1) == 0
               ? length
               : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static const char *http_status(const GrpcCall *call)
{
    if (!call->is_post)
        return "405";
    return call->is_grpc ? "200" : "415";
}

/* A failure is headers alone. A success is two headers, the body, and a trailer. */
static void answer(GrpcCall *call)
{
    nghttp2_session *session = call->connection->link.session;
    nghttp2_data_provider body = {{.ptr = &call->body}, read_response};
    bool failed = call->status.code != GRPC_OK;
    char code[16];
    char message[GRPC_ENCODED_SIZE];

    (void)snprintf(code, sizeof code, "%u", (unsigned)call->status.code);
    grpc_status_encode(&call->status, message);

    const nghttp2_nv headers[] = {
        http2_header(":status", http_status(call)),
        http2_header("content-type", GRPC_CONTENT_TYPE),
        http2_header("grpc-status", code),
        http2_header("grpc-message", message),
    };
    call->phase = CALL_ANSWERED;
    if (failed)
        grpc_body_clear(&call->body);
    if (nghttp2_submit_response(session, call->stream, headers, failed ? 4 : 2,
                                failed ? NULL : &body) != 0)
        (void)nghttp2_session_terminate_session(session, NGHTTP2_INTERNAL_ERROR);
}

void grpc_call_finish(GrpcCall *call)
{
    if (call->status.code == GRPC_OK && call->body.length == 0)
        grpc_fail(call, GRPC_INTERNAL, "%s gave no answer", call->method->name);
    if (call->connection == NULL)
        call_free(call);
    else
        answer(call);
}

static void find_method(GrpcCall *call, const char *path)
{
    for (const GrpcService *service = call->server->services; service->descriptor; service++) {
        const char *name = service->descriptor->name;
        size_t length = strlen(name);

        if (path[0] != '/' || strncmp(path + 1, name, length) != 0 || path[length + 1] != '/')
            continue;
        for (const GrpcMethod *method = service->methods; method->name != NULL; method++) {
            const ProtobufCMethodDescriptor *declared =
                protobuf_c_service_descriptor_get_method_by_name(service->descriptor, method->name);

            if (declared != NULL && strcmp(path + length + 2, method->name) == 0) {
                call->method = method;
                call->input = declared->input;
                return;
            }
        }
    }
    grpc_fail(call, GRPC_UNIMPLEMENTED, "there is no method %.200s here", path);
}

static void set_deadline(GrpcCall *call, const char *timeout)
{
    static const struct {
        char letter;
        int64_t times, per;
    } units[] = {{'H', 3600000, 1}, {'M', 60000, 1}, {'S', 1000, 1},
                 {'m', 1, 1},       {'u', 1, 1000},  {'n', 1, 1000000}};
    size_t digits = strspn(timeout, "0123456789");

    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (digits > 0 && digits <= TIMEOUT_DIGITS && timeout[digits] == units[i].letter &&
            timeout[digits + 1] == '\0') {
            call->deadline =
                grpc_clock_ms() + strtol(timeout, NULL, 10) * units[i].times / units[i].per;
            return;
        }
    }
    grpc_fail(call, GRPC_INTERNAL, "grpc-timeout \"%.20s\" is malformed", timeout);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    GrpcConnection *connection = context;

    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;

    GrpcCall *call = malloc(sizeof *call);
    if (call == NULL)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    *call = (GrpcCall){.connection = connection,
                       .next = connection->calls,
                       .stream = frame->hd.stream_id,
                       .server = connection->server,
                       .deadline = INT64_MAX,
                       .cancel_fd = -1};
    connection->calls = call;
    return nghttp2_session_set_stream_user_data(session, call->stream, call) == 0
               ? 0
               : NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* NULL once the call has been started or refused: what still comes for it is dropped. */
static GrpcCall *arriving_call(nghttp2_session *session, int32_t stream)
{
    GrpcCall *call = nghttp2_session_get_stream_user_data(session, stream);

    return call != NULL && call->phase == CALL_ARRIVING ? call : NULL;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *raw_name,
                     size_t name_length, const uint8_t *raw_value, size_t value_length,
                     uint8_t flags, void *context)
{
    GrpcCall *call = arriving_call(session, frame->hd.stream_id);
    const char *name = (const char *)raw_name;
    const char *value = (const char *)raw_value;

    (void)flags, (void)context;
    if (call == NULL || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (strlen(name) != name_length || strlen(value) != value_length)
        grpc_fail(call, GRPC_INTERNAL, "a header has a NUL");
    else if (strcmp(name, ":method") == 0)
        call->is_post = strcmp(value, "POST") == 0;
    else if (strcmp(name, "content-type") == 0)
        call->is_grpc = strncmp(value, GRPC_CONTENT_TYPE, strlen(GRPC_CONTENT_TYPE)) == 0;
    else if (strcmp(name, ":path") == 0)
        find_method(call, value);
    else if (strcmp(name, "grpc-timeout") == 0)
        set_deadline(call, value);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t length, void *context)
{
    GrpcCall *call = arriving_call(session, stream);

    (void)flags, (void)context;
    if (call != NULL && !grpc_body_append(&call->body, bytes, length, &call->status))
        answer(call);
    return 0;
}

static bool check_headers(GrpcCall *call)
{
    if (!call->is_post || !call->is_grpc)
        return grpc_fail(call, GRPC_INVALID_ARGUMENT, "a call is a POST of " GRPC_CONTENT_TYPE);
    if (call->status.code != GRPC_OK)
        return false;
    return call->method != NULL || grpc_fail(call, GRPC_UNIMPLEMENTED, "the request has no path");
}

static bool start_call(GrpcCall *call)
{
    call->request = grpc_body_unpack(&call->body, call->input, &call->status);
    grpc_body_clear(&call->body);
    if (call->request == NULL)
        return false;
    call->cancel_fd = eventfd(0, EFD_CLOEXEC);
    if (call->cancel_fd < 0)
        return grpc_fail(call, GRPC_UNAVAILABLE, "no descriptor for the call: %m");
    call->phase = CALL_RUNNING;
    return call->connection->start(call, call->connection->context);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    GrpcCall *call = arriving_call(session, frame->hd.stream_id);

    (void)context;
    if (call == NULL || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (!check_headers(call) ||
        ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0 && !start_call(call)))
        answer(call);
    return 0;
}

/* A client that is still sending when its call is refused is told to stop. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    int32_t stream = frame->hd.stream_id;

    (void)context;
    if (frame->hd.type != NGHTTP2_HEADERS || (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) == 0 ||
        nghttp2_session_get_stream_remote_close(session, stream) != 0)
        return 0;
    return nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, stream, NGHTTP2_NO_ERROR);
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t code, void *context)
{
    GrpcCall *call = nghttp2_session_get_stream_user_data(session, stream);

    (void)code;
    if (call != NULL)
        detach_call(context, call);
    return 0;
}

static bool open_session(GrpcConnection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAM_LIMIT}};
    nghttp2_session **session = &connection->link.session;
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    bool ok = nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;

    if (ok) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
        /* Older Go clients give the socket's path as `:authority`, which HTTP does not allow. */
        nghttp2_option_set_no_http_messaging(options, 1);
        nghttp2_option_set_no_closed_streams(options, 1);
        ok = nghttp2_session_server_new2(session, callbacks, connection, options) == 0 &&
             nghttp2_submit_settings(*session, NGHTTP2_FLAG_NONE, settings, 1) == 0;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return ok;
}

GrpcConnection *grpc_connection_new(const GrpcServer *server, int fd, GrpcStart *start,
                                    void *context)
{
    GrpcConnection *connection = malloc(sizeof *connection);

    if (connection == NULL) {
        (void)close(fd);
        return NULL;
    }
    *connection =
        (GrpcConnection){.link.fd = fd, .server = server, .start = start, .context = context};
    if (open_session(connection))
        return connection;
    grpc_connection_free(connection);
    return NULL;
}

void grpc_connection_free(GrpcConnection *connection)
{
    http2_close(&connection->link);
    while (connection->calls != NULL)
        detach_call(connection, connection->calls);
    free(connection);
}
