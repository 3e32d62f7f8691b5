/* SPDX-License-Identifier: MIT */
/* Has the plugin stage and publish a volume on this node: as a filesystem, or as a device. */
#pragma once

#include "plugin.h"

/* The facts that name the plugin's two paths, while the volume is up. */
#define FACT_PUBLISHED "target_path"
#define FACT_STAGED "staging_target_path" /* only if the plugin stages */

/* A filesystem is published at Berth's target. All else is in the volume's scratch folder. */
typedef struct Paths {
    const char *scratch, *staged, *published;
} Paths;

Paths node_paths(berth_call *call, const struct berth_request *request);

/* node.c: these call NodeStageVolume and NodePublishVolume, and undo them. */
berth_status node_publish(Plugin *plugin, const berth_values *facts, const Paths *paths);
berth_status node_unpublish(Plugin *plugin, const Paths *paths);

/* Removes an empty folder or a file, if there is one. */
berth_status node_remove(const Plugin *plugin, const char *path);

/* <berth/driver.h> has the contracts of the rest. */
berth_status refresh_device(const struct berth_attacher *self, berth_call *call,
                            const struct berth_request *request);

/* filesystem.c */
berth_status set_up(const struct berth_mounter *self, berth_call *call,
                    const struct berth_request *request);
berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                       const struct berth_request *request);

/* device.c */
berth_status open_device(const struct berth_attacher *self, berth_call *call,
                         const struct berth_request *request);
berth_status close_device(const struct berth_attacher *self, berth_call *call,
                          const struct berth_request *request);

/* health.c */
berth_status check_health(berth_call *call, const struct berth_request *request);
berth_status usage(berth_call *call, const struct berth_request *request,
                   struct berth_usage *figures);
