/* SPDX-License-Identifier: MIT */
/* The commands that serve clusters and drivers, and the help. */
#include "ctl/commands.h"

static const Command commands[] = {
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
        .name = "cluster",
        .run = run_cluster,
        .options = OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "upgrade",
        .summary = "Bring a cluster's keys in etcd to the present format",
        .details =
            "Refused while any node last ran release 1, which cannot join afterwards. It is all\n"
            "or nothing, and disturbs no mount.",
        .examples = "cluster upgrade",
    },
    {
        .name = "driver",
        .run = run_driver,
        .options = OPTION_FILE | OPTION_TIMEOUT | OPTION_CHECKS | OPTION_LANGUAGE,
        .least_operands = 1,
        .most_operands = 2,
        .synopsis = "(new NAME | info FILE | test FILE -f CONFIG | restart DRIVER)",
        .summary = "Start, inspect, test or restart a driver",
        .details =
            "new writes a folder with a working driver. info prints a driver file's version,\n"
            "capabilities and params. restart has the daemon load an isolated driver's file\n"
            "anew; its mounts stay. FILE is NAME.so, or a program NAME.driver.\n\n"
            "test is the conformance suite. It needs root and no daemon, and it WRITES TO\n"
            "THE VOLUMES in CONFIG: it formats those that are blank, and erases those with\n"
            "reclaim = \"recycle\". --timeout limits each call into the driver. With --list,\n"
            "it needs no FILE or CONFIG.",
        .examples = "driver new acme\ndriver new acme --language python\ndriver info "
                    "acme.so\ndriver test acme.so -f test.conf\n"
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

const CommandGroup other_commands = {"Other", commands};
