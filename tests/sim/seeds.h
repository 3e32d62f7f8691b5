/* SPDX-License-Identifier: MIT */
/* The command line of both simulations: [SEED [COUNT]]. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Seeds {
    const char *program;
    guint64 first, count;
    bool verbose; /* a seed alone is replayed with every event printed */
} Seeds;

/* Prints the usage if it fails. */
bool seeds_read(Seeds *seeds, int argc, char **argv);

/* From now on, a failure or a crash ends with the command that replays this seed. */
void seeds_begin(const Seeds *seeds, guint64 seed);
