/* SPDX-License-Identifier: MIT */
/*
 * The contents of a subject that is set up: its filesystem, and a random token that the suite
 * writes to prove that data is kept.
 */
#pragma once

#include "subject.h"

/* Does the core mounter's work, if the volume needs it: formats a blank device, and mounts it. */
bool content_mount(Subject *subject, GError **error);
bool content_unmount(Subject *subject, GError **error);

/* Why no token can be written; NULL if one can. */
const char *content_skip_reason(const Subject *subject);

/* These write the token, check that it is still there if it was written, and remove it. */
bool content_write(Subject *subject, GError **error);
bool content_write_if_able(Subject *subject, GError **error);
bool content_verify(const Subject *subject, GError **error);
bool content_erase(Subject *subject, GError **error);

/* What a copy has lost of the token's owner, and of the link beside it; NULL if nothing. */
const char *content_find_lost_metadata(const Subject *subject);

/* Whether this subject's token shows on `other` too. */
bool content_shows_on(const Subject *subject, const Subject *other);

/* Fails unless the volume is an empty folder, or a device that holds only zeroes. */
bool content_is_empty(const Subject *subject, GError **error);

/* Fails unless the device holds only zeroes, or with `ends_only`, does in its first and last MiB.
 */
bool content_is_zeroes(const char *path, bool ends_only, GError **error);
bool content_is_blank_device(const char *path);

/*
 * For a volume that is about to be erased: writes the token, and what a careless erase trips over.
 * That is a hidden folder with a link that leads out of the volume, or data at a device's end.
 */
bool content_litter(Subject *subject, GError **error);
bool content_link_was_spared(const Subject *subject, DriverOperation operation, GError **error);

/* Forgets the filesystem and the token, after the storage was recycled or deleted. */
void content_forget(Subject *subject);
