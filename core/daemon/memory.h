/* SPDX-License-Identifier: MIT */
/* Keeps the daemon small: a large change takes several times the memory that its result does. */
#pragma once

#include "daemon/daemon.h"

void memory_tune(void);

/* Soon after work on many objects has ended, the memory that it took is given back. */
void memory_note_work(Daemon *daemon, unsigned count);
