/* SPDX-License-Identifier: MIT */
/* berthctl describe: one object's fields, mounts and recent events. */
#include "ctl/client.h"
#include "ctl/commands.h"
#include "ctl/events.h"
#include "ctl/kinds.h"
#include "ctl/reply.h"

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

ExitStatus run_describe(const Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) request = request_new("describe");
    const KindView *kind = kind_find(invocation_operand(invocation, 0), &error);

    if (kind == NULL)
        return report_usage_error(invocation, "%s", error->message);
    put_text(request, "kind", kind->name);
    put_text(request, "name", invocation_operand(invocation, 1));
    return report_reply(invocation, client_ask(invocation, request), print_description);
}
