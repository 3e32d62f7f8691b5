/* SPDX-License-Identifier: MIT */
/* Gives a member's times to libarchive and takes them back, whatever the width of its time_t. */
#pragma once

#include <stdint.h>

struct archive_entry;

/* A time since the epoch. Unlike a struct timespec, it is the same in every source file. */
typedef struct MemberTime {
    int64_t seconds;
    long nanoseconds;
} MemberTime;

/* A time that libarchive cannot hold becomes the nearest that it can. */
void member_set_times(struct archive_entry *member, MemberTime accessed, MemberTime modified);

/* The time of the last access, which is zero if the member has none. */
MemberTime member_accessed(struct archive_entry *member);

/* The time of the last change to the contents. */
MemberTime member_modified(struct archive_entry *member);
