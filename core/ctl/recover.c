/* SPDX-License-Identifier: MIT */
/* berthctl recover: lets the daemon resume after a damaged journal. */
#include "ctl/client.h"
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"

static void print_recovery(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    const json_t *notes = json_object_get(result, "notes");

    for (size_t i = 0; i < json_array_size(notes); i++) {
        output_text(TONE_PLAIN, json_string_value(json_array_get(notes, i)));
        output_print("\n");
    }
    output_print(get_flag(result, "changed")
                     ? "Recovered. `berthctl wait` tells when all is in place.\n"
                     : "The journal is sound; there is nothing to recover.\n");
}

ExitStatus run_recover(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("recover");

    return report_reply(invocation, client_ask(invocation, request), print_recovery);
}
