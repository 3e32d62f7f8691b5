/* SPDX-License-Identifier: MIT */
/* berthctl get and describe: a table of one kind's objects, and all about one of them. */
#include "ctl/commands.h"
#include "ctl/events.h"
#include "ctl/kinds.h"
#include "ctl/reply.h"

void print_objects(const Invocation *invocation, json_t *result)
{
    const KindView *kind = kind_find(invocation_operand(invocation, 0), NULL);

    if (json_array_size(result) > 0)
        facts_print_columns(kind->facts, result, "");
    else
        output_print("No %s.\n", kind->plural);
}

void print_description(const Invocation *invocation, json_t *result)
{
    const json_t *mounts = json_object_get(result, "mounts");
    const json_t *events = json_object_get(result, "events");

    facts_print_lines(kind_find(invocation_operand(invocation, 0), NULL)->facts, result);
    if (json_array_size(mounts) > 0) {
        output_heading("Mounts");
        facts_print_columns(mount_facts, mounts, "  ");
    }
    if (json_array_size(events) > 0)
        output_heading("Events");
    FOR_EACH_JSON(event, events)
        event_print(event);
}

/* Sends the operands, KIND and perhaps NAME, in a request that has the command's name. */
ExitStatus run_query(const Invocation *invocation)
{
    const Command *command = invocation->command;
    const char *name = invocation_operand(invocation, 1);
    g_autoptr(json_t) request = request_new(command->name);
    g_autoptr(GError) error = NULL;
    const KindView *kind = kind_find(invocation_operand(invocation, 0), &error);

    if (kind == NULL)
        return report_usage_error(invocation, "%s", error->message);
    put_text(request, "kind", kind->name);
    if (name != NULL)
        put_text(request, "name", name);
    if (command->print == print_objects)
        put_flag(request, "usage", name != NULL || invocation_has(invocation, OPTION_JSON));
    return report_reply(invocation, client_ask(invocation, request), command->print);
}
