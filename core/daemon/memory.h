/* SPDX-License-Identifier: MIT */
/* Keeps the daemon small: a large change takes several times the memory that its result does. */
#pragma once

#include "daemon/daemon.h"

/* Sets malloc's parameters. Call it at start. */
void memory_tune(void);

/* Records work on `count` objects. After much work and a pause, free memory goes to the kernel. */
void memory_note_work(Daemon *daemon, unsigned count);
