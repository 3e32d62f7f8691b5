/* SPDX-License-Identifier: MIT */
/*
 * A sealed mount point takes no writes, so nothing lands on the host's disk while its mount is
 * gone. The immutable attribute stops root too. The mode, which is sticky and has no write bit,
 * tells Berth's seal from an attribute that a user set, and stops other users where the filesystem
 * has no such attribute.
 */
#pragma once

#include "mount/fd.h"

/* What `mode` becomes when its file is sealed. */
mode_t seal_mode(mode_t mode);

/* Whether the entry has both the seal's mode and the immutable attribute. */
bool seal_is_on(const struct statx *entry);

/*
 * Seals a folder or regular file, given by a descriptor that is open for reading, as far as its
 * filesystem and Berth's capabilities allow. Returns an errno.
 */
int seal_apply(int fd);

/* Takes off only the immutable attribute, which is enough to remove it. Returns an errno. */
int seal_loosen(int fd);

/* Unseals an entry, unless Berth did not seal it or it is mounted on. Returns an errno. */
int seal_lift(int parent, const char *name);
