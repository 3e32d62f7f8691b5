/* SPDX-License-Identifier: MIT */
/* The table of "faulty", and the faults in the callbacks that only look. */
#include "faulty.h"

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    (void)volume;
    if (has(CRASHES_CHECKING))
        abort();
    if (has(VALIDATES_BY_FILE) && access("/etc/passwd", R_OK) < 0)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "the tools are not installed");
    return BERTH_DONE;
}

static berth_status volume_id(berth_call *call, const struct berth_volume *volume)
{
    berth->set_text(call, BERTH_KEY_ID, has(SHARES_ID) ? "same" : volume->name);
    return BERTH_DONE;
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    (void)request;
    if (has(PONDERS))
        (void)sleep(11); /* a signal would only make the test fail */
    if (has(FEIGNS_ILLNESS))
        berth->health(call, BERTH_MISSING, "it looked in the wrong place");
    return BERTH_DONE;
}

static berth_status usage(berth_call *call, const struct berth_request *request,
                          struct berth_usage *figures)
{
    (void)call;
    (void)request;
    figures->capacity = 1000;
    figures->available = has(MISCOUNTS) ? 2000 : 1000;
    return BERTH_DONE;
}

static berth_status pool_usage(berth_call *call, const struct berth_request *request,
                               struct berth_pool *pool)
{
    (void)pool;
    berth->set_text(call, BERTH_KEY_POOL,
                    has(NAMES_TWO_POOLS) && path_of(request) ? "other" : "pool");
    return has(POOL_STAYS_MOUNTED)
               ? shell(call, "mkdir -p $1; mount -t tmpfs pool $1", request->target, "")
               : BERTH_DONE;
}

static berth_status estimate_snapshot(berth_call *call, const struct berth_request *request,
                                      struct berth_estimate *estimate)
{
    (void)estimate;
    return has(ESTIMATE_TAKES) ? create_snapshot(call, request) : BERTH_DONE;
}

static void notify(berth_call *call, const struct berth_event *event)
{
    (void)call;
    if (has(KNOWS_ALL_EVENTS) && event->type > BERTH_EVENT_DOWN)
        abort();
}

static const struct berth_param settings[] = {
    BERTH_PARAM("key_file", BERTH_SECRET_FILE, 0, NULL, "a password that nothing needs"),
    BERTH_PARAMS_END,
};

static struct berth_param volume_params[] = {
    BERTH_PARAM("pool", BERTH_PATH, 0, NULL, "where it was made"),
    BERTH_PARAM("path", BERTH_PATH, BERTH_REQUIRED | BERTH_SOURCE, NULL, "the folder"),
    BERTH_PARAMS_END,
};

static struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .flags = BERTH_DRIVER_MOUNT_OPTIONS | BERTH_DRIVER_NETWORK,
    .name = "faulty",
    .version = "1",
    .settings = settings,
    .volume_params = volume_params,
    .can_support = can_support,
    .volume_id = volume_id,
    .new_mounter = new_mounter,
    .provision = provision,
    .delete_volume = delete_volume,
    .recycle = recycle,
    .expand = expand,
    .node_info = node_info,
    .usage = usage,
    .check_health = check_health,
    .notify = notify,
    .pool_usage = pool_usage,
    .modify = modify,
};

static bool has_part(const char *name)
{
    const char *parts = getenv("PARTS");

    return parts != NULL && strstr(parts, name) != NULL;
}

/* TAKES_TURNS and FORKS are no faults. The first is as RACES, but says that it is serial. */
__attribute__((constructor)) static void load(void)
{
    if (has(CRASHES_LOADING))
        abort();
    if (has(TAKES_TURNS) || has(FORKS))
        driver.threads = has(FORKS) ? BERTH_THREADS_PROCESS : BERTH_THREADS_SERIAL;
    if (has(HAS_NO_LIMIT))
        driver.flags |= BERTH_DRIVER_ENFORCES_SIZE;
    if (has(POOL_IS_SOURCE))
        volume_params[0].flags = BERTH_SOURCE;
    if (has_part("attacher"))
        driver.new_attacher = new_attacher;
    if (has_part("snapshots")) {
        driver.estimate_snapshot = estimate_snapshot;
        driver.create_snapshot = create_snapshot;
        driver.delete_snapshot = delete_snapshot;
        driver.clone_snapshot = clone_snapshot;
        driver.roll_back = roll_back;
        driver.set_alias = set_alias;
    }
}

BERTH_DRIVER(driver)
