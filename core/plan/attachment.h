/* SPDX-License-Identifier: MIT */
/*
 * What a cluster knows of one piece of storage: one record in etcd, which changes only by a
 * transaction on its revision. docs/cluster.md has the format and the safety argument.
 */
#pragma once

#include "plan/step.h"

/* A fact of the attachment: whether the node is to fence. */
#define KEY_FENCES "berth.fences"

/* In the storage's memory: the grant under which it was last fenced. */
#define KEY_FENCED "berth.fenced"

typedef enum Purpose { PURPOSE_USE, PURPOSE_PROVISION, PURPOSE_RECLAIM } Purpose;
typedef enum SeatCall { CALL_NONE, CALL_ATTACH, CALL_DETACH } SeatCall;

/* One node's part in it. */
typedef struct Seat {
    /* Written by the node. */
    char *node, *volume;
    char *id; /* of the node's journal: a machine that is set up anew is another node */
    Purpose purpose;
    bool exclusive;      /* no other node may be attached with it */
    bool fences;         /* the node fences before it touches the data */
    bool own_calls;      /* the node calls attach and detach itself */
    json_t *spec, *info; /* what those calls need; NULL if the driver has none */
    bool wanted, in_use;
    char *obstacle; /* why it is still in use, though it is not wanted */

    /* Written by the controller. */
    StepState state;
    bool reported;           /* as attached, to the node */
    bool ousted;             /* it may still be in use, and the next holder's fence will end that */
    uint64_t grant;          /* larger for each later holder */
    uint64_t unwanted_since; /* when a detach was first wanted, in milliseconds since 1970 */
    SeatCall call;           /* the last that was ordered */
    char *caller;            /* the id of the node that is making it; NULL once it has */
    uint64_t order, epoch;   /* the record's revision and the controller's, when it was ordered */

    /* Written by the caller. */
    json_t *facts;
    char *error;
    unsigned failures;
    bool crossed; /* an earlier call has ended meanwhile, and may have undone this one */
} Seat;

typedef struct Attachment {
    GPtrArray *seats; /* in the order of arrival */
    json_t *storage;  /* the journal's row; may be NULL */
    uint64_t revision;
} Attachment;

Attachment *attachment_new(void);
Attachment *attachment_copy(const Attachment *attachment);
void attachment_free(Attachment *attachment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attachment, attachment_free)

json_t *attachment_to_json(const Attachment *attachment);

/* NULL if it is not a record. */
Attachment *attachment_from_json(const json_t *value, uint64_t revision);

Seat *attachment_find(const Attachment *attachment, const char *id, const char *volume);
void attachment_add(Attachment *attachment, const Seat *seat);

/* 0 if it has never been fenced. */
uint64_t attachment_fenced(const Attachment *attachment);

/* Another seat that keeps this one from being attached, if any. */
const Seat *attachment_rival(const Attachment *attachment, const Seat *seat);

void seat_set_text(char **place, const char *text);
