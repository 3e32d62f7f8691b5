/* SPDX-License-Identifier: MIT */
/*
 * A driver for folders on a file server. It defines `protocol`, which has all that is particular
 * to it, and puts REMOTE_DRIVER in its table. Every call then has a process of its own.
 */
#pragma once

#include "../callbacks.h"

#include <stdbool.h>

typedef enum Purpose {
    PURPOSE_VOLUME, /* for the workloads */
    PURPOSE_VISIT,  /* writable, for the length of one call */
} Purpose;

/* What a complaint of the mount program means. A list of them ends with one whose `words` are NULL.
 */
typedef struct Cause {
    const char *words;
    berth_status status;
    const char *meaning;
} Cause;

typedef struct Protocol {
    const char *noun;     /* for what a server offers: "export" */
    const char *path_key; /* the param with the path on the server */
    /* These end in NULL: the params that a class hands on, and those that say whose path it is. */
    const char *const *inherited_keys;
    const char *const *server_keys;
    const char *packages; /* that have the mount program */
    const Cause *causes;  /* the most telling first */
    bool has_owners;      /* if not, they are set by mount options */
    bool squashes_root;   /* so that a sound server may refuse it even a look */

    /* The path on the server, as "/" or "/a/b". */
    const char *(*path_of)(berth_call *call, const struct berth_volume *volume);
    /* What the mount table calls that path. */
    const char *(*source_of)(berth_call *call, const struct berth_volume *volume, const char *path);
    /* The name of the folder for a volume; if NULL, it is the volume's own. */
    const char *(*folder_name)(berth_call *call, const char *name);
    /* Mounts the source, through remote_run_mount. */
    berth_status (*mount)(berth_call *call, const struct berth_volume *volume, const char *source,
                          const char *target, Purpose purpose);
} Protocol;

extern const Protocol protocol;

/* Fails unless the param `server` is a host name or an address. `rest` says where a path goes. */
berth_status remote_check_server(berth_call *call, const struct berth_volume *volume,
                                 const char *rest);

/* The server, without the brackets that an IPv6 address may be written in. */
const char *remote_host(berth_call *call, const struct berth_volume *volume);

/* Runs the mount program, whose `arguments` have the source first, and explains its failure. */
berth_status remote_run_mount(berth_call *call, const struct berth_volume *volume,
                              struct berth_command command);

/* <berth/driver.h> has their contracts. */
berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                         const struct berth_mounter **mounter);
berth_status check_health(berth_call *call, const struct berth_request *request);
berth_status provision(berth_call *call, const struct berth_request *request);
berth_status delete_volume(berth_call *call, const struct berth_request *request);
berth_status recycle(berth_call *call, const struct berth_request *request);
berth_status pool_usage(berth_call *call, const struct berth_request *request,
                        struct berth_pool *pool);

#define REMOTE_SETTINGS                                                                            \
    BERTH_PARAM("mount_timeout", BERTH_DURATION, 0, "30s", "how long one try to mount may take"),  \
        BERTH_RECYCLE_SETTINGS("300s")

#define REMOTE_DRIVER                                                                              \
    .threads = BERTH_THREADS_PROCESS,                                                              \
    .access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD | BERTH_MANY_READERS | BERTH_MANY_NODES,         \
    .new_mounter = new_mounter, .provision = provision, .delete_volume = delete_volume,            \
    .recycle = recycle, .check_health = check_health, .pool_usage = pool_usage, SNAPSHOT_CALLBACKS
