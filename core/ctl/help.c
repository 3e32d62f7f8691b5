/* SPDX-License-Identifier: MIT */
/* The help text, built from the tables of commands and options. */
#include "ctl/arguments.h"
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reply.h"

static void print_options(OptionSet wanted)
{
    output_heading("Options");
    for (const Option *option = all_options; option->name != NULL; option++) {
        const char short_form[] = {'-', option->letter, ',', '\0'};
        g_autofree char *long_form = g_strjoin(" ", option->name, option->value, NULL);

        if ((wanted & option->bit) != 0)
            output_print("  %-3s %-17s %s\n", option->letter != 0 ? short_form : "", long_form,
                         option->help);
    }
}

static void print_examples(const char *examples)
{
    g_auto(GStrv) lines = g_strsplit(examples, "\n", -1);

    output_heading("Examples");
    for (char **line = lines; *line != NULL; line++)
        output_print("  berthctl %s\n", *line);
}

static void print_overview(void)
{
    output_print("Usage: berthctl [OPTION]... COMMAND [ARGUMENT]...\n\n"
                 "Inspect and change the volumes that berthd keeps.\n");
    for (const CommandGroup *const *group = command_groups; *group != NULL; group++) {
        output_heading((*group)->title);
        for (const Command *command = (*group)->commands; command->name != NULL; command++)
            output_print("  %-12s %s\n", command->name, command->summary);
    }
    print_options(OPTIONS_GLOBAL);
    print_examples("status\napply -f shop.conf --wait\nget volumes\nhelp delete");
    output_print("\nExit status: 0 done; 1 failed, refused or timed out; 2 bad usage or bad\n"
                 "configuration; 3 no daemon.\n");
}

void help_print(const Command *command)
{
    if (command == NULL) {
        print_overview();
        return;
    }
    g_autofree char *usage = command_usage(command);

    output_print("Usage: %s\n\n%s.\n", usage, command->summary);
    if (command->details != NULL)
        output_print("\n%s\n", command->details);
    print_options(command->options | OPTION_RUN_DIR | OPTION_JSON | OPTION_HELP);
    print_examples(command->examples);
}

ExitStatus run_help(const Invocation *invocation)
{
    const char *name = invocation_operand(invocation, 0);
    g_autoptr(GError) error = NULL;
    const Command *command = name != NULL ? command_find(name, &error) : NULL;

    if (error != NULL)
        return report_usage_error(invocation, "%s", error->message);
    help_print(command);
    return EXIT_DONE;
}
