/* SPDX-License-Identifier: MIT */
/*
 * Converts ACLs between the kernel's extended attributes and libarchive's entries. An export has
 * both forms, since `tar --acls` reads only the second.
 */
#pragma once

#include "mount/entry.h"

#include <archive_entry.h>

/* Reads /etc/passwd and /etc/group, for the ACLs that GNU tar writes with names and no numbers. */
void acl_load_names(void);

/* Gives the member the ACLs that are among the entry's extended attributes. */
bool acl_to_member(const Entry *entry, struct archive_entry *member, GError **error);

/* Adds the member's ACLs to the entry's extended attributes, unless they are there already. */
bool acl_from_member(struct archive_entry *member, const Entry *entry, GError **error);
