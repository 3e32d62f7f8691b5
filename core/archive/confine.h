/* SPDX-License-Identifier: MIT */
/* Leaves the process no path to anything but the descriptors that it has open. */
#pragma once

#include "base/error.h"

/*
 * Confines the process. If `*volume` is a folder, it is replaced by the root of a private mount of
 * that folder, from which ".." leads nowhere, and in which no device opens and no program runs.
 */
bool confine(int *volume, bool writable, GError **error);
