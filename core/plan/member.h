/* SPDX-License-Identifier: MIT */
/* A node's side of the handshake: what it may do, and what it writes. It does no I/O. */
#pragma once

#include "plan/attachment.h"
#include "plan/state.h"

/* What a node has and wants of one volume. */
typedef struct Need {
    NodeAttachment ask; /* the seat that it would ask for; it always has `id` and `volume` */
    bool up;            /* anything of it is, or may be, open, mounted or at work */
    uint64_t grant;     /* under which it took up the storage's row; 0 if it has not */
    json_t *storage;    /* that row as it is now; may be NULL */
    bool retry;         /* an admin wants the back-off skipped */
} Need;

/* What came of a seat's call, or of asking whether it is still attached. */
typedef struct CallResult {
    const NodeAttachment *attachment; /* as it was when the call began */
    bool asked;
    json_t *facts, *remembered;
    const char *error; /* NULL if it was done */
} CallResult;

Permit member_permit(const AttachmentRecord *record, const Need *need);

/* Whether the record lacks something that the node has learnt of the storage. */
bool member_is_ahead(const AttachmentRecord *record, const Need *need);

/* Whether going from one record to the next ends a use by that node. */
bool member_yields(const AttachmentRecord *record, const AttachmentRecord *next, const char *id);

/* Each gives the next record, or NULL if nothing is to change. */
AttachmentRecord *member_plan(const AttachmentRecord *record, const Need *need);
AttachmentRecord *member_report_call(const AttachmentRecord *record, const char *caller,
                                     const CallResult *result);
