/* SPDX-License-Identifier: MIT */
/*
 * berth-archive: exports or imports one volume for berthd, which runs it through mount/archiver.h.
 * It is a program of its own because libarchive is large, and parses input that nobody has vetted.
 */
#include "archive/acl.h"
#include "archive/confine.h"
#include "archive/export.h"
#include "archive/import.h"
#include "archive/report.h"
#include "mount/archiver.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static bool run(bool imports, GError **error)
{
    int volume = ARCHIVER_VOLUME;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
        signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
        return error_set_errno(error, errno, "cannot set " ARCHIVER_PROGRAM " up");
    report_progress(0); /* this exits if berthd died before the call above */

    /* GLib then converts no message. archive/member.c explains the locale, which may be missing. */
    g_setenv("CHARSET", "UTF-8", true);
    if (imports)
        acl_load_names();
    else
        (void)setlocale(LC_CTYPE, "C.UTF-8");

    unsigned processors = g_get_num_processors();
    if (!confine(&volume, imports, error))
        return false;
    return imports ? import_run(volume, ARCHIVER_STREAM, error)
                   : export_run(volume, ARCHIVER_STREAM, processors, error);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    if (argc != 2 || (strcmp(argv[1], "export") != 0 && strcmp(argv[1], "import") != 0)) {
        g_printerr(ARCHIVER_PROGRAM " is run by berthd; use berthctl export or berthctl import\n");
        return EXIT_USAGE;
    }
    bool done = run(strcmp(argv[1], "import") == 0, &error);
    report_end(error);
    /* Handlers that run at exit, such as a sanitizer's, expect files that are now out of reach. */
    _exit(done ? EXIT_SUCCESS : EXIT_FAILURE);
}
