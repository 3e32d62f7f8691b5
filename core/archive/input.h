/* SPDX-License-Identifier: MIT */
/*
 * Reads a stream that is plain, or compressed by zstd, gzip, xz, bzip2 or lz4. A checksum comes at
 * the end, so the bytes can be trusted only once all of them have been read.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* A stream that is being read. */
typedef struct Input Input;

/* Reads enough of the descriptor `stream` to tell its compression. NULL on failure. */
Input *input_open(int stream, GError **error);
void input_free(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

/* Points `*bytes` at the next plain bytes. Returns their number, 0 at the end, or -1. */
ssize_t input_read(Input *input, const void **bytes, GError **error);

/* These set the errors for an archive that ends too early, and for one that is otherwise wrong. */
bool input_is_short(GError **error);
bool input_is_damaged(const char *cause, GError **error);
