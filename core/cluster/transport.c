/* SPDX-License-Identifier: MIT */
#include "cluster/transport.h"

#ifdef HAVE_CURL

#include "base/each.h"
#include "base/library.h"

#define CURL_DISABLE_TYPECHECK /* its macros would break calls through the `curl` table */
#include <curl/curl.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/socket.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(curl_easy_init) X(curl_easy_setopt) X(curl_easy_getinfo) X(curl_easy_cleanup) \
    X(curl_easy_strerror) X(curl_multi_init) X(curl_multi_setopt) X(curl_multi_add_handle) \
    X(curl_multi_remove_handle) X(curl_multi_socket_action) X(curl_multi_info_read) \
    X(curl_multi_cleanup) X(curl_slist_append) X(curl_slist_free_all)
/* clang-format on */
LIBRARY(curl, FUNCTIONS);

enum { CONNECT_MS = 2000, IDLE_CONNECTIONS = 24, PROBE_SECONDS = 5 };

struct Transport {
    const json_t *settings;
    CURLM *multi;
    GHashTable *sockets;   /* from a descriptor to the id of its source */
    GHashTable *transfers; /* a set of Transfer */
    guint timer, sweeper;
};

typedef struct Transfer {
    Transport *transport;
    CURL *easy; /* NULL if it could not be set up */
    Post *post; /* NULL once it is cancelled */
    struct curl_slist *headers;
    GString *received;
    char error_text[CURL_ERROR_SIZE];
} Transfer;

static void transfer_free(gpointer data)
{
    Transfer *transfer = data;

    if (transfer->easy != NULL) {
        /* It fails only for a handle that was never added. */
        (void)curl.curl_multi_remove_handle(transfer->transport->multi, transfer->easy);
        curl.curl_easy_cleanup(transfer->easy);
    }
    g_string_free(transfer->received, true);
    curl.curl_slist_free_all(transfer->headers);
    g_free(transfer);
}

static void deliver(Transfer *transfer, const Delivery *delivery)
{
    Post *post = delivery->last ? g_steal_pointer(&transfer->post) : transfer->post;

    if (post != NULL)
        post->deliver(post, delivery);
}

static void deliver_lines(Transfer *transfer)
{
    GString *received = transfer->received;
    size_t start = 0;

    for (const char *end = NULL;
         (end = memchr(received->str + start, '\n', received->len - start)) != NULL;
         start = (size_t)(end - received->str) + 1)
        deliver(transfer, &(Delivery){.text = received->str + start,
                                      .length = (size_t)(end - received->str) - start});
    g_string_erase(received, 0, (gssize)start);
}

static void finish_transfer(Transfer *transfer, CURLcode code)
{
    Delivery delivery = {transfer->received->str, transfer->received->len, NULL, true};

    if (code != CURLE_OK)
        delivery.failure =
            transfer->error_text[0] != '\0' ? transfer->error_text : curl.curl_easy_strerror(code);
    else if (delivery.length == 0)
        delivery.failure = "it closed the connection";
    deliver(transfer, &delivery);
    g_hash_table_remove(transfer->transport->transfers, transfer);
}

/* Deliveries are made from here, since libcurl may not be entered from its own callbacks. */
static void advance(Transport *transport, curl_socket_t socket, int events)
{
    int count = 0;
    CURLMcode status = curl.curl_multi_socket_action(transport->multi, socket, events, &count);
    g_autoptr(GPtrArray) transfers = g_ptr_array_new();

    FOR_EACH_VALUE(Transfer, transfer, transport->transfers)
        g_ptr_array_add(transfers, transfer);
    FOR_EACH(Transfer, transfer, transfers) {
        if (transfer->easy == NULL || transfer->post == NULL || status != CURLM_OK)
            finish_transfer(transfer, CURLE_FAILED_INIT);
        else if (transfer->post->limit_ms == 0)
            deliver_lines(transfer);
    }
    for (const CURLMsg *message = NULL;
         (message = curl.curl_multi_info_read(transport->multi, &count)) != NULL;) {
        char *transfer = NULL;

        if (curl.curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer) == CURLE_OK)
            finish_transfer((Transfer *)(gpointer)transfer, message->data.result);
    }
}

static gboolean on_ready(int fd, GIOCondition condition, gpointer data)
{
    advance(data, fd,
            ((condition & (G_IO_IN | G_IO_HUP)) != 0 ? CURL_CSELECT_IN : 0) |
                ((condition & G_IO_OUT) != 0 ? CURL_CSELECT_OUT : 0) |
                ((condition & G_IO_ERR) != 0 ? CURL_CSELECT_ERR : 0));
    return G_SOURCE_CONTINUE;
}

static gboolean on_time(gpointer data)
{
    Transport *transport = data;

    transport->timer = 0;
    advance(transport, CURL_SOCKET_TIMEOUT, 0);
    return G_SOURCE_REMOVE;
}

static void remove_source(gpointer id)
{
    g_source_remove(GPOINTER_TO_UINT(id));
}

static int watch_socket(CURL *easy G_GNUC_UNUSED, curl_socket_t socket, int what,
                        Transport *transport, gpointer socket_data G_GNUC_UNUSED)
{
    GIOCondition condition = G_IO_ERR | G_IO_HUP | ((what & CURL_POLL_IN) != 0 ? G_IO_IN : 0) |
                             ((what & CURL_POLL_OUT) != 0 ? G_IO_OUT : 0);

    g_hash_table_remove(transport->sockets, GINT_TO_POINTER(socket));
    if (what != CURL_POLL_REMOVE)
        g_hash_table_insert(
            transport->sockets, GINT_TO_POINTER(socket),
            GUINT_TO_POINTER(g_unix_fd_add(socket, condition, on_ready, transport)));
    return 0;
}

static int set_timer(CURLM *multi G_GNUC_UNUSED, long milliseconds, Transport *transport)
{
    g_clear_handle_id(&transport->timer, g_source_remove);
    if (milliseconds >= 0)
        transport->timer = g_timeout_add((guint)milliseconds, on_time, transport);
    return 0;
}

static size_t receive(const char *bytes, size_t size, size_t count, GString *received)
{
    g_string_append_len(received, bytes, (gssize)(size * count));
    return size * count;
}

static curl_socket_t open_socket(gpointer data G_GNUC_UNUSED, curlsocktype purpose G_GNUC_UNUSED,
                                 const struct curl_sockaddr *address)
{
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

#define SET(option, value) (curl.curl_easy_setopt(transfer->easy, option, value) == CURLE_OK)

/* If the cluster has its own CA, the system's CAs are not trusted. */
static bool set_certificates(const Transfer *transfer)
{
    const json_t *settings = transfer->transport->settings;
    const char *authority = get_text(settings, "ca_file");

    return SET(CURLOPT_SSLCERT, get_text(settings, "cert_file")) &&
           SET(CURLOPT_SSLKEY, get_text(settings, "key_file")) &&
           (authority == NULL || (SET(CURLOPT_CAINFO, authority) && SET(CURLOPT_CAPATH, NULL)));
}

/* A watch sends nothing, so only TCP keepalive shows that a firewall has dropped its connection. */
static bool set_keepalive(const Transfer *transfer)
{
    return SET(CURLOPT_TCP_KEEPALIVE, 1L) && SET(CURLOPT_TCP_KEEPIDLE, (long)PROBE_SECONDS) &&
           SET(CURLOPT_TCP_KEEPINTVL, 1L);
}

/* With Hasleader, an etcd member that has lost its leader ends a watch instead of going silent. */
static bool set_headers(Transfer *transfer, const char *token)
{
    g_autofree char *authorization = g_strconcat("Authorization: ", token, NULL);

    transfer->headers = curl.curl_slist_append(NULL, "Content-Type: application/json");
    return transfer->headers != NULL &&
           curl.curl_slist_append(transfer->headers, "Expect:") != NULL &&
           curl.curl_slist_append(transfer->headers, "Grpc-Metadata-Hasleader: true") != NULL &&
           (token == NULL || (strpbrk(token, "\r\n") == NULL &&
                              curl.curl_slist_append(transfer->headers, authorization) != NULL));
}

static bool set_up(Transfer *transfer, const char *token)
{
    const Post *post = transfer->post;

    return set_headers(transfer, token) && SET(CURLOPT_URL, post->url) &&
           SET(CURLOPT_PRIVATE, transfer) && SET(CURLOPT_PROXY, "") && SET(CURLOPT_NOSIGNAL, 1L) &&
           SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(CURLOPT_HTTPHEADER, transfer->headers) &&
           SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)strlen(post->body)) &&
           SET(CURLOPT_COPYPOSTFIELDS, post->body) && SET(CURLOPT_WRITEFUNCTION, receive) &&
           SET(CURLOPT_WRITEDATA, transfer->received) &&
           SET(CURLOPT_OPENSOCKETFUNCTION, open_socket) &&
           SET(CURLOPT_ERRORBUFFER, transfer->error_text) &&
           SET(CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS) &&
           SET(CURLOPT_TIMEOUT_MS, (long)post->limit_ms) && set_certificates(transfer) &&
           set_keepalive(transfer) &&
           curl.curl_multi_add_handle(transfer->transport->multi, transfer->easy) == CURLM_OK;
}

static gboolean sweep(gpointer data)
{
    Transport *transport = data;

    transport->sweeper = 0;
    advance(transport, CURL_SOCKET_TIMEOUT, 0);
    return G_SOURCE_REMOVE;
}

/* Has the transfers ended that were cancelled, or could not be set up. */
static void sweep_soon(Transport *transport)
{
    if (transport->sweeper == 0)
        transport->sweeper = g_timeout_add(0, sweep, transport);
}

void transport_post(Transport *transport, Post *post, const char *token)
{
    Transfer *transfer = g_new(Transfer, 1);

    *transfer = (Transfer){
        .transport = transport,
        .easy = curl.curl_easy_init(),
        .post = post,
        .received = g_string_new(NULL),
    };
    g_hash_table_add(transport->transfers, transfer);
    if (transfer->easy == NULL || !set_up(transfer, token)) {
        curl.curl_easy_cleanup(g_steal_pointer(&transfer->easy));
        sweep_soon(transport);
    }
}

void transport_cancel(Transport *transport, const Post *post)
{
    FOR_EACH_VALUE(Transfer, transfer, transport->transfers) {
        if (transfer->post == post) {
            transfer->post = NULL;
            sweep_soon(transport);
        }
    }
}

bool transport_is_supported(GError **error)
{
    return LIBRARY_LOAD(curl, "libcurl.so.4", error);
}

#define SET_ALL(option, value) (curl.curl_multi_setopt(transport->multi, option, value) == CURLM_OK)

Transport *transport_new(const json_t *settings, GError **error)
{
    if (!transport_is_supported(error))
        return NULL;

    Transport *transport = g_new(Transport, 1);
    *transport = (Transport){
        .settings = settings,
        .multi = curl.curl_multi_init(),
        .sockets = g_hash_table_new_full(NULL, NULL, NULL, remove_source),
        .transfers = g_hash_table_new_full(NULL, NULL, transfer_free, NULL),
    };
    if (transport->multi != NULL && SET_ALL(CURLMOPT_SOCKETFUNCTION, watch_socket) &&
        SET_ALL(CURLMOPT_SOCKETDATA, transport) && SET_ALL(CURLMOPT_TIMERFUNCTION, set_timer) &&
        SET_ALL(CURLMOPT_TIMERDATA, transport) &&
        SET_ALL(CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS))
        return transport;
    transport_free(transport);
    error_set(error, REASON_OTHER, "libcurl could not be set up");
    return NULL;
}

void transport_free(Transport *transport)
{
    if (transport == NULL)
        return;
    g_hash_table_unref(transport->transfers);
    (void)curl.curl_multi_cleanup(transport->multi); /* it fails only if there is none */
    g_clear_handle_id(&transport->sweeper, g_source_remove);
    g_hash_table_unref(transport->sockets);
    g_clear_handle_id(&transport->timer, g_source_remove);
    g_free(transport);
}

#else

bool transport_is_supported(GError **error)
{
    return error_set(error, REASON_UNSUPPORTED, "this berthd was built without libcurl");
}

Transport *transport_new(const json_t *settings G_GNUC_UNUSED, GError **error)
{
    (void)transport_is_supported(error); /* called only to set the error */
    return NULL;
}

/* There is never a transport to call these with. */
void transport_free(Transport *transport)
{
    g_assert(transport == NULL);
}

void transport_post(Transport *transport G_GNUC_UNUSED, Post *post G_GNUC_UNUSED,
                    const char *token G_GNUC_UNUSED)
{
    g_assert_not_reached();
}

void transport_cancel(Transport *transport G_GNUC_UNUSED, const Post *post G_GNUC_UNUSED)
{
    g_assert_not_reached();
}

#endif
