/* SPDX-License-Identifier: MIT */
/* The attach/detach controller: one record in, the next out. It does no I/O. */
#pragma once

#include "plan/attachment.h"

/* What the controller knows besides the record. Times are in milliseconds. */
typedef struct ControllerInput {
    GHashTable *live;    /* the ids of the nodes that hold a lease */
    GHashTable *retired; /* of those that an admin has declared out of service */
    const char *self;
    uint64_t epoch;
    uint64_t now;         /* since 1970 */
    uint64_t unchanged;   /* how long the record has been as it is */
    uint64_t grace;       /* how much longer nodes have to come back after an outage of etcd */
    uint64_t force_after; /* 0 is never */
} ControllerInput;

typedef struct ControllerDecision {
    AttachmentRecord *next; /* NULL if nothing is to change */
    const NodeAttachment
        *absent;      /* in `next`: it loses the storage, so its node must still be away */
    uint64_t wake_in; /* when time alone will change the ruling; 0 is never */
} ControllerDecision;

ControllerDecision controller_plan(const AttachmentRecord *record, const ControllerInput *input);
