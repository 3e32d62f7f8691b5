/* SPDX-License-Identifier: MIT */
/* What is on a subject that is up: its filesystem, and the token that shows data to be kept. */
#pragma once

#include "subject.h"

/* Where the core would: formats the device if the daemon's own rule allows it, and mounts it. */
bool content_mount(Subject *subject, GError **error);
bool content_unmount(Subject *subject, GError **error);

/* Why no token can be written; NULL if one can. */
const char *content_obstacle(const Subject *subject);

bool content_write(Subject *subject, GError **error);
bool content_verify(const Subject *subject, GError **error);
bool content_erase(Subject *subject, GError **error);

/* Whether this subject's token shows on `other` too. */
bool content_shows_on(const Subject *subject, const Subject *other);

/* An empty folder, or a device of zeroes. */
bool content_is_empty(const Subject *subject, GError **error);

/* For storage that has been recycled or deleted. */
void content_forget(Subject *subject);
