/* SPDX-License-Identifier: MIT */
#include "cluster/etcd.h"

#include "base/each.h"
#include "base/load.h"
#include "base/text.h"
#include "cluster/transport.h"
#include "config/files.h"
#include "plan/paths.h"

#include <string.h>

/* The codes of gRPC with which etcd says no. With any other, the request may yet take effect. */
typedef enum GrpcCode {
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_UNAUTHENTICATED = 16,
} GrpcCode;

enum { LOGIN_MS = 5000, MOST_LOGINS = 2, QUOTED_BYTES = 80 };

struct Etcd {
    Transport *transport;
    const char *endpoint;
    json_t *credentials; /* NULL if there is no user */
    char *token;
    bool logging_in;
    GQueue requests;
};

typedef struct EtcdRequest {
    Post post;
    GList link;
    Etcd *etcd;
    EtcdListener *listener;
    gpointer data;
    unsigned logins; /* how often it has waited for a new token */
    bool parked;     /* it waits for one now */
} EtcdRequest;

static void request_end(EtcdRequest *request)
{
    transport_cancel(request->etcd->transport, &request->post);
    g_queue_unlink(&request->etcd->requests, &request->link);
    g_free(request->post.url);
    g_free(request->post.body);
    g_free(request);
}

/* The request ends before its listener is called, so that the listener may cancel any other. */
static void request_fail(EtcdRequest *request, const EtcdFailure *failure)
{
    EtcdListener *listener = request->listener;
    gpointer data = request->data;

    request_end(request);
    listener(data, NULL, failure);
}

static void fail_for(EtcdRequest *request, const char *cause, bool refused)
{
    g_autofree char *message = g_strconcat(request->etcd->endpoint, ": ", cause, NULL);

    request_fail(request, &(EtcdFailure){message, refused});
}

static EtcdRequest *first_parked(const Etcd *etcd)
{
    FOR_EACH_LINK(EtcdRequest, request, &etcd->requests) {
        if (request->parked)
            return request;
    }
    return NULL;
}

static void on_login(gpointer data, const json_t *answer, const EtcdFailure *failure)
{
    Etcd *etcd = data;

    /* Once authentication is switched off, etcd refuses an old token, and wants none. */
    if (failure != NULL && strstr(failure->message, "authentication is not enabled") != NULL)
        failure = NULL;
    etcd->logging_in = false;
    text_set(&etcd->token, get_text(answer, "token"));
    for (EtcdRequest *request = NULL; (request = first_parked(etcd)) != NULL;) {
        request->parked = false;
        if (failure != NULL)
            request_fail(request, failure);
        else
            transport_post(etcd->transport, &request->post, etcd->token);
    }
}

/*
 * A user logs in only once etcd asks for it. So the same configuration serves before and after
 * authentication is switched on, and a token that has expired costs no session.
 */
static bool log_in_for(EtcdRequest *request, const char *refusal)
{
    Etcd *etcd = request->etcd;

    if (etcd->credentials == NULL || request->listener == on_login ||
        request->logins == MOST_LOGINS ||
        !g_regex_match_simple("user name is empty|invalid auth token|auth store is old", refusal, 0,
                              0))
        return false;
    transport_cancel(etcd->transport, &request->post);
    request->logins++;
    request->parked = true;
    if (etcd->logging_in)
        return true;
    etcd->logging_in = true;
    g_clear_pointer(&etcd->token, g_free);
    etcd_post(etcd, "auth/authenticate", json_incref(etcd->credentials), LOGIN_MS, on_login, etcd);
    return true;
}

/* A stream of etcd 3.4 and 3.5 calls the code "grpc_code". */
static bool is_refusal(const json_t *error)
{
    uint64_t code = MAX(get_number(error, "code"), get_number(error, "grpc_code"));

    return code == GRPC_INVALID_ARGUMENT || code == GRPC_PERMISSION_DENIED ||
           code == GRPC_RESOURCE_EXHAUSTED || code == GRPC_FAILED_PRECONDITION ||
           code == GRPC_UNAUTHENTICATED;
}

static void fail_for_oddity(EtcdRequest *request, const Delivery *delivery)
{
    g_autofree char *text = g_strndup(delivery->text, MIN(delivery->length, QUOTED_BYTES));
    g_autofree char *cause =
        g_str_has_prefix(text, "404 page not found")
            ? g_strdup("it has no JSON gateway; if it is etcd, set enable-grpc-gateway to true")
            : g_strdup_printf("its answer is not etcd's: \"%s\"", text);

    fail_for(request, cause, false);
}

/* A stream wraps each answer in "result", and its error in "error". */
static void take_answer(EtcdRequest *request, const Delivery *delivery)
{
    g_autoptr(json_t) answer = load_json(delivery->text, delivery->length, 0, NULL);
    const json_t *inner = json_object_get(answer, "result");
    const json_t *inner_error = json_object_get(answer, "error");
    const json_t *result = inner != NULL ? inner : answer;
    const json_t *error = json_is_object(inner_error) ? inner_error : answer;
    const char *cancelled = get_text(result, "cancel_reason");
    const char *why = cancelled != NULL ? cancelled : get_text(error, "message");
    EtcdListener *listener = request->listener;
    gpointer data = request->data;

    if (why != NULL) {
        if (!log_in_for(request, why))
            fail_for(request, why, cancelled != NULL || is_refusal(error));
    } else if (json_object_get(result, "header") == NULL) {
        fail_for_oddity(request, delivery);
    } else {
        if (delivery->last)
            request_end(request);
        listener(data, result, NULL);
    }
}

static void deliver(Post *post, const Delivery *delivery)
{
    EtcdRequest *request = (EtcdRequest *)post;

    if (delivery->failure != NULL)
        fail_for(request, delivery->failure, false);
    else
        take_answer(request, delivery);
}

void etcd_post(Etcd *etcd, const char *path, json_t *body, uint64_t limit_ms,
               EtcdListener *listener, gpointer data)
{
    EtcdRequest *request = g_new(EtcdRequest, 1);

    *request = (EtcdRequest){
        .post.url = g_strconcat(etcd->endpoint, "/v3/", path, NULL),
        .post.body = json_to_text(body),
        .post.limit_ms = limit_ms,
        .post.deliver = deliver,
        .link.data = request,
        .etcd = etcd,
        .listener = listener,
        .data = data,
    };
    json_decref(body);
    g_queue_push_tail_link(&etcd->requests, &request->link);
    transport_post(etcd->transport, &request->post, etcd->token);
}

/* This is well under the 1.5 MiB that etcd takes by default. */
size_t etcd_part_bytes(void)
{
    return 256 << 10;
}

void etcd_cancel(Etcd *etcd, gconstpointer data)
{
    FOR_EACH_LINK(EtcdRequest, request, &etcd->requests) {
        if (request->data == data)
            request_end(request);
    }
}

/* The password is the file's text, less a byte-order mark and its last line break. */
static json_t *read_credentials(const json_t *settings, GError **error)
{
    const char *file = get_text(settings, "password_file");
    g_autoptr(GBytes) bytes = config_read_file(file, false, error);
    gsize length = 0;

    if (bytes == NULL) {
        error_prefix(error, "password_file %s: ", file);
        return NULL;
    }

    const char *data = g_bytes_get_data(bytes, &length);
    g_autofree char *text = g_strndup(length > 0 ? data : "", length);
    char *password = text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0);
    char *end = password + strcspn(password, "\r\n");
    if (strlen(text) != length || !g_utf8_validate(text, -1, NULL) || end == password ||
        end[strspn(end, "\r\n")] != '\0') {
        error_set(error, REASON_INVALID, "password_file %s must hold one line of UTF-8 text", file);
        return NULL;
    }
    *end = '\0';
    return json_pack("{ssss}", "name", get_text(settings, "user"), "password", password);
}

Etcd *etcd_new(const json_t *settings, const char *endpoint, GError **error)
{
    bool has_user = get_text(settings, "user") != NULL;
    g_autoptr(json_t) credentials = has_user ? read_credentials(settings, error) : NULL;
    Transport *transport = has_user && credentials == NULL ? NULL : transport_new(settings, error);

    if (transport == NULL)
        return NULL;

    Etcd *etcd = g_new(Etcd, 1);
    *etcd = (Etcd){
        .transport = transport, .endpoint = endpoint, .credentials = g_steal_pointer(&credentials)};
    return etcd;
}

void etcd_free(Etcd *etcd)
{
    if (etcd == NULL)
        return;
    FOR_EACH_LINK(EtcdRequest, request, &etcd->requests)
        request_end(request);
    transport_free(etcd->transport);
    json_decref(etcd->credentials);
    g_free(etcd->token);
    g_free(etcd);
}
