/* SPDX-License-Identifier: MIT */
/*
 * Turns one or more texts into a manifest's objects. Each is scanned as it is added, and cut into
 * parts. At the end the parts are parsed, on all processors, and join the manifest in order.
 */
#pragma once

#include "model/manifest.h"

typedef struct Reading Reading;

Reading *reading_new(Manifest *manifest, Problems *problems);
void reading_free(Reading *reading);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reading, reading_free)

/* `file` is for messages, and may be NULL. So may `text`, if it is empty. */
void reading_add_text(Reading *reading, const char *file, const char *text, size_t length);

/* Takes over `document`. */
void reading_add_document(Reading *reading, Document *document);

/* Reports a file or folder whose objects are missing. */
void reading_note_unreadable(Reading *reading, const char *path, const char *why);

void reading_finish(Reading *reading);
