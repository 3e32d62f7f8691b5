/* SPDX-License-Identifier: MIT */
/* berthctl check: validates configuration without the daemon. */
#include "plugin/check.h"

#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"

#include <string.h>

static void print_verdict(const char *file, unsigned objects, const Problems *problems)
{
    unsigned errors = problems_fatal(problems);
    unsigned warnings = problems->counts[SEVERITY_WARNING];

    output_text(TONE_PLAIN, strcmp(file, "-") == 0 ? "standard input" : file);
    output_print(": ");
    output_text(errors == 0 ? TONE_GOOD : TONE_BAD, errors == 0 ? "ok" : "rejected");
    if (errors == 0)
        output_print(", %u object%s", objects, objects == 1 ? "" : "s");
    else
        output_print(", %u error%s", errors, errors == 1 ? "" : "s");
    if (warnings > 0)
        output_print(", %u warning%s", warnings, warnings == 1 ? "" : "s");
    output_print("\n");
}

ExitStatus run_check(const Invocation *invocation)
{
    bool fragment = invocation_has(invocation, OPTION_FILE);
    const char *file = fragment ? invocation->file : invocation->config;
    const GPtrArray *folders = invocation->driver_dirs;

    if (fragment && invocation_has(invocation, OPTION_CONFIG))
        return report_usage_error(invocation, "give -f for one fragment or --config for a whole "
                                              "configuration, not both");

    g_autoptr(Problems) problems = problems_new();
    g_autoptr(json_t) verdict = json_object();
    unsigned objects = check_configuration(
        file, !fragment, folders->len > 0 ? (const char *const *)folders->pdata : NULL,
        invocation->run_dir, problems);

    put_flag(verdict, "ok", problems_fatal(problems) == 0);
    put_json(verdict, "errors", problems_to_json(problems, false));
    put_json(verdict, "warnings", problems_to_json(problems, true));
    report_messages(verdict);
    if (invocation_has(invocation, OPTION_JSON))
        output_json(verdict, false);
    else
        print_verdict(file, objects, problems);
    return get_flag(verdict, "ok") ? EXIT_DONE : EXIT_USAGE;
}
