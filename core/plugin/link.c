/* SPDX-License-Identifier: MIT */
#include "plugin/link.h"

#include "base/load.h"

#include <nng/protocol/pubsub0/pub.h>
#include <nng/protocol/pubsub0/sub.h>
#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <string.h>
#include <unistd.h>

enum { REDIAL_MS = 2, MESSAGE_SIZE_LIMIT = 64 << 20, QUEUE_LENGTH = 1024 };

/* This and the next three functions return an nng error code, or 0. */
static int connect_socket(nng_socket socket, const char *folder, const char *name, bool listen)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *address = g_strconcat("ipc://", path, NULL);
    int code = nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, MESSAGE_SIZE_LIMIT);

    if (code == 0 && listen) {
        (void)unlink(path); /* if an old socket stays, nng_listen fails */
        return nng_listen(socket, address, NULL, 0);
    }
    if (code == 0)
        code = nng_socket_set_ms(socket, NNG_OPT_RECONNMINT, REDIAL_MS);
    if (code == 0)
        code = nng_socket_set_ms(socket, NNG_OPT_RECONNMAXT, 50 * REDIAL_MS);
    return code == 0 ? nng_dial(socket, address, NULL, NNG_FLAG_NONBLOCK) : code;
}

static int open_publisher(nng_socket *socket)
{
    int code = nng_pub0_open(socket);

    return code == 0 ? nng_socket_set_int(*socket, NNG_OPT_SENDBUF, QUEUE_LENGTH) : code;
}

static int open_subscriber(nng_socket *socket)
{
    int code = nng_sub0_open(socket);

    if (code == 0)
        code = nng_socket_set_int(*socket, NNG_OPT_RECVBUF, QUEUE_LENGTH);
    return code == 0 ? nng_socket_set(*socket, NNG_OPT_SUB_SUBSCRIBE, "", 0) : code;
}

/* Resending is turned off, because the driver would run the call twice. */
static int open_caller(nng_socket *socket)
{
    int code = nng_req0_open(socket);

    return code == 0 ? nng_socket_set_ms(*socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE)
                     : code;
}

static bool open_link(Link *link, const char *folder, bool listen, GError **error)
{
    *link = (Link){0};
    int code = (listen ? nng_rep0_open : open_caller)(&link->calls);

    if (code == 0)
        code = open_publisher(listen ? &link->up : &link->down);
    if (code == 0)
        code = open_subscriber(listen ? &link->down : &link->up);
    if (code == 0)
        code = connect_socket(link->up, folder, "up", listen);
    if (code == 0)
        code = connect_socket(link->down, folder, "down", listen);
    if (code == 0)
        code = connect_socket(link->calls, folder, "calls", listen);
    if (code == 0)
        return true;
    link_close(link);
    return error_set(error, REASON_OTHER, "cannot use the sockets in %s: %s", folder,
                     nng_strerror(code));
}

bool link_listen(Link *link, const char *folder, GError **error)
{
    return open_link(link, folder, true, error);
}

bool link_dial(Link *link, const char *folder, GError **error)
{
    return open_link(link, folder, false, error);
}

void link_close(Link *link)
{
    /* These fail only for a socket that was never opened. */
    (void)nng_close(link->calls);
    (void)nng_close(link->down);
    (void)nng_close(link->up);
    *link = (Link){0};
}

nng_msg *link_pack(const json_t *value)
{
    g_autofree char *text = json_to_text(value);
    nng_msg *message = NULL;

    if (nng_msg_alloc(&message, strlen(text)) != 0)
        return NULL;
    memcpy(nng_msg_body(message), text, nng_msg_len(message));
    return message;
}

json_t *link_unpack(nng_msg *message)
{
    json_t *value = load_json(nng_msg_body(message), nng_msg_len(message), 0, NULL);

    nng_msg_free(message);
    return value;
}

void link_publish(nng_socket socket, json_t *value)
{
    nng_msg *message = link_pack(value);

    if (message != NULL && nng_sendmsg(socket, message, 0) != 0)
        nng_msg_free(message);
    json_decref(value);
}
