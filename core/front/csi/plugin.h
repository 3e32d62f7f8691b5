/* SPDX-License-Identifier: MIT */
/*
 * berth-csi turns CSI's calls into requests to berthd, which has all the state. A volume is a
 * claim, and publishing it is the `mount` command. docs/kubernetes.md has the whole mapping.
 */
#pragma once

#include "api/client.h"
#include "grpc/csi.pb-c.h"
#include "grpc/server.h"

/* The settings. They never change, so every thread may read them. */
typedef struct Plugin {
    const char *name;
    const char *node_id;
    char *topology_key, *topology_value;
    bool controller_expands; /* if not, only the node's call grows a volume */
    const char *run_dir;     /* berthd's */
    int stop_fd;             /* readable once the program is to end */
} Plugin;

static inline const Plugin *plugin_of(const GrpcCall *call)
{
    return grpc_context(call);
}

/* identity.c has the first two, and the others have a file each. */
extern const GrpcMethod identity_methods[], registration_methods[];
extern const GrpcMethod controller_methods[], node_methods[];

/* The methods that have files of their own. */
typedef bool Method(GrpcCall *call);
Method create_volume, delete_volume;                     /* provision.c */
Method controller_expand_volume, node_expand_volume;     /* expand.c */
Method create_snapshot, delete_snapshot, list_snapshots; /* snapshots.c */
Method publish_volume, unpublish_volume;                 /* publish.c */
