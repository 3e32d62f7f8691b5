/* SPDX-License-Identifier: MIT */
/*
 * Makes a driver use the libraries that it has linked statically.
 *
 * The dynamic linker looks in the program and its libraries first, so a driver that exports its own
 * copy of SQLite or Jansson is bound to berthd's. RTLD_DEEPBIND is no cure: musl lacks it, the
 * sanitizers refuse it, and it splits malloc from free under a preloaded allocator. So the driver's
 * relocations are corrected after it has been loaded, to what -Bsymbolic would have made them.
 */
#pragma once

#include "base/error.h"

/* `library` is a handle from dlopen. The C library's symbols stay those of the process. */
bool symbols_prefer_own(void *library, GError **error);
