/* SPDX-License-Identifier: MIT */
/*
 * How desired state gets in. A worker reads the text and asks the drivers; the main thread then
 * checks the change against the catalog, journals it, and only then acts on it.
 */
#pragma once

#include "daemon/daemon.h"

/* The commands of these names. Each takes over the request. */
void admit_apply(Daemon *daemon, Request *request);
void admit_reload(Daemon *daemon, Request *request);
void admit_delete(Daemon *daemon, Request *request);
void admit_release(Daemon *daemon, Request *request);

/* Checks a change that has just been made to the catalog, keeps or undoes it, and answers. */
void admit_change(Daemon *daemon, Request *request, Change *change);
