/* SPDX-License-Identifier: MIT */
/* A node's side of the handshake: what it may do, and what it writes. It does no I/O. */
#pragma once

#include "plan/attachment.h"
#include "plan/state.h"

/* What a node has and wants of one volume. */
typedef struct Need {
    Seat ask;        /* the seat that it would ask for; it always has `id` and `volume` */
    bool up;         /* anything of it is, or may be, open, mounted or at work */
    uint64_t grant;  /* under which it took up the storage's row; 0 if it has not */
    json_t *storage; /* that row as it is now; may be NULL */
    bool retry;      /* an admin wants the back-off skipped */
} Need;

/* What came of a seat's call, or of asking whether it is still attached. */
typedef struct CallResult {
    const Seat *seat; /* as it was when the call began */
    bool asked;
    json_t *facts, *remembered;
    const char *error; /* NULL if it was done */
} CallResult;

Permit member_permit(const Attachment *attachment, const Need *need);

/* Whether the record lacks something that the node has learnt of the storage. */
bool member_is_ahead(const Attachment *attachment, const Need *need);

/* Whether going from one record to the next ends a use by that node. */
bool member_yields(const Attachment *attachment, const Attachment *next, const char *id);

/* Each gives the next record, or NULL if nothing is to change. */
Attachment *member_plan(const Attachment *attachment, const Need *need);
Attachment *member_report_call(const Attachment *attachment, const char *caller,
                               const CallResult *result);
