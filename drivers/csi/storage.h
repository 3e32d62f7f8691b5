/* SPDX-License-Identifier: MIT */
/* Makes, changes and deletes a plugin's volumes. */
#pragma once

#include "plugin.h"

/* What to make. A snapshot or a volume to copy may be given by its id. */
typedef struct Order {
    const char *name;
    uint64_t bytes; /* 0 leaves the size to the plugin */
    const char *from_snapshot, *from_volume;
} Order;

/* Calls CreateVolume. The volume has an id, and lasts until the plugin's next call. */
berth_status storage_create(Plugin *plugin, const Order *order, const Csi__V1__Volume **volume);

/* As storage_create, but it adopts a volume of that name, and gives the results of provision. */
berth_status storage_provide(Plugin *plugin, const Order *order);

/* Whether the plugin says that it has filled the volume from what the order names. */
bool storage_is_copy(const Csi__V1__Volume *volume, const Order *order);

/* Calls DeleteVolume. A volume that is not there is no error. */
berth_status storage_delete(Plugin *plugin, const char *id);

/* <berth/driver.h> has their contracts. */
berth_status provision(berth_call *call, const struct berth_request *request);
berth_status delete_volume(berth_call *call, const struct berth_request *request);
berth_status expand(berth_call *call, const struct berth_request *request);
berth_status modify(berth_call *call, const struct berth_request *request);
berth_status pool_usage(berth_call *call, const struct berth_request *request,
                        struct berth_pool *pool);
