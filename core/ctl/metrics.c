/* SPDX-License-Identifier: MIT */
/* berthctl metrics: prints the daemon's Prometheus text. */
#include "ctl/client.h"
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"

static void print_metrics(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    const char *text = get_text(result, "text");

    output_print("%s", text != NULL ? text : "");
}

ExitStatus run_metrics(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("metrics");

    return report_reply(invocation, client_ask(invocation, request), print_metrics);
}
