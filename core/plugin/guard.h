/* SPDX-License-Identifier: MIT */
/* Notes which driver was running when the daemon crashed, so that the next start isolates it. */
#pragma once

#include "base/error.h"

/* The marks are kept in `state_dir`. Until this is called, the rest do nothing. */
void guard_install(const char *state_dir);

/* The driver's file is about to be loaded: a crash within it, on any thread, is its own. */
void guard_watch(const char *name, const char *file);

/* This thread is within a call of the driver; with NULL, no longer. */
void guard_enter(const char *name);

bool guard_has_mark(const char *name);
bool guard_clear_mark(const char *name, GError **error);
