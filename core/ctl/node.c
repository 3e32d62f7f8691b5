/* SPDX-License-Identifier: MIT */
/* The commands about a whole node: metrics, drain and recover.
 */
#include "ctl/commands.h"
#include "ctl/output.h"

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
