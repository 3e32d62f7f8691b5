/* SPDX-License-Identifier: MIT */
#include "plugin/driver.h"

#include "model/spec.h"
#include "model/text.h"
#include "plugin/host.h"
#include "plugin/params.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>

void driver_free(Driver *driver)
{
    if (driver == NULL)
        return;
    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++)
        params_clear(&driver->params[set]);
    g_mutex_clear(&driver->start_lock);
    g_mutex_clear(&driver->call_lock);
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
    return true;
}

Driver *driver_load(const char *file, GError **error)
{
    const struct berth_driver *given = open_table(file, error);

    if (given == NULL)
        return NULL;

    g_autoptr(Driver) driver = g_new0(Driver, 1);
    const struct berth_driver *table = &driver->table;
    driver->file = g_strdup(file);
    g_mutex_init(&driver->start_lock);
    g_mutex_init(&driver->call_lock);
    COPY_TABLE(&driver->table, given);
    if (table->access == 0)
        driver->table.access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD;
    if (!check_table(table, error) ||
        !params_declare(&driver->params[PARAMS_SETTINGS], table->settings, error) ||
        !params_declare(&driver->params[PARAMS_CLASS], table->class_params, error) ||
        !params_declare(&driver->params[PARAMS_VOLUME], table->volume_params, error))
        return NULL;
    return g_steal_pointer(&driver);
}

bool driver_serves(const Driver *driver, const char *type)
{
    return driver->table.types != NULL ? name_index(driver->table.types, type) >= 0
                                       : strcmp(driver->table.name, type) == 0;
}

uint32_t driver_traits(const Driver *driver)
{
    const struct berth_driver *table = &driver->table;
    bool enforces = table->new_mounter == NULL || (table->flags & BERTH_DRIVER_ENFORCES_SIZE) != 0;

    return (table->new_attacher != NULL ? TRAIT_ATTACHER : 0U) |
           (table->new_mounter != NULL ? TRAIT_MOUNTER : 0U) |
           (table->provision != NULL ? TRAIT_PROVISION : 0U) |
           (table->delete_volume != NULL ? TRAIT_DELETE : 0U) |
           (table->recycle != NULL ? TRAIT_RECYCLE : 0U) |
           (table->expand != NULL ? TRAIT_EXPAND : 0U) |
           ((table->flags & BERTH_DRIVER_NETWORK) != 0 ? TRAIT_NETWORK : 0U) |
           (enforces ? TRAIT_ENFORCES_SIZE : 0U);
}
