/* SPDX-License-Identifier: MIT */
/* Loads a driver's file and checks its table; and converts what it declares to and from JSON. */
#include "plugin/driver.h"

#include "base/each.h"
#include "base/text.h"
#include "plugin/host.h"
#include "plugin/operations.h"
#include "plugin/params.h"
#include "plugin/symbols.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>

void driver_free(Driver *driver)
{
    if (driver == NULL)
        return;
    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++)
        params_clear(&driver->params[set]);
    driver_free(driver->loaded);
    json_decref(driver->description);
    g_strfreev(driver->types);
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

Driver *driver_load(const char *file, GError **error)
{
    const struct berth_driver *given = open_table(file, error);

    if (given == NULL)
        return NULL;

    g_autoptr(Driver) driver = g_new0(Driver, 1);
    const struct berth_driver *table = &driver->table;
    driver->file = g_strdup(file);
    COPY_TABLE(&driver->table, given);
    driver->traits = traits_of(table);
    driver->validates = table->can_support != NULL || table->volume_id != NULL;
    driver->has_notify = table->notify != NULL;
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

/* clang-format off */
#define PARAM_MEMBERS(X, j, s) \
    X(j, s, number, type) X(j, s, number, flags) X(j, s, text, name) X(j, s, text, fallback) \
    X(j, s, text, help) X(j, s, text, choices)
#define DRIVER_MEMBERS(X, j, s) \
    X(j, s, text, table.name) X(j, s, text, table.version) X(j, s, text, table.summary) \
    X(j, s, number, table.threads) X(j, s, number, table.flags) X(j, s, number, table.access) \
    X(j, s, number, traits) X(j, s, flag, validates) X(j, s, flag, has_notify)
/* clang-format on */

static json_t *describe_params(const Params *params)
{
    json_t *list = json_array();

    FOR_EACH(const struct berth_param, param, params->declared) {
        json_t *json = json_object();

        PARAM_MEMBERS(PUT_MEMBER, json, param);
        push_json(list, json);
    }
    return list;
}

json_t *driver_describe(const Driver *driver)
{
    json_t *json = json_object();
    json_t *sets = json_array();

    DRIVER_MEMBERS(PUT_MEMBER, json, driver);
    if (driver->table.types != NULL)
        put_json(json, "types", strv_to_json(driver->table.types));
    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++)
        push_json(sets, describe_params(&driver->params[set]));
    put_json(json, "params", sets);
    return json;
}

static bool read_params(Params *params, const json_t *list, GError **error)
{
    g_autofree struct berth_param *declared = g_new0(struct berth_param, json_array_size(list) + 1);

    for (size_t i = 0; i < json_array_size(list); i++) {
        declared[i].size = sizeof *declared;
        PARAM_MEMBERS(GET_MEMBER, json_array_get(list, i), &declared[i]);
    }
    return params_declare(params, declared, error);
}

Driver *driver_from_description(const char *file, json_t *description, GError **error)
{
    g_autoptr(Driver) driver = g_new0(Driver, 1);
    const json_t *types = json_object_get(description, "types");

    driver->file = g_strdup(file);
    driver->description = json_incref(description);
    driver->types = types != NULL ? json_to_strv(types) : NULL;
    driver->table.size = sizeof driver->table;
    driver->table.types = (const char *const *)driver->types;
    DRIVER_MEMBERS(GET_MEMBER, description, driver);
    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++) {
        const json_t *list = json_array_get(json_object_get(description, "params"), set);

        if (!read_params(&driver->params[set], list, error))
            return NULL;
    }
    return g_steal_pointer(&driver);
}
