/* SPDX-License-Identifier: MIT */
/*
 * What a cluster knows of one piece of storage: one record in etcd, which changes only by a
 * transaction on its revision. docs/cluster.md has the format and the safety argument.
 */
#pragma once

#include "plan/step.h"

/* The key, among an attachment's facts, that tells the node to fence. */
#define KEY_FENCES "berth.fences"

/* The key, in the storage's memory, of the grant under which it was last fenced. */
#define KEY_FENCED "berth.fenced"

/* What a node wants the storage for. */
typedef enum Purpose { PURPOSE_USE, PURPOSE_PROVISION, PURPOSE_RECLAIM } Purpose;
/* The driver call that the controller orders for a node attachment. */
typedef enum AttachmentCall { CALL_NONE, CALL_ATTACH, CALL_DETACH } AttachmentCall;

/* One node's request for the storage, and how far the controller has got with it. */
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
    char *taken_by; /* a volume outside the cluster that has the storage, and keeps this one waiting
                     */
    bool reported;  /* the node has been told that it is attached */
    bool preempted; /* it may still be in use, and the next holder's fence will end that */
    uint64_t grant; /* larger for each later holder */
    uint64_t unwanted_since; /* when a detach was first wanted, in milliseconds since 1970 */
    AttachmentCall call;     /* the last call that was ordered */
    char *caller;            /* the id of the node that is making it; NULL once it has */
    uint64_t order, epoch;   /* the record's revision and the controller's, when it was ordered */

    /* Written by the caller. */
    json_t *facts;
    char *error;
    unsigned failures;
    bool raced; /* an earlier call has ended meanwhile, and may have undone this one */
} NodeAttachment;

/* The value of one etcd key: a piece of storage and its node attachments. */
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

/* Returns NULL if `value` is not a valid record. */
AttachmentRecord *record_from_json(const json_t *value, uint64_t revision);

/* The attachment of `volume` to the node with that id, or NULL. The record owns it. */
NodeAttachment *record_find(const AttachmentRecord *record, const char *id, const char *volume);
/* Appends a copy of `attachment`. */
void record_add(AttachmentRecord *record, const NodeAttachment *attachment);

/* The grant under which the storage was last fenced; 0 if it never was. */
uint64_t record_fenced(const AttachmentRecord *record);

/* Another node attachment that keeps this one from being attached, or NULL. */
const NodeAttachment *record_rival(const AttachmentRecord *record,
                                   const NodeAttachment *attachment);
