/* SPDX-License-Identifier: MIT */
/*
 * Berth always asks for a time_t of 64 bits, but libarchive was built with the system's own, which
 * on i386 has 32. So this file alone is compiled with the system's, which configure has measured,
 * and no other may call a function of libarchive that takes or gives a time_t or a struct stat.
 */
#if SIZEOF_TIME_T == 4
#undef _TIME_BITS
#endif

#include "archive/times.h"

#include <archive_entry.h>

_Static_assert(sizeof(time_t) == SIZEOF_TIME_T, "time_t is not the one that libarchive has");

static time_t nearest_time(int64_t seconds)
{
    if ((time_t)seconds == seconds)
        return (time_t)seconds;
    return seconds < 0 ? INT32_MIN : INT32_MAX;
}

void member_set_times(struct archive_entry *member, MemberTime accessed, MemberTime modified)
{
    archive_entry_set_atime(member, nearest_time(accessed.seconds), accessed.nanoseconds);
    archive_entry_set_mtime(member, nearest_time(modified.seconds), modified.nanoseconds);
}

MemberTime member_accessed(struct archive_entry *member)
{
    return (MemberTime){archive_entry_atime(member), archive_entry_atime_nsec(member)};
}

MemberTime member_modified(struct archive_entry *member)
{
    return (MemberTime){archive_entry_mtime(member), archive_entry_mtime_nsec(member)};
}
