/* SPDX-License-Identifier: MIT */
/* A subvolume's qgroup, which counts and limits its data once the admin has turned quotas on. */
#pragma once

#include "subvolume.h"

typedef struct Qgroup {
    bool enabled;
    bool inconsistent; /* the counts are wrong until a rescan, and none is running */
    uint64_t used;     /* shared or not, as of the last commit */
    uint64_t limit;    /* 0 for none */
} Qgroup;

berth_status qgroup_read(berth_call *call, const Subvolume *subvolume, Qgroup *qgroup);

/* The data written since the last commit, which counts against the limit too; 0 if it is unknown.
 */
uint64_t qgroup_pending(berth_call *call, const Subvolume *subvolume);

/* A limit of 0 is none. It is on disk with the next commit. */
berth_status qgroup_set_limit(berth_call *call, const Subvolume *subvolume, uint64_t bytes);

/* Raises the limit to `bytes`, if quotas are on. It gives the larger of the two in `limit`. */
berth_status qgroup_raise_limit(berth_call *call, const Subvolume *subvolume, uint64_t bytes,
                                Qgroup *qgroup);
