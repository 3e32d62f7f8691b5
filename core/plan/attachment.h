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
typedef enum AttachmentCall { CALL_NONE, CALL_ATTACH, CALL_DETACH } AttachmentCall;

/* One node's part in it. */
typedef struct NodeAttachment {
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
    bool preempted;          /* it may still be in use, and the next holder's fence will end that */
    uint64_t grant;          /* larger for each later holder */
    uint64_t unwanted_since; /* when a detach was first wanted, in milliseconds since 1970 */
    AttachmentCall call;     /* the last that was ordered */
    char *caller;            /* the id of the node that is making it; NULL once it has */
    uint64_t order, epoch;   /* the record's revision and the controller's, when it was ordered */

    /* Written by the caller. */
    json_t *facts;
    char *error;
    unsigned failures;
    bool raced; /* an earlier call has ended meanwhile, and may have undone this one */
} NodeAttachment;

typedef struct AttachmentRecord {
    GPtrArray *attachments; /* in the order of arrival */
    json_t *storage;        /* the journal's row; may be NULL */
    uint64_t revision;
} AttachmentRecord;

AttachmentRecord *record_new(void);
AttachmentRecord *record_copy(const AttachmentRecord *record);
void record_free(AttachmentRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AttachmentRecord, record_free)

json_t *record_to_json(const AttachmentRecord *record);

/* NULL if it is not a record. */
AttachmentRecord *record_from_json(const json_t *value, uint64_t revision);

NodeAttachment *record_find(const AttachmentRecord *record, const char *id, const char *volume);
void record_add(AttachmentRecord *record, const NodeAttachment *attachment);

/* 0 if it has never been fenced. */
uint64_t record_fenced(const AttachmentRecord *record);

/* Another seat that keeps this one from being attached, if any. */
const NodeAttachment *record_rival(const AttachmentRecord *record,
                                   const NodeAttachment *attachment);

void attachment_set_text(char **place, const char *text);
