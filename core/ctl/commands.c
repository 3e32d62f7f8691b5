/* SPDX-License-Identifier: MIT */
#include "ctl/commands.h"

#include "base/text.h"

#include <limits.h>
#include <string.h>

const Command all_commands[] = {
    {
        .name = "status",
        .run = run_request,
        .print = print_status,
        .options = OPTION_TIMEOUT,
        .summary = "Show the node, and whatever is wrong with its cause",
        .details = "The exit status is 0 whenever the daemon answers. To test that all is well,\n"
                   "use berthctl wait.",
        .examples = "status\nstatus --json",
    },
    {
        .name = "get",
        .run = run_query,
        .print = print_objects,
        .options = OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 2,
        .synopsis = "KIND [NAME]",
        .summary = "List the objects of one kind",
        .details =
            "KIND is volumes, claims, classes, workloads, snapshots, drivers, attachments or\n"
            "nodes, or its singular. With NAME or --json, folders are measured too. For\n"
            "snapshots, NAME may also be their source.",
        .examples = "get volumes\nget claim db --json\nget snapshots db",
    },
    {
        .name = "describe",
        .run = run_query,
        .print = print_description,
        .options = OPTION_TIMEOUT,
        .least_operands = 2,
        .most_operands = 2,
        .synopsis = "KIND NAME",
        .summary = "Show an object's state, last error and recent events",
        .examples = "describe volume cache\ndescribe workload claim:db",
    },
    {
        .name = "path",
        .run = run_request,
        .fields = {"workload", "mount"},
        .print = print_path,
        .options = OPTION_TIMEOUT,
        .least_operands = 2,
        .most_operands = 2,
        .synopsis = "WORKLOAD MOUNT",
        .summary = "Print a mount's path, if it is mounted",
        .examples = "path shop data\npath claim:db data",
    },
    {
        .name = "events",
        .run = run_events,
        .options = OPTION_FOLLOW | OPTION_SINCE | OPTION_TIMEOUT,
        .synopsis = "[--follow] [--since N]",
        .summary = "Print the event log",
        .details = "Events are numbered from 1 in each run of the daemon. --follow goes on across\n"
                   "its restarts, and with --json prints one object on each line.",
        .examples = "events\nevents --follow --since 120 --json",
    },
    {
        .name = "metrics",
        .run = run_request,
        .print = print_metrics,
        .options = OPTION_TIMEOUT,
        .summary = "Print the metrics, in Prometheus's text format",
        .examples = "metrics",
    },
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
        .options =
            OPTION_SIZE | OPTION_CLASS | OPTION_FROM | OPTION_AT | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 2,
        .most_operands = 2,
        .synopsis = "claim NAME [--size SIZE] [--class CLASS] [--from FROM] [--at DIR]",
        .summary = "Make a claim, with no file to write",
        .details =
            "Refused if the name is taken. It always waits; a time-out cancels nothing. With\n"
            "--from, the claim starts as a copy, and is pending until that is whole.",
        .examples = "create claim db --size 10GiB --at /srv/db\ncreate claim test --from db@monday",
    },
    {
        .name = "delete",
        .run = run_delete,
        .options =
            OPTION_FILE | OPTION_WITH_SNAPSHOTS | OPTION_CLUSTER | OPTION_WAIT | OPTION_TIMEOUT,
        .most_operands = UINT_MAX,
        .synopsis = "(KIND NAME... | -f FILE) [--with-snapshots] [--cluster] [--wait]",
        .summary = "Remove objects; this can destroy data",
        .details = "Deleting a claim retains, recycles or deletes its volume, as the volume's\n"
                   "reclaim says. Deleting a provisioned volume that no claim has destroys its\n"
                   "storage. An object that others refer to is refused; an absent one is no\n"
                   "error. Snapshots outlive their source, unless --with-snapshots is given.\n"
                   "--timeout implies --wait.",
        .examples = "delete workload shop --wait\ndelete claim db logs\ndelete snapshot "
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
        .name = "wait",
        .run = run_wait,
        .options = OPTION_GONE | OPTION_TIMEOUT,
        .most_operands = UINT_MAX,
        .synopsis = "[WORKLOAD...] [--gone]",
        .summary = "Wait until workloads are ready, or unmounted",
        .details = "With no names, waits until all has converged. It also waits for the daemon\n"
                   "to start, or to come back.",
        .examples = "wait\nwait shop claim:db --timeout 30s\nwait shop --gone",
    },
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
        .options = OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "SNAPSHOT",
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
        .options = OPTION_OUTPUT | OPTION_LIVE | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "(SOURCE | SNAPSHOT) [-o FILE] [--live]",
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
        .run = run_procedure,
        .fields = {"name"},
        .print = print_moved,
        .slow = true,
        .options = OPTION_CLASS | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "CLAIM [--class CLASS]",
        .summary = "Copy a claim to a new volume of another class",
        .details =
            "The claim must be down: see stop. For a claim of the configuration, change its\n"
            "class there first. The old volume is left released, with its data.",
        .examples = "stop db\nmove db --class fast\nstart db",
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
        .run = run_request,
        .fields = {"volume"},
        .print = print_volume_done,
        .done = "remounted",
        .options = OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "VOLUME",
        .summary = "Take a volume down and up, to apply a waiting change",
        .details = "Refused while the volume is busy. It always waits.",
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
    {
        .name = "node",
        .run = run_node,
        .options = OPTION_TIMEOUT,
        .least_operands = 2,
        .most_operands = 2,
        .synopsis = "out-of-service NODE",
        .summary = "Declare that a cluster's node is switched off",
        .details = "Its volumes go to other nodes without fencing, so a node that still runs can\n"
                   "corrupt them. Refused while it holds its lease. It ends when the node is back.",
        .examples = "node out-of-service web2",
    },
    {
        .name = "driver",
        .run = run_driver,
        .options = OPTION_FILE | OPTION_TIMEOUT | OPTION_CHECKS,
        .least_operands = 1,
        .most_operands = 2,
        .synopsis = "(new NAME | info FILE | test FILE -f CONFIG | restart DRIVER)",
        .summary = "Start, inspect, test or restart a driver",
        .details =
            "new writes a folder with a working driver. info prints a driver file's version,\n"
            "capabilities and params. restart has the daemon load an isolated driver's file\n"
            "anew; its mounts stay.\n\n"
            "test is the conformance suite. It needs root and no daemon, and it WRITES TO\n"
            "THE VOLUMES in CONFIG: it formats those that are blank, and erases those with\n"
            "reclaim = \"recycle\". --timeout limits each call into the driver. With --list,\n"
            "it needs no FILE or CONFIG.",
        .examples = "driver new acme\ndriver info acme.so\ndriver test acme.so -f test.conf\n"
                    "driver restart acme",
    },
    {
        .name = "help",
        .run = run_help,
        .most_operands = 1,
        .synopsis = "[COMMAND]",
        .summary = "Explain a command, with examples",
        .examples = "help apply",
    },
    {0},
};

const Command *command_find(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(all_commands)] = {NULL};

    for (size_t i = 0; all_commands[i].name != NULL; i++) {
        if (strcmp(all_commands[i].name, name) == 0)
            return &all_commands[i];
        names[i] = all_commands[i].name;
    }
    g_autofree char *hint = hint_from(name, names);
    error_set(error, REASON_INVALID, "unknown command \"%s\"%s", name, hint);
    return NULL;
}

char *command_usage(const Command *command)
{
    return g_strjoin(" ", "berthctl", command->name, command->synopsis, NULL);
}
