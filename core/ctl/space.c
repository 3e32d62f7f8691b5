/* SPDX-License-Identifier: MIT */
/* What resize, trim and fsck print. */
#include "base/units.h"
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"
#include "ctl/waiting.h"

ExitStatus run_findings(const Invocation *invocation)
{
    return report_reply(invocation, ask_procedure(invocation, -1), invocation->command->print);
}

void print_resized(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    g_autofree char *size = size_format(get_number(result, "size"));

    output_line("%s \"%s\": %s %s", get_text(result, "kind"), get_text(result, "name"),
                get_flag(result, "changed") ? "resized to" : "its size is already", size);
}

void print_trimmed(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    const json_t *volumes = json_object_get(result, "volumes");
    g_autofree char *total = size_format(get_number(result, "freed"));

    FOR_EACH_JSON(volume, volumes) {
        g_autofree char *freed = size_format(get_number(volume, "freed"));
        const char *name = get_text(volume, "name");

        if (get_text(volume, "skipped") != NULL)
            output_line("%s: not trimmed: %s", name, get_text(volume, "skipped"));
        else if (get_text(volume, "error") == NULL)
            output_line("%s: gave back %s", name, freed);
    }
    if (json_array_size(volumes) == 0)
        output_line("No mounted volume can be trimmed.");
    else if (json_array_size(volumes) > 1)
        output_line("In all: %s", total);
}

void print_checked(const Invocation *invocation, json_t *result)
{
    const char *name = invocation_operand(invocation, 0);
    const char *state = get_text(result, "state");
    const char *output = get_text(result, "output");
    bool clean = g_strcmp0(state, "clean") == 0;
    g_auto(GStrv) lines = g_strsplit(output != NULL && !clean ? output : "", "\n", -1);

    for (char **line = lines; *line != NULL; line++) {
        if (**line != '\0')
            output_line("  %s", g_strdelimit(*line, "\t", ' '));
    }
    if (get_text(result, "snapshot") != NULL)
        output_line("%s: what it held before is kept as %s", name, get_text(result, "snapshot"));
    else if (get_text(result, "no_snapshot") != NULL)
        output_line("%s: no snapshot was taken: %s", name, get_text(result, "no_snapshot"));
    if (clean)
        output_line("%s: clean", name);
    else if (g_strcmp0(state, "repaired") == 0)
        output_line("%s: repaired; files that lost their names are in lost+found", name);
}
