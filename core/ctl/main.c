/* SPDX-License-Identifier: MIT */
/*
 * berthctl as users run it. Loading libmount and libnng, with the libraries that they need, takes
 * longer than most requests do. So the few commands that use them are only stubs here, and run
 * berthctl-full, which is linked with the real ones.
 */
#include "ctl/commands.h"
#include "ctl/events.h"
#include "ctl/reply.h"
#include "ctl/run.h"
#include "mount/program.h"

#include <errno.h>
#include <unistd.h>

/* Returns only if that fails. */
static ExitStatus become_full(const Invocation *invocation)
{
    g_autofree char *file = program_helper("berthctl-full");

    execv(file, invocation->argv);
    return report_reply(invocation,
                        reply_failure(CODE_FAILED, "cannot run %s: %s; install Berth again", file,
                                      g_strerror(errno)),
                        NULL);
}

ExitStatus run_check(const Invocation *invocation)
{
    return become_full(invocation);
}

ExitStatus run_driver(const Invocation *invocation)
{
    return become_full(invocation);
}

ExitStatus run_import_fstab(const Invocation *invocation)
{
    return become_full(invocation);
}

ExitStatus follow_events(const Invocation *invocation)
{
    return become_full(invocation);
}

int main(int argc, char **argv)
{
    return berthctl_run(argc, argv);
}
