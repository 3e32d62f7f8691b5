/* SPDX-License-Identifier: MIT */
/* Configuration files on disk: one fragment, or the main file with the conf.d beside it. */
#pragma once

#include "model/manifest.h"

enum { FILE_LIMIT = 32 << 20 };

/*
 * Reads a file of up to FILE_LIMIT bytes; NULL on error. With `pipes`, a FIFO is waited for, and
 * "-" is standard input.
 */
GBytes *config_read_file(const char *path, bool pipes, GError **error);

/* As manifest_add, but first it looks up the names of users and groups, which may take seconds. */
void config_add_document(Manifest *manifest, Document *document, Problems *problems);

/* Parses `text` into the manifest. `file` names it in problems. */
void config_add_text(Manifest *manifest, const char *file, const char *text, size_t length,
                     Problems *problems);

/* Adds the main file and conf.d. Returns whether the main file exists, as it must if `required`. */
bool config_add_tree(Manifest *manifest, const char *main_file, bool required, Problems *problems);

/* Adds one file. If it cannot be read, that is a problem. */
void config_add_file(Manifest *manifest, const char *path, Problems *problems);
