/* SPDX-License-Identifier: MIT */
/* The commands, declared once: parsing, help and completion follow from the table. */
#pragma once

#include "base/error.h"
#include "ctl/invocation.h"

/* The commands for one task, as the help lists them. Each group has its file in ctl/commands/. */
typedef struct CommandGroup {
    const char *title;
    const Command *commands; /* the last has a NULL name */
} CommandGroup;

extern const CommandGroup look_commands, declare_commands, copy_commands, maintain_commands,
    other_commands;

/* The table of groups, which ends in NULL. */
extern const CommandGroup *const command_groups[];

/* The command of that name; or NULL, with an error that suggests one. */
const Command *command_find(const char *name, GError **error);

/* The usage line, such as "berthctl path WORKLOAD MOUNT". The caller frees it. */
char *command_usage(const Command *command);

/* Prints the help for a command; with NULL, for the whole program. */
void help_print(const Command *command);

/*
 * Runs a command that is one request of the same name, with the operands in its `fields`. It waits
 * if the command takes --wait.
 */
Runner run_request;

/* As run_request, for work that is cancelled if berthctl goes away. It shows the progress. */
Runner run_procedure;

/* The same for a command whose result is printed even if it has failed. */
Runner run_findings;
Printer print_resized, print_trimmed, print_checked;

/* The other commands, and the printers of their results. */
Runner run_status, run_check, run_plan, run_apply, run_delete, run_reload, run_wait, run_format,
    run_remount, run_query, run_events, run_verb, run_driver, run_help, run_create,
    run_import_fstab, run_export, run_import, run_move;
Printer print_status, print_ls, print_changes, print_metrics, print_path, print_recovery,
    print_volume_done, print_drained, print_snapshots, print_names_done, print_restored,
    print_moved, print_rekeyed, print_objects, print_description;
