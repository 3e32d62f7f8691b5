/* SPDX-License-Identifier: MIT */
/* Where a call runs: here, in a process for that one call, or in the driver's isolated process. */
#include "plugin/guard.h"
#include "plugin/isolation.h"
#include "plugin/process.h"
#include "plugin/registry.h"
#include "plugin/results.h"

/* A driver is loaded only at its first call in this process, so an isolated one never is. */
static Driver *load_here(Driver *driver, GError **error)
{
    LOCK_SCOPE(&driver->start_lock);

    if (driver->loaded == NULL) {
        /* A library that it needs may have changed since it was described. */
        g_autofree char *name = process_try_driver(driver->file, error);

        guard_watch(driver->table.name, driver->file);
        driver->loaded = name != NULL ? driver_load(driver->file, error) : NULL;
        g_prefix_error(error, "the driver %s: ", driver->file);
    }
    return driver->loaded;
}

static bool run_in_process(Call *call)
{
    Driver *described = call->driver;

    if (described->description == NULL)
        return call_run_here(call);
    if (described->shadowed)
        return process_run_call(call);

    Driver *loaded = load_here(described, &call->error);
    call->outcome = OUTCOME_TRY_AGAIN;
    if (loaded == NULL)
        return false;
    call->driver = loaded;
    guard_enter(described->table.name);
    bool done = call_run_here(call);
    guard_enter(NULL);
    call->driver = described;
    return done;
}

/* A described driver's callbacks are stubs, which reach its isolated process. */
static bool run_isolated(Call *call)
{
    if (call_run_here(call))
        return true;
    if (!driver_operation(call->operation)->pure || call->outcome == OUTCOME_FAILED)
        return false;
    /* Validate in a new child, so that a configuration is not refused while the process is down. */
    call_clear(call);
    return process_run_call(call);
}

static bool is_isolated(const Driver *driver)
{
    return driver->isolation != NULL && isolation_is_on(driver->isolation);
}

static bool has_own_process(const Call *call)
{
    return call->driver->table.threads == BERTH_THREADS_PROCESS &&
           (!driver_operation(call->operation)->pure || call->driver->shadowed);
}

/* Whether the call loads the driver's file, and so would run whatever is there by now. */
static bool loads_file(const Call *call)
{
    return has_own_process(call) || (!is_isolated(call->driver) && !driver_is_loaded(call->driver));
}

static bool route(Call *call)
{
    const DriverOperationInfo *row = driver_operation(call->operation);
    const struct berth_driver *table = &call->driver->table;

    if (row->notification && (table->threads == BERTH_THREADS_PROCESS || table->notify == NULL))
        return true;
    if (row->pure && table->can_support == NULL && table->volume_id == NULL) {
        call->results = json_object();
        return true;
    }
    if (loads_file(call) && !registry_follow_file(&call->driver, &call->error)) {
        call->outcome = OUTCOME_TRY_AGAIN;
        return error_prefix(&call->error, "the %s driver: ", table->name);
    }
    if (row->notification && call->driver->isolation != NULL)
        isolation_notify(call->driver->isolation, call);
    if (has_own_process(call))
        return process_run_call(call);
    if (is_isolated(call->driver))
        return row->notification || run_isolated(call);
    return run_in_process(call);
}

bool call_run(Call *call)
{
    return route(call) && results_check(call);
}
