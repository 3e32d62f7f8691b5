/* SPDX-License-Identifier: MIT */
/* One step of one volume. A worker gets this copy of all that it needs, and fills in the result. */
#pragma once

#include "plan/format.h"

/* The fact in which a mounter names a path that exists already. */
#define KEY_PATH "berth.path"

/* The facts of the layer `unlock`: its device, and how much smaller that is than the storage. */
#define KEY_UNLOCKED "berth.unlocked"
#define KEY_UNLOCKED_SEQUENCE "berth.unlocked_sequence"
#define KEY_HEADER_BYTES "berth.header_bytes"

struct Mount;
struct Step;
struct Volume;
struct World;

/* One for each row of the table of steps. */
typedef enum StepKind {
    STEP_NONE,
#define STEP(kind, type, worker) kind,
#include "plan/step-table.h"
    STEP_KIND_COUNT
} StepKind;

/* UNCERTAIN: begun, but not known to have finished. It is redone if wanted, and undone if not. */
typedef enum ONE_BYTE StepState { STATE_NONE, STATE_UNCERTAIN, STATE_DONE } StepState;

/*
 * Each class of steps backs off by itself, so that a failing set-up never delays a teardown.
 * LIFECYCLE is provisioning and reclaim. Each mount has a back-off of its own as well.
 */
typedef enum BackOffClass {
    BACK_OFF_UP,
    BACK_OFF_DOWN,
    BACK_OFF_LIFECYCLE,
    BACK_OFF_GROW,
    BACK_OFF_MODIFY,
    BACK_OFF_CHORE,
    BACK_OFF_COUNT
} BackOffClass;

/* Where plan_next asks whether a step is due. Of the steps in one place, one at most may be. */
typedef enum Priority {
    PRIORITY_FIRST,
    PRIORITY_AFTER_TEARDOWN, /* of mounts and layers; only with a cluster's permit */
    PRIORITY_AFTER_SET_UP,   /* likewise */
    PRIORITY_AFTER_GROWTH,   /* likewise */
    PRIORITY_LAST,
} Priority;

/* Which time limit a step has. A LONG one takes longer the larger the volume is. */
typedef enum StepLength { LENGTH_USUAL, LENGTH_SHORT, LENGTH_LONG } StepLength;

/* What is true of every step of one kind. */
typedef struct StepType {
    const char *name;
    bool (*is_due)(const struct Volume *volume); /* NULL if a layer, mount or procedure orders it */
    Priority priority;
    /* Changes the state at once and returns true, if the step needs no worker. May be NULL. */
    bool (*shortcut)(struct World *world, struct Volume *volume, struct Mount *mount);
    /* Records what must be journalled ahead, and adds to the worker's input. May be NULL. */
    void (*begin)(struct World *world, struct Step *step);
    /* Applies the result. May be NULL in a step that only a procedure orders. */
    void (*finish)(struct World *world, struct Step *step);
    BackOffClass back_off; /* a step of one mount uses that mount's back-off instead */
    StepLength length;
    bool observes;      /* it changes nothing, so it is not journalled and never backs off */
    bool checks_health; /* if it is overdue, the volume is reported as hung */
    bool takes_turns;   /* it is slow by nature, so only a few run at once in a pool */
    bool sleeps;        /* it mostly waits for the kernel, so many run at once */
    bool teardown;      /* it undoes a layer or a mount, and needs no permit from a cluster */
    Reclaim reclaim;    /* the policy that it erases the volume for; else RECLAIM_RETAIN */
} StepType;

#define STEP(kind, type, worker) extern const StepType type;
#include "plan/report.h"
#include "plan/step-table.h"

/* The type of the steps of that kind. Never NULL. */
const StepType *step_type(StepKind kind);

/* Where and how a workload sees a volume. Reference-counted, and never changed once shared. */
typedef struct MountTarget {
    char *sub_path;
    char *options; /* its own, with commas between them; or NULL */
    char *idmap;   /* may be NULL */
    bool read_only;
    uint32_t fs_group;
    GroupPolicy fs_group_policy;
    gatomicrefcount references;
    char path[];
} MountTarget;

/* Where a volume's files are on this node. */
typedef struct Staged {
    char *path;
    MountId root;
    bool existing; /* the path was there already: nothing is mounted for it */
    bool read_only;
    bool managed;
    bool passive; /* it is an existing folder, and unstaging it has nothing to undo */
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

/* A volume that a snapshot step or a copy step reads. It has no other step meanwhile. */
typedef struct StepSource {
    struct Volume *volume; /* not for the worker */
    Spec *spec;
    Spec *config;  /* its driver's entry in `drivers`; may be NULL */
    uint64_t size; /* a snapshot step may correct it */
    json_t *facts, *memory;
    char *staging; /* the folder that it is, or would be, staged on */
    Staged staged; /* `path` is NULL if the volume is down; in block mode it is the device */
    bool in_use;   /* a workload has it mounted */

    /* For a snapshot step: the record, and then the worker's results. */
    Spec *snapshot;
    json_t *results; /* the driver's */
    Consistency consistency;
    uint64_t used; /* in bytes; 0 if unknown */
} StepSource;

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
    bool source_lost;  /* what was staged is no longer at its path; for a snapshot, the storage is
                          gone */
    bool no_snapshots; /* the driver says that this volume can have none */
    bool is_folder;    /* the existing path that is staged is one, so it has no blocks to reserve */
    bool must_close;   /* the device is open, but of no use */
    PointContents point; /* beneath the mount that was published */
    Verdict verdict;
    Contents contents;
    uint64_t size;
    uint64_t fs_size; /* of the filesystem that the core mounted; else 0 */
    bool fs_is_short; /* it leaves part of its device unused */
    Spec *provisioned;
    bool existed;
    bool used_old_key;   /* the volume's own key did not open it */
    bool header_changed; /* a rekey has changed the header, or may have */
    Usage usage;
    Health health;
    char *health_message;
    json_t *report; /* findings for the procedure that ordered the step; see report.h */
} StepResult;

/* A step's input and result. Only the main thread may follow `volume` and `mount`. */
typedef struct Step {
    StepKind kind;
    StepLength length;     /* its type's, unless `begin` changes it */
    struct Volume *volume; /* not for the worker */
    struct Mount *mount;   /* likewise */
    int64_t started, ended;

    Spec *spec;
    char *node;
    uint64_t size; /* that the volume is to have */
    json_t *facts, *memory;
    char *staging; /* the folder to stage on */
    Staged staged;
    StepState before; /* the state of what the step changes */

    unsigned made; /* how many of the target's last components are Berth's to make and remove */
    MountTarget *target;
    MountId mount_id;
    char *live_path;   /* of the mount that the step helps to adopt; or NULL */
    GPtrArray *checks; /* of MountCheck */

    GPtrArray *raw_volumes; /* the Specs of the volumes whose workloads get a raw device */
    char *tenant;           /* another volume or class that lives within what is to be erased */
    char uuid[40];          /* for the new filesystem */
    FormatHistory history;

    int fd;             /* the archive to export to, or import from */
    Spec *snapshot;     /* to delete, to roll back to, or to provision from */
    GPtrArray *sources; /* of StepSource */
    char *folder;       /* what a copy step reads if it has no source */
    uint64_t max_freeze_ms;

    bool dead;        /* the mount will never answer, so it may be detached by force */
    bool forced;      /* the step is part of a format that the admin ordered */
    bool repairs;     /* an fsck step may write */
    bool validate;    /* a claim has added params, which the driver has yet to see */
    bool walk;        /* count what a folder holds */
    bool live;        /* a snapshot or an export need not be consistent */
    bool offers_live; /* the command has a --live, which a refusal may name */
    bool in_use;      /* for an adopt step: a workload has the volume mounted */
    bool ordered;     /* by the volume's procedure */
    bool cancelled;   /* main thread only: the engine passes it on to the worker's watch */

    StepResult result;
} Step;

/* A new target has one reference, and is writable and without a group. NULL may be passed on. */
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
/* Whether the worker has succeeded. */
bool step_is_done(const Step *step);

void step_free(Step *step);
