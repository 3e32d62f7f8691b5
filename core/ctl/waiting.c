/* SPDX-License-Identifier: MIT */
/*
 * A wait is one request, which the daemon answers when the work is done. On a terminal it is cut
 * into slices, to draw progress between them. Only `wait` requests are ever sent again: a change
 * is sent once, and then followed by its scope.
 */
#include "ctl/waiting.h"

#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"

#include <inttypes.h>

enum {
    SLICE_MS = 300,
    SHORTEST_PAUSE_MS = 10, /* between reconnections; it grows by 1 ms with each */
    LONGEST_PAUSE_MS = 250,
    WAIT_GRACE_MS = 1000,    /* for the answer that says what is not done */
    CHANGE_GRACE_MS = 30000, /* a large change takes a while before its wait begins */
};

static bool is_command(const json_t *request, const char *name)
{
    return g_strcmp0(get_text(request, "command"), name) == 0;
}

static json_t *call_until(const char *run_dir, json_t *request, uint64_t deadline, bool sliced)
{
    uint64_t left = time_until(deadline);

    put_number(request, "wait_ms", MAX(sliced ? MIN(left, SLICE_MS) : left, 1));
    return client_call(run_dir, request,
                       left + (is_command(request, "wait") ? WAIT_GRACE_MS : CHANGE_GRACE_MS));
}

/* The request that goes on waiting after this reply; NULL if the reply is final. */
static json_t *next_request(json_t *request, const json_t *reply)
{
    json_t *scope = json_object_get(reply, "scope");
    bool timed_out = reply_has_code(reply, CODE_TIMEOUT);

    if (timed_out && scope != NULL && !json_is_null(scope)) {
        json_t *next = request_new("wait");

        put_json(next, "scope", json_incref(scope));
        return next;
    }
    if (is_command(request, "wait") && (timed_out || reply_has_code(reply, CODE_NO_DAEMON)))
        return json_incref(request);
    return NULL;
}

static void show_progress(const json_t *reply, uint64_t started)
{
    uint64_t seconds = (clock_ms() - started) / 1000;
    const char *first = json_string_value(json_array_get(json_object_get(reply, "errors"), 0));
    g_autofree char *line =
        reply_has_code(reply, CODE_NO_DAEMON)
            ? g_strdup_printf("Waiting for berthd (%" PRIu64 "s)", seconds)
            : g_strdup_printf("Waiting (%" PRIu64 "s), %" PRIu64 " not done: %s", seconds,
                              get_number(reply, "remaining"), first != NULL ? first : "");

    output_progress(line);
}

/* What was changed, and the warnings about it, come only in the first reply. */
static void carry_over(const json_t *earlier, json_t *later)
{
    static const char *const keys[] = {"result", "warnings"};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        json_t *value = json_object_get(earlier, keys[i]);

        if (json_object_size(value) > 0 || json_array_size(value) > 0)
            put_json(later, keys[i], json_incref(value));
    }
}

json_t *ask_and_wait(const Invocation *invocation, json_t *request)
{
    uint64_t started = clock_ms();
    uint64_t deadline = started + invocation->timeout_ms;
    /* The daemon cancels a format whose wait ends, so that wait must be a single request. */
    bool sliced = output_shows_progress() && !is_command(request, "format");
    uint64_t pause_ms = SHORTEST_PAUSE_MS;
    json_t *reply = call_until(invocation->run_dir, request, deadline, sliced);
    g_autoptr(json_t) next = next_request(request, reply);

    while (next != NULL && time_until(deadline) > 0) {
        if (sliced)
            show_progress(reply, started);
        if (reply_has_code(reply, CODE_NO_DAEMON)) {
            g_usleep((gulong)pause_ms * 1000);
            pause_ms = MIN(pause_ms + 1, LONGEST_PAUSE_MS);
        }

        json_t *later = call_until(invocation->run_dir, next, deadline, sliced);
        carry_over(reply, later);
        replace_json(&reply, later);
        replace_json(&next, next_request(next, reply));
    }
    output_progress(NULL);
    return reply;
}

json_t *request_from(const Invocation *invocation)
{
    const Command *command = invocation->command;
    json_t *request = request_new(command->name);

    put_all(request, invocation->fields);
    if (g_strcmp0(command->fields[0], "names") == 0) {
        put_json(request, "names", invocation_names(invocation, 0));
        return request;
    }
    for (unsigned i = 0; i < MIN(invocation->operands->len, G_N_ELEMENTS(command->fields)); i++)
        put_text(request, command->fields[i], invocation_operand(invocation, i));
    return request;
}

ExitStatus run_request(const Invocation *invocation)
{
    const Command *command = invocation->command;
    g_autoptr(json_t) request = request_from(invocation);
    json_t *reply = (command->options & OPTION_WAIT) != 0 ? ask_and_wait(invocation, request)
                                                          : client_ask(invocation, request);

    return report_reply(invocation, reply, get_flag(reply, "ok") ? command->print : NULL);
}
