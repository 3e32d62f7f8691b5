/* SPDX-License-Identifier: MIT */
/*
 * Recovery from a damaged journal. The old one is set aside, and a new one gets the readable rows
 * and a "damaged" mark. While it has the mark, objects can be declared and read, but no step runs.
 */
#pragma once

#include "daemon/daemon.h"

/* Replaces the journal with what can be read of it. `damage` is the error that was found. */
bool recover_salvage(const Daemon *daemon, const char *damage, GError **error);

/* Whether the journal is marked as damaged, so that no step may run. */
bool recover_holds(const Daemon *daemon);

/* Why no step runs and what the admin should do, or NULL if not damaged. The caller frees it. */
char *recover_notice(const Daemon *daemon);

/*
 * Fails a request that cannot be served before recovery. True if it did, which frees the request.
 */
bool recover_refuses(const Daemon *daemon, Request *request);

/* The `recover` command. */
void recover_command(Daemon *daemon, Request *request);

/* Lets a step that is about to start take over a mount that the damaged journal had lost. */
void recover_adopt(World *world, Step *step);
