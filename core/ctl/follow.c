/* SPDX-License-Identifier: MIT */
/*
 * berthctl events --follow.
 *
 * Pub/sub is quick, but drops messages silently; the daemon's log is complete. So a published event
 * is printed only if it is the very next one, and the log is replayed for the rest: on a gap, on
 * connecting, and when idle, since the end of a burst can be lost without leaving a gap.
 */
#include "base/load.h"
#include "ctl/events.h"
#include "ctl/reply.h"

#include <errno.h>
#include <nng/nng.h>
#include <nng/protocol/pubsub0/sub.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The idle time before a replay doubles for as long as nothing happens. */
enum { SHORTEST_IDLE_MS = 50, LONGEST_IDLE_MS = 5000, QUEUE_LENGTH = 1024 };
enum { REDIAL_LEAST_MS = 5, REDIAL_MOST_MS = 100 };

typedef struct Follower {
    const Invocation *invocation;
    nng_socket subscription;
    int message_fd;    /* nng's; readable while messages wait */
    int connection_fd; /* readable once the subscription has connected or lost its connection */
    json_t *stream;    /* NULL until the first replay */
    uint64_t last;     /* the number of the last event printed */
    bool daemon_gone;
    json_t *failure; /* the failure that ends the command, or NULL */
} Follower;

static void follower_clear(Follower *follower)
{
    if (nng_socket_id(follower->subscription) > 0)
        (void)nng_close(follower->subscription); /* fails only if it is closed already */
    if (follower->connection_fd >= 0)
        close(follower->connection_fd);
    json_decref(follower->stream);
    json_decref(follower->failure);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Follower, follower_clear)

/* Runs on an nng thread. If the write fails, the next idle replay makes up for it. */
static void note_connection(nng_pipe connection G_GNUC_UNUSED, nng_pipe_ev change G_GNUC_UNUSED,
                            void *data)
{
    const Follower *follower = data;

    (void)eventfd_write(follower->connection_fd, 1);
}

/* Connects in the background, and again whenever the connection is lost. */
static int dial(nng_socket socket, const char *run_dir)
{
    g_autofree char *address = g_strconcat("ipc://", run_dir, "/" EVENTS_SOCKET, NULL);
    int status = nng_socket_set_ms(socket, NNG_OPT_RECONNMINT, REDIAL_LEAST_MS);

    if (status == 0)
        status = nng_socket_set_ms(socket, NNG_OPT_RECONNMAXT, REDIAL_MOST_MS);
    if (status == 0)
        status = nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, 0);
    return status == 0 ? nng_dial(socket, address, NULL, NNG_FLAG_NONBLOCK) : status;
}

static int subscribe(Follower *follower)
{
    follower->connection_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (follower->connection_fd < 0)
        return NNG_ESYSERR + errno;

    int status = nng_sub0_open(&follower->subscription);
    nng_socket socket = follower->subscription;

    if (status == 0)
        status = nng_socket_set(socket, NNG_OPT_SUB_SUBSCRIBE, "", 0);
    if (status == 0)
        status = nng_socket_set_int(socket, NNG_OPT_RECVBUF, QUEUE_LENGTH);
    if (status == 0)
        status = nng_socket_get_int(socket, NNG_OPT_RECVFD, &follower->message_fd);
    if (status == 0)
        status = nng_pipe_notify(socket, NNG_PIPE_EV_ADD_POST, note_connection, follower);
    if (status == 0)
        status = nng_pipe_notify(socket, NNG_PIPE_EV_REM_POST, note_connection, follower);
    return status == 0 ? dial(socket, follower->invocation->run_dir) : status;
}

/* Prints the events that are new. Unless it may `skip`, it stops at a gap and returns false. */
static bool print_new(Follower *follower, const json_t *events, bool skip)
{
    FOR_EACH_JSON(event, events) {
        uint64_t number = get_number(event, "seq");

        if (number <= follower->last)
            continue;
        if (number != follower->last + 1 && !skip)
            return false;
        if (invocation_has(follower->invocation, OPTION_JSON))
            output_json(event, true);
        else
            event_print(event);
        follower->last = number;
        if (!output_flush())
            break;
    }
    return true;
}

static void print_replay(Follower *follower, const json_t *result)
{
    json_t *stream = json_object_get(result, "stream");

    if (follower->stream != NULL && !json_equal(follower->stream, stream)) {
        output_message("berthctl: ", "berthd has restarted; its events count from 1 again");
        follower->last = 0;
    }
    replace_json(&follower->stream, json_incref(stream));
    follower->daemon_gone = false;
    events_warn_of_loss(result);
    (void)print_new(follower, json_object_get(result, "events"), true);
}

static void replay(Follower *follower)
{
    g_autoptr(json_t) request = request_new("events");

    put_number(request, "since", follower->last);
    if (follower->stream != NULL)
        put_json(request, "stream", json_incref(follower->stream));

    g_autoptr(json_t) reply = client_call(follower->invocation->run_dir, request,
                                          MAX(follower->invocation->timeout_ms, LONGEST_IDLE_MS));
    if (get_flag(reply, "ok")) {
        print_replay(follower, json_object_get(reply, "result"));
    } else if (follower->stream == NULL || !reply_has_code(reply, CODE_NO_DAEMON)) {
        follower->failure = g_steal_pointer(&reply);
    } else if (!follower->daemon_gone) {
        output_message("berthctl: ", "berthd does not answer; waiting for it to come back");
        follower->daemon_gone = true;
    }
}

/* Prints what has been published. Returns false if something was missed. */
static bool print_published(Follower *follower)
{
    nng_msg *message = NULL;

    while (output_flush() &&
           nng_recvmsg(follower->subscription, &message, NNG_FLAG_NONBLOCK) == 0) {
        g_autoptr(json_t) batch = load_json(nng_msg_body(message), nng_msg_len(message), 0, NULL);

        nng_msg_free(message);
        if (!json_equal(json_object_get(batch, "stream"), follower->stream) ||
            !print_new(follower, json_object_get(batch, "events"), false))
            return false;
    }
    return true;
}

/* Waits for one thing to happen, and deals with it. False if the reader has left. */
static bool follow_once(Follower *follower, int *idle_ms)
{
    struct pollfd watched[] = {
        {.fd = follower->message_fd, .events = POLLIN},
        {.fd = follower->connection_fd, .events = POLLIN},
        {.fd = STDOUT_FILENO},
    };
    eventfd_t changes = 0;
    int ready = poll(watched, G_N_ELEMENTS(watched), *idle_ms);

    if (ready < 0 && errno != EINTR) {
        follower->failure =
            reply_failure(CODE_FAILED, "cannot wait for events: %s", g_strerror(errno));
        return true;
    }
    if (watched[2].revents != 0)
        return false;

    bool whole = print_published(follower);
    bool reconnected = eventfd_read(follower->connection_fd, &changes) == 0;
    if (!whole || reconnected || ready == 0)
        replay(follower);
    *idle_ms = ready == 0 ? MIN(*idle_ms * 2, LONGEST_IDLE_MS) : SHORTEST_IDLE_MS;
    return true;
}

ExitStatus follow_events(const Invocation *invocation)
{
    g_auto(Follower) follower = {
        .invocation = invocation,
        .connection_fd = -1,
        .last = invocation->since,
    };
    int status = subscribe(&follower);
    int idle_ms = SHORTEST_IDLE_MS;

    /* A replay that fails explains more than a failed subscription does. */
    replay(&follower);
    if (status != 0 && follower.failure == NULL)
        follower.failure =
            reply_failure(CODE_FAILED, "cannot subscribe to events: %s", nng_strerror(status));
    while (follower.failure == NULL) {
        if (!output_flush() || !follow_once(&follower, &idle_ms))
            return EXIT_DONE;
    }
    return report_reply(invocation, g_steal_pointer(&follower.failure), NULL);
}
