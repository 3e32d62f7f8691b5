/* SPDX-License-Identifier: MIT */
/* berthctl get and describe: a table of one kind's objects, and all about one of them. */
#include "ctl/commands.h"
#include "ctl/events.h"
#include "ctl/kinds.h"
#include "ctl/reply.h"

static void print_objects(const Invocation *invocation, json_t *result)
{
    const KindView *kind = kind_find(invocation_operand(invocation, 0), NULL);

    if (json_array_size(result) > 0)
        facts_print_columns(kind->facts, result, "");
    else
        output_print("No %s.\n", kind->plural);
}

static void print_description(const Invocation *invocation, json_t *result)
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
    for (size_t i = 0; i < json_array_size(events); i++)
        event_print(json_array_get(events, i));
}

/* Adds the operands, KIND and perhaps NAME, to the request, and sends it. */
static ExitStatus query(const Invocation *invocation, json_t *request, Printer *print)
{
    g_autoptr(GError) error = NULL;
    const KindView *kind = kind_find(invocation_operand(invocation, 0), &error);

    if (kind == NULL)
        return report_usage_error(invocation, "%s", error->message);
    put_text(request, "kind", kind->name);
    if (invocation->operands->len > 1)
        put_text(request, "name", invocation_operand(invocation, 1));
    return report_reply(invocation, client_ask(invocation, request), print);
}

ExitStatus run_get(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("get");

    put_flag(request, "usage",
             invocation->operands->len > 1 || invocation_has(invocation, OPTION_JSON));
    return query(invocation, request, print_objects);
}

ExitStatus run_describe(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("describe");

    return query(invocation, request, print_description);
}
