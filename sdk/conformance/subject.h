/* SPDX-License-Identifier: MIT */
/* A volume under test, with what the daemon's journal would hold of it; and the calls on it. */
#pragma once

#include "agent.h"
#include "contract.h"
#include "plan/format.h"
#include "plugin/call.h"

/* What all subjects share. */
typedef struct Bench {
    Agent agent;
    char *scratch, *state_dir;
    json_t *config;         /* the driver's entry in `drivers`; may be NULL */
    uint64_t flags, access; /* from the driver's table */
    GHashTable *mounts;     /* the mount table before the first call */
    uint64_t last_disk;     /* the highest disk sequence number before it */
} Bench;

typedef enum Layer { LAYER_ATTACH, LAYER_OPEN, LAYER_STAGE, LAYER_COUNT } Layer;

typedef struct RungCalls {
    DriverOperation up, down;
    Trait needs;
} RungCalls;

extern const RungCalls layers[LAYER_COUNT];

typedef struct Subject {
    Bench *bench;
    Spec *spec;
    Spec *class; /* NULL for a declared volume */
    Spec *order; /* what provision is given; likewise */
    bool owned;  /* the suite provisioned it, and has not deleted it */
    char *target;
    char *token; /* random; the name and the text of what is written to it */
    json_t *facts[LAYER_COUNT];
    json_t *memory;
    json_t *answer;      /* to the last call */
    uint32_t attributes; /* the mounter's */
    FormatHistory history;
    bool touched; /* something may be attached, open or staged */
    bool mounted; /* the suite has mounted its device */
    bool marked;  /* it holds the token */
    char *device; /* the last one that it had, and that one's sequence number */
    uint64_t sequence;
    uint64_t grant; /* among the facts, unless it is 0 */
    bool unfence;   /* likewise */
    bool fenced;    /* the storage may have a fence of the suite's */
} Subject;

/* From a volume, or from a class. */
Subject *subject_new(Bench *bench, const Spec *spec);
void subject_free(Subject *subject);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Subject, subject_free)

const char *operation_name(DriverOperation operation);

/* Those of the last call. */
const json_t *subject_results(const Subject *subject);

/* The device, and where the files are; NULL if there are none. */
const char *subject_device(const Subject *subject);
const char *subject_path(const Subject *subject);

/* Makes the call for each subject, all at once. True if all are done. */
bool subjects_call(Subject *const *subjects, size_t count, DriverOperation operation,
                   GError **error);
bool subject_call(Subject *subject, DriverOperation operation, GError **error);

/* Fails if the attacher has is_attached, and its answer is not `expected`. */
bool subject_confirm_attached(Subject *subject, bool expected, GError **error);

/* Starts the call, and kills it; see agent_kill_during. Its results are lost. */
bool subject_kill_during(Subject *subject, DriverOperation operation, unsigned point,
                         bool *finished, GError **error);
