/* SPDX-License-Identifier: MIT */
#include "ctl/commands.h"

#include "base/text.h"

#include <string.h>

const CommandGroup *const command_groups[] = {
    &look_commands, &declare_commands, &copy_commands, &maintain_commands, &other_commands, NULL,
};

const Command *command_find(const char *name, GError **error)
{
    Guess guess = {.typed = name};

    for (const CommandGroup *const *group = command_groups; *group != NULL; group++) {
        for (const Command *command = (*group)->commands; command->name != NULL; command++) {
            if (strcmp(command->name, name) == 0)
                return command;
            guess_consider(&guess, command->name);
        }
    }

    g_autofree char *hint =
        guess.best != NULL ? guess_hint(&guess) : g_strdup("; see berthctl help");
    error_set(error, REASON_INVALID, "unknown command \"%s\"%s", name, hint);
    return NULL;
}

char *command_usage(const Command *command)
{
    return g_strjoin(" ", "berthctl", command->name, command->synopsis, NULL);
}
