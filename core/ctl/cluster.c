/* SPDX-License-Identifier: MIT */
/* berthctl node and berthctl cluster. The first operand of each says what is to be done. */
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"
#include "ctl/waiting.h"

#include <string.h>

static void print_retired(const Invocation *invocation, json_t *result G_GNUC_UNUSED)
{
    output_line(
        "node \"%s\": out of service; its volumes are free, and it is in service once it is back",
        invocation_operand(invocation, 1));
}

static void print_removed(const Invocation *invocation, json_t *result G_GNUC_UNUSED)
{
    output_line("node \"%s\": removed", invocation_operand(invocation, 1));
}

static void print_upgraded(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    output_line("the cluster's keys %s", get_flag(result, "changed")
                                             ? "are upgraded; release 1 can no longer join"
                                             : "have the present format already");
}

static void print_resumed(const Invocation *invocation G_GNUC_UNUSED, json_t *result G_GNUC_UNUSED)
{
    output_line(
        "the cluster goes on, with the objects of the backup; apply what has changed since, "
        "and then run `berthctl drain --undo` on every node");
}

typedef struct Verb {
    const char *command, *name;
    const char *request;
    OptionSet options; /* of the command's, besides --timeout */
    Printer *print;
} Verb;

static const Verb verbs[] = {
    {"node", "evacuate", "evacuate", OPTION_TO | OPTION_DRY_RUN | OPTION_WAIT, print_changes},
    {"node", "out-of-service", "out-of-service", 0, print_retired},
    {"node", "remove", "remove-node", 0, print_removed},
    {"cluster", "upgrade", "upgrade", 0, print_upgraded},
    {"cluster", "resume", "resume", OPTION_YES, print_resumed},
};

/* NULL unless the first operand is a verb of the command, and the options are those that it takes.
 */
static const Verb *find_verb(const Invocation *invocation)
{
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        const Verb *verb = &verbs[i];
        OptionSet foreign = ~(verb->options | OPTION_TIMEOUT | OPTIONS_GLOBAL);

        if (strcmp(verb->command, invocation->command->name) == 0 &&
            strcmp(verb->name, invocation_operand(invocation, 0)) == 0 &&
            !invocation_has(invocation, foreign) &&
            ((verb->options & OPTION_TO) == 0 || invocation_has(invocation, OPTION_TO)))
            return verb;
    }
    return NULL;
}

ExitStatus run_verb(const Invocation *invocation)
{
    const Verb *verb = find_verb(invocation);
    g_autofree char *usage = command_usage(invocation->command);

    if (verb == NULL)
        return report_usage_error(invocation, "usage: %s", usage);

    g_autoptr(json_t) request = request_new(verb->request);
    put_all(request, invocation->fields);
    put_text(request, "name", invocation_operand(invocation, 1));
    put_flag(request, "force", invocation_has(invocation, OPTION_YES));

    bool waits = (verb->options & OPTION_WAIT) != 0 && !invocation_has(invocation, OPTION_DRY_RUN);
    return report_reply(invocation,
                        waits ? ask_and_wait(invocation, request) : client_ask(invocation, request),
                        verb->print);
}
