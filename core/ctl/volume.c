/* SPDX-License-Identifier: MIT */
/* The commands that act on volumes. */
#include "base/text.h"
#include "ctl/client.h"
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"
#include "ctl/waiting.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Sends the request named after the command. `done` is the message to print on success. */
static ExitStatus run_volume_command(const Invocation *invocation, const char *done)
{
    const char *volume = invocation_operand(invocation, 0);
    g_autoptr(json_t) request = request_new(invocation->command->name);
    bool waits = (invocation->command->options & OPTION_WAIT) != 0;

    if (volume != NULL)
        put_text(request, "volume", volume);
    if (invocation_has(invocation, OPTION_UNDO))
        put_flag(request, "undo", true);

    json_t *reply = waits ? ask_and_wait(invocation, request) : client_ask(invocation, request);
    if (get_flag(reply, "ok") && !invocation_has(invocation, OPTION_JSON)) {
        g_autofree char *line = volume != NULL ? g_strdup_printf("volume \"%s\": %s", volume, done)
                                               : g_strdup_printf("all volumes: %s", done);

        output_text(TONE_PLAIN, line);
        output_print("\n");
    }
    return report_reply(invocation, reply, NULL);
}

ExitStatus run_remount(const Invocation *invocation)
{
    return run_volume_command(invocation, "remounted");
}

ExitStatus run_retry(const Invocation *invocation)
{
    return run_volume_command(invocation, "whatever failed is being tried again");
}

ExitStatus run_release(const Invocation *invocation)
{
    return run_volume_command(invocation, "available to claims");
}

ExitStatus run_forget(const Invocation *invocation)
{
    return run_volume_command(invocation, "its storage is forgotten; nothing was erased");
}

ExitStatus run_drain(const Invocation *invocation)
{
    return run_volume_command(invocation, invocation_has(invocation, OPTION_UNDO)
                                              ? "those that need the network may come up again"
                                              : "those that need the network are down");
}

static bool name_is_typed(const char *volume)
{
    g_autofree char *question =
        g_strdup_printf("This erases everything on volume \"%s\". Type its name to go on:", volume);
    char answer[2 * NAME_LIMIT];

    output_prompt(question);
    return fgets(answer, sizeof answer, stdin) != NULL && strcmp(g_strstrip(answer), volume) == 0;
}

/* NULL if the user confirms, or else a failure reply. An unknown volume fails before the prompt. */
static json_t *confirm_format(const Invocation *invocation)
{
    const char *volume = invocation_operand(invocation, 0);
    g_autoptr(json_t) request = request_new("get");

    if (invocation_has(invocation, OPTION_YES))
        return NULL;
    if (isatty(STDIN_FILENO) != 1 || isatty(STDERR_FILENO) != 1)
        return reply_failure(CODE_INVALID,
                             "format erases everything on volume \"%s\"; confirm with --yes, or "
                             "run it on a terminal",
                             volume);

    put_text(request, "kind", "volume");
    put_text(request, "name", volume);
    g_autoptr(json_t) reply = client_ask(invocation, request);
    if (!get_flag(reply, "ok"))
        return g_steal_pointer(&reply);
    if (!name_is_typed(volume))
        return reply_failure(CODE_INVALID, "that is not \"%s\"; nothing was formatted", volume);
    return NULL;
}

ExitStatus run_format(const Invocation *invocation)
{
    json_t *refusal = confirm_format(invocation);

    return refusal != NULL ? report_reply(invocation, refusal, NULL)
                           : run_volume_command(invocation, "formatted");
}
