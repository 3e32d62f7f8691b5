/* SPDX-License-Identifier: MIT */
/* The real engine on a model machine. See docs/simulation.md. */
#pragma once

#include "base/each.h"
#include "base/text.h"
#include "engine/private.h"
#include "engine/volumes.h"
#include "plan/condition.h"
#include "plan/rows.h"
#include "plan/transitions.h"
#include "plan/world.h"

#define RUN_DIR "/run/berth"
#define LIMITED_CLASS "k1"

/* A disk's LUKS header. All encrypted volumes have the same key. */
typedef struct Header {
    char uuid[40]; /* "" if there is no header */
    bool has_key;
} Header;

/* A piece of storage as it really is, whatever the daemon believes. */
typedef struct Disk {
    char *key;
    const char *path; /* within `key` */
    uint64_t number;
    bool local; /* it lives at `path` on this node */
    bool exists, provisioned;
    bool attached, open, unlocked;
    Header header;
    Contents contents; /* within the header, if there is one */
    uint64_t fitted;
    uint64_t iops; /* stands for the params that a driver can modify; 0 is the default */
    bool has_data;
    uint64_t data;    /* stands for its files; 0 if it has none */
    bool partial;     /* a copy, an import or a restore was cut short */
    bool cloned;      /* from a snapshot, and not yet given to a claim */
    bool was_bound;   /* it has been a volume that users see */
    bool replaceable; /* a restore or a fill has written it, and no workload has had it since */
    bool condemned;   /* an admin has asked for its data to go, and nothing has used it since */
    bool doomed;      /* an admin has asked to format it */
    bool spoiled;     /* it may be refused as not blank */
} Disk;

/* A snapshot as it really is. */
typedef struct SimSnapshot {
    Disk copy;
    const Disk *source;
    bool condemned; /* an admin has asked for it to go */
    bool was_ready;
} SimSnapshot;

typedef struct KernelMount {
    char *target;
    Disk *disk;
    uint64_t number;
    char *mount; /* NULL for a staged mount */
    char *sub_path;
    bool read_only;
} KernelMount;

/* A step in a worker's hands. It takes effect at one moment, and is answered at a later one. */
typedef struct SimCall {
    Task *task;
    Step *step;
    bool performed;
} SimCall;

typedef enum Fault {
    FAULT_NONE,
    FAULT_FAILED,
    FAULT_TRY_AGAIN,
    FAULT_NOT_STARTED, /* this and the next two are all answered as uncertain */
    FAULT_HALF_DONE,
    FAULT_ANSWER_LOST,
    FAULT_COUNT
} Fault;

typedef struct Sim {
    guint32 seed;
    GRand *random;
    bool verbose;
    int64_t now;
    unsigned fault_percent;
    bool copies;    /* the admin also uses snapshots, clones and the like */
    GString *trace; /* if set, collects "step:volume " as steps begin */
    unsigned steps, changes, procedures_done;

    /* The machine. */
    GHashTable *disks;     /* by key */
    GPtrArray *mounts;     /* of KernelMount */
    GHashTable *folders;   /* those that were made for mounts */
    GHashTable *snapshots; /* from an id to its SimSnapshot */
    uint64_t last_number, last_data;
    unsigned boot;
    bool kept_points; /* a mount has left its mount point behind, as for a stop */
    bool drifted;     /* mounts have gone behind the daemon's back */

    /* The daemon. */
    Engine *engine;
    EngineHooks hooks;
    World *world;        /* the engine's */
    Fault fault;         /* of the call that is being performed */
    GPtrArray *calls;    /* of SimCall */
    GQueue tasks;        /* the workers' tasks that are no steps */
    GQueue timers;       /* of Timer, the earliest first */
    GHashTable *journal; /* from TABLE/KEY to Row */
    GPtrArray *unsynced; /* of Batch: what undoes each commit since the last durable one */

    bool limits_lapsed; /* LIMITED_CLASS may have volumes that its limits never saw */
    GPtrArray *orders;  /* of Order: the procedures that the admin waits for */
    json_t *files;      /* the configuration: from sections to names to objects */
} Sim;

/* stand-ins.c: the clock, the workers and the journal's file. They serve one Sim at a time. */
extern Sim *current_sim;
void journal_lose_unsynced_commits(Sim *sim);
void journal_row_free(gpointer data);

/* daemon.c: the life of the engine. */
Sim *sim_new(guint32 seed);
void sim_free(Sim *sim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sim, sim_free)
unsigned sim_pick(Sim *sim, unsigned count);
bool sim_chance(Sim *sim, unsigned percent);
void sim_log(const Sim *sim, const char *format, ...) G_GNUC_PRINTF(2, 3);
_Noreturn void sim_fail(const Sim *sim, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define REQUIRE(sim, condition, ...) ((condition) ? (void)0 : sim_fail(sim, __VA_ARGS__))

/* Validates the change; then commits and adopts it, or undoes it and returns false. */
bool daemon_accept(Sim *sim, Change *change, bool deleting, Problems *problems);
/* The configuration's manifest replaces; any other merges. */
bool daemon_submit(Sim *sim, Manifest *manifest, Problems *problems);
bool daemon_delete(Sim *sim, Kind kind, const char *name, Problems *problems);
/* Lets the engine take the turns that it has asked for, which starts calls. */
void daemon_turn(Sim *sim);
/* Performs the call, or answers it if that is done. */
void daemon_advance(Sim *sim, guint index, Fault fault);
/* Runs without faults until only a timer could start anything. */
void daemon_drain(Sim *sim);
void daemon_pass_time(Sim *sim, int64_t microseconds);
void daemon_crash(Sim *sim, bool reboot);

/* machine.c: the kernel. */
Disk *machine_disk(Sim *sim, const Spec *volume);
KernelMount *machine_mount_at(const Sim *sim, const char *target);
const KernelMount *machine_mount_of(const Sim *sim, const Disk *disk, bool staged_too);
KernelMount *machine_mount(Sim *sim, const char *target, Disk *disk);
void machine_unmount(Sim *sim, KernelMount *mount);
/* Returns how many folders are missing, if that is more than `allowed`; then none is made. */
unsigned machine_make_folders(Sim *sim, const char *target, unsigned allowed);
void machine_remove_folders(Sim *sim, const char *target, unsigned made);
/* As `umount -R` by someone else. */
void machine_drift(Sim *sim, const char *target);
void machine_start(Sim *sim);
void machine_reboot(Sim *sim);

/* One step, as a driver or worker gets it. */
typedef struct Action {
    Sim *sim;
    Step *step;
    StepResult *result;
    Disk *disk;
    bool half; /* it is cut short */
} Action;

/* drivers.c: the drivers of the types "folder" and "share"; any other type is a disk. */
void drivers_describe(Spec *spec);
void drivers_perform(Sim *sim, Step *step, Fault fault);

void action_refuse(const Action *action, Reason reason, const char *why);
void require_storage(const Action *action);
void require_device(const Action *action);
void require_unused(const Action *action);

/* copies.c: the steps of snapshots, restores, copies and archives. */
void copies_act(const Action *action);
void copies_clone(const Action *action);
void copies_check_state(Sim *sim);

/* encryption.c: the steps on headers and mappings. */
void encryption_act(const Action *action);
/* What a probe of the disk itself finds. */
Contents encryption_probe_storage(const Disk *disk);

/* orders.c: the commands that start a procedure. */
void orders_give_one(Sim *sim);
void orders_start_all(Sim *sim);
/* Checks what each procedure that has ended says against the machine. */
void orders_review(Sim *sim);
void orders_drop_all(Sim *sim);

/* admin.c: what people do. */
void admin_act(Sim *sim);
/* The name of an object that exists, if any does. */
const char *admin_pick_name(Sim *sim, Kind kind);
/* Runs the commands that a waiting volume's message asks for. */
void admin_follow_advice(Sim *sim);
void admin_remove_all(Sim *sim);
void admin_remount(Sim *sim, Volume *volume);

/* drivers.c: one of an object's params. The text is interned. */
const char *param_text(const Spec *spec, const char *name);
uint64_t param_number(const Spec *spec, const char *name);

/* rules.c: each stops the run if its rule is broken. */
void rules_check_step(Sim *sim, const Step *step);
void rules_check_state(Sim *sim);
void rules_check_nothing_is_due(Sim *sim);
void rules_check_nothing_is_left(Sim *sim);
/* What keeps the machine from being as desired, or NULL. */
char *rules_find_difference(Sim *sim);
