/* SPDX-License-Identifier: MIT */
/* The commands that serve clusters and drivers, and the help. */
#include "ctl/commands.h"

static const Command commands[] = {
    {
        .name = "node",
        .run = run_verb,
        .options = OPTION_TO | OPTION_DRY_RUN | OPTION_WAIT | OPTION_TIMEOUT,
        .least_operands = 2,
        .most_operands = 2,
        .synopsis = "(evacuate NODE --to NODE | out-of-service NODE | remove NODE)",
        .summary = "Empty a cluster's node, declare it switched off, or forget it",
        .details =
            "evacuate moves all its workloads, or none, and waits for them.\n\n"
            "After out-of-service its volumes go to other nodes without fencing, so a node\n"
            "that still runs can corrupt them. It ends when the node is back. remove is\n"
            "refused while the node may be writing. Both are refused while it holds its lease.",
        .examples = "node evacuate web2 --to web3\nnode out-of-service web2\nnode remove web2",
    },
    {
        .name = "cluster",
        .run = run_verb,
        .options = OPTION_YES | OPTION_TIMEOUT,
        .least_operands = 1,
        .most_operands = 1,
        .synopsis = "(upgrade | resume [--yes])",
        .summary = "Upgrade a cluster's keys, or go on after etcd was restored",
        .details = "upgrade is refused while any node last ran release 1, which cannot join\n"
                   "afterwards. It is all or nothing, and disturbs no mount.\n\n"
                   "resume is refused until every node is drained. --yes is your word that those\n"
                   "which have not been heard from are switched off.",
        .examples = "cluster upgrade\ncluster resume",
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
