/* SPDX-License-Identifier: MIT */
/* The commands that act on volumes. */
#include "base/text.h"
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void print_volume_done(const Invocation *invocation, json_t *result G_GNUC_UNUSED)
{
    if (invocation->operands->len > 0)
        output_line("volume \"%s\": %s", invocation_operand(invocation, 0),
                    invocation->command->done);
    else
        output_line("all volumes: %s", invocation->command->done);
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

    return refusal != NULL ? report_reply(invocation, refusal, NULL) : run_request(invocation);
}

ExitStatus run_remount(const Invocation *invocation)
{
    if (invocation_has(invocation, OPTION_YES))
        put_flag(invocation->fields, "erase", true);
    return run_request(invocation);
}
