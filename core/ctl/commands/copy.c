/* SPDX-License-Identifier: MIT */
/* The commands that take snapshots, and copy and restore data. */
#include "ctl/commands.h"

#include <limits.h>

static const Command commands[] = {
    {
        .name = "snapshot",
        .run = run_procedure,
        .fields = {"names"},
        .print = print_snapshots,
        .slow = true,
        .options = OPTION_NAME | OPTION_LIVE | OPTION_MAX_FREEZE | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = UINT_MAX,
        .synopsis = "SOURCE... [--name NAME] [--live] [--max-freeze TIME]",
        .summary = "Take a snapshot of claims or volumes, all at one instant",
        .details = "Prints their names, SOURCE@NAME. It takes all or none. A filesystem is frozen\n"
                   "meanwhile. What cannot be frozen, such as a folder in use, needs --live. A\n"
                   "snapshot is in the same pool as its source, so it is no backup: see export.",
        .examples = "snapshot db\nsnapshot db logs --name monday",
    },
    {
        .name = "stop",
        .run = run_procedure,
        .fields = {"names"},
        .print = print_names_done,
        .done = "stopped",
        .options = OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = UINT_MAX,
        .synopsis = "SOURCE...",
        .summary = "Take claims or volumes down, and keep them so",
        .details = "They stay down until start, also across reboots. Refused while one is busy.",
        .examples = "stop db",
    },
    {
        .name = "start",
        .run = run_procedure,
        .fields = {"names"},
        .print = print_names_done,
        .done = "started",
        .options = OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = UINT_MAX,
        .synopsis = "SOURCE...",
        .summary = "Bring stopped claims or volumes up again",
        .details = "It waits for their mounts.",
        .examples = "start db",
    },
    {
        .name = "restore",
        .run = run_procedure,
        .fields = {"name"},
        .print = print_restored,
        .slow = true,
        .options = OPTION_OLD | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "SNAPSHOT [--old FILE]",
        .summary = "Roll a claim or volume back to a snapshot",
        .details = "SNAPSHOT is SOURCE@NAME, and the source must be down: see stop. What it holds\n"
                   "is first kept as another snapshot, whose name is printed.",
        .examples = "stop db\nrestore db@monday\nstart db",
    },
    {
        .name = "export",
        .run = run_export,
        .fields = {"name"},
        .slow = true,
        .options = OPTION_OUTPUT | OPTION_LIVE | OPTION_OLD | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "(SOURCE | SNAPSHOT) [-o FILE] [--live] [--old FILE]",
        .summary = "Write a snapshot's files as a compressed tar archive",
        .details =
            "For a claim or volume, a snapshot is taken for the purpose. The archive is pax\n"
            "with zstd. FILE appears only when it is whole, and only you can read it.",
        .examples = "export db -o db.tar.zst\nexport db@monday | ssh web2 berthctl import db -f -",
    },
    {
        .name = "import",
        .run = run_import,
        .fields = {"name"},
        .done = "imported",
        .slow = true,
        .options = OPTION_FILE | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "SOURCE -f FILE",
        .summary = "Fill an empty claim or volume from a tar archive",
        .details = "The archive may be plain or compressed. The volume is down meanwhile. If\n"
                   "anything fails, it is left empty.",
        .examples = "import db -f db.tar.zst\nimport db -f - < db.tar",
    },
    {
        .name = "move",
        .run = run_move,
        .fields = {"name"},
        .print = print_moved,
        .slow = true,
        .options = OPTION_CLASS | OPTION_YES | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "CLAIM [--class CLASS] [--yes]",
        .summary = "Copy a claim to a new volume of another class",
        .details =
            "The claim must be down: see stop. For a claim of the configuration, change its\n"
            "class there first. The old volume is left released, with its data. From an\n"
            "encrypted volume to one in the clear takes --yes.",
        .examples = "stop db\nmove db --class fast\nstart db",
    },
    {0},
};

const CommandGroup copy_commands = {"Copy and restore", commands};
