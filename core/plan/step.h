/* SPDX-License-Identifier: MIT */
/* One step of one volume. A worker gets this copy of all that it needs, and fills in the result. */
#pragma once

#include "plan/format.h"

/* The fact in which a mounter names a path that exists already. */
#define KEY_PATH "berth.path"

typedef enum StepKind {
    STEP_NONE,
    STEP_VERIFY, /* compares the journal's mounts with the kernel's */
    STEP_PROVISION,
    STEP_ATTACH,
    STEP_OPEN,
    STEP_PROBE,
    STEP_FORMAT,
    STEP_STAGE,
    STEP_PUBLISH,
    STEP_REGROUP,    /* applies a changed fs_group under a mount that stays */
    STEP_EXPAND,     /* grows the storage */
    STEP_GROW,       /* grows the device and its filesystem to match */
    STEP_MEASURE,    /* checks health and usage */
    STEP_CHECK_IDLE, /* checks, before a remount, that nothing uses the volume */
    STEP_CLEAR,      /* asks the mounts beneath a path to leave; needs no worker */
    STEP_UNPUBLISH,
    STEP_UNSTAGE,
    STEP_CLOSE,
    STEP_DETACH,
    STEP_RECYCLE,
    STEP_DELETE,
    STEP_KIND_COUNT
} StepKind;

/* UNCERTAIN: begun, but not known to have finished. It is redone if wanted, and undone if not. */
typedef enum StepState { STATE_NONE, STATE_UNCERTAIN, STATE_DONE } StepState;

/*
 * Each class of steps backs off by itself, so that a failing set-up never delays a teardown. LIFE
 * is provisioning and reclaim. Each mount has a back-off of its own as well.
 */
typedef enum BackOffClass {
    BACK_OFF_UP,
    BACK_OFF_DOWN,
    BACK_OFF_LIFE,
    BACK_OFF_GROW,
    BACK_OFF_COUNT
} BackOffClass;

/* What is true of every step of one kind. */
typedef struct StepType {
    const char *name;
    BackOffClass back_off; /* a step of one mount uses that mount's back-off instead */
    bool observes;         /* it changes nothing, so it starts without being journalled */
    bool teardown;         /* it undoes a layer or a mount, and needs no permit from a cluster */
    Reclaim reclaim;       /* the policy that it erases the volume for; else RECLAIM_RETAIN */
} StepType;

const StepType *step_type(StepKind kind);

extern const char *const step_names[];

/* Where and how a workload sees a volume. Reference-counted, and never changed once shared. */
typedef struct MountTarget {
    char *path;
    char *sub_path;
    bool read_only;
    uint32_t fs_group;
    GroupPolicy fs_group_policy;
} MountTarget;

/* Where a volume's files are on this node. */
typedef struct Staged {
    char *path;
    MountId root;
    bool existing; /* the path was there already: nothing is mounted for it */
    bool read_only;
    bool managed;
} Staged;

/* One of the volume's mounts, in a step that concerns them all. */
typedef struct MountCheck {
    struct Mount *mount; /* not for the worker */
    MountTarget *target;
    MountId id;
    bool made;           /* Berth made its mount point */
    PointContents point; /* as last known, and a result */
    Presence presence;   /* result */
} MountCheck;

/* What the worker fills in. Each kind of step sets only the members that concern it. */
typedef struct StepResult {
    Outcome outcome;
    GError *error;
    json_t *facts;  /* the driver's results */
    json_t *memory; /* changes to the storage's memory; null drops a key */
    Staged staged;
    MountId mount_id;
    Presence presence;        /* of the staged mount */
    unsigned missing_folders; /* more must be made than the step was allowed to */
    bool source_lost;         /* what was staged is no longer at its path */
    bool must_close;          /* the device is open, but of no use */
    PointContents point;      /* beneath the mount that was published */
    Verdict verdict;
    Contents contents;
    uint64_t size;
    uint64_t fs_size; /* of the filesystem that the core mounted; else 0 */
    bool fs_is_short; /* it leaves part of its device unused */
    Spec *provisioned;
    bool existed;
    Usage usage;
    Health health;
    char *health_message;
} StepResult;

/* A step's input and result. Only the main thread may follow `volume` and `mount`. */
typedef struct Step {
    StepKind kind;
    struct Volume *volume; /* not for the worker */
    struct Mount *mount;   /* likewise */
    int64_t started;

    Spec *spec;
    char *node;
    uint64_t size;    /* that the volume is to have */
    StepState before; /* the state of what the step changes */
    json_t *facts, *memory;
    char *staging; /* the folder to stage on */
    Staged staged;
    bool dead; /* the mount will never answer, so it may be detached by force */

    MountTarget *target;
    MountId mount_id;
    unsigned made;     /* how many of the target's last components are Berth's to make and remove */
    GPtrArray *checks; /* of MountCheck */

    FormatHistory history;
    char uuid[40]; /* for the new filesystem */
    bool forced;   /* the step is part of a format that the admin ordered */
    char *tenant;  /* another volume or class that lives within what is to be reclaimed */
    bool walk;     /* count what a folder holds */

    StepResult result;
} Step;

MountTarget *mount_target_new(const char *path, const char *sub_path);
MountTarget *mount_target_ref(const MountTarget *target);
void mount_target_unref(MountTarget *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MountTarget, mount_target_unref)

/* Whether the two are the same mount; their groups may differ. Either may be NULL. */
bool mount_target_same_mount(const MountTarget *left, const MountTarget *right);
bool mount_target_equal(const MountTarget *left, const MountTarget *right);

/* A new version of a storage's memory. A null among the changes drops its key. */
json_t *memory_changed(json_t *memory, json_t *changes);

/* Frees what `to` had, and makes it a deep copy of `from`. */
void staged_copy(Staged *to, const Staged *from);

/* Appends `check` to the step's checks, with a new reference to its mount target. */
void step_add_check(Step *step, MountCheck check);
void step_free(Step *step);

/* Whether the step must be in the journal before it starts. */
bool step_is_journalled(StepKind kind);
