/* SPDX-License-Identifier: MIT */
/* Converts between an Entry and libarchive's description of a member of an archive. */
#pragma once

#include "mount/entry.h"

#include <archive_entry.h>

/* The least size that does not fit in a plain tar header. */
#define HUGE_MEMBER_BYTES ((off_t)8 << 30)

/* Describes the entry in `member`, which it clears first. */
bool member_from_entry(const Entry *entry, struct archive_entry *member, GError **error);

/* An entry that was read from an archive, and what it points to. */
typedef struct Member {
    Entry entry;
    char *path, *hard_link;
} Member;

void member_clear(Member *member);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Member, member_clear)

/*
 * Fills in `member`, which starts as all zero, and is valid as long as `header` is. A path that is
 * absolute or has a ".." fails with REASON_DENIED.
 */
bool member_parse(struct archive_entry *header, Member *member, GError **error);
