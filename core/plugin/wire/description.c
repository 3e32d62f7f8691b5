/* SPDX-License-Identifier: MIT */
#include "plugin/wire/description.h"

#include "base/each.h"
#include "plugin/wire/callbacks.h"
#include "plugin/wire/proxy.h"
#include "plugin/wire/structs.h"

static const char *const param_keys[PARAM_SET_COUNT] = {[PARAMS_SETTINGS] = "settings",
                                                        [PARAMS_CLASS] = "class_params",
                                                        [PARAMS_VOLUME] = "volume_params"};

/* What a description has besides the members of the table. */
typedef struct Preamble {
    uint64_t protocol;
    const char *const *callbacks, *const *features;
} Preamble;

static const Member preamble_members[] = {
    MEMBER(Preamble, protocol, MEMBER_NUMBER, .required = true),
    MEMBER(Preamble, callbacks, MEMBER_TEXTS, .required = true),
    MEMBER(Preamble, features, MEMBER_TEXTS),
    {0},
};

static json_t *write_params(const Params *params)
{
    json_t *list = json_array();

    FOR_EACH(const struct berth_param, param, params->declared) {
        json_t *object = json_object();

        layout_write(param_layout.members, param, object);
        push_json(list, object);
    }
    return list;
}

json_t *description_write(const Driver *driver)
{
    const struct berth_driver *table = &driver->table;
    json_t *description = json_with("status", text_to_json("done"));
    json_t *callbacks = json_array();

    put_number(description, "protocol", WIRE_VERSION);
    layout_write(driver_layout.members, table, description);
    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++)
        put_json(description, param_keys[set], write_params(&driver->params[set]));
    callbacks_list(OWNER_IS_DRIVER, table, callbacks);
    if (table->new_mounter != NULL)
        push_json(callbacks, text_to_json("new_mounter"));
    if (table->new_attacher != NULL)
        push_json(callbacks, text_to_json("new_attacher"));
    if (table->notify != NULL)
        push_json(callbacks, text_to_json("notify"));
    put_json(description, "callbacks", callbacks);
    return description;
}

static bool read_params(const json_t *description, ParamSet set, const struct berth_param **params,
                        GPtrArray *arena, GError **error)
{
    const json_t *list = json_object_get(description, param_keys[set]);
    struct berth_param *param = g_new0(struct berth_param, json_array_size(list) + 1);

    g_ptr_array_add(arena, param);
    *params = param;
    if (list != NULL && !json_is_null(list) && !json_is_array(list))
        return layout_mismatch(param_keys[set], "a list", list, error);
    FOR_EACH_JSON(object, list) {
        param->size = sizeof *param;
        if (!layout_read(param_layout.members, object, param++, arena, error))
            return error_prefix(error, "in %s, ", param_keys[set]);
    }
    return true;
}

static bool check_preamble(const json_t *description, GPtrArray *arena, GError **error)
{
    const char *message = get_text(description, "message");
    Preamble preamble = {0};

    if (g_strcmp0(get_text(description, "status"), "done") != 0 && message != NULL)
        return error_set(error, REASON_INVALID, "it declines to run: %.400s", message);
    if (!layout_read(preamble_members, description, &preamble, arena, error))
        return error_prefix(error, "its description is wrong: ");
    if (preamble.protocol != WIRE_VERSION)
        return error_set(error, REASON_UNSUPPORTED,
                         "it needs version %" G_GUINT64_FORMAT " of the driver protocol, not %d",
                         preamble.protocol, WIRE_VERSION);
    return preamble.features == NULL || preamble.features[0] == NULL ||
           error_set(error, REASON_UNSUPPORTED,
                     "it needs a newer Berth: the feature \"%.80s\" is unknown",
                     preamble.features[0]);
}

static bool read_table(const json_t *description, struct berth_driver *table, GPtrArray *arena,
                       GError **error)
{
    return (layout_read(driver_layout.members, description, table, arena, error) &&
            layout_read(mounter_layout.members, description, &(struct berth_mounter){0}, arena,
                        error) &&
            read_params(description, PARAMS_SETTINGS, &table->settings, arena, error) &&
            read_params(description, PARAMS_CLASS, &table->class_params, arena, error) &&
            read_params(description, PARAMS_VOLUME, &table->volume_params, arena, error)) ||
           error_prefix(error, "its description is wrong: ");
}

Driver *description_read(const char *file, json_t *description, GError **error)
{
    g_autoptr(GPtrArray) arena = g_ptr_array_new_with_free_func(g_free);
    struct berth_driver table = {.size = sizeof table};

    if (!check_preamble(description, arena, error) ||
        !read_table(description, &table, arena, error))
        return NULL;
    if (driver_is_program(file) && table.threads == BERTH_THREADS_PROCESS) {
        error_set(error, REASON_UNSUPPORTED, "a program's \"threads\" are serial or parallel");
        return NULL;
    }
    proxy_install(&table, json_object_get(description, "callbacks"));

    Driver *driver = driver_from_table(file, &table, error);
    if (driver != NULL) {
        driver->description = json_incref(description);
        driver->arena = g_steal_pointer(&arena);
    }
    return driver;
}
