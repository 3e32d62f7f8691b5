/* SPDX-License-Identifier: MIT */
/*
 * The groups that are known to have no alias. lvcreate refuses a name that is taken, so for a thick
 * volume only an alias makes it necessary to list the group first, which takes as long again.
 * Nothing here outlasts the process, since the state folder may be older than the group.
 */
#pragma once

#include "mapper.h"

/* Notes that the group had no alias when it was listed. `member` is the device of a volume in it.
 */
void aliases_note_none(const char *vg, const Mapping *member);

/* Whether a group of that name has none. With a `member`, whether it is also that very group. */
bool aliases_are_none(const char *vg, const Mapping *member);

/* Call before giving an alias. From then on, no group is known to have none. */
void aliases_expect(void);
