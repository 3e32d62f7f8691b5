/* SPDX-License-Identifier: MIT */
/* The commands that keep volumes going, and repair them. */
#include "ctl/commands.h"

static const Command commands[] = {
    {
        .name = "resize",
        .run = run_request,
        .fields = {"name", "size"},
        .print = print_resized,
        .options = OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 2,
        .most_operands = 2,
        .synopsis = "SOURCE SIZE",
        .summary = "Grow a claim or volume, also while it is in use",
        .details = "SIZE is like 20GiB, or +1GiB to add that much. It always waits; a time-out\n"
                   "cancels nothing. For what the configuration declares, it names the file and\n"
                   "line to change.",
        .examples = "resize db 20GiB\nresize db +1GiB",
    },
    {
        .name = "trim",
        .run = run_findings,
        .fields = {"names"},
        .print = print_trimmed,
        .slow = true,
        .options = OPTION_WAIT | OPTION_TIMEOUT,
        .most_operands = UINT_MAX,
        .synopsis = "[SOURCE...]",
        .summary = "Give the space of deleted files back to thin pools",
        .details = "With no names, it takes every mounted volume. It never touches a thick one.",
        .examples = "trim\ntrim db",
    },
    {
        .name = "fsck",
        .run = run_findings,
        .fields = {"name"},
        .print = print_checked,
        .slow = true,
        .options = OPTION_REPAIR | OPTION_NO_SNAPSHOT | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "SOURCE [--repair [--no-snapshot]]",
        .summary = "Check or repair the filesystem of a volume that is down",
        .details =
            "Without --repair it writes nothing, and exits 1 if it finds damage. Before a\n"
            "repair it takes a snapshot, where that is cheap. For a mounted volume, see stop.",
        .examples = "fsck db\nstop db\nfsck db --repair\nstart db",
    },
    {
        .name = "retry",
        .run = run_request,
        .fields = {"volume"},
        .print = print_volume_done,
        .done = "whatever failed is being tried again",
        .options = OPTION_TIMEOUT,
        .most_operands = 1,
        .synopsis = "[VOLUME]",
        .summary = "Try failed steps again now, skipping the back-off",
        .examples = "retry\nretry cache",
    },
    {
        .name = "remount",
        .run = run_remount,
        .fields = {"volume"},
        .print = print_volume_done,
        .done = "remounted",
        .options = OPTION_YES | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "VOLUME [--yes]",
        .summary = "Take a volume down and up, to apply a waiting change",
        .details =
            "Refused while the volume is busy. A volume in memory, such as a tmpfs, loses its\n"
            "files, so that needs --yes. It always waits.",
        .examples = "remount cache",
    },
    {
        .name = "release",
        .run = run_request,
        .fields = {"volume"},
        .print = print_volume_done,
        .done = "available to claims",
        .options = OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "VOLUME",
        .summary = "Offer a released volume to claims again",
        .details = "The volume keeps its data, which the next claim will see.",
        .examples = "release spare",
    },
    {
        .name = "format",
        .run = run_format,
        .fields = {"volume"},
        .print = print_volume_done,
        .done = "formatted",
        .options = OPTION_YES | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "VOLUME [--yes]",
        .summary = "Erase a volume and give it a new filesystem",
        .details = "By itself Berth formats only what is blank. This destroys whatever the volume\n"
                   "holds, so it needs --yes, or the volume's name typed at a terminal. It is\n"
                   "refused while the volume is mounted or protected. It always waits.",
        .examples = "format disk2\nformat disk2 --yes",
    },
    {
        .name = "rekey",
        .run = run_procedure,
        .fields = {"name"},
        .print = print_rekeyed,
        .options = OPTION_OLD | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "SOURCE --old FILE",
        .summary = "Make the configured key the only one of an encrypted volume",
        .details =
            "Name the new key as its key_file and reload, then give the previous one as\n"
            "FILE. The volume may be in use. Every other key is removed. Snapshots keep the\n"
            "key that they were taken with, and are listed.",
        .examples = "rekey db --old /etc/berth/keys/db.old",
    },
    {
        .name = "forget",
        .run = run_request,
        .fields = {"volume"},
        .print = print_volume_done,
        .done = "its storage is forgotten; nothing was erased",
        .options = OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "VOLUME",
        .summary = "Forget what is known of a volume's storage",
        .details = "Berth forgets that it created, formatted or identified the storage, so that a\n"
                   "replaced disk or image is taken as new. Nothing is erased. Refused while the\n"
                   "volume is up.",
        .examples = "forget disk2",
    },
    {
        .name = "drain",
        .run = run_request,
        .print = print_drained,
        .options = OPTION_UNDO | OPTION_WAIT | OPTION_TIMEOUT,
        .synopsis = "[--undo]",
        .summary = "Take every network and cluster volume down, as before a shutdown",
        .details = "Volumes that live on them go too. They stay down until --undo or the next\n"
                   "boot. It always waits.",
        .examples = "drain --timeout 1m\ndrain --undo",
    },
    {
        .name = "recover",
        .run = run_request,
        .print = print_recovery,
        .options = OPTION_TIMEOUT,
        .summary = "Go on after the journal was found damaged",
        .details =
            "berthd sets a damaged journal aside, keeps what it can read, and holds still.\n"
            "Apply again whatever was lost, then run this. It adopts the mounts that are\n"
            "there and erases nothing. Where it would have to guess, it refuses and says why.",
        .examples = "recover",
    },
    {0},
};

const CommandGroup maintain_commands = {"Maintain", commands};
