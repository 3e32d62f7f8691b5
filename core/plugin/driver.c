/* SPDX-License-Identifier: MIT */
#include "plugin/driver.h"

#include "base/each.h"
#include "base/text.h"
#include "model/spec.h"
#include "plugin/host.h"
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
    g_free(driver->types);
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
    return true;
}

static uint32_t traits_of(const struct berth_driver *table)
{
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

static Driver *driver_new(const char *file)
{
    Driver *driver = g_new0(Driver, 1);

    driver->file = g_strdup(file);
    g_mutex_init(&driver->start_lock);
    g_mutex_init(&driver->call_lock);
    return driver;
}

Driver *driver_load(const char *file, GError **error)
{
    const struct berth_driver *given = open_table(file, error);

    if (given == NULL)
        return NULL;

    g_autoptr(Driver) driver = driver_new(file);
    const struct berth_driver *table = &driver->table;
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

uint32_t driver_traits(const Driver *driver)
{
    return driver->traits;
}

static json_t *describe_params(const Params *params)
{
    json_t *list = json_array();

    FOR_EACH(const struct berth_param, param, params->declared) {
        json_t *entry = json_object();

        put_number(entry, "type", param->type);
        put_number(entry, "flags", param->flags);
        put_text(entry, "name", param->name);
        put_text(entry, "fallback", param->fallback);
        put_text(entry, "help", param->help);
        put_text(entry, "choices", param->choices);
        push_json(list, entry);
    }
    return list;
}

json_t *driver_describe(const Driver *driver)
{
    const struct berth_driver *table = &driver->table;
    json_t *description = json_object();
    json_t *sets = json_array();

    put_text(description, "name", table->name);
    put_text(description, "version", table->version);
    put_text(description, "summary", table->summary);
    put_json(description, "types", table->types != NULL ? strv_to_json(table->types) : NULL);
    put_number(description, "threads", table->threads);
    put_number(description, "flags", table->flags);
    put_number(description, "access", table->access);
    put_number(description, "traits", driver->traits);
    put_flag(description, "judges", driver->validates);
    put_flag(description, "listens", driver->has_notify);
    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++)
        push_json(sets, describe_params(&driver->params[set]));
    put_json(description, "params", sets);
    return description;
}

static bool read_params(Params *params, const json_t *list, GError **error)
{
    g_autofree struct berth_param *declared = g_new0(struct berth_param, json_array_size(list) + 1);

    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);

        declared[i] = (struct berth_param){
            .size = sizeof *declared,
            .type = (uint32_t)get_number(entry, "type"),
            .flags = get_number(entry, "flags"),
            .name = get_text(entry, "name"),
            .fallback = get_text(entry, "fallback"),
            .help = get_text(entry, "help"),
            .choices = get_text(entry, "choices"),
        };
    }
    return params_declare(params, declared, error);
}

Driver *driver_from_description(const char *file, json_t *description, GError **error)
{
    g_autoptr(Driver) driver = driver_new(file);
    const json_t *types = json_object_get(description, "types");

    driver->description = json_incref(description);
    if (json_is_array(types))
        driver->types = g_new0(const char *, json_array_size(types) + 1);
    for (size_t i = 0; i < json_array_size(types); i++)
        driver->types[i] = json_string_value(json_array_get(types, i));
    driver->table = (struct berth_driver){
        .size = sizeof driver->table,
        .threads = (uint32_t)get_number(description, "threads"),
        .flags = get_number(description, "flags"),
        .access = get_number(description, "access"),
        .name = get_text(description, "name"),
        .version = get_text(description, "version"),
        .summary = get_text(description, "summary"),
        .types = driver->types,
    };
    driver->traits = (uint32_t)get_number(description, "traits");
    driver->validates = get_flag(description, "judges");
    driver->has_notify = get_flag(description, "listens");
    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++) {
        if (!read_params(&driver->params[set],
                         json_array_get(json_object_get(description, "params"), set), error))
            return NULL;
    }
    return g_steal_pointer(&driver);
}
