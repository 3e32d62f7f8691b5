/* SPDX-License-Identifier: MIT */
/* The commands about a whole node: metrics, drain and recover; and about a cluster and its nodes.
 */
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"

#include <string.h>

void print_metrics(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    const char *text = get_text(result, "text");

    output_print("%s", text != NULL ? text : "");
}

void print_drained(const Invocation *invocation, json_t *result G_GNUC_UNUSED)
{
    output_line("all volumes: those that need the network %s",
                invocation_has(invocation, OPTION_UNDO) ? "may come up again" : "are down");
}

void print_recovery(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{

    FOR_EACH_JSON(note, json_object_get(result, "notes"))
        output_line("%s", json_string_value(note));
    output_print(get_flag(result, "changed")
                     ? "Recovered. `berthctl wait` tells when all is in place.\n"
                     : "The journal is sound; there is nothing to recover.\n");
}

static void print_retired(const Invocation *invocation, json_t *result G_GNUC_UNUSED)
{
    output_line(
        "node \"%s\": out of service; its volumes are free, and it is in service once it is back",
        invocation_operand(invocation, 1));
}

ExitStatus run_node(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("out-of-service");

    if (strcmp(invocation_operand(invocation, 0), "out-of-service") != 0)
        return report_usage_error(invocation, "node takes out-of-service NODE");
    put_text(request, "name", invocation_operand(invocation, 1));
    return report_reply(invocation, client_ask(invocation, request), print_retired);
}

static void print_upgraded(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    output_line("the cluster's keys %s", get_flag(result, "changed")
                                             ? "are upgraded; release 1 can no longer join"
                                             : "have the present format already");
}

ExitStatus run_cluster(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("upgrade");

    if (strcmp(invocation_operand(invocation, 0), "upgrade") != 0)
        return report_usage_error(invocation, "cluster takes upgrade");
    return report_reply(invocation, client_ask(invocation, request), print_upgraded);
}
