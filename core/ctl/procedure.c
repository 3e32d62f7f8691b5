/* SPDX-License-Identifier: MIT */
/*
 * The commands that the daemon carries out while berthctl waits: snapshot, stop, start, restore and
 * move, and the request of export and import. Each is one request, which a hang-up or a time-out
 * cancels. So the wait cannot be cut into slices, and a thread asks for the progress instead.
 */
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"
#include "ctl/show.h"
#include "ctl/waiting.h"

#include <inttypes.h>
#include <string.h>

enum {
    REDRAW_MS = 300,
    QUERY_TIMEOUT_MS = 1000,
    GRACE_MS = 30000, /* for the answer that says whether the work was called off */
};

/* The thread that draws the progress line. */
typedef struct Progress {
    const Invocation *invocation;
    GAsyncQueue *done; /* gets an item when the thread is to end */
} Progress;

/* The object as `get` shows it; NULL if there is none. */
static json_t *fetch(const char *run_dir, const char *kind, const char *name)
{
    g_autoptr(json_t) request = request_new("get");

    put_text(request, "kind", kind);
    put_text(request, "name", name);

    g_autoptr(json_t) reply = client_call(run_dir, request, QUERY_TIMEOUT_MS);
    return json_incref(json_array_get(json_object_get(reply, "result"), 0));
}

static void draw_progress(const Invocation *invocation, uint64_t seconds)
{
    const char *operand = invocation->operands->len > 0 ? invocation_operand(invocation, 0) : "all";
    g_autofree char *source = g_strndup(operand, strcspn(operand, "@"));
    g_autoptr(json_t) claim = fetch(invocation->run_dir, "claim", source);
    const char *bound = get_text(claim, "volume");
    g_autoptr(json_t) volume = fetch(invocation->run_dir, "volume", bound != NULL ? bound : source);
    g_autofree char *step = show_step(volume, "step");
    g_autofree char *line =
        g_strdup_printf("%s %s (%" PRIu64 "s)%s%s", invocation->command->name, operand, seconds,
                        step != NULL ? ": " : "", step != NULL ? step : "");

    output_progress(line);
}

static gpointer follow_progress(gpointer data)
{
    const Progress *progress = data;
    uint64_t started = clock_ms();

    while (g_async_queue_timeout_pop(progress->done, (guint64)REDRAW_MS * 1000) == NULL)
        draw_progress(progress->invocation, (clock_ms() - started) / 1000);
    output_progress(NULL);
    return NULL;
}

json_t *ask_procedure(const Invocation *invocation, int fd)
{
    g_autoptr(json_t) request = request_from(invocation);
    g_autoptr(GAsyncQueue) done = g_async_queue_new();
    Progress progress = {invocation, done};
    bool limited = !invocation->command->slow || invocation_has(invocation, OPTION_TIMEOUT);
    uint64_t limit_ms =
        MIN((limited ? invocation->timeout_ms : LONGEST_WAIT_MS) + GRACE_MS, LONGEST_WAIT_MS);
    /* If the thread cannot be started, only the progress line is missing. */
    GThread *thread = output_shows_progress()
                          ? g_thread_try_new("progress", follow_progress, &progress, NULL)
                          : NULL;

    if (limited)
        put_number(request, "wait_ms", MAX(invocation->timeout_ms, 1));

    json_t *reply = fd >= 0 ? client_call_with_fd(invocation->run_dir, request, fd, limit_ms)
                            : client_call(invocation->run_dir, request, limit_ms);
    if (thread != NULL) {
        g_async_queue_push(done, &progress);
        g_thread_join(thread);
    }
    return reply;
}

ExitStatus run_procedure(const Invocation *invocation)
{
    json_t *reply = ask_procedure(invocation, -1);

    return report_reply(invocation, reply,
                        get_flag(reply, "ok") ? invocation->command->print : NULL);
}

ExitStatus run_move(const Invocation *invocation)
{
    if (invocation_has(invocation, OPTION_YES))
        put_flag(invocation->fields, "decrypt", true);
    return run_procedure(invocation);
}

void print_rekeyed(const Invocation *invocation, json_t *result)
{
    output_line("%s: only the configured key opens it now", invocation_operand(invocation, 0));
    if (json_array_size(json_object_get(result, "snapshots")) == 0)
        return;
    output_line("These snapshots still need the key that they were taken with:");
    print_snapshots(invocation, result);
}

void print_snapshots(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    g_auto(GStrv) names = json_to_strv(json_object_get(result, "snapshots"));

    for (char **name = names; *name != NULL; name++)
        output_line("%s", *name);
}

void print_names_done(const Invocation *invocation, json_t *result G_GNUC_UNUSED)
{
    for (unsigned i = 0; i < invocation->operands->len; i++)
        output_line("%s: %s", invocation_operand(invocation, i), invocation->command->done);
}

/* Standard output has only the name, so that a script can keep it. */
void print_restored(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    if (get_text(result, "kept") == NULL)
        return;
    if (output_shows_progress())
        output_message("", "Restored. What it held before is kept as:");
    output_text(TONE_PLAIN, get_text(result, "kept"));
    output_print("\n");
}

void print_moved(const Invocation *invocation, json_t *result)
{
    const char *old = get_text(result, "released");

    output_line("claim \"%s\": moved to volume \"%s\"", invocation_operand(invocation, 0),
                get_text(result, "volume"));
    output_line("volume \"%s\": released, with its data; `berthctl delete volume %s` removes it",
                old, old);
}
