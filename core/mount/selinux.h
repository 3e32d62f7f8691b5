/* SPDX-License-Identifier: MIT */
/*
 * Mounts with an SELinux context. libmount and mount(8) drop that option in silence where they take
 * SELinux to be off, so the kernel itself is asked, before the mount and after it.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Whether the kernel has SELinux on, and a policy loaded. */
bool selinux_is_active(void);

/* Whether the options name a context. */
bool selinux_is_asked(const char *options);

/* Mounts with mount(2) alone, which drops no option. Returns an errno. */
int selinux_mount(const char *source, const char *target, const char *type, const char *options);

/* Fails unless the mount with that id has the option `context`. */
bool selinux_check_mount(uint64_t number, GError **error);
