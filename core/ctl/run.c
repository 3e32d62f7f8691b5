/* SPDX-License-Identifier: MIT */
/*
 * berthctl. A command builds one request (api/client.c sends it, waiting.c extends it into a wait)
 * and hands the reply to reply.c, which prints the result and the errors and picks the exit status.
 * Local failures are made into replies too, so that all failures are reported the same way.
 */
#include "ctl/run.h"

#include "ctl/arguments.h"
#include "ctl/commands.h"
#include "ctl/complete.h"
#include "ctl/output.h"
#include "ctl/reply.h"

#include <fcntl.h>
#include <unistd.h>

/* Fills a closed descriptor 0, 1 or 2 with one that fails all I/O, so that no socket takes it. */
static bool reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) != fd)
            return false;
    }
    return true;
}

static ExitStatus run(int argc, char **argv)
{
    g_auto(Invocation) invocation = {0};
    g_autoptr(GError) error = NULL;

    if (argc > 1 && g_str_equal(argv[1], COMPLETE_OPTION))
        return complete_words(argc - 1, argv + 1);
    if (!arguments_parse(argc, argv, &invocation, &error))
        return report_usage_error(&invocation, "%s", error->message);
    if (invocation_has(&invocation, OPTION_VERSION)) {
        output_print("berthctl %s\n", PACKAGE_VERSION);
        return EXIT_DONE;
    }
    if (invocation_has(&invocation, OPTION_HELP)) {
        help_print(invocation.command);
        return EXIT_DONE;
    }
    if (invocation.command == NULL)
        return report_usage_error(&invocation, "usage: berthctl COMMAND; try berthctl status, or "
                                               "berthctl --help for the commands");
    return invocation.command->run(&invocation);
}

int berthctl_run(int argc, char **argv)
{
    if (!reserve_standard_streams())
        return EXIT_FAILED;
    return (int)output_finish(run(argc, argv));
}
