/* SPDX-License-Identifier: MIT */
/* The table of driver operations, and the functions that reach each kind of callback. */
#include "plugin/operations.h"

#include "mount/point.h"
#include "plugin/results.h"

typedef berth_status (*DriverCallback)(berth_call *call, const struct berth_request *request);
typedef berth_status (*VolumeCallback)(berth_call *call, const struct berth_volume *volume);
typedef berth_status (*AttacherCallback)(const struct berth_attacher *self, berth_call *call,
                                         const struct berth_request *request);

/* The callback that a row names in a table. It may be NULL. */
#define CALLBACK(Type, table, row)                                                                 \
    (*(const Type *)(const void *)((const char *)(table) + (row)->callback))

static berth_status report_unsupported(Call *call)
{
    return call_refuse(call, BERTH_FAILED | BERTH_UNSUPPORTED, "its driver does not support that");
}

static berth_status invoke_driver(Call *call, const struct berth_request *request)
{
    DriverCallback callback =
        CALLBACK(DriverCallback, &call->driver->table, driver_operation(call->operation));

    return callback != NULL ? callback(call, request) : report_unsupported(call);
}

static berth_status invoke_validator(Call *call, const struct berth_request *request)
{
    VolumeCallback callback =
        CALLBACK(VolumeCallback, &call->driver->table, driver_operation(call->operation));

    return callback != NULL ? callback(call, request->volume) : BERTH_DONE;
}

static berth_status set_up(Call *call, const struct berth_mounter *mounter,
                           const struct berth_mounter *self, const struct berth_request *request)
{
    bool mounts = (mounter->attributes & BERTH_MOUNTER_EXISTING_PATH) == 0;
    GError *error = NULL;

    if (mounter->set_up == NULL)
        return call_refuse(call, BERTH_FAILED, "the driver's mounter has no set_up");
    if (mounts && !point_make(call->target, &error))
        return call_fail(call, BERTH_FAILED, error);

    berth_status status = mounter->set_up(self, call, request);
    /* A mount is recognised by its root's inode number, which FUSE sets only after a stat. */
    if (mounts && status == BERTH_DONE)
        (void)stat(call->target, &(struct stat){0}); /* on failure, the number stays as it is */
    return status;
}

static berth_status invoke_mounter(Call *call, const struct berth_request *request)
{
    const struct berth_mounter *self = NULL;
    struct berth_mounter mounter;

    if (call->driver->table.new_mounter == NULL)
        return report_unsupported(call);

    berth_status status = call->driver->table.new_mounter(call, request->volume, &self);
    if (status != BERTH_DONE)
        return status;
    if (self == NULL)
        return call_refuse(call, BERTH_FAILED, "the driver gave no mounter");
    COPY_TABLE(&mounter, self);
    call->attributes = mounter.attributes;
    call->nothing_to_undo = mounter.tear_down == NULL;
    if (call->operation == OP_SET_UP)
        status = set_up(call, &mounter, self, request);
    else if (call->operation == OP_TEAR_DOWN && mounter.tear_down != NULL)
        status = mounter.tear_down(self, call, request);
    if (mounter.destroy != NULL)
        mounter.destroy(self);
    return status;
}

static berth_status describe_node(Call *call, const struct berth_request *request)
{
    const struct berth_driver *table = &call->driver->table;

    if (table->identify_node != NULL)
        return table->identify_node(call, request);
    return table->node_info != NULL ? table->node_info(call) : BERTH_DONE;
}

static berth_status use_attacher(Call *call, const struct berth_attacher *attacher,
                                 const struct berth_attacher *self, struct berth_request request)
{
    const struct berth_driver *table = &call->driver->table;
    const DriverOperationInfo *row = driver_operation(call->operation);

    if (call->operation == OP_NODE_INFO) {
        if (attacher->attach == NULL && attacher->detach == NULL)
            return BERTH_DONE;
        call->attributes = ATTACHER_HAS_CALLS;
        return describe_node(call, &request);
    }

    AttacherCallback callback = CALLBACK(AttacherCallback, attacher, row);
    if (callback == NULL)
        return row->optional ? BERTH_DONE : report_unsupported(call);
    if (!row->on_controller || call->remote ||
        (table->node_info == NULL && table->identify_node == NULL))
        return callback(self, call, &request);

    /* Outside a cluster, node and controller are one, so node_info's results are added here. */
    g_autoptr(json_t) facts = json_object();
    berth_status status = describe_node(call, &request);
    put_all(facts, call->results);
    put_all(facts, call->facts);
    request.facts = (const berth_values *)facts;
    return status == BERTH_DONE ? callback(self, call, &request) : status;
}

static berth_status invoke_attacher(Call *call, const struct berth_request *request)
{
    const struct berth_attacher *self = NULL;
    struct berth_attacher attacher;

    if (call->driver->table.new_attacher == NULL)
        return report_unsupported(call);

    berth_status status = call->driver->table.new_attacher(call, request->volume, &self);
    if (status != BERTH_DONE)
        return status;
    if (self == NULL)
        return call_refuse(call, BERTH_FAILED, "the driver gave no attacher");
    COPY_TABLE(&attacher, self);
    status = use_attacher(call, &attacher, self, *request);
    if (attacher.destroy != NULL)
        attacher.destroy(self);
    return status;
}

static berth_status invoke_notify(Call *call, const struct berth_request *request)
{
    call_notify(call, driver_operation(call->operation)->event, request->volume->name);
    return BERTH_DONE;
}

/* The start of a row. _Generic makes it a compile error to name a callback of another type. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */
#define ROW(function, table, Type, member)                                                         \
    .name = #member, .invoke = (function),                                                         \
    .callback = _Generic(((struct table *)0)->member, Type                                         \
                         : offsetof(struct table, member))
/* NOLINTEND(bugprone-macro-parentheses) */
#define DRIVER(member) ROW(invoke_driver, berth_driver, DriverCallback, member)
#define VALIDATOR(member) ROW(invoke_validator, berth_driver, VolumeCallback, member), .pure = true
#define ATTACHER(member) ROW(invoke_attacher, berth_attacher, AttacherCallback, member)
#define NOTIFY(type) "notify", invoke_notify, .notification = true, .event = (type)

static const DriverOperationInfo operations[DRIVER_OPERATION_COUNT] = {
    [OP_CAN_SUPPORT] = {VALIDATOR(can_support)},
    [OP_VOLUME_ID] = {VALIDATOR(volume_id), .check = results_check_reserved},
    [OP_PROVISION] = {DRIVER(provision), .trait = TRAIT_PROVISION, .gives_params = true,
                      .check = results_check_volume},
    [OP_EXPAND] = {DRIVER(expand), .trait = TRAIT_EXPAND, .check = results_check_growth},
    [OP_MODIFY] = {DRIVER(modify), .trait = TRAIT_MODIFY},
    [OP_RECYCLE] = {DRIVER(recycle), .trait = TRAIT_RECYCLE},
    [OP_DELETE] = {DRIVER(delete_volume), .trait = TRAIT_DELETE},
    [OP_MEASURE] = {.name = "check_health or usage", .invoke = measure_volume},
    [OP_ESTIMATE_SNAPSHOT] = {"estimate_snapshot", snapshot_estimate, .has_snapshot = true},
    [OP_CREATE_SNAPSHOT] = {DRIVER(create_snapshot), .trait = TRAIT_SNAPSHOT, .has_snapshot = true,
                            .check = results_check_reserved},
    [OP_FINISH_SNAPSHOT] = {"finish_snapshot", snapshot_finish, .has_snapshot = true,
                            .check = results_check_reserved},
    [OP_DELETE_SNAPSHOT] = {DRIVER(delete_snapshot), .has_snapshot = true},
    [OP_CLONE_SNAPSHOT] = {DRIVER(clone_snapshot), .trait = TRAIT_CLONE, .has_snapshot = true,
                           .gives_params = true, .check = results_check_volume},
    [OP_ROLL_BACK] = {DRIVER(roll_back), .trait = TRAIT_ROLL_BACK, .has_snapshot = true,
                      .check = results_check_reserved},
    [OP_SET_ALIAS] = {DRIVER(set_alias), .trait = TRAIT_ALIAS},
    [OP_POOL_USAGE] = {"pool_usage", pool_usage, .only_looks = true, .check = results_check_pool},
    [OP_NODE_INFO] = {"node_info", invoke_attacher, .check = results_check_reserved},
    [OP_ATTACH] = {ATTACHER(attach), .optional = true, .on_controller = true,
                   .check = results_check_reserved},
    [OP_IS_ATTACHED] = {ATTACHER(is_attached), .on_controller = true},
    [OP_DETACH] = {ATTACHER(detach), .optional = true, .on_controller = true},
    [OP_OPEN] = {ATTACHER(open_device), .optional = true, .check = results_check_reserved},
    [OP_FENCE] = {ATTACHER(fence)},
    [OP_REFRESH] = {ATTACHER(refresh_device), .optional = true},
    [OP_CLOSE] = {ATTACHER(close_device), .optional = true},
    [OP_SET_UP] = {"set_up", invoke_mounter, .check = results_check_reserved},
    [OP_TEAR_DOWN] = {.name = "tear_down", .invoke = invoke_mounter},
    [OP_NOTIFY_UP] = {NOTIFY(BERTH_EVENT_UP)},
    [OP_NOTIFY_DOWN] = {NOTIFY(BERTH_EVENT_DOWN)},
    [OP_NOTIFY_RESET] = {NOTIFY(BERTH_EVENT_RESET)},
};

const DriverOperationInfo *driver_operation(DriverOperation operation)
{
    g_assert(operation < DRIVER_OPERATION_COUNT && operations[operation].invoke != NULL);
    return &operations[operation];
}

uint32_t driver_operation_traits(const struct berth_driver *table)
{
    uint32_t traits = table->pool_usage != NULL ? TRAIT_POOL : 0;

    for (const DriverOperationInfo *row = operations; row < operations + DRIVER_OPERATION_COUNT;
         row++) {
        if (row->trait != 0 && CALLBACK(DriverCallback, table, row) != NULL)
            traits |= row->trait;
    }
    return traits;
}
