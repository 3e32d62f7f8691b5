/* SPDX-License-Identifier: MIT */
/* What the core can ask of a driver. Each operation is one row of the table in operations.c. */
#pragma once

#include "base/error.h"

#include <berth/driver.h>

/* The order means nothing, and the numbers are never stored. */
typedef enum DriverOperation {
    OP_CAN_SUPPORT,
    OP_VOLUME_ID,
    OP_NODE_INFO,
    OP_PROVISION,
    OP_ATTACH,
    OP_IS_ATTACHED,
    OP_OPEN,
    OP_FENCE,
    OP_SET_UP,
    OP_EXPAND,
    OP_REFRESH,
    OP_MODIFY,
    OP_MEASURE, /* health and usage; the host answers where the driver does not */
    OP_TEAR_DOWN,
    OP_CLOSE,
    OP_DETACH,
    OP_RECYCLE,
    OP_DELETE,
    OP_ESTIMATE_SNAPSHOT,
    OP_CREATE_SNAPSHOT,
    OP_FINISH_SNAPSHOT,
    OP_DELETE_SNAPSHOT,
    OP_CLONE_SNAPSHOT,
    OP_ROLL_BACK,
    OP_SET_ALIAS,
    OP_POOL_USAGE, /* of a class or a volume */
    OP_NOTIFY_UP,
    OP_NOTIFY_DOWN,
    OP_NOTIFY_RESET,
    DRIVER_OPERATION_COUNT
} DriverOperation;

/* One row of the table. */
typedef struct DriverOperationInfo {
    const char *name; /* the callback's, for messages */
    berth_status (*invoke)(berth_call *call, const struct berth_request *request);
    size_t callback; /* its offset in the driver or attacher, if `invoke` serves several rows */
    /* Checks the results of a call that was done. NULL if nothing reads them. */
    bool (*check)(const berth_call *call, GError **error);
    uint32_t trait;     /* the Trait of a driver that has the callback; or 0 */
    uint32_t event;     /* a notification's BERTH_EVENT_* */
    bool optional;      /* an attacher may lack it, and then it is done */
    bool pure;          /* it does no I/O, so it needs no init, no lock and no process of its own */
    bool notification;  /* it goes to notify, one at a time, and has no answer */
    bool on_controller; /* it is given the results of node_info */
    bool has_snapshot;  /* it needs the call's `snapshot` */
    bool gives_params;  /* its results become params, so they must be kept exactly */
    bool only_looks;    /* a dry run may make it, so open_pool creates and marks nothing */
} DriverOperationInfo;

/* The operation's row. It is a bug to ask for one that has none. */
const DriverOperationInfo *driver_operation(DriverOperation operation);

/* The traits that a driver has by its callbacks. */
uint32_t driver_operation_traits(const struct berth_driver *table);

/* measure.c: carries out OP_MEASURE, which sets the call's health, its message and the usage. */
berth_status measure_volume(berth_call *call, const struct berth_request *request);

/* snapshots.c: these carry out OP_ESTIMATE_SNAPSHOT and OP_FINISH_SNAPSHOT, for any driver. */
berth_status snapshot_estimate(berth_call *call, const struct berth_request *request);
berth_status snapshot_finish(berth_call *call, const struct berth_request *request);

/* The BERTH_SNAPSHOT_* that the driver's estimates start with. */
uint32_t snapshot_default_flags(const struct berth_driver *table);

/* pools.c: carries out OP_POOL_USAGE, which sets the call's `pool`. */
berth_status pool_usage(berth_call *call, const struct berth_request *request);
