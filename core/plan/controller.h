/* SPDX-License-Identifier: MIT */
/* The attach/detach controller: one record in, the next out. It does no I/O. */
#pragma once

#include "plan/attachment.h"

/* What the controller knows besides the record. Times are in milliseconds. */
typedef struct ControllerInput {
    GHashTable *live;     /* the ids of the nodes that hold a lease */
    GHashTable *retired;  /* the ids of those that an admin declared out of service */
    const char *self;     /* this node's id */
    const char *taken_by; /* describes a node's own volume on this storage; NULL if there is none */
    uint64_t epoch;
    uint64_t base;        /* a grant is the record's revision plus this */
    uint64_t now;         /* since 1970 */
    uint64_t unchanged;   /* how long the record has been as it is */
    uint64_t grace;       /* how much longer nodes have to come back after an outage of etcd */
    uint64_t force_after; /* the wait before a forced detach; 0 is never */
} ControllerInput;

/* What to write to etcd, and when to plan again. The caller frees `next`. */
typedef struct ControllerDecision {
    AttachmentRecord *next;       /* NULL if nothing is to change */
    const NodeAttachment *absent; /* in `next`, or NULL; write only if its node is still away */
    uint64_t wake_in;             /* when time alone will change the decision; 0 is never */
} ControllerDecision;

/* Takes each node attachment of the record at most one step further. */
ControllerDecision controller_plan(const AttachmentRecord *record, const ControllerInput *input);
