/* SPDX-License-Identifier: MIT */
/*
 * The desired and the actual state of every volume. One thread owns it. The planner only reads it;
 * desired.h writes what is wanted, and transitions.h what has happened. Times are in microseconds.
 */
#pragma once

#include "base/each.h"
#include "model/catalog.h"
#include "plan/paths.h"
#include "plan/step.h"

typedef struct Procedure Procedure;

/* The last error of a step, and its back-off. */
typedef struct Failure {
    char *message; /* NULL if there is none */
    Reason reason;
    unsigned count;
    int64_t retry_at;
} Failure;

/* One workload's mount of one volume. */
typedef struct Mount {
    char *name; /* stored after `key` */
    struct Workload *workload;
    struct Volume *volume;
    GList member, queued; /* in the volume's `mounts` and `unsettled` */

    MountTarget *want; /* NULL if the mount is to go */
    MountTarget *have; /* what is mounted, may be, or has left folders behind */
    PathUse wanted_at, had_at;
    StepState state;
    MountId id;
    PointContents point;
    bool clearing;  /* the mounts beneath it must leave, so that it can come or go */
    bool was_stale; /* its users still see the mount that was replaced */
    Failure failure;
    char key[]; /* WORKLOAD/MOUNT/VOLUME */
} Mount;

/* A named set of mounts. */
typedef struct Workload {
    Owner owner;
    Spec *spec;        /* NULL while it is being removed */
    GQueue mounts;     /* of Mount */
    unsigned unsteady; /* how many of them are in their volumes' `unsettled` */
    char name[];
} Workload;

/* What is known of the device or folder behind a volume. It outlasts teardown and renaming. */
typedef struct Storage {
    char *key;
    char *volume; /* the name of the last volume that used it */
    bool lasting; /* kept without a volume, which a config file may drop by mistake */
    FormatHistory history;
    uint64_t size;   /* 0 if unknown */
    uint64_t fitted; /* the device's size when its filesystem was last fitted to it */
    json_t *memory;  /* what the driver asked to have remembered */
    json_t *applied; /* the modifiable params that it has, less those at their defaults; or NULL */
    GSList *volumes; /* the volumes that name this storage */

    /* Marks, which are journalled ahead of the work that they stand for. */
    char *restoring;  /* the id of the snapshot that it is being restored from */
    char *fresh_uuid; /* it is a clone, whose filesystem must get this UUID before it is mounted */
    bool dirty;       /* it holds part of a copy or an import, and must be emptied */
    bool modifying;   /* a modify has begun, so `applied` may be wrong */
    bool alias_due;   /* its driver has yet to be told of the volume's alias */
} Storage;

/* What a volume is set up in before it can be published; see layer.h. */
typedef enum Layer { LAYER_ATTACH, LAYER_OPEN, LAYER_UNLOCK, LAYER_STAGE, LAYER_COUNT } Layer;

/* Something that an admin asked for by a command; see operation.h. It is not journalled. */
typedef enum ONE_BYTE Operation {
    OPERATION_NONE,
    OPERATION_CHECK_IDLE, /* the first part of a remount */
    OPERATION_REMOUNT,
    OPERATION_FORMAT,
    OPERATION_ADOPT,
    OPERATION_COUNT
} Operation;

/* The state that a procedure needs a volume in. */
typedef enum ONE_BYTE VolumeNeed {
    NEED_NOTHING,
    NEED_STEADY,   /* up or down, but not in between */
    NEED_OPEN,     /* its device is open, whatever that holds; its mounts stay */
    NEED_READABLE, /* staged; its mounts stay */
    NEED_STAGED,   /* staged, without its mounts */
    NEED_DEVICE,   /* its device is up, with all that lies beneath its filesystem */
    NEED_DOWN,
} VolumeNeed;

/* A procedure that no command asks for: the journal's state calls for it until it has succeeded. */
typedef enum Chore {
    CHORE_NONE,
    CHORE_RESTORE, /* finish a restore */
    CHORE_EMPTY,   /* undo a copy or an import */
    CHORE_CLONE,   /* fill a new volume from its claim's `from` */
    CHORE_ALIAS,   /* finish a move */
    CHORE_DISCARD, /* delete a snapshot's storage */
    CHORE_COUNT
} Chore;

/* Why a volume's mounts must be compared with the kernel's before any other step. */
typedef enum ONE_BYTE VerifyReason {
    VERIFY_NOT_NEEDED,
    VERIFY_AFTER_DRIFT,
    VERIFY_AFTER_RESTART
} VerifyReason;
/* A pending check of health and usage. WALK also counts what a folder holds. */
typedef enum ONE_BYTE Measure { MEASURE_NONE, MEASURE_QUICK, MEASURE_WALK } Measure;

/* What the cluster lets this node do with a volume. */
typedef enum ONE_BYTE Permit {
    PERMIT_NONE, /* what is up stays, and nothing more comes up */
    PERMIT_GIVEN,
    PERMIT_LOST,   /* the volume must be torn down */
    PERMIT_BARRED, /* it is the node's own, and stays down, as its storage may be the cluster's */
} Permit;

/* A cluster's volume on this node. cluster/volumes.c keeps it in step with etcd. */
typedef struct Membership {
    char *wait;     /* why there is no permit, if anything is wrong */
    uint64_t grant; /* under which the storage's record was taken from etcd */
    json_t *facts;  /* of the attachment */
    Spec *provisioned;
    Permit permit;
    bool ahead;          /* etcd lacks something that is known of the storage */
    bool in_driver_call; /* its driver is being called about it, for the cluster */
    StepKind unshared;   /* a provision or reclaim that is done, but not yet in etcd */
} Membership;

/*
 * A volume's desired and actual state. One also stands in for each claim that has no volume yet, so
 * that the claim's mounts keep their place among nested mounts; and for each snapshot that has a
 * step to take, or mounts that wait for its throw-away clone.
 */
typedef struct Volume {
    GList queued; /* in the world's `dirty` */

    /* Desired. */
    Spec *spec;
    Spec *binding;
    Spec *snapshot; /* that it stands in for */
    uint64_t size;
    GQueue mounts;
    GQueue unsettled;      /* the mounts that may need a step */
    unsigned wanted, held; /* how many mounts are wanted, and how many may be mounted */
    bool stopped;          /* by `berthctl stop` */
    bool exclusive;        /* to one workload */
    bool drained;          /* it must stay down, as the network is about to go */
    bool shared;           /* it was a cluster's when it last changed */

    /* Actual. */
    StepState layers[LAYER_COUNT];
    json_t *facts[LAYER_COUNT];
    Spec *active; /* the version that the layers were set up with */
    Staged staged;
    const Storage *storage; /* NULL if it names none; see storage.h */
    Membership cluster;
    Spec *sourced;    /* the version that `sources` are of */
    PathUse *sources; /* the paths that it lives in */
    unsigned source_count;
    StepState provision;

    /* Transient: not journalled. */
    bool unremarkable;   /* so volume_is_unremarkable found it, and it has not been dirty since */
    bool rolling_back;   /* a set-up failed: let go of the device until the next try */
    bool replacing;      /* the staged mount is stale */
    bool missing;        /* the driver did not find the storage */
    bool has_new_header; /* the format that is its operation has replaced the LUKS header */
    Verdict verdict;
    VerifyReason needs_verify;
    bool verify_again; /* mounts changed during the verify that follows a restart */
    Operation operation;
    char *operation_error;
    Step *running;           /* NULL if no step is under way */
    const Failure *failures; /* one for each BackOffClass; see failures.h */
    Procedure *procedure;    /* that has locked it, if any */
    Usage usage;
    int64_t usage_expires;
    char *health_message;
    Health health;
    Measure measure;
    VolumeNeed need; /* its procedure's */
    bool paused;     /* that procedure has ordered a step, so no other may start */
    StepKind order;  /* that step, if it is this volume's */

    char name[];
} Volume;

#define FOR_EACH_SOURCE(use, volume)                                                               \
    for (PathUse * (use) = (volume)->sources;                                                      \
         (use) != NULL && (use) < (volume)->sources + (volume)->source_count; (use)++)

/* Something that happened to an object, for the log and for subscribers. */
typedef struct Event {
    Kind kind;
    char *name;
    const char *type;
    bool warning;
    char *message;
} Event;

/* The journal's tables: one for each Kind, and these. */
typedef enum Table {
    TABLE_STATE = KIND_COUNT,
    TABLE_MOUNT,
    TABLE_STORAGE,
    TABLE_META,
    TABLE_COUNT
} Table;

/* A claim's engine is a row of `meta`, not a key of the claim, so that earlier releases load it. */
#define META_ENGINE_PREFIX "engine:"

/* The rows of `meta` that name the volumes that are stopped. */
#define META_STOPPED_PREFIX "stopped:"

/* A snapshot's throw-away clone, or view, is named after its id. */
#define VIEW_PREFIX "snapshot-"

/* The sets of names in World.touched. */
typedef enum Touched { TOUCHED_VOLUMES, TOUCHED_WORKLOADS, TOUCHED_COUNT } Touched;

/* All of a node's state. */
typedef struct World {
    Catalog *catalog;
    char *run_dir, *host_name;
    GRand *random;
    json_t *meta; /* small facts of the daemon's, journalled with the rest */

    GHashTable *volumes, *workloads, *mounts, *storages; /* by name or key */
    GHashTable *paths;
    GHashTable *pending;      /* the names of unbound claims, to why they are */
    GHashTable *provisioning; /* a set of Volume */
    bool rebind;              /* the binder must run again */
    GHashTable *tended; /* a set of Volume: stand-ins of snapshots, temporary ones, and those with a
                           chore */
    GPtrArray *procedures;
    int64_t now; /* as procedures_advance was last told */
    bool draining;
    unsigned changes; /* counts the edits that were adopted */

    GQueue dirty;                       /* of Volume: to be planned again */
    GHashTable *unsettled;              /* a set of Volume */
    GHashTable *unsaved[TABLE_COUNT];   /* sets of keys */
    GStringChunk *unsaved_keys;         /* has their text */
    GHashTable *touched[TOUCHED_COUNT]; /* changed cluster objects, by name; may be NULL */
    GPtrArray *events;
} World;
