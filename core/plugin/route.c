/* SPDX-License-Identifier: MIT */
/* Where a call runs: here, in a process for that one call, or in the driver's isolated process. */
#include "plugin/guard.h"
#include "plugin/isolation.h"
#include "plugin/process.h"
#include "plugin/results.h"

/* A driver is loaded only at its first call in this process, so an isolated one never is. */
static Driver *load_here(Driver *driver, GError **error)
{
    LOCK_SCOPE(&driver->start_lock);

    if (driver->loaded == NULL) {
        /* The file may have been replaced since it was described. */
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

static bool run_isolated(Call *call)
{
    Isolation *isolation = call->driver->isolation;

    /* A tree walk must yield to real work, so it gets a process that can be killed on its own. */
    if (call->walk)
        return process_run_call(call);
    if (isolation_call(isolation, call))
        return true;
    if (!driver_operation(call->operation)->pure || call->outcome == OUTCOME_FAILED)
        return false;
    /* Validate in a new child, so that a configuration is not refused while the process is down. */
    call_clear(call);
    return process_run_call(call);
}

static bool route(Call *call)
{
    const Driver *driver = call->driver;
    bool per_call = driver->table.threads == BERTH_THREADS_PROCESS;
    bool isolated = driver->isolation != NULL && isolation_is_on(driver->isolation);
    const DriverOperationInfo *row = driver_operation(call->operation);

    if (row->notification) {
        if (per_call || !driver->has_notify)
            return true;
        if (driver->isolation != NULL)
            isolation_notify(driver->isolation, call);
        return isolated || run_in_process(call);
    }
    if (row->pure && !driver->validates) {
        call->results = json_object();
        return true;
    }
    if (isolated)
        return run_isolated(call);
    return per_call && !row->pure ? process_run_call(call) : run_in_process(call);
}

bool call_run(Call *call)
{
    return route(call) && results_check(call);
}
