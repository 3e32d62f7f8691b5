/* SPDX-License-Identifier: MIT */
/*
 * The interface between Berth and a storage driver. The manual is drivers.md, which is installed
 * with the examples in Berth's documentation folder, share/doc/berth.
 *
 * A driver is a shared object that fills in one struct berth_driver, names it in BERTH_DRIVER(),
 * and links nothing of Berth's: every service is reached through the table `berth`.
 *
 * Every struct starts with its size and grows only at its end, so a driver built on this header
 * loads in every later Berth. A callback that is NULL, or lies past `size`, is unsupported.
 */
#ifndef BERTH_DRIVER_H
#define BERTH_DRIVER_H

#include <stddef.h>
#include <stdint.h>

/* With 32-bit offsets, a large volume is cut short and large files cannot be opened. */
#if defined(__GLIBC__) && __SIZEOF_LONG__ == 4 && !defined(__USE_FILE_OFFSET64)
#pragma message("off_t has 32 bits: compile with `pkg-config --cflags berth-driver`")
#endif

#ifdef __cplusplus
#define BERTH_LINKAGE extern "C"
extern "C" {
#else
#define BERTH_LINKAGE
#endif

#define BERTH_PRINTF(text, first) __attribute__((__format__(__printf__, text, first)))

/* Whether the struct at `pointer`, of type `struct type`, is long enough to have `member`. */
#define BERTH_HAS(type, pointer, member)                                                           \
    ((pointer)->size >= offsetof(struct type, member) + sizeof(((struct type *)0)->member))

/* ---- Statuses: one outcome, or-ed with at most one reason ---------------------------------- */

typedef uint32_t berth_status;

#define BERTH_DONE 0U      /* done, now or by an earlier call */
#define BERTH_FAILED 1U    /* not done, and nothing was left behind */
#define BERTH_TRY_AGAIN 2U /* nothing changed; the cause is expected to pass */
#define BERTH_UNCERTAIN 3U /* may be done in part; it will be redone or undone */
#define BERTH_OUTCOME(status) ((status)&0xffU)

#define BERTH_NOT_FOUND 0x100U /* the storage is not there */
#define BERTH_EXISTS 0x200U
#define BERTH_IN_USE 0x300U
#define BERTH_NO_SPACE 0x400U
#define BERTH_DENIED 0x500U
#define BERTH_UNSUPPORTED 0x600U
#define BERTH_INVALID 0x700U /* the configuration is wrong */
#define BERTH_REASON(status) ((status)&0xff00U)

/* One call into the driver: its deadline, message and results. Valid until the callback returns. */
typedef struct berth_call berth_call;

/* A read-only set of keys and values: settings, params, facts or memory. Never NULL. */
typedef struct berth_values berth_values;

/* ---- Declared settings and params ---------------------------------------------------------- */

#define BERTH_TEXT 1U        /* read with text() */
#define BERTH_NUMBER 2U      /* a whole number, zero or more; read with number() */
#define BERTH_FLAG 3U        /* true or false; number() gives 1 or 0 */
#define BERTH_SIZE 4U        /* "10GiB"; number() gives bytes */
#define BERTH_DURATION 5U    /* "30s"; number() gives milliseconds */
#define BERTH_PATH 6U        /* absolute, without "..", "//" or a last slash; read with text() */
#define BERTH_LIST 7U        /* of texts; read with item() */
#define BERTH_CHOICE 8U      /* one of `choices`; read with text() */
#define BERTH_SECRET_FILE 9U /* a path; secret() gives what the file holds */
#define BERTH_MAP 10U        /* texts under keys of the admin's choice; read with map() */

#define BERTH_REQUIRED 0x1U
#define BERTH_CHANGEABLE 0x2U /* a class param that the class's existing volumes follow */
#define BERTH_SOURCE 0x4U /* a path on this node where the data lives; mounts above it go first */
#define BERTH_MODIFIABLE 0x8U /* a volume param that modify() changes, with no remount */
#define BERTH_OR_TAG 0x10U    /* a BERTH_PATH that may be UUID=, LABEL=, PARTUUID= or PARTLABEL= */
/* A BERTH_FLAG: expand() and BERTH_DRIVER_ENFORCES_SIZE count only where it is true. */
#define BERTH_LIMITS_SIZE 0x20U

struct berth_param {
    uint32_t size; /* also the stride of the array; 0 ends it */
    uint32_t type;
    uint64_t flags;
    const char *name;
    const char *fallback; /* the default as an admin would write it, without quotes; or NULL */
    const char *help;
    const char *choices; /* for BERTH_CHOICE: "tcp|rdma" */
};

/* clang-format off */
#define BERTH_PARAM(name, type, flags, fallback, help) \
    {sizeof(struct berth_param), type, flags, name, fallback, help, NULL}
#define BERTH_PARAM_CHOICE(name, choices, flags, fallback, help) \
    {sizeof(struct berth_param), BERTH_CHOICE, flags, name, fallback, help, choices}
#define BERTH_PARAMS_END {0, 0, 0, NULL, NULL, NULL, NULL}

/* Among a driver's settings, these two set the deadline of recycle(): the larger one counts. */
#define BERTH_RECYCLE_SETTINGS(minimum) \
    BERTH_PARAM("recycle_min_time", BERTH_DURATION, 0, minimum, "least time to allow a recycle"), \
    BERTH_PARAM("recycle_time_per_gib", BERTH_DURATION, 0, "30s", "time to allow for each GiB")
/* clang-format on */

/* ---- Volumes and requests ------------------------------------------------------------------ */

#define BERTH_ONE_NODE 0x1U
#define BERTH_ONE_WORKLOAD 0x2U
#define BERTH_MANY_READERS 0x4U
#define BERTH_MANY_NODES 0x8U

#define BERTH_VOLUME_READ_ONLY 0x1U   /* open and mount it so that nothing can be written */
#define BERTH_VOLUME_BLOCK 0x2U       /* the workload gets the device itself */
#define BERTH_VOLUME_PROVISIONED 0x4U /* it came from provision() */
#define BERTH_VOLUME_CLASS 0x8U       /* `params` are a class's: can_support() and provision() */
#define BERTH_VOLUME_TEMPORARY 0x10U  /* to be a throw-away clone: see clone_snapshot() */

#define BERTH_UNSET 0xffffffffU /* in root_uid, root_gid and root_mode */

/* A volume's specification. It and its strings are valid until the callback returns. */
struct berth_volume {
    uint32_t size;
    uint32_t access; /* one access mode */
    uint64_t flags;  /* BERTH_VOLUME_* */
    uint64_t bytes;  /* the size asked for; 0 if none was */
    const char *name;
    const char *type;
    const berth_values *params;
    const berth_values *memory; /* what remember() has kept for this storage */
    const char *mount_options;  /* comma-separated, in the order written; "" if none */
    /*
     * 32 hex digits, fixed for this storage and daemon: mark what you make. In provision and
     * clone_snapshot the storage has no identity yet, so there it is another, fixed for the name.
     */
    const char *tag;
    uint32_t root_uid, root_gid, root_mode; /* for a root folder that the driver creates */
    uint32_t reserved;

    /* With BERTH_DRIVER_FORMATS, such as "xfs"; NULL if the admin named none. Ask BERTH_HAS. */
    const char *fs;
};

#define BERTH_SNAPSHOT_ATOMIC                                                                      \
    0x1U /* it shows one instant, even of a volume that is being written */
#define BERTH_SNAPSHOT_FREEZES 0x2U /* the driver flushes and freezes, so Berth must not */

/* A snapshot. It and all that it points to are valid until the callback returns. */
struct berth_snapshot {
    uint32_t size;
    uint32_t flags; /* in create_snapshot: the BERTH_SNAPSHOT_* of the estimate, to be kept to */
    const char *id; /* up to 64 of a-z 0-9 and -, never used twice: name what you make after it */
    const struct berth_volume *source; /* as it was, and perhaps gone; its memory may be empty */
    /* The results of create_snapshot and finish_snapshot. After a crash they are missing. */
    const berth_values *facts;
};

/* What a snapshot or a copy would be like, and what it would cost. */
struct berth_estimate {
    uint32_t size;
    uint32_t flags;       /* BERTH_SNAPSHOT_* */
    uint64_t duration_ms; /* of create_snapshot, or of the copy; 0 for next to none */
    uint64_t used;        /* bytes of data that it would hold; 0 if unknown */
    uint64_t needed;      /* bytes of new space that it would take; 0 for next to none */
};

/* The argument of every operation on a volume. */
struct berth_request {
    uint32_t size;
    uint32_t reserved;
    const struct berth_volume *volume;
    /*
     * The results of node_info, attach, open_device and set_up, as far as they were journalled.
     * After a crash the interrupted call's own results are missing: undo must work without them.
     */
    const berth_values *facts;
    const char *node;   /* the node that the operation is for */
    uint64_t epoch;     /* rises with each new controller; 0 on a machine of its own */
    const char *target; /* the folder that a mounter mounts on */

    /* An earlier Berth lacks these, so read them only in the callbacks that they are for. */
    const struct berth_snapshot *snapshot;
    const char *alias; /* for set_alias */
};

/*
 * A driver that needs more mounts for a volume makes the folder `target` + this, and removes it
 * again. What is mounted within does not count as a user of the volume's files or, if
 * BERTH_KEY_DEVICE is a path in there, of its device.
 */
#define BERTH_SCRATCH_SUFFIX "+scratch"

/* Results that Berth itself reads. Keys that start with "berth." are reserved. */
#define BERTH_KEY_ID "berth.id"             /* text from volume_id: equal ids are one storage */
#define BERTH_KEY_DEVICE "berth.device"     /* text from open_device: the block device's path */
#define BERTH_KEY_IDENTITY "berth.identity" /* text from open_device, optional: a WWID or such */
#define BERTH_KEY_ZEROED "berth.zeroed"     /* number from open_device, optional: 1 if all zeroes */
#define BERTH_KEY_PATH "berth.path"         /* text from set_up, with BERTH_MOUNTER_EXISTING_PATH */
#define BERTH_KEY_BYTES "berth.bytes"       /* number from provision and expand: the real size */
#define BERTH_KEY_EXISTED "berth.existed"   /* number from provision: 1 if it was there already */
#define BERTH_KEY_USED "berth.used"         /* number, optional: a snapshot's data, shared or not */
#define BERTH_KEY_POOL "berth.pool"         /* text from pool_usage: the pool's name, for admins */

/* A fact in a cluster: a number that is larger for each later holder of the storage. */
#define BERTH_KEY_GRANT "berth.grant"
/* A fact for fence: if it is 1, fence as usual, then take the fence away and forget all grants. */
#define BERTH_KEY_UNFENCE "berth.unfence"
/*
 * A fact for open_device: the path of a mount that the admin has asked Berth to take over. If that
 * is a mount of this device, then the device may be opened although it is in use. A driver that
 * does so gives the fact back as a result, and its close_device must leave that mount working.
 */
#define BERTH_KEY_ADOPT "berth.adopt"
/* A number from can_support, optional: BERTH_DRIVER_EPHEMERAL and _NETWORK, for this one volume. */
#define BERTH_KEY_FLAGS "berth.flags"

/* ---- Mounters and attachers ---------------------------------------------------------------- */

#define BERTH_MOUNTER_READ_ONLY 0x1U     /* every workload gets it read-only */
#define BERTH_MOUNTER_MANAGED 0x2U       /* Berth may set its files' group for `fs_group` */
#define BERTH_MOUNTER_SELINUX 0x4U       /* it takes a context= mount option */
#define BERTH_MOUNTER_EXISTING_PATH 0x8U /* set_up mounts nothing and gives BERTH_KEY_PATH */

/* Makes a volume's files appear, once per node. To carry state, embed it as a first member. */
struct berth_mounter {
    uint32_t size;
    uint32_t attributes; /* BERTH_MOUNTER_* */
    berth_status (*set_up)(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request);
    berth_status (*tear_down)(const struct berth_mounter *self, berth_call *call,
                              const struct berth_request *request);
    void (*destroy)(const struct berth_mounter *self);
};

/* Makes a volume's device appear. A step that the storage has no use for is left NULL. */
struct berth_attacher {
    uint32_t size;
    uint32_t reserved;
    /* On the controller. is_attached answers BERTH_DONE or BERTH_FAILED | BERTH_NOT_FOUND. */
    berth_status (*attach)(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request);
    berth_status (*detach)(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request);
    berth_status (*is_attached)(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request);
    /*
     * On the node. In a cluster, fence follows each open_device of a volume that has one writer. It
     * shuts out every holder with a smaller BERTH_KEY_GRANT, and answers BERTH_FAILED |
     * BERTH_DENIED if a larger one has the storage, or BERTH_FAILED | BERTH_UNSUPPORTED if this
     * storage cannot be fenced.
     */
    berth_status (*open_device)(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request);
    berth_status (*refresh_device)(const struct berth_attacher *self, berth_call *call,
                                   const struct berth_request *request);
    berth_status (*fence)(const struct berth_attacher *self, berth_call *call,
                          const struct berth_request *request);
    berth_status (*close_device)(const struct berth_attacher *self, berth_call *call,
                                 const struct berth_request *request);
    void (*destroy)(const struct berth_attacher *self);
};

/* ---- Usage, health and events -------------------------------------------------------------- */

/* Zeroed by Berth, filled in by usage(). */
struct berth_usage {
    uint32_t size;
    uint32_t reserved;
    uint64_t capacity, used, available; /* bytes */
    uint64_t inodes, inodes_used;
};

#define BERTH_POOL_THIN 0x1U /* such a volume takes its space as it is written, not beforehand */

/* Zeroed by Berth, filled in by pool_usage(). All figures are bytes. */
struct berth_pool {
    uint32_t size;
    uint32_t flags;                     /* BERTH_POOL_* */
    uint64_t capacity, used, available; /* with snapshots; a shared block counts once */
    /* Only for a pool whose metadata can fill up by itself, as an LVM thin pool's can. */
    uint64_t metadata_capacity, metadata_used;
};

#define BERTH_HEALTHY 0U
#define BERTH_DEGRADED 1U    /* it works, but needs attention */
#define BERTH_UNREACHABLE 2U /* it does not answer, and may come back */
#define BERTH_STALE 3U       /* the mount will never work again: Berth replaces it */
#define BERTH_MISSING 4U     /* the storage behind it is gone */

#define BERTH_EVENT_RESET 0U /* forget all: one event follows for each volume that is not down */
#define BERTH_EVENT_UP 1U    /* the volume is staged on this node */
#define BERTH_EVENT_DOWN 2U  /* it no longer is */

struct berth_event {
    uint32_t size;
    uint32_t type; /* ignore a type that you do not know */
    uint64_t number;
    const char *volume; /* NULL in BERTH_EVENT_RESET */
};

/* ---- The driver's table -------------------------------------------------------------------- */

#define BERTH_THREADS_SERIAL 0U   /* one call at a time */
#define BERTH_THREADS_PARALLEL 1U /* calls at once, but never two for one volume */
#define BERTH_THREADS_PROCESS 2U  /* as parallel, each in a new process, killed at its deadline */

#define BERTH_DRIVER_EPHEMERAL 0x1U     /* data does not outlive tear_down */
#define BERTH_DRIVER_NETWORK 0x2U       /* reached over a network or FUSE; a cluster may use it */
#define BERTH_DRIVER_MOUNT_OPTIONS 0x4U /* its mounter uses `mount_options` */
#define BERTH_DRIVER_ENFORCES_SIZE 0x8U /* its mounter keeps a volume within `bytes` */
#define BERTH_DRIVER_ATOMIC_SNAPSHOTS 0x10U /* estimates start with BERTH_SNAPSHOT_ATOMIC */
#define BERTH_DRIVER_FREEZES 0x20U          /* estimates start with BERTH_SNAPSHOT_FREEZES */
#define BERTH_DRIVER_FORMATS                                                                       \
    0x40U /* its mounter makes filesystems, and is told the volume's `fs` */
/* It has a mounter, but serves BERTH_VOLUME_BLOCK with its attacher alone. */
#define BERTH_DRIVER_BLOCK 0x80U
/* It leaves its name, and each of its types, to any other driver that has the same. */
#define BERTH_DRIVER_YIELDS 0x100U

struct berth_driver {
    uint32_t size;
    uint32_t threads;  /* BERTH_THREADS_* */
    uint64_t features; /* bits that the host's `features` must have; none is defined yet */
    uint64_t flags;    /* BERTH_DRIVER_* */
    uint64_t access;   /* the access modes allowed; 0 is BERTH_ONE_NODE | BERTH_ONE_WORKLOAD */
    const char *name;
    const char *version;
    const char *summary;
    const char *const *types; /* those it serves, ending in NULL; if NULL, its name */
    const struct berth_param *settings;
    const struct berth_param *class_params;
    const struct berth_param *volume_params;

    /* Once per process, before any operation but can_support and volume_id; again if it failed. */
    berth_status (*init)(berth_call *call);

    /*
     * These two do no I/O, and run at any time, even without root. can_support is asked about
     * volumes and classes of the driver's types whose params are valid. It answers BERTH_DONE,
     * BERTH_FAILED | BERTH_UNSUPPORTED to leave one to another driver, or BERTH_FAILED |
     * BERTH_INVALID to reject it. If NULL, all are supported.
     */
    berth_status (*can_support)(berth_call *call, const struct berth_volume *volume);
    berth_status (*volume_id)(berth_call *call, const struct berth_volume *volume);

    /* At least one. The object is made anew for each operation, and may be a static constant. */
    berth_status (*new_mounter)(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter);
    berth_status (*new_attacher)(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher);

    /* provision's results are the new volume's params, BERTH_KEY_BYTES and BERTH_KEY_EXISTED. */
    berth_status (*provision)(berth_call *call, const struct berth_request *request);
    berth_status (*delete_volume)(berth_call *call, const struct berth_request *request);
    /* Leaves a folder empty, or a device all zeroes. The volume is down when it is called. */
    berth_status (*recycle)(berth_call *call, const struct berth_request *request);
    /* Grows the storage to at least `bytes`, and never shrinks it. */
    berth_status (*expand)(berth_call *call, const struct berth_request *request);

    /* Its results tell attach who this node is. */
    berth_status (*node_info)(berth_call *call);
    berth_status (*usage)(berth_call *call, const struct berth_request *request,
                          struct berth_usage *usage);
    /* Gives its finding through health(); without that, BERTH_DONE means healthy. */
    berth_status (*check_health)(berth_call *call, const struct berth_request *request);
    /* Hears, in order, what became of the driver's volumes. Not with BERTH_THREADS_PROCESS. */
    void (*notify)(berth_call *call, const struct berth_event *event);

    /*
     * Snapshots; create_snapshot and delete_snapshot come together, and the rest are optional.
     * Berth asks for an estimate, freezes the filesystem if it can, calls create_snapshot, thaws,
     * and calls finish_snapshot. If any of that fails, it calls delete_snapshot. The volume may be
     * up or down. A snapshot never changes, outlives its volume, and is never found by provision.
     *
     * estimate_snapshot changes nothing. It answers BERTH_FAILED | BERTH_UNSUPPORTED for a volume
     * that can have no snapshot, and BERTH_FAILED | BERTH_NO_SPACE if there is no room for one.
     */
    berth_status (*estimate_snapshot)(berth_call *call, const struct berth_request *request,
                                      struct berth_estimate *estimate);
    /* Writers may be waiting, so it does no more than fix the contents, within time_left_ms(). */
    berth_status (*create_snapshot)(berth_call *call, const struct berth_request *request);
    /*
     * Makes it durable and ready for use. Between them, these two give BERTH_KEY_BYTES, the size
     * that a clone needs, and BERTH_KEY_USED.
     */
    berth_status (*finish_snapshot)(berth_call *call, const struct berth_request *request);
    /* Removes the snapshot, or any part of one. Its clones stay whole. */
    berth_status (*delete_snapshot)(berth_call *call, const struct berth_request *request);
    /*
     * As provision, but the volume holds what the snapshot does. It may have just the snapshot's
     * size, as Berth expands it. BERTH_KEY_EXISTED is 1 only for storage of that name which was not
     * made from this snapshot, and which is left alone. A class that the snapshot cannot be cloned
     * into gets BERTH_FAILED | BERTH_UNSUPPORTED, and Berth copies the files instead.
     *
     * With BERTH_VOLUME_TEMPORARY there is no class: `params` are the source's, and the clone goes
     * beside the snapshot, as cheaply as it can. delete_volume removes it.
     */
    berth_status (*clone_snapshot)(berth_call *call, const struct berth_request *request);
    /*
     * Makes the volume, which is down, hold what its snapshot does, and gives BERTH_KEY_BYTES. Its
     * params and all its snapshots stay valid. BERTH_FAILED means that this call changed nothing.
     */
    berth_status (*roll_back)(berth_call *call, const struct berth_request *request);

    /*
     * From now on, until the volume is deleted, a provision in its class under the name `alias`
     * reports this volume as existing. Storage that has that name itself is left alone.
     */
    berth_status (*set_alias)(berth_call *call, const struct berth_request *request);

    /*
     * Reports the pool that a class provisions from or, without BERTH_VOLUME_CLASS, that a volume
     * lives in. It gives BERTH_KEY_POOL; and BERTH_KEY_ID if pools of other names may draw on the
     * same space, which then all have that id. It changes nothing, and may run beside any other
     * call. Where there is no pool, it answers BERTH_FAILED | BERTH_UNSUPPORTED.
     */
    berth_status (*pool_usage)(berth_call *call, const struct berth_request *request,
                               struct berth_pool *pool);

    /*
     * Makes the storage agree with the volume's BERTH_MODIFIABLE params, defaults included. The
     * volume may be up or down, and keeps its data. BERTH_FAILED means that nothing was changed.
     */
    berth_status (*modify)(berth_call *call, const struct berth_request *request);
    /* Replaces node_info where the answer depends on the volume, as on which server it names. */
    berth_status (*identify_node)(berth_call *call, const struct berth_request *request);
};

/* ---- The host's table ---------------------------------------------------------------------- */

#define BERTH_LOG_ERROR 0U
#define BERTH_LOG_WARNING 1U
#define BERTH_LOG_INFO 2U
#define BERTH_LOG_DEBUG 3U

#define BERTH_UNMOUNT_DEAD 0x1U /* the server is gone: go on to force, then to detach */

/* copy() answers BERTH_FAILED | BERTH_UNSUPPORTED to a flag that this Berth does not know. */
#define BERTH_COPY_ATOMIC 0x1U   /* fail with BERTH_UNSUPPORTED unless it is one reflink */
#define BERTH_COPY_NO_SYNC 0x2U  /* the driver syncs the copy later, as after a thaw */
#define BERTH_COPY_UNSHARED 0x4U /* make no reflink, so that the copy has blocks of its own */

/* A program to run. No shell is involved. */
struct berth_command {
    uint32_t size;
    uint32_t timeout_ms;            /* 0, or a limit shorter than the call's deadline */
    const char *const *arguments;   /* ending in NULL; the first is looked up in PATH and sbin */
    const char *const *environment; /* "NAME=value", ending in NULL, added to PATH and LC_ALL */
    const char *input;              /* its standard input: the way to hand it a secret */
};

struct berth_output {
    uint32_t size; /* set by the caller */
    int32_t exit_status;
    const char *output; /* standard output, up to 1 MiB */
    const char *errors; /* standard error, likewise */
};

/* How a helper shows that it is ready. */
#define BERTH_READY_STARTED 0U /* it does not: it is ready once it runs */
#define BERTH_READY_MOUNT 1U   /* it mounts the folder `sign` */
#define BERTH_READY_FUSE 2U   /* it answers for the mount on `sign` that it is given as /dev/fd/3 */
#define BERTH_READY_FILE 3U   /* it makes or changes the file `sign`, such as a pid file */
#define BERTH_READY_SOCKET 4U /* the unix socket `sign` takes a connection */
#define BERTH_READY_OUTPUT 5U /* it prints the text `sign` */

#define BERTH_HELPER_OPTIONAL 0x1U  /* without it the volume is degraded, rather than stale */
#define BERTH_HELPER_READ_ONLY 0x2U /* with BERTH_READY_FUSE: the mount is read-only */

/* A program that serves a volume, and outlives driver and daemon. */
struct berth_helper {
    uint32_t size;
    uint32_t ready;   /* BERTH_READY_* */
    const char *name; /* tells it from the volume's other helpers; of A-Z a-z 0-9 _ . - */
    const struct berth_command *command; /* its `timeout_ms` limits the wait until it is ready */
    const char *sign;                    /* see BERTH_READY_* */
    const char *user; /* USER or USER:GROUP, each a name or a number; NULL is berthd's */
    uint32_t stop_ms; /* from SIGTERM to SIGKILL, and from its unmount to SIGTERM; 0 is 10 s */
    uint32_t flags;   /* BERTH_HELPER_* */
};

/*
 * Strings that a service returns belong to the call. A service that returns anything but
 * BERTH_DONE has set the call's message, so its status can be returned as it is.
 */
struct berth_host {
    uint32_t size;
    uint32_t reserved;
    uint64_t features;

    /* The call. fail sets the message that the admin sees, and returns `status`. */
    uint64_t (*time_left_ms)(const berth_call *call);
    uint32_t (*cancelled)(const berth_call *call); /* also 1 past the deadline */
    void (*log)(berth_call *call, uint32_t level, const char *format, ...) BERTH_PRINTF(3, 4);
    void (*progress)(berth_call *call, uint64_t done, uint64_t total);
    berth_status (*fail)(berth_call *call, berth_status status, const char *format, ...)
        BERTH_PRINTF(3, 4);
    /* Adds ": " and the text of `error`; returns BERTH_FAILED with the reason that fits it. */
    berth_status (*fail_errno)(berth_call *call, int32_t error, const char *format, ...)
        BERTH_PRINTF(3, 4);
    const char *(*print)(berth_call *call, const char *format, ...)BERTH_PRINTF(2, 3);

    /* Reading values. An absent key gives its default; else NULL or 0. */
    const berth_values *(*settings)(const berth_call *call);
    const char *(*text)(const berth_values *values, const char *key);
    uint64_t (*number)(const berth_values *values, const char *key);
    const char *(*item)(const berth_values *values, const char *key, uint32_t index);
    /* Reads the file anew, less its last line break. Messages and logs never show the secret. */
    berth_status (*secret)(berth_call *call, const berth_values *values, const char *key,
                           const char **secret);

    /* Results. They are journalled, so they hold no secret. */
    void (*set_text)(berth_call *call, const char *key, const char *text);
    void (*set_number)(berth_call *call, const char *key, uint64_t number);
    void (*add_item)(berth_call *call, const char *key, const char *text);
    void (*health)(berth_call *call, uint32_t health, const char *format, ...) BERTH_PRINTF(3, 4);
    /*
     * Keeps `text` in the storage's `memory` across teardowns and reboots; NULL drops it. It has no
     * effect in provision, pool_usage and the snapshot calls but roll_back, which give results.
     */
    void (*remember)(berth_call *call, const char *key, const char *text);

    /* BERTH_DONE if the program exited, whatever its status; killed at the deadline. */
    berth_status (*run)(berth_call *call, const struct berth_command *command,
                        struct berth_output *output);
    /* As run_helper with BERTH_READY_MOUNT, but the program must end by itself once unmounted. */
    berth_status (*start_helper)(berth_call *call, const struct berth_command *command,
                                 const char *target);

    /* Idempotent: mount never stacks, and unmount is done where nothing is mounted. */
    berth_status (*mount)(berth_call *call, const char *source, const char *target,
                          const char *type, const char *options);
    berth_status (*unmount)(berth_call *call, const char *target, uint32_t flags);
    berth_status (*is_mounted)(berth_call *call, const char *target, uint32_t *mounted);

    /*
     * Opens a folder that holds provisioned volumes; NULL is the driver's own, in the state
     * folder. It is marked at first use, and is an error once it has lost the mark. The
     * descriptor belongs to the call.
     */
    berth_status (*open_pool)(berth_call *call, const char *pool, int32_t *fd, const char **path);
    /* Neither follows a link or enters a mount. empty_tree refuses system folders. */
    berth_status (*empty_tree)(berth_call *call, int32_t folder);
    berth_status (*remove_tree)(berth_call *call, int32_t parent, const char *name);

    /* The driver's own records, on disk when write_record returns. NULL text is no record. */
    berth_status (*read_record)(berth_call *call, const char *key, const char **text);
    berth_status (*write_record)(berth_call *call, const char *key, const char *text);
    /* Holds the driver's lock of that name, across threads and processes, until the call ends. */
    berth_status (*lock)(berth_call *call, const char *name);

    /* Asks Berth to look at the volume again, and to skip its back-off. For any thread. */
    void (*reconcile)(const char *volume);

    /*
     * A host that calls the snapshot callbacks has these two. Elsewhere, ask BERTH_HAS for the
     * second: where pointers have 32 bits, the first may lie in an earlier table's padding.
     *
     * copy takes a file or block device to an empty file that is open to read and write, or a
     * folder's tree to an empty folder, by reflink where it can. It keeps holes, and all that a
     * tree has; follows no link; enters no mount; reports progress; and stops when the call is
     * cancelled. After a failure, which is BERTH_UNCERTAIN, the target holds a part of the copy.
     */
    berth_status (*copy)(berth_call *call, int32_t source, int32_t target, uint32_t flags);
    /* Fills in the estimate for a copy of `source` into `folder`, and changes neither. */
    berth_status (*estimate_copy)(berth_call *call, int32_t source, int32_t folder,
                                  struct berth_estimate *estimate);

    /* Maps; a host that accepts BERTH_MAP has these four. A map that is absent is empty. */
    const berth_values *(*map)(const berth_values *values, const char *key);
    /* Lists the keys of any values, and then gives NULL. */
    const char *(*key)(const berth_values *values, uint32_t index);
    /* Adds `name` and `text` to the map that is the result `key`. */
    void (*set_entry)(berth_call *call, const char *key, const char *name, const char *text);
    /* As secret, for a file of KEY=VALUE lines or one JSON object. Every value is a secret. */
    berth_status (*secret_map)(berth_call *call, const berth_values *values, const char *key,
                               const berth_values **secrets);

    /*
     * An earlier Berth lacks these two; ask BERTH_HAS for the second.
     *
     * run_helper starts the volume's helper of that name, unless it runs, and waits until it is
     * ready. If it ends by itself, the volume is stale. Berth stops it once the step that started
     * it is undone: after tear_down, close_device or detach; any other callback's, as that returns.
     */
    berth_status (*run_helper)(berth_call *call, const struct berth_helper *helper);
    /* Stops it sooner, and removes its log. Its mount goes first, and must not be busy. */
    berth_status (*stop_helper)(berth_call *call, const char *name);
};

/* ---- The entry point ----------------------------------------------------------------------- */

typedef const struct berth_driver *(*berth_driver_entry)(const struct berth_host *host);

#ifndef BERTH_HOST
/* The host's table, from the moment the driver is loaded. */
extern __attribute__((__visibility__("hidden"))) const struct berth_host *berth;

BERTH_LINKAGE __attribute__((__visibility__("default"))) const struct berth_driver *
berth_driver_v1(const struct berth_host *host);

/* Write this once, with no semicolon, after the driver's table. */
#define BERTH_DRIVER(table)                                                                        \
    const struct berth_host *berth;                                                                \
    BERTH_LINKAGE const struct berth_driver *berth_driver_v1(const struct berth_host *host)        \
    {                                                                                              \
        berth = host;                                                                              \
        return &(table);                                                                           \
    }
#endif

#ifdef __cplusplus
}
#endif

#endif
