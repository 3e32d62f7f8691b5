/* SPDX-License-Identifier: MIT */
#include "seeds.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__OPTIMIZE__)
enum { USUAL_COUNT = 500 };
#else
enum { USUAL_COUNT = 10000 };
#endif

/* Made beforehand, since a signal handler cannot format. */
static char replay_advice[256];

static void advise_replay(int number)
{
    if (write(STDERR_FILENO, replay_advice, strlen(replay_advice)) < 0)
        _exit(2);
    _exit(128 + number);
}

bool seeds_read(Seeds *seeds, int argc, char **argv)
{
    *seeds = (Seeds){argv[0], 1, argc == 2 ? 1 : USUAL_COUNT, argc == 2};
    if (argc > 3 ||
        (argc > 1 &&
         !g_ascii_string_to_unsigned(argv[1], 10, 0, G_MAXINT32, &seeds->first, NULL)) ||
        (argc > 2 &&
         !g_ascii_string_to_unsigned(argv[2], 10, 1, G_MAXINT32, &seeds->count, NULL))) {
        g_printerr("usage: %s [SEED [COUNT]]\n", argv[0]);
        return false;
    }
    (void)signal(SIGABRT, advise_replay);
    (void)signal(SIGSEGV, advise_replay);
    return true;
}

void seeds_begin(const Seeds *seeds, guint64 seed)
{
    g_snprintf(replay_advice, sizeof replay_advice, "to replay: %s %" G_GUINT64_FORMAT "\n",
               seeds->program, seed);
}
