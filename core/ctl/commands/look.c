/* SPDX-License-Identifier: MIT */
/* The commands that look at the node and its objects. */
#include "ctl/commands.h"

#include <limits.h>

static const Command commands[] = {
    {
        .name = "status",
        .run = run_status,
        .print = print_status,
        .options = OPTION_CHECK | OPTION_TIMEOUT,
        .synopsis = "[--check]",
        .summary = "Show the node, and whatever is wrong with its cause",
        .details =
            "The exit status is 0 whenever the daemon answers. With --check it is 1 if there\n"
            "is any problem, and the first line sums up, as a monitoring probe's does.",
        .examples = "status\nstatus --json\nstatus --check --timeout 10s",
    },
    {
        .name = "ls",
        .run = run_request,
        .print = print_ls,
        .options = OPTION_TIMEOUT,
        .summary = "List the claims and volumes, with their space and health",
        .details =
            "A volume that a claim has is shown as that claim. Long names and paths are cut\n"
            "to fit the screen; --json has them whole.",
        .examples = "ls\nls --json",
    },
    {
        .name = "get",
        .run = run_query,
        .print = print_objects,
        .options = OPTION_CLUSTER | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 2,
        .synopsis = "KIND [NAME] [--cluster]",
        .summary = "List the objects of one kind",
        .details =
            "KIND is volumes, claims, classes, pools, workloads, snapshots, drivers,\n"
            "attachments or nodes, or its singular; or all. With NAME or --json, folders are\n"
            "measured too. For snapshots, NAME may also be their source.",
        .examples = "get volumes\nget claim db --json\nget snapshots db\nget all",
    },
    {
        .name = "describe",
        .run = run_query,
        .print = print_description,
        .options = OPTION_CLUSTER | OPTION_TIMEOUT,
        .least_operands = 2,
        .most_operands = 2,
        .synopsis = "KIND NAME [--cluster]",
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
    {0},
};

const CommandGroup look_commands = {"Look", commands};
