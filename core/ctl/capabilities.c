/* SPDX-License-Identifier: MIT */
#include "ctl/capabilities.h"

#include "base/each.h"
#include "ctl/show.h"
#include "ctl/table.h"
#include "model/spec.h"

static const struct {
    const char *key, *heading;
} param_sets[PARAM_SET_COUNT] = {
    [PARAMS_SETTINGS] = {"settings", "Settings"},
    [PARAMS_CLASS] = {"class_params", "Class params"},
    [PARAMS_VOLUME] = {"volume_params", "Volume params"},
};

/* `names` has one for each bit from the lowest, and ends in NULL. */
static json_t *bits_to_json(uint64_t bits, const char *const *names)
{
    json_t *set = json_array();

    for (; *names != NULL; names++, bits >>= 1U) {
        if ((bits & 1U) != 0)
            push_json(set, text_to_json(*names));
    }
    return set;
}

static json_t *callbacks_to_json(const struct berth_driver *table)
{
    const struct {
        const char *name;
        bool present;
    } callbacks[] = {
        {"mounter", table->new_mounter != NULL},
        {"attacher", table->new_attacher != NULL},
        {"provision", table->provision != NULL},
        {"delete", table->delete_volume != NULL},
        {"recycle", table->recycle != NULL},
        {"expand", table->expand != NULL},
        {"node-info", table->node_info != NULL || table->identify_node != NULL},
        {"usage", table->usage != NULL},
        {"health", table->check_health != NULL},
        {"notify", table->notify != NULL},
        {"snapshot", table->create_snapshot != NULL},
        {"clone", table->clone_snapshot != NULL},
        {"roll-back", table->roll_back != NULL},
        {"alias", table->set_alias != NULL},
        {"modify", table->modify != NULL},
        {"pool", table->pool_usage != NULL},
    };
    json_t *names = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(callbacks); i++) {
        if (callbacks[i].present)
            push_json(names, text_to_json(callbacks[i].name));
    }
    return names;
}

static json_t *param_to_json(const struct berth_param *param)
{
    static const char *const types[] = {"unknown", "text",        "number", "flag",
                                        "size",    "duration",    "path",   "list",
                                        "choice",  "secret-file", "map"};
    g_auto(GStrv) choices = param->choices != NULL ? g_strsplit(param->choices, "|", -1) : NULL;
    json_t *object = json_object();

    put_text(object, "name", param->name);
    put_text(object, "type", types[param->type < G_N_ELEMENTS(types) ? param->type : 0]);
    put_flag(object, "required", (param->flags & BERTH_REQUIRED) != 0);
    put_flag(object, "changeable", (param->flags & BERTH_CHANGEABLE) != 0);
    put_flag(object, "modifiable", (param->flags & BERTH_MODIFIABLE) != 0);
    put_text(object, "default", param->fallback);
    put_json(object, "choices",
             choices != NULL ? strv_to_json((const char *const *)choices) : NULL);
    put_text(object, "help", param->help);
    return object;
}

json_t *capabilities_to_json(const Driver *driver)
{
    static const char *const threads[] = {"serial", "parallel", "process"};
    static const char *const flags[] = {
        "ephemeral", "network", "mount-options", "enforces-size", "atomic-snapshots",
        "freezes",   "formats", "block",         "yields",        NULL};
    const struct berth_driver *table = &driver->table;
    const char *const own_type[] = {table->name, NULL};
    json_t *object = json_object();

    put_text(object, "name", table->name);
    put_text(object, "version", table->version);
    put_text(object, "summary", table->summary);
    put_text(object, "file", driver->file);
    put_json(object, "types", strv_to_json(table->types != NULL ? table->types : own_type));
    put_json(object, "capabilities", callbacks_to_json(table));
    put_json(object, "access", bits_to_json(table->access, access_names));
    put_json(object, "flags", bits_to_json(table->flags, flags));
    put_text(object, "threads", threads[table->threads]);
    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++) {
        json_t *params = json_array();

        FOR_EACH(const struct berth_param, param, driver->params[set].declared)
            push_json(params, param_to_json(param));
        put_json(object, param_sets[set].key, params);
    }
    return object;
}

static void print_params(const char *heading, const json_t *params)
{
    static const char *const titles[] = {"NAME", "TYPE", "DEFAULT", "HELP"};
    g_autoptr(Table) table = table_new(G_N_ELEMENTS(titles), "  ");

    if (json_array_size(params) == 0)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        table_add(table, TONE_HEADING, titles[i]);
    FOR_EACH_JSON(param, params) {
        const char *help = get_text(param, "help");
        g_autofree char *choices = show_value(param, "choices");

        table_add(table, TONE_PLAIN, get_text(param, "name"));
        table_add(table, TONE_PLAIN, get_text(param, "type"));
        table_add(table, TONE_PLAIN,
                  get_flag(param, "required") ? "(required)" : get_text(param, "default"));
        table_take(table, TONE_PLAIN,
                   g_strconcat(help != NULL ? help : "",
                               get_flag(param, "changeable") ? " (changeable)" : "",
                               get_flag(param, "modifiable") ? " (modifiable)" : "",
                               choices != NULL ? ": " : "", choices, NULL));
    }
    output_heading(heading);
    table_print(table);
}

void capabilities_print(const Invocation *invocation G_GNUC_UNUSED, json_t *result)
{
    static const char *const lines[][2] = {
        {"Name", "name"},     {"Version", "version"}, {"Summary", "summary"},
        {"File", "file"},     {"Types", "types"},     {"Capabilities", "capabilities"},
        {"Access", "access"}, {"Flags", "flags"},     {"Threads", "threads"},
    };
    g_autoptr(Table) table = table_new(2, "");

    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        table_take_pair(table, lines[i][0], TONE_PLAIN, show_value(result, lines[i][1]));
    table_print(table);
    for (ParamSet set = 0; set < PARAM_SET_COUNT; set++)
        print_params(param_sets[set].heading, json_object_get(result, param_sets[set].key));
}
