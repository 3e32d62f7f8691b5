/* SPDX-License-Identifier: MIT */
/* Configuration files on disk: one fragment, or the main file with the conf.d beside it. */
#pragma once

#include "base/error.h"
#include "model/manifest.h"

enum { FILE_LIMIT = 32 << 20 };

/* Reads up to FILE_LIMIT bytes; "-" is standard input. With `pipes`, a FIFO is waited for. */
GBytes *config_read_file(const char *path, bool pipes, GError **error);

void config_add_text(Manifest *manifest, const char *file, const char *text, size_t length,
                     Problems *problems);

/* Returns whether the main file is there; its absence is an error only if it is `required`. */
bool config_add_tree(Manifest *manifest, const char *main_file, bool required, Problems *problems);

void config_add_file(Manifest *manifest, const char *path, Problems *problems);
