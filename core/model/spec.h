/* SPDX-License-Identifier: MIT */
/*
 * A declared object. model/kinds/ says which keys each kind has. Once in the catalog a Spec never
 * changes, but for its place in the files, so workers can hold a reference to it.
 */
#pragma once

#include "base/one-byte.h"
#include "model/kind.h"

/* Where an object was declared, which is also where it may be changed. */
typedef enum ONE_BYTE Owner {
    OWNER_CONFIG,
    OWNER_API,
    OWNER_DOCKER,
    OWNER_CLUSTER,
    OWNER_CSI
} Owner;

/* Access modes: Kubernetes's ReadWriteOnce, ReadWriteOncePod, ReadOnlyMany and ReadWriteMany. */
typedef enum ONE_BYTE Access {
    ACCESS_ONE_NODE,
    ACCESS_ONE_WORKLOAD,
    ACCESS_MANY_READERS,
    ACCESS_MANY_NODES
} Access;

typedef enum ONE_BYTE Mode { MODE_FILESYSTEM, MODE_BLOCK } Mode;
/* With FS_AUTO, a volume mounts whichever it finds, and is never formatted; see filesystem_find. */
typedef enum ONE_BYTE Filesystem { FS_EXT4, FS_XFS, FS_BTRFS, FS_AUTO } Filesystem;
typedef enum ONE_BYTE FormatPolicy { FORMAT_IF_BLANK, FORMAT_NEVER } FormatPolicy;
/* What becomes of a volume's data when its claim is deleted. */
typedef enum ONE_BYTE Reclaim { RECLAIM_RETAIN, RECLAIM_RECYCLE, RECLAIM_DELETE } Reclaim;
/* When fs_group is applied to a volume's files, as Kubernetes's fsGroupChangePolicy. */
typedef enum ONE_BYTE GroupPolicy { GROUP_ON_ROOT_MISMATCH, GROUP_ALWAYS } GroupPolicy;

/* How an object came to be in the catalog. */
typedef enum ONE_BYTE Origin {
    ORIGIN_DECLARED,
    ORIGIN_PROVISIONING, /* a volume drafted from its class, and not yet made */
    ORIGIN_PROVISIONED,
    ORIGIN_SHORTHAND, /* the workload that `at` stands for */
    ORIGIN_BUILT_IN,
    ORIGIN_ORPHANED, /* a claim that has left the files */
    /*
     * A workload that stands for a container's or a mount command's use of a volume. It ends with
     * the boot; one with an `at` also ends when that is unmounted.
     */
    ORIGIN_HOLDER,
} Origin;

/* What a volume's or class's driver can do. */
typedef enum Trait {
    TRAIT_ATTACHER = 1U << 0U,
    TRAIT_MOUNTER = 1U << 1U,
    TRAIT_PROVISION = 1U << 2U,
    TRAIT_DELETE = 1U << 3U,
    TRAIT_RECYCLE = 1U << 4U,
    TRAIT_EXPAND = 1U << 5U,
    TRAIT_NETWORK = 1U << 6U,
    TRAIT_ENFORCES_SIZE = 1U << 7U,
    TRAIT_UNIQUE = 1U << 8U, /* `storage` names one device, which no other volume may name */
    TRAIT_SNAPSHOT = 1U << 9U,
    TRAIT_CLONE = 1U << 10U,
    TRAIT_ROLL_BACK = 1U << 11U,
    TRAIT_ALIAS = 1U << 12U,
    TRAIT_EPHEMERAL = 1U << 13U, /* its data is gone once it is unstaged */
    TRAIT_POOL = 1U << 14U,      /* it reports the pool of a class or volume */
    TRAIT_MODIFY = 1U << 15U,
    TRAIT_BLOCK = 1U << 16U,    /* in block mode it does without its mounter */
    TRAIT_NAMES_FS = 1U << 17U, /* its `fs` was written, and is for the driver's mounter */
    /* It is ephemeral, unlike its driver's other volumes, so a remount must be confirmed. */
    TRAIT_IN_MEMORY = 1U << 18U,
} Trait;

/* The names of the enums' values, as users write them. Each list ends in NULL. */
extern const char *const owner_names[];
extern const char *const access_names[];
extern const char *const mode_names[];
extern const char *const filesystem_names[];
extern const char *const format_policy_names[];
extern const char *const reclaim_names[];
extern const char *const group_policy_names[];
extern const char *const origin_names[];

/* One entry of a workload's `mounts`. */
typedef struct MountSpec {
    char *name;
    char *volume, *claim, *snapshot; /* one of them */
    char *at;
    char *sub_path;
    char **mount_options; /* only those that work on a bind */
    char *idmap;          /* see model/idmap.h; may be NULL */
    bool read_only;
    unsigned line;
} MountSpec;

/* How much of what a driver logs is kept. The default comes first. */
typedef enum LogLevel {
    LOG_LEVEL_INFO,
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_DEBUG
} LogLevel;
extern const char *const log_level_names[];

/* How a driver is run. */
typedef struct DriverSpec {
    bool isolate;
    uint64_t timeout_ms; /* 0 for the default */
    LogLevel log_level;
    json_t *settings; /* may be NULL */
} DriverSpec;

/* What only a service has. */
typedef struct ServiceSpec {
    json_t *settings;
} ServiceSpec;

/* What only a class has. */
typedef struct ClassSpec {
    char **changeable;            /* the params that its volumes follow */
    uint32_t allowed_access;      /* a bit for each Access */
    uint64_t max_size, max_total; /* 0 for no limit */
    json_t *claim_params; /* the params that a claim may set, and their limits, as written */
    json_t *claim_rules;  /* the same in normal form, with each one's type */
    json_t *defaults;     /* of the changeable params, where a volume's own default is another */
} ClassSpec;

/* What only a volume has. */
typedef struct VolumeSpec {
    FormatPolicy format;
    bool read_only;
    bool temporary; /* a throw-away clone, or the target of a move; it is not listed */
    char *from;     /* what it is to be filled from; NULL once it is whole */
    char *clone_of; /* the id of the snapshot that its driver provisions it from; or NULL */
    char *alias; /* after a move, the plain name that adopts it on a reinstalled machine; or NULL */
    char **modifiable;  /* the params that its driver changes with no remount; or NULL */
    char *old_key_file; /* of a view: what to try if its key does not open the snapshot; or NULL */
} VolumeSpec;

/* What only a claim has. */
typedef struct ClaimSpec {
    char *volume; /* the one that it asks for by name; or NULL */
    char *from; /* a snapshot, claim, volume or folder that its new volume is a copy of; or NULL */
    char *fs;   /* for its new volume, in place of its class's; or NULL */
    json_t *labels;     /* strings for its owner's own use; may be NULL */
    char *old_key_file; /* that opens `from`, if the configured key does not; or NULL */
} ClaimSpec;

/* With no claim the volume is released, and the Spec's `reclaim` is what becomes of it. */
typedef struct BindingSpec {
    char *claim;
} BindingSpec;

/* What only a workload has. */
typedef struct WorkloadSpec {
    GPtrArray *mounts; /* of MountSpec */
    char *node;
    json_t *groups;
    uint32_t fs_group;
    GroupPolicy fs_group_policy;
    uint32_t holds; /* how often a holder has been taken */
} WorkloadSpec;

/* Who asked for a snapshot. A schedule prunes only its own. */
typedef enum ONE_BYTE SnapshotOwner {
    SNAPSHOT_BY_API,
    SNAPSHOT_BY_SCHEDULE,
    SNAPSHOT_BY_CSI
} SnapshotOwner;

/* Only a ready snapshot can be used. The last two wait for their storage to be deleted. */
typedef enum ONE_BYTE SnapshotState {
    SNAPSHOT_CREATING,
    SNAPSHOT_READY,
    SNAPSHOT_FAILED,
    SNAPSHOT_DELETING
} SnapshotState;

/* What a snapshot's data is like. */
typedef enum ONE_BYTE Consistency {
    CONSISTENCY_NONE,   /* it was copied while it could change */
    CONSISTENCY_CRASH,  /* it is of one instant, as after a power cut */
    CONSISTENCY_FROZEN, /* its source was flushed and frozen, or down */
} Consistency;

/* What only a snapshot has. Its `size` is its source's at the time. */
typedef struct SnapshotSpec {
    char *id;         /* random; the only name that the driver sees, so a rename costs nothing */
    char *source;     /* the claim or volume that it is listed under */
    char *volume;     /* the volume whose present life it belongs to; NULL once that is over */
    Spec *taken_of;   /* the volume as it was, which is all that its driver needs later */
    json_t *results;  /* what the driver said of it; may be NULL */
    char *uuid;       /* of its filesystem; may be NULL */
    uint64_t created; /* microseconds since 1970 */
    uint64_t used;    /* bytes */
    SnapshotOwner owner;
    SnapshotState state;
    Consistency consistency;
    bool of_stopped; /* its source was kept down by `berthctl stop` */
    bool formatted;  /* its source was known to have a filesystem */
    bool spared; /* it is `failed` only because the journal was damaged, so its storage is kept */
    bool temporary; /* it was taken for an export or a clone, and is not listed */
} SnapshotSpec;

typedef struct Growth Growth;
typedef struct Encryption Encryption;
typedef struct Schedule Schedule;

/* One object: what every kind has, what those that describe storage share, and its kind's own. */
struct Spec {
    char *name;
    Place place;
    uint32_t traits; /* of the driver of a volume or class */
    Kind kind;
    Owner owner;
    Origin origin;

    /* What volumes, classes and claims ask for. */
    Access access;
    Mode mode;
    Filesystem fs;
    Reclaim reclaim;
    bool protect;
    bool resized; /* `size` is from `resize` or `grow`, and its owner wrote `declared_size` */
    uint32_t gid;
    uint32_t root_uid, root_gid, root_mode;
    const char *type; /* interned */
    char *driver;
    char *params; /* a packed group (base/packed.h), for spec_params and spec_set_params */
    uint64_t size, declared_size;
    char *class_name;
    char **mount_options;
    Encryption *encryption; /* NULL if it is in the clear */
    char *selinux_context;  /* may be NULL */
    char *at;
    Schedule *snapshots; /* may be NULL */
    Growth *grow;        /* likewise */
    Spec *shorthand;     /* the workload that `at` stands for */

    /* What the driver said of a volume or class. */
    const char *served_by; /* interned; NULL if the driver is broken */
    char *storage;  /* the storage's identity; in a binding, that of the storage to reclaim */
    char **sources; /* the paths on this node that it lives in */

    /* Only the member for `kind` may be written. Read it through the functions below. */
    union {
        DriverSpec driver;
        ServiceSpec service;
        ClassSpec class;
        VolumeSpec volume;
        ClaimSpec claim;
        BindingSpec binding;
        WorkloadSpec workload;
        SnapshotSpec snapshot;
    } as;
};

/* Defines as_volume() and its like. For a Spec of another kind, each gives a struct of zeros. */
#define SPEC_AS(Type, member, KIND)                                                                \
    static inline const Type *as_##member(const Spec *spec)                                        \
    {                                                                                              \
        static const Type none;                                                                    \
        return spec->kind == (KIND) ? &spec->as.member : &none;                                    \
    }

SPEC_AS(DriverSpec, driver, KIND_DRIVER)
SPEC_AS(ServiceSpec, service, KIND_SERVICE)
SPEC_AS(ClassSpec, class, KIND_CLASS)
SPEC_AS(VolumeSpec, volume, KIND_VOLUME)
SPEC_AS(ClaimSpec, claim, KIND_CLAIM)
SPEC_AS(BindingSpec, binding, KIND_BINDING)
SPEC_AS(WorkloadSpec, workload, KIND_WORKLOAD)
SPEC_AS(SnapshotSpec, snapshot, KIND_SNAPSHOT)

/* A Spec is reference-counted, and starts with its kind's defaults. */
Spec *spec_new(Kind kind, const char *name);
Spec *spec_ref(const Spec *spec);
void spec_unref(Spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spec, spec_unref)

/* A copy that may be changed until it is shared. */
Spec *spec_copy(const Spec *spec);

/* Appends the journal's form of the object, which has the internal keys too. */
void spec_dump(const Spec *spec, GString *out);

/* Compares every key, but not the place in the files. */
bool spec_equal(const Spec *left, const Spec *right);

/* The names of the users' keys in which the two differ, as a JSON array. */
json_t *spec_differences(const Spec *left, const Spec *right);

/* An array that owns a reference to each of its Specs. */
GPtrArray *spec_array_new(void);

/* Stores a reference to `spec`, which may be NULL, and drops the one that was there. */
void spec_replace(Spec **place, const Spec *spec);

/* The params of a volume, class or claim, as a new object; NULL if there are none. */
json_t *spec_params(const Spec *spec);
void spec_set_params(Spec *spec, const json_t *params);

/* The settings in a driver's entry, which may be NULL. */
json_t *driver_settings(const Spec *entry);

/* Appends an empty mount, which the workload owns. */
MountSpec *spec_add_mount(Spec *workload);

/* The volume, claim or snapshot that the mount names. */
const char *mount_source(const MountSpec *mount);
Kind mount_source_kind(const MountSpec *mount);

/* Makes the workload that `at` stands for. */
void spec_derive_shorthand(Spec *spec, unsigned line);

/* Copies the file and line numbers from `twin`, an equal Spec that was read later. */
void spec_move_to(Spec *spec, const Spec *twin);

/* Whether the volume's or class's driver has the trait. */
bool spec_has(const Spec *spec, Trait trait);

/* Whether the object belongs to a cluster rather than to one node. */
bool spec_is_shared(const Spec *spec);
/* Whether Berth has provisioned the volume, or is about to. */
bool spec_is_provisioned(const Spec *volume);
/* Whether `read_only`, the access mode or a mount option forbids writing. */
bool spec_is_read_only(const Spec *volume);

/* Whether the source is only a param's default, which other volumes of the driver share. */
bool spec_source_is_default(const Spec *volume, const char *source);

/* Whether the core formats and mounts the volume's device. */
bool spec_uses_core_mounter(const Spec *volume);

/* Whether the volume's driver changes that param with no remount. */
bool spec_can_modify(const Spec *volume, const char *param);

/* The volume's params but for those, as a new reference; NULL if there are none. */
json_t *spec_fixed_params(const Spec *volume);

/* The traits that a driver with `traits` has for a volume in that mode. */
uint32_t traits_in_mode(uint32_t traits, Mode mode);

/* Whether two versions of a volume are attached, opened and mounted alike. */
bool spec_stages_alike(const Spec *left, const Spec *right);

/* Whether a volume that allows `offered` can serve a claim for `wanted`. */
bool access_covers(Access offered, Access wanted);

/* For g_ptr_array_sort: by their kind's rank, then by name. */
int spec_order(gconstpointer left, gconstpointer right);
