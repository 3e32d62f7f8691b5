/* SPDX-License-Identifier: MIT */
/* The commands that declare and remove objects. */
#include "ctl/commands.h"

#include <limits.h>

static const Command commands[] = {
    {
        .name = "check",
        .run = run_check,
        .options = OPTION_FILE | OPTION_CONFIG | OPTION_DRIVER_DIR,
        .synopsis = "[-f FILE | --config FILE] [--driver-dir DIR]...",
        .summary = "Validate configuration, with no daemon and no root",
        .details = "-f checks one fragment: outside references and absent drivers only warn.\n"
                   "Otherwise the main file is checked, with the conf.d beside it.",
        .examples = "check\ncheck -f shop.conf\ncheck --config staging/berth.conf",
    },
    {
        .name = "plan",
        .run = run_plan,
        .options = OPTION_FILE | OPTION_CLUSTER | OPTION_TIMEOUT,
        .synopsis = "[-f FILE] [--cluster]",
        .summary = "Show what reload, or apply -f FILE, would change",
        .examples = "plan\nplan -f shop.conf",
    },
    {
        .name = "apply",
        .run = run_apply,
        .options = OPTION_FILE | OPTION_CLUSTER | OPTION_WAIT | OPTION_TIMEOUT,
        .synopsis = "-f FILE [--cluster] [--wait]",
        .summary = "Add or update objects, all or none",
        .details = "FILE holds classes, volumes, claims and workloads. The same file twice\n"
                   "changes nothing. --timeout implies --wait; a time-out cancels nothing.",
        .examples = "apply -f shop.conf --wait\napply -f - < shop.conf",
    },
    {
        .name = "create",
        .run = run_create,
        .options = OPTION_SIZE | OPTION_CLASS | OPTION_FROM | OPTION_OLD | OPTION_AT | OPTION_WAIT |
                   OPTION_TIMEOUT,
        .least_operands = 2,
        .most_operands = 2,
        .synopsis =
            "claim NAME [--size SIZE] [--class CLASS] [--from FROM] [--old FILE] [--at DIR]",
        .summary = "Make a claim, with no file to write",
        .details =
            "Refused if the name is taken. It always waits; a time-out cancels nothing. With\n"
            "--from, the claim starts as a copy, and is pending until that is whole.",
        .examples = "create claim db --size 10GiB --at /srv/db\ncreate claim test --from db@monday",
    },
    {
        .name = "delete",
        .run = run_delete,
        .options = OPTION_FILE | OPTION_WITH_SNAPSHOTS | OPTION_DRY_RUN | OPTION_CLUSTER |
                   OPTION_WAIT | OPTION_TIMEOUT,
        .most_operands = UINT_MAX,
        .synopsis = "(KIND NAME... | -f FILE) [--with-snapshots] [--dry-run] [--cluster] [--wait]",
        .summary = "Remove objects; this can destroy data",
        .details = "Deleting a claim retains, recycles or deletes its volume, as the volume's\n"
                   "reclaim says. Deleting a provisioned volume that no claim has destroys its\n"
                   "storage. An object that others refer to is refused; an absent one is no\n"
                   "error. Snapshots outlive their source, unless --with-snapshots is given.\n"
                   "--timeout implies --wait.",
        .examples = "delete workload shop --wait\ndelete claim db logs --dry-run\ndelete snapshot "
                    "db@monday\ndelete -f shop.conf",
    },
    {
        .name = "reload",
        .run = run_reload,
        .options = OPTION_WAIT | OPTION_TIMEOUT,
        .synopsis = "[--wait]",
        .summary = "Have the daemon read its configuration again",
        .details = "A bad configuration changes nothing. --timeout implies --wait.",
        .examples = "reload --wait",
    },
    {
        .name = "import-fstab",
        .run = run_import_fstab,
        .options = OPTION_DRIVER_DIR,
        .most_operands = 1,
        .synopsis = "[FILE] [--driver-dir DIR]...",
        .summary = "Print the configuration for /etc/fstab, or FILE",
        .details =
            "It changes nothing, and needs no daemon. Comments say what is left out and why,\n"
            "which lines to remove, and how services then wait for their mounts.",
        .examples = "import-fstab\nimport-fstab >/etc/berth/conf.d/fstab.conf",
    },
    {
        .name = "adopt",
        .run = run_request,
        .fields = {"volume"},
        .print = print_volume_done,
        .done = "its mount is now Berth's",
        .options = OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "SOURCE",
        .summary = "Take over the mount that is at a volume's or claim's at",
        .details = "Nothing is unmounted, and open files stay open. A mount of another source is\n"
                   "refused. It always waits.",
        .examples = "adopt archive",
    },
    {
        .name = "unprotect",
        .run = run_request,
        .fields = {"name"},
        .print = print_volume_done,
        .done = "no longer protected",
        .options = OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "CLAIM",
        .summary = "End the protection of a container engine's volume",
        .details = "After -o protect=true, nothing can remove the volume until this is run. Other\n"
                   "claims lose their protection where they are declared.",
        .examples = "unprotect db",
    },
    {0},
};

const CommandGroup declare_commands = {"Declare", commands};
