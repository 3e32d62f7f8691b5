/* SPDX-License-Identifier: MIT */
/*
 * What follows a damaged journal. It is set aside, and a new one gets the rows that could be read
 * and a mark. While that mark is there, objects can be declared and looked at, but no step is
 * taken.
 */
#pragma once

#include "daemon/daemon.h"

/* Puts a salvaged journal in the place of one that has the `damage`. */
bool recover_salvage(const Daemon *daemon, const char *damage, GError **error);

bool recover_holds(const Daemon *daemon);

/* Why the daemon holds still, and what to do; NULL if it does not. */
char *recover_notice(const Daemon *daemon);

/* Answers a request that cannot be served while the daemon holds still, and says whether it did. */
bool recover_refuses(const Daemon *daemon, Request *request);

void recover_command(Daemon *daemon, Request *request);

/* Lets a step that is about to start take over a mount that the damaged journal had lost. */
void recover_adopt(World *world, Step *step);
