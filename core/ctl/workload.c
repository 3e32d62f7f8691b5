/* SPDX-License-Identifier: MIT */
/* berthctl wait and path, which a workload's start and stop scripts use. */
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"
#include "ctl/waiting.h"

ExitStatus run_wait(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("wait");
    bool gone = invocation_has(invocation, OPTION_GONE);

    if (invocation->operands->len > 0) {
        put_json(request, "workloads", invocation_names(invocation, 0));
        put_flag(request, "gone", gone);
    } else if (gone) {
        return report_usage_error(invocation,
                                  "--gone needs names: berthctl wait WORKLOAD... --gone");
    }
    return report_reply(invocation, ask_and_wait(invocation, request), NULL);
}

void print_path(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    output_text(TONE_PLAIN, get_text(result, "path"));
    output_print("\n");
}
