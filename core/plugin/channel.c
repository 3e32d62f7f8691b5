/* SPDX-License-Identifier: MIT */
#include "plugin/channel.h"

#include "base/load.h"

#include <nng/protocol/pubsub0/pub.h>
#include <nng/protocol/pubsub0/sub.h>
#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <string.h>
#include <unistd.h>

enum { REDIAL_MS = 2, MESSAGE_SIZE_LIMIT = 64 << 20, QUEUE_LENGTH = 1024 };

/* Sets a socket's options, and then listens or dials. Returns an nng error code, or 0. */
static int connect_socket(nng_socket socket, const char *folder, const char *name, ChannelEnd end)
{
    g_autofree char *address = g_strconcat("ipc://", folder, "/", name, NULL);
    int code = nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, MESSAGE_SIZE_LIMIT);

    if (code == 0 && end == CHANNEL_DRIVER) {
        (void)unlink(address + strlen("ipc://")); /* if an old socket stays, nng_listen fails */
        return nng_listen(socket, address, NULL, 0);
    }
    if (code == 0 && (code = nng_socket_set_ms(socket, NNG_OPT_RECONNMINT, REDIAL_MS)) == 0 &&
        (code = nng_socket_set_ms(socket, NNG_OPT_RECONNMAXT, 50 * REDIAL_MS)) == 0)
        return nng_dial(socket, address, NULL, NNG_FLAG_NONBLOCK);
    return code;
}

bool channel_open(Channel *channel, const char *folder, ChannelEnd end, GError **error)
{
    bool driver = end == CHANNEL_DRIVER;
    nng_socket *out = driver ? &channel->up : &channel->down;
    nng_socket *in = driver ? &channel->down : &channel->up;
    int code = 0;

    *channel = (Channel){0};
    /* Resending is turned off, because the driver would run the call twice. */
    if ((code = (driver ? nng_rep0_open : nng_req0_open)(&channel->calls)) == 0 &&
        (driver || (code = nng_socket_set_ms(channel->calls, NNG_OPT_REQ_RESENDTIME, -1)) == 0) &&
        (code = nng_pub0_open(out)) == 0 &&
        (code = nng_socket_set_int(*out, NNG_OPT_SENDBUF, QUEUE_LENGTH)) == 0 &&
        (code = nng_sub0_open(in)) == 0 &&
        (code = nng_socket_set_int(*in, NNG_OPT_RECVBUF, QUEUE_LENGTH)) == 0 &&
        (code = nng_socket_set(*in, NNG_OPT_SUB_SUBSCRIBE, "", 0)) == 0 &&
        (code = connect_socket(channel->up, folder, "up", end)) == 0 &&
        (code = connect_socket(channel->down, folder, "down", end)) == 0 &&
        (code = connect_socket(channel->calls, folder, "calls", end)) == 0)
        return true;
    channel_close(channel);
    return error_set(error, REASON_OTHER, "cannot use the sockets in %s: %s", folder,
                     nng_strerror(code));
}

void channel_close(Channel *channel)
{
    /* These fail only for a socket that was never opened. */
    (void)nng_close(channel->calls);
    (void)nng_close(channel->down);
    (void)nng_close(channel->up);
    *channel = (Channel){0};
}

nng_msg *channel_pack(const json_t *value)
{
    g_autofree char *text = json_to_text(value);
    nng_msg *message = NULL;

    if (nng_msg_alloc(&message, strlen(text)) != 0)
        return NULL;
    memcpy(nng_msg_body(message), text, nng_msg_len(message));
    return message;
}

json_t *channel_unpack(nng_msg *message)
{
    json_t *value = load_json(nng_msg_body(message), nng_msg_len(message), 0, NULL);

    nng_msg_free(message);
    return value;
}

void channel_publish(nng_socket socket, json_t *value)
{
    nng_msg *message = channel_pack(value);

    if (message != NULL && nng_sendmsg(socket, message, 0) != 0)
        nng_msg_free(message);
    json_decref(value);
}
