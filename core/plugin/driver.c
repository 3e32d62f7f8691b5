/* SPDX-License-Identifier: MIT */
/* Loads a driver's file and checks its table. */
#include "plugin/driver.h"

#include "base/text.h"
#include "plugin/host.h"
#include "plugin/isolation.h"
#include "plugin/operations.h"
#include "plugin/params.h"
#include "plugin/process.h"
#include "plugin/symbols.h"
#include "plugin/wire/description.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>

void driver_stop(Driver *driver)
{
    if (driver->owns_isolation)
        g_clear_pointer(&driver->isolation, isolation_free);
    driver->owns_isolation = false;
}

void driver_free(Driver *driver)
{
    if (driver == NULL)
        return;
    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++)
        params_clear(&driver->params[set]);
    driver_stop(driver);
    driver_free(driver->loaded);
    json_decref(driver->description);
    g_clear_pointer(&driver->arena, g_ptr_array_unref);
    g_free(driver->file);
    g_free(driver);
}

static const struct berth_driver *open_table(const char *file, GError **error)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

    if (library == NULL) {
        error_set(error, REASON_INVALID, "it cannot be loaded: %s", dlerror());
        return NULL;
    }
    if (!symbols_prefer_own(library, error))
        return NULL;

    berth_driver_entry entry = (berth_driver_entry)dlsym(library, "berth_driver_v1");
    const struct berth_driver *table = entry != NULL ? entry(&host_table) : NULL;
    if (entry == NULL && dlsym(library, "berth_driver_v2") != NULL)
        error_set(error, REASON_UNSUPPORTED, "it needs version 2 of the driver interface, not 1");
    else if (entry == NULL)
        error_set(error, REASON_INVALID, "it is not a Berth driver: it has no berth_driver_v1");
    else if (table == NULL)
        error_set(error, REASON_INVALID, "its berth_driver_v1 gave no table");
    return table;
}

static bool check_table(const struct berth_driver *table, GError **error)
{
    uint64_t unknown = table->features & ~host_table.features;

    if (unknown != 0)
        return error_set(error, REASON_UNSUPPORTED,
                         "it needs a newer Berth: features 0x%" PRIx64 " are unknown", unknown);
    if (table->name == NULL || !name_is_valid(table->name))
        return error_set(error, REASON_INVALID, "its table has no valid name");
    if (table->threads > BERTH_THREADS_PROCESS)
        return error_set(error, REASON_UNSUPPORTED, "its thread model is unknown");
    if (table->new_mounter == NULL && table->new_attacher == NULL)
        return error_set(error, REASON_INVALID, "it has neither a mounter nor an attacher");
    if ((table->create_snapshot == NULL) != (table->delete_snapshot == NULL))
        return error_set(error, REASON_INVALID,
                         "it must have both create_snapshot and delete_snapshot, or neither");
    if (table->clone_snapshot != NULL && table->delete_volume == NULL)
        return error_set(error, REASON_INVALID, "it has clone_snapshot, but no delete_volume");
    return true;
}

static uint32_t traits_of(const struct berth_driver *table)
{
    bool enforces = table->new_mounter == NULL || (table->flags & BERTH_DRIVER_ENFORCES_SIZE) != 0;

    return (table->new_attacher != NULL ? TRAIT_ATTACHER : 0U) |
           (table->new_mounter != NULL ? TRAIT_MOUNTER : 0U) | driver_operation_traits(table) |
           ((table->flags & BERTH_DRIVER_NETWORK) != 0 ? TRAIT_NETWORK : 0U) |
           ((table->flags & BERTH_DRIVER_EPHEMERAL) != 0 ? TRAIT_EPHEMERAL : 0U) |
           (enforces ? TRAIT_ENFORCES_SIZE : 0U);
}

Driver *driver_from_table(const char *file, const struct berth_driver *given, GError **error)
{
    g_autoptr(Driver) driver = g_new0(Driver, 1);
    const struct berth_driver *table = &driver->table;
    driver->file = g_strdup(file);
    COPY_TABLE(&driver->table, given);
    driver->traits = traits_of(table);
    if (table->access == 0)
        driver->table.access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD;
    if (!check_table(table, error) ||
        !params_declare(&driver->params[PARAMS_SETTINGS], table->settings, error) ||
        !params_declare(&driver->params[PARAMS_CLASS], table->class_params, error) ||
        !params_declare(&driver->params[PARAMS_VOLUME], table->volume_params, error))
        return NULL;
    return g_steal_pointer(&driver);
}

Driver *driver_start(const char *file, int64_t limit_ms, GError **error)
{
    g_autoptr(json_t) description = NULL;
    Isolation *isolation = isolation_try(file, limit_ms, &description, error);
    Driver *driver = isolation != NULL ? description_read(file, description, error) : NULL;

    if (driver == NULL) {
        isolation_free(isolation);
        return NULL;
    }
    driver->isolation = isolation;
    driver->owns_isolation = true;
    return driver;
}

Driver *driver_load(const char *file, GError **error)
{
    if (driver_is_program(file))
        return driver_start(file, LOAD_SLOW_MS, error);

    const struct berth_driver *table = open_table(file, error);
    return table != NULL ? driver_from_table(file, table, error) : NULL;
}

bool driver_is_loaded(Driver *driver)
{
    LOCK_SCOPE(&driver->start_lock);

    return driver->description == NULL || driver->loaded != NULL;
}

bool driver_serves(const Driver *driver, const char *type)
{
    return driver->table.types != NULL ? name_index(driver->table.types, type) >= 0
                                       : strcmp(driver->table.name, type) == 0;
}
