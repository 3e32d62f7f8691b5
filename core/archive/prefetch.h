/* SPDX-License-Identifier: MIT */
/*
 * Has the kernel read a tree's files ahead of the export. A snapshot's files are never in the page
 * cache, and without this the compressors would wait for the disk at each of them.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Prefetch Prefetch;

/* Starts a thread that walks the tree in the export's order. `root` must stay open. */
Prefetch *prefetch_start(int root);

/* Notes that the export has got through that many more bytes of files, holes included. */
void prefetch_advance(Prefetch *prefetch, uint64_t bytes);

/* Ends the thread, and frees `prefetch`. */
void prefetch_stop(Prefetch *prefetch);
