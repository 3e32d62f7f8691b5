/* SPDX-License-Identifier: MIT */
/* The sockets and threads of the process. */
#include "plugin/wire/bridge.h"

#include "base/load.h"
#include "plugin/wire/description.h"
#include "plugin/wire/peer.h"

#include <errno.h>
#include <nng/protocol/pubsub0/pub.h>
#include <nng/protocol/pubsub0/sub.h>
#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TICK_MS = 200, QUEUE_LENGTH = 1024 };

/* A request, and the context that its reply goes to. */
typedef struct Incoming {
    nng_ctx context;
    nng_aio *aio;
} Incoming;

static nng_socket sockets[SOCKET_COUNT];

nng_msg *bridge_pack(json_t *value)
{
    g_autofree char *text = json_to_text(value);
    nng_msg *message = NULL;

    json_decref(value);
    if (nng_msg_alloc(&message, strlen(text)) != 0)
        return NULL;
    memcpy(nng_msg_body(message), text, nng_msg_len(message));
    return message;
}

json_t *bridge_unpack(nng_msg *message)
{
    json_t *value = load_json(nng_msg_body(message), nng_msg_len(message), 0, NULL);

    nng_msg_free(message);
    return value;
}

/* Returns an nng error code, or 0. */
static int open_sockets(void)
{
    int code = 0;

    /* Resending is turned off, because the service would run twice. */
    if ((code = nng_rep0_open(&sockets[SOCKET_CALLS])) != 0 ||
        (code = nng_req0_open(&sockets[SOCKET_SERVICES])) != 0 ||
        (code = nng_socket_set_ms(sockets[SOCKET_SERVICES], NNG_OPT_REQ_RESENDTIME, -1)) != 0 ||
        (code = nng_pub0_open(&sockets[SOCKET_NOTICES])) != 0 ||
        (code = nng_socket_set_int(sockets[SOCKET_NOTICES], NNG_OPT_SENDBUF, QUEUE_LENGTH)) != 0 ||
        (code = nng_sub0_open(&sockets[SOCKET_EVENTS])) != 0 ||
        (code = nng_socket_set_int(sockets[SOCKET_EVENTS], NNG_OPT_RECVBUF, QUEUE_LENGTH)) != 0)
        return code;
    return nng_socket_set(sockets[SOCKET_EVENTS], NNG_OPT_SUB_SUBSCRIBE, "", 0);
}

/* "calls" comes last, as the driver counts as ready once it answers there. */
static bool connect_sockets(const char *folder, GError **error)
{
    int code = open_sockets();

    for (unsigned kind = SOCKET_COUNT; code == 0 && kind-- > 0;) {
        g_autofree char *address = g_strconcat("ipc://", folder, "/", socket_name(kind), NULL);

        code = nng_socket_set_size(sockets[kind], NNG_OPT_RECVMAXSZ, 0);
        if (code == 0)
            code = nng_dial(sockets[kind], address, NULL, 0);
    }
    return code == 0 || error_set(error, REASON_OTHER, "cannot use the sockets in %s: %s", folder,
                                  nng_strerror(code));
}

static json_t *answer(Driver *driver, const json_t *request)
{
    const char *name = get_text(request, "call");

    if (g_strcmp0(name, "describe") == 0)
        return description_write(driver);
    return g_strcmp0(name, "sync") == 0 ? bridge_sync(request) : bridge_call(driver, request);
}

static void serve_incoming(gpointer data, gpointer driver)
{
    g_autofree Incoming *incoming = data;
    g_autoptr(json_t) request = bridge_unpack(nng_aio_get_msg(incoming->aio));
    nng_msg *reply = bridge_pack(answer(driver, request));

    /* Exit, so that the daemon learns of the failure now and not at the call's deadline. */
    if (reply == NULL)
        _exit(EXIT_FAILURE);
    nng_aio_set_msg(incoming->aio, reply);
    nng_ctx_send(incoming->context, incoming->aio);
    nng_aio_wait(incoming->aio);
    if (nng_aio_result(incoming->aio) != 0 || nng_ctx_close(incoming->context) != 0)
        _exit(EXIT_FAILURE);
    nng_aio_free(incoming->aio);
}

static bool accept_request(GThreadPool *workers, GError **error)
{
    g_autofree Incoming *incoming = g_new0(Incoming, 1);
    int code = nng_ctx_open(&incoming->context, sockets[SOCKET_CALLS]);

    if (code == 0)
        code = nng_aio_alloc(&incoming->aio, NULL, NULL);
    if (code == 0) {
        nng_ctx_recv(incoming->context, incoming->aio);
        nng_aio_wait(incoming->aio);
        code = nng_aio_result(incoming->aio);
    }
    if (code != 0)
        return error_set(error, REASON_OTHER, "cannot take a call: %s", nng_strerror(code));
    return g_thread_pool_push(workers, g_steal_pointer(&incoming), error);
}

static gpointer follow_calls(gpointer data)
{
    for (;;) {
        bridge_await_call();
        g_usleep(TICK_MS * G_TIME_SPAN_MILLISECOND);
        bridge_follow_calls(sockets[SOCKET_SERVICES]);
    }
    return data;
}

/* The main loop reaps the helper programs that the driver starts. */
static gpointer run_main_loop(gpointer data)
{
    for (;;)
        g_main_context_iteration(NULL, true);
    return data;
}

void bridge_serve(const char *file, const char *sockets_folder, GError **error)
{
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR) {
        error_set_errno(error, errno, "cannot ignore SIGPIPE");
        return;
    }

    Driver *driver = driver_load(file, error);
    if (driver == NULL || !connect_sockets(sockets_folder, error) ||
        !bridge_start_events(driver, sockets[SOCKET_EVENTS], sockets[SOCKET_NOTICES], error) ||
        g_thread_try_new("progress", follow_calls, NULL, error) == NULL ||
        g_thread_try_new("main loop", run_main_loop, NULL, error) == NULL)
        return;

    GThreadPool *workers = g_thread_pool_new(serve_incoming, driver, -1, false, error);
    while (workers != NULL && accept_request(workers, error))
        continue;
}
