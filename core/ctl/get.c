/* SPDX-License-Identifier: MIT */
/* berthctl get: a table of the objects of one kind. */
#include "ctl/client.h"
#include "ctl/commands.h"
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

ExitStatus run_get(const Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) request = request_new("get");
    const KindView *kind = kind_find(invocation_operand(invocation, 0), &error);
    const char *name = invocation_operand(invocation, 1);

    if (kind == NULL)
        return report_usage_error(invocation, "%s", error->message);
    put_text(request, "kind", kind->name);
    if (name != NULL)
        put_text(request, "name", name);
    put_flag(request, "usage", name != NULL || invocation_has(invocation, OPTION_JSON));
    return report_reply(invocation, client_ask(invocation, request), print_objects);
}
