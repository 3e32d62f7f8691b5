/* SPDX-License-Identifier: MIT */
/*
 * Disk space that is kept for the journal, in a file beside it. The default pools share the state
 * disk, and the delete that would free it must itself be journalled.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Brings the reserve to the size that suits a journal of that size. False if it stays smaller. */
bool reserve_fill(const char *folder, uint64_t journal_size);

/* Frees a part of the reserve that doubles with each `attempt` from 0. False if none was freed. */
bool reserve_release(const char *folder, unsigned attempt);

/* Whether the reserve and the disk's free space together are nearly used up. */
bool reserve_is_low(const char *folder);

/* Whether the free space is under 64 MiB and under an eighth of the disk. */
bool reserve_disk_is_tight(const char *folder);
