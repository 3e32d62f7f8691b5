/* SPDX-License-Identifier: MIT */
/* A subject is a volume under test. This file keeps its state, and makes driver calls on it. */
#pragma once

#include "agent.h"
#include "contract.h"
#include "plan/format.h"
#include "plugin/call.h"

/* What all subjects share. */
typedef struct Bench {
    Agent agent;
    char *scratch, *state_dir, *volumes;
    const json_t *driver;   /* what the agent says of it, and of the configuration */
    json_t *config;         /* the driver's entry in `drivers`; may be NULL */
    uint64_t flags, access; /* from the driver's table */
    GHashTable *mounts;     /* the mount table before the first call */
    uint64_t last_disk;     /* the highest disk sequence number before the first call */
    bool crowded;           /* another volume is up on purpose, so nothing counts as left over */

    /* Any call may show these faults. They are kept for the checks that report them. */
    GPtrArray *secrets; /* the texts to look for */
    char *leak, *bad_habit;
} Bench;

/* The layers that a driver sets up, from the bottom. */
typedef enum Layer { LAYER_ATTACH, LAYER_OPEN, LAYER_STAGE, LAYER_COUNT } Layer;

/* The operations that set a layer up and tear it down, and the trait of a driver that has them. */
typedef struct LayerCalls {
    DriverOperation up, down;
    Trait needs;
} LayerCalls;

extern const LayerCalls layers[LAYER_COUNT];

/* A snapshot of a subject, with what the daemon's journal would hold of it. */
typedef struct TestSnapshot {
    char *id;
    json_t *source; /* the subject's spec as it was */
    json_t *facts;
    uint32_t flags; /* of its estimate */
} TestSnapshot;

/* A volume under test, with what the daemon's journal would hold of it. */
typedef struct Subject {
    Bench *bench;
    Spec *spec;
    Spec *class;                /* NULL for a declared volume */
    Spec *provision_spec;       /* what provision is given; NULL for a declared volume */
    char *target;               /* where it is staged, in the scratch folder */
    char *token;                /* random; the name and the text of what is written to it */
    json_t *facts[LAYER_COUNT]; /* the results of each layer's set-up */
    json_t *memory;             /* what the driver asked to have remembered */
    json_t *answer;             /* the agent's answer to the last call */
    FormatHistory history;
    char *staged;        /* the device and root of its latest mount */
    char *device;        /* the path of its latest device */
    uint64_t sequence;   /* that device's disk sequence number */
    uint64_t granted;    /* the size that provision gave, or else the one asked for */
    uint64_t grant;      /* passed as BERTH_KEY_GRANT, unless it is 0 */
    uint32_t attributes; /* the mounter's */

    bool owned;                     /* the suite provisioned it, and has not deleted it */
    bool temporary;                 /* it is a throw-away clone */
    bool touched;                   /* something may be attached, open or staged */
    bool mounted;                   /* the suite has mounted its device */
    bool has_token;                 /* the token has been written to it */
    bool keeps_owners, keeps_links; /* its filesystem took those that go with the token */
    bool unfence;                   /* pass BERTH_KEY_UNFENCE to fence */
    bool fenced;                    /* the storage may have a fence of the suite's */

    GPtrArray *snapshots, *clones; /* of TestSnapshot and of Subject: what it must clean up */
    TestSnapshot *snapshot;        /* the one that its calls are about; may be NULL */
    const char *alias;             /* for set_alias */
    struct Subject *neighbour;     /* a second volume that it must clean up; may be NULL */
} Subject;

/* How one call differs from the daemon's usual. All zero is no difference. */
typedef struct Twist {
    bool as_class;    /* it is about the subject's class */
    const char *node; /* it is for this other node */
    json_t *facts;    /* it has these, instead of the subject's */
} Twist;

/* The deadline that subject_try() tells the driver, which is also the daemon's for its checks. */
enum { SHORT_CALL_MS = 10000 };

/* `spec` is a declared volume, or a class from which a volume is to be provisioned. */
Subject *subject_new(Bench *bench, const Spec *spec);
void subject_free(Subject *subject);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Subject, subject_free)

/* Gives the subject a copy of its spec to change, and returns the old one, for spec_replace(). */
Spec *subject_vary(Subject *subject);

/* Whether what is written to it outlasts a teardown. */
bool subject_keeps_data(const Subject *subject);

/* The name of the driver's callback, for messages. */
const char *operation_name(DriverOperation operation);

/* The results of the last call, which the subject owns. */
const json_t *subject_results(const Subject *subject);

/* Whether the last call gave BERTH_FAILED, with that reason. */
bool subject_was_refused(const Subject *subject, Reason reason);

/* The device, and where the files are; NULL if there are none. */
const char *subject_device(const Subject *subject);
const char *subject_path(const Subject *subject);

/* Makes the call for all subjects in parallel. True if every call succeeded. */
bool subjects_call(Subject *const *subjects, size_t count, DriverOperation operation,
                   GError **error);
bool subject_call(Subject *subject, DriverOperation operation, GError **error);

/*
 * Makes a call that may well be refused, once and with a short deadline. It fails only if the
 * driver crashes or hangs. `twist` may be NULL.
 */
bool subject_try(Subject *subject, DriverOperation operation, const Twist *twist, GError **error);

/* The message of the last call; NULL if it was done. */
const char *subject_refusal(const Subject *subject);

/* Whether the last provision or clone_snapshot found its storage there already. */
bool subject_existed(const Subject *subject);

/* As subject_call, but BERTH_FAILED | BERTH_UNSUPPORTED skips the check. */
bool subject_call_if_supported(Subject *subject, DriverOperation operation, GError **error);

/* Fails if the attacher has is_attached, and its answer is not `expected`. */
bool subject_confirm_attached(Subject *subject, bool expected, GError **error);

/* Starts the call, and kills it; see agent_kill_during. Its results are lost. */
bool subject_kill_during(Subject *subject, DriverOperation operation, unsigned point,
                         bool *finished, GError **error);
