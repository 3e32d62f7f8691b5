/* SPDX-License-Identifier: MIT */
/*
 * A node's side of the attach protocol: what it may do, and what it writes to an attachment record.
 * controller.h has the other side. It does no I/O.
 */
#pragma once

#include "plan/attachment.h"
#include "plan/state.h"

/* What a node has and wants of one volume. */
typedef struct Need {
    NodeAttachment ask; /* what it would ask for; `id` and `volume` are always set */
    bool up;            /* the volume is, or may be, open, mounted or in a step */
    uint64_t grant;     /* under which it read the storage's row; 0 if it has not */
    uint64_t base;      /* a grant up to this is from before etcd was restored */
    json_t *storage;    /* that row as it is now; may be NULL */
    bool retry;         /* an admin wants the back-off skipped */
} Need;

/* The result of an attach or detach call, or of checking that a node is still attached. */
typedef struct CallResult {
    const NodeAttachment *attachment; /* as it was when the call began */
    bool asked;                       /* it was that check, and not a call */
    json_t *facts, *remembered;
    const char *error; /* NULL if it was done */
} CallResult;

/* Whether the record lets this node set the volume up, or keep it up. */
Permit member_permit(const AttachmentRecord *record, const Need *need);

/* Whether the record lacks something that the node has learnt of the storage. */
bool member_is_ahead(const AttachmentRecord *record, const Need *need);

/* Whether going from one record to the next ends a use by that node. */
bool member_yields(const AttachmentRecord *record, const AttachmentRecord *next, const char *id);

/*
 * Each returns the next record, for record_free, or NULL if nothing is to change. The first enters
 * what the node needs; the second, the result of a call that `caller` made.
 */
AttachmentRecord *member_plan(const AttachmentRecord *record, const Need *need);
AttachmentRecord *member_report_call(const AttachmentRecord *record, const char *caller,
                                     const CallResult *result);
