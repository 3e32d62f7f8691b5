/* SPDX-License-Identifier: MIT */
/*
 * Builds a tree from entries, for a copy or an import. The entries are not trusted: whatever their
 * paths and their order, nothing outside the root is made or changed.
 */
#pragma once

#include "mount/entry.h"

/* A tree that is being built. */
typedef struct Builder Builder;

/* Writes the contents of a new regular file, which is open as `fd`. */
typedef bool (*EntryFill)(void *data, const Entry *entry, int fd, GError **error);

/* `root` is a folder, which may be O_PATH, and must stay open until builder_free(). */
Builder *builder_new(int root);
void builder_free(Builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Builder, builder_free)

/*
 * Makes an entry, and any folders above it that are missing. It replaces an earlier one of the same
 * path, as in tar. A path that passes through a link or a mount fails with REASON_DENIED.
 */
bool builder_add(Builder *builder, const Entry *entry, EntryFill fill, void *data, GError **error);

/* Completes the tree. Only now does the root get its attributes, if an entry gave them. */
bool builder_finish(Builder *builder, GError **error);
