/* SPDX-License-Identifier: MIT */
/* Notes which driver was running when the daemon crashed, so that the next start isolates it. */
#pragma once

#include "base/error.h"

/* Installs the handlers of fatal signals, which leave a mark file in `state_dir`. */
void guard_install(const char *state_dir);

/* Call before loading the file: a crash with its code on the stack is blamed on this driver. */
void guard_watch(const char *name, const char *file);

/* Blames a crash of this thread on the driver, until it is called again with NULL. */
void guard_enter(const char *name);

/* Whether the driver has crashed the daemon since its mark was last cleared. */
bool guard_has_mark(const char *name);
bool guard_clear_mark(const char *name, GError **error);
