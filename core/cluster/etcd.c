/* SPDX-License-Identifier: MIT */
#include "cluster/etcd.h"

#ifdef HAVE_CURL

#include "base/each.h"
#include "base/library.h"
#include "base/load.h"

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

struct Etcd {
    const json_t *settings;
    const char *endpoint;
    CURLM *multi;
    struct curl_slist *headers;
    GHashTable *sockets;   /* from a descriptor to the id of its source */
    GHashTable *transfers; /* a set of Transfer */
    guint timer;
};

typedef struct Transfer {
    Etcd *etcd;
    CURL *easy; /* NULL if it could not be set up */
    EtcdListener *listener;
    gpointer data;
    bool stream;
    char *body;
    GString *received;
    char error_text[CURL_ERROR_SIZE];
} Transfer;

static void transfer_free(gpointer data)
{
    Transfer *transfer = data;

    if (transfer->easy != NULL) {
        /* It fails only for a handle that was never added. */
        (void)curl.curl_multi_remove_handle(transfer->etcd->multi, transfer->easy);
        curl.curl_easy_cleanup(transfer->easy);
    }
    g_string_free(transfer->received, true);
    g_free(transfer->body);
    g_free(transfer);
}

static void deliver_error(const Transfer *transfer, const char *cause)
{
    g_autofree char *failure = g_strconcat(transfer->etcd->endpoint, ": ", cause, NULL);

    transfer->listener(transfer->data, NULL, failure);
}

/* A stream wraps each answer in "result", and its error in "error". */
static void deliver_response(const Transfer *transfer, const char *text, size_t length)
{
    g_autoptr(json_t) answer = load_json(text, length, 0, NULL);
    const json_t *wrapped = json_object_get(answer, "result");
    const json_t *refusal = json_object_get(answer, "error");
    const char *why =
        json_is_object(refusal) ? get_text(refusal, "message") : get_text(answer, "message");
    const json_t *result = wrapped != NULL ? wrapped : answer;

    if (why != NULL) {
        deliver_error(transfer, why);
    } else if (json_object_get(result, "header") == NULL) {
        g_autofree char *odd =
            g_strdup_printf("its answer is not etcd's: \"%.*s\"", (int)MIN(length, 80), text);
        deliver_error(transfer, odd);
    } else {
        transfer->listener(transfer->data, result, NULL);
    }
}

static void deliver_lines(Transfer *transfer)
{
    GString *received = transfer->received;
    size_t start = 0;

    for (const char *end = NULL;
         (end = memchr(received->str + start, '\n', received->len - start)) != NULL;
         start = (size_t)(end - received->str) + 1)
        deliver_response(transfer, received->str + start, (size_t)(end - received->str) - start);
    g_string_erase(received, 0, (gssize)start);
}

static void finish_transfer(Transfer *transfer, CURLcode code)
{
    if (code != CURLE_OK)
        deliver_error(transfer, transfer->error_text[0] != '\0' ? transfer->error_text
                                                                : curl.curl_easy_strerror(code));
    else if (transfer->stream && transfer->received->len == 0)
        deliver_error(transfer, "it closed the connection");
    else
        deliver_response(transfer, transfer->received->str, transfer->received->len);
    g_hash_table_remove(transfer->etcd->transfers, transfer);
}

/* Listeners are called from here, since libcurl may not be entered from its own callbacks. */
static void advance(Etcd *etcd, curl_socket_t socket, int events)
{
    int count = 0;
    CURLMcode status = curl.curl_multi_socket_action(etcd->multi, socket, events, &count);
    g_autoptr(GPtrArray) transfers = g_ptr_array_new();

    FOR_EACH_VALUE(Transfer, transfer, etcd->transfers)
        g_ptr_array_add(transfers, transfer);
    FOR_EACH(Transfer, transfer, transfers) {
        if (transfer->easy == NULL || status != CURLM_OK)
            finish_transfer(transfer, CURLE_FAILED_INIT);
        else if (transfer->stream)
            deliver_lines(transfer);
    }
    for (const CURLMsg *message = NULL;
         (message = curl.curl_multi_info_read(etcd->multi, &count)) != NULL;) {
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
    Etcd *etcd = data;

    etcd->timer = 0;
    advance(etcd, CURL_SOCKET_TIMEOUT, 0);
    return G_SOURCE_REMOVE;
}

static void remove_source(gpointer id)
{
    g_source_remove(GPOINTER_TO_UINT(id));
}

static int watch_socket(CURL *easy G_GNUC_UNUSED, curl_socket_t socket, int what, Etcd *etcd,
                        gpointer socket_data G_GNUC_UNUSED)
{
    GIOCondition condition = G_IO_ERR | G_IO_HUP | ((what & CURL_POLL_IN) != 0 ? G_IO_IN : 0) |
                             ((what & CURL_POLL_OUT) != 0 ? G_IO_OUT : 0);

    g_hash_table_remove(etcd->sockets, GINT_TO_POINTER(socket));
    if (what != CURL_POLL_REMOVE)
        g_hash_table_insert(etcd->sockets, GINT_TO_POINTER(socket),
                            GUINT_TO_POINTER(g_unix_fd_add(socket, condition, on_ready, etcd)));
    return 0;
}

static int set_timer(CURLM *multi G_GNUC_UNUSED, long milliseconds, Etcd *etcd)
{
    g_clear_handle_id(&etcd->timer, g_source_remove);
    if (milliseconds >= 0)
        etcd->timer = g_timeout_add((guint)milliseconds, on_time, etcd);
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
    const json_t *settings = transfer->etcd->settings;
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

static bool set_up(Transfer *transfer, const char *url, uint64_t limit_ms)
{
    return SET(CURLOPT_URL, url) && SET(CURLOPT_PRIVATE, transfer) && SET(CURLOPT_PROXY, "") &&
           SET(CURLOPT_NOSIGNAL, 1L) && SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(CURLOPT_HTTPHEADER, transfer->etcd->headers) &&
           SET(CURLOPT_POSTFIELDS, transfer->body) && SET(CURLOPT_WRITEFUNCTION, receive) &&
           SET(CURLOPT_WRITEDATA, transfer->received) &&
           SET(CURLOPT_OPENSOCKETFUNCTION, open_socket) &&
           SET(CURLOPT_ERRORBUFFER, transfer->error_text) &&
           SET(CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS) &&
           SET(CURLOPT_TIMEOUT_MS, (long)limit_ms) && set_certificates(transfer) &&
           set_keepalive(transfer) &&
           curl.curl_multi_add_handle(transfer->etcd->multi, transfer->easy) == CURLM_OK;
}

void etcd_post(Etcd *etcd, const char *path, json_t *body, uint64_t limit_ms,
               EtcdListener *listener, gpointer data)
{
    g_autofree char *url = g_strconcat(etcd->endpoint, "/v3/", path, NULL);
    Transfer *transfer = g_new(Transfer, 1);

    *transfer = (Transfer){
        .etcd = etcd,
        .easy = curl.curl_easy_init(),
        .listener = listener,
        .data = data,
        .stream = limit_ms == 0,
        .body = json_to_text(body),
        .received = g_string_new(NULL),
    };
    json_decref(body);
    g_hash_table_add(etcd->transfers, transfer);
    if (transfer->easy == NULL || !set_up(transfer, url, limit_ms)) {
        curl.curl_easy_cleanup(g_steal_pointer(&transfer->easy));
        set_timer(etcd->multi, 0, etcd);
    }
}

bool etcd_is_supported(GError **error)
{
    return LIBRARY_LOAD(curl, "libcurl.so.4", error);
}

/* With Hasleader, an etcd member that has lost its leader ends a watch instead of going silent. */
static bool set_headers(Etcd *etcd)
{
    etcd->headers = curl.curl_slist_append(NULL, "Content-Type: application/json");
    return etcd->headers != NULL && curl.curl_slist_append(etcd->headers, "Expect:") != NULL &&
           curl.curl_slist_append(etcd->headers, "Grpc-Metadata-Hasleader: true") != NULL;
}

#define SET_ALL(option, value) (curl.curl_multi_setopt(etcd->multi, option, value) == CURLM_OK)

Etcd *etcd_new(const json_t *settings, const char *endpoint, GError **error)
{
    if (!etcd_is_supported(error))
        return NULL;

    Etcd *etcd = g_new(Etcd, 1);
    *etcd = (Etcd){
        .settings = settings,
        .endpoint = endpoint,
        .multi = curl.curl_multi_init(),
        .sockets = g_hash_table_new_full(NULL, NULL, NULL, remove_source),
        .transfers = g_hash_table_new_full(NULL, NULL, transfer_free, NULL),
    };
    if (etcd->multi != NULL && set_headers(etcd) &&
        SET_ALL(CURLMOPT_SOCKETFUNCTION, watch_socket) && SET_ALL(CURLMOPT_SOCKETDATA, etcd) &&
        SET_ALL(CURLMOPT_TIMERFUNCTION, set_timer) && SET_ALL(CURLMOPT_TIMERDATA, etcd) &&
        SET_ALL(CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS))
        return etcd;
    etcd_free(etcd);
    error_set(error, REASON_OTHER, "libcurl could not be set up");
    return NULL;
}

void etcd_free(Etcd *etcd)
{
    if (etcd == NULL)
        return;
    g_hash_table_unref(etcd->transfers);
    (void)curl.curl_multi_cleanup(etcd->multi); /* it fails only if there is none */
    curl.curl_slist_free_all(etcd->headers);
    g_hash_table_unref(etcd->sockets);
    g_clear_handle_id(&etcd->timer, g_source_remove);
    g_free(etcd);
}

#else

bool etcd_is_supported(GError **error)
{
    return error_set(error, REASON_UNSUPPORTED, "this berthd was built without libcurl");
}

Etcd *etcd_new(const json_t *settings G_GNUC_UNUSED, const char *endpoint G_GNUC_UNUSED,
               GError **error)
{
    (void)etcd_is_supported(error); /* called only to set the error */
    return NULL;
}

void etcd_free(Etcd *etcd)
{
    g_assert(etcd == NULL);
}

void etcd_post(Etcd *etcd G_GNUC_UNUSED, const char *path, json_t *body G_GNUC_UNUSED,
               uint64_t limit_ms G_GNUC_UNUSED, EtcdListener *listener G_GNUC_UNUSED,
               gpointer data G_GNUC_UNUSED)
{
    g_error("there is no connection to post %s on", path);
}

#endif
