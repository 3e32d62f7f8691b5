/* SPDX-License-Identifier: MIT */
/* berthctl node out-of-service: declares that a node of the cluster is switched off. */
#include "ctl/client.h"
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"

#include <string.h>

static void print_retired(const Invocation *invocation, json_t *result)
{
    g_autofree char *line = g_strdup_printf(
        "node \"%s\": out of service; its volumes are free, and it is in service once it is back",
        invocation_operand(invocation, 1));

    (void)result;
    output_text(TONE_PLAIN, line);
    output_print("\n");
}

ExitStatus run_node(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("out-of-service");

    if (strcmp(invocation_operand(invocation, 0), "out-of-service") != 0)
        return report_usage_error(invocation, "node takes out-of-service NODE");
    put_text(request, "name", invocation_operand(invocation, 1));
    return report_reply(invocation, client_ask(invocation, request), print_retired);
}
