/* SPDX-License-Identifier: MIT */
/* Compresses an export. libarchive's own zstd filter writes no checksum, so this uses libzstd. */
#pragma once

#include "base/error.h"

/* A zstd frame that is being written. */
typedef struct Compressor Compressor;

/* Starts a frame on the descriptor `stream`, for that many processors. NULL on failure. */
Compressor *compressor_new(int stream, unsigned processors, GError **error);
void compressor_free(Compressor *compressor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Compressor, compressor_free)

/* Adds bytes to the frame. */
bool compressor_write(Compressor *compressor, const void *bytes, size_t length, GError **error);

/* Ends the frame with its checksum. Without this, every reader finds the frame cut short. */
bool compressor_finish(Compressor *compressor, GError **error);
