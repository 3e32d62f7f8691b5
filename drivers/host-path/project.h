/* SPDX-License-Identifier: MIT */
/* The projects of XFS and ext4: which ids are Berth's, their limits, and putting files in one. */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

typedef struct Quota {
    uint64_t limit; /* bytes; 0 for none */
    uint64_t used, inodes_used;
    bool in_use; /* it has files, or a limit of any kind */
} Quota;

/* Those that return an int give 0 or an errno. `fd` is a folder that is open for reading. */

/* Whether the folder's filesystem enforces project quotas. */
int project_is_enforced(int fd, bool *enforced);

int project_of(int fd, uint32_t *project);
int project_read_quota(int fd, uint32_t project, Quota *quota);

/* A limit of 0 is none. */
int project_set_limit(int fd, uint32_t project, uint64_t bytes);

/* Whether Berth would give that id to a folder called `name`. */
bool project_is_for(uint32_t project, const char *name);

/* Finds an id for the folder that nothing else has, and keeps it free until the call ends. */
berth_status project_choose(berth_call *call, int fd, const char *path, uint32_t *project);

/*
 * Puts the folder's tree in the project, and the folder itself last. It refuses a tree in which
 * anything has another project than `inherited`, and then changes nothing.
 */
berth_status project_assign(berth_call *call, int fd, const char *path, uint32_t project,
                            uint32_t inherited);
