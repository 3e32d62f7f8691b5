/* SPDX-License-Identifier: MIT */
#include "plugin/params.h"

#include "base/each.h"
#include "base/text.h"
#include "model/param.h"

#include <blkid.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

typedef struct berth_param Param;

/* The tags by which fstab names a device. udev has a folder of links for each. */
static const char *const tag_names[] = {"UUID", "LABEL", "PARTUUID", "PARTLABEL", NULL};

/* Splits NAME=VALUE or NAME="VALUE". The caller frees both, also if it is no such tag. */
static bool split_tag(const char *text, char **name, char **value)
{
    return blkid_parse_tag_string(text, name, value) == 0 && name_index(tag_names, *name) >= 0;
}

static json_t *read_path_or_tag(const json_t *value, GError **error)
{
    g_autofree char *path = NULL;
    g_autofree char *name = NULL;
    g_autofree char *bare = NULL;
    const char *text = NULL;

    if (!value_text(value, &text, error))
        return NULL;
    if (text[0] == '/')
        return value_path(value, &path, error) ? json_string(path) : NULL;
    if (split_tag(text, &name, &bare))
        return json_sprintf("%s=%s", name, bare);
    value_mismatch(
        value, "a path that starts with /, or UUID=, LABEL=, PARTUUID= or PARTLABEL= and a value",
        error);
    return NULL;
}

static bool takes_tag(const Param *param)
{
    return param->type == BERTH_PATH && (param->flags & BERTH_OR_TAG) != 0;
}

/* The value in its normal form, or NULL. */
static json_t *read_value(const Param *param, json_t *value, GError **error)
{
    return takes_tag(param) ? read_path_or_tag(value, error) : param_read(param, value, error);
}

static bool add_default(Params *params, const Param *param, GError **error)
{
    g_autoptr(json_t) text = text_to_json(param->fallback);
    json_t *value = takes_tag(param) ? read_path_or_tag(text, error)
                                     : param_read_text(param, param->fallback, error);

    if (value == NULL)
        return error_prefix(error, "the default of its param %s ", param->name);
    put_json(params->defaults, param->name, value);
    return true;
}

bool params_declare(Params *params, const struct berth_param *declared, GError **error)
{
    *params = (Params){g_ptr_array_new_with_free_func(g_free), json_object()};
    for (const Param *at = declared; at != NULL && at->size != 0;
         at = (const Param *)(const void *)((const char *)at + at->size)) {
        Param *param = g_new(Param, 1);

        COPY_TABLE(param, at);
        g_ptr_array_add(params->declared, param);
        if (param->name == NULL || !name_is_valid(param->name))
            return error_set(error, REASON_INVALID, "one of its params has no valid name");
        if (param->fallback != NULL && !add_default(params, param, error))
            return false;
    }
    return true;
}

void params_clear(Params *params)
{
    g_clear_pointer(&params->declared, g_ptr_array_unref);
    replace_json(&params->defaults, NULL);
}

const struct berth_param *params_find(const Params *params, const char *name)
{
    FOR_EACH(const Param, param, params->declared) {
        if (strcmp(param->name, name) == 0)
            return param;
    }
    return NULL;
}

char *params_hint(const Params *params, const char *typed)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH(const Param, param, params->declared)
        g_ptr_array_add(names, (gpointer)param->name);
    g_ptr_array_add(names, NULL);
    return hint_from(typed, (const char *const *)names->pdata);
}

static const Param shared = BERTH_PARAM(PARAM_SHARED, BERTH_FLAG, 0, NULL, NULL);

/* Those in the document, if there is one, since it knows their lines. */
static json_t *values_given(const Draft *draft, const char *group)
{
    if (draft->node != NULL)
        return json_incref(json_object_get(draft->node, group));
    return draft->spec->kind == KIND_DRIVER ? json_incref(driver_settings(draft->spec))
                                            : spec_params(draft->spec);
}

bool params_accept(const Params *params, Draft *draft, Problems *problems)
{
    const char *group = draft->spec->kind == KIND_DRIVER ? "settings" : "params";
    g_autoptr(json_t) normal = json_object();
    Draft trial = {.spec = draft->spec, .document = draft->document, .node = draft->node};
    g_autoptr(json_t) given = values_given(draft, group);
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach(given, name, value) {
        const Param *param = params_find(params, name);
        g_autoptr(GError) error = NULL;
        g_autofree char *hint = param == NULL ? params_hint(params, name) : NULL;

        if (param == NULL && draft->spec->kind != KIND_DRIVER && strcmp(name, PARAM_SHARED) == 0)
            put_json(normal, name, param_read(&shared, value, &error));
        else if (param == NULL)
            draft_report(&trial, problems, SEVERITY_ERROR, given, name,
                         "unknown key \"%s\" in %s%s", name, group, hint);
        else
            put_json(normal, name, read_value(param, value, &error));
        if (error != NULL)
            draft_report(&trial, problems, SEVERITY_ERROR, given, name, "%s %s", name,
                         error->message);
        /* Drop a value that equals its default, so that spelling it out is not a change. */
        if (json_equal(json_object_get(normal, name), json_object_get(params->defaults, name)))
            (void)json_object_del(normal, name);
    }
    FOR_EACH(const Param, param, params->declared) {
        if ((param->flags & BERTH_REQUIRED) != 0 && json_object_get(given, param->name) == NULL)
            draft_report(&trial, problems, SEVERITY_ERROR, NULL, group, "%s needs %s (%s)", group,
                         param->name, param->help != NULL ? param->help : "required");
    }
    if (trial.broken)
        draft->broken = true;
    else if (draft->spec->kind == KIND_DRIVER)
        replace_json(&draft->spec->as.driver.settings,
                     json_object_size(normal) > 0 ? g_steal_pointer(&normal) : NULL);
    else
        spec_set_params(draft->spec, normal);
    return !trial.broken;
}

json_t *params_complete(const Params *params, json_t *given)
{
    if (json_object_size(given) == 0)
        return json_incref(params->defaults);

    json_t *all = json_object();
    put_all(all, params->defaults);
    put_all(all, given);
    return all;
}

json_t *params_of_spec(const Params *params, const Spec *spec)
{
    g_autoptr(json_t) given = spec_params(spec);

    return params_complete(params, given);
}

char **params_flagged(const Params *params, uint64_t flag)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH(const Param, param, params->declared) {
        if ((param->flags & flag) != 0)
            g_ptr_array_add(names, g_strdup(param->name));
    }
    return names->len > 0 ? text_vector(g_steal_pointer(&names)) : NULL;
}

/* The path that a source has on this node, or NULL. A tag has udev's link; //SERVER/SHARE has none.
 */
static char *path_of_source(const char *text)
{
    g_autofree char *name = NULL;
    g_autofree char *value = NULL;
    char encoded[PATH_MAX] = "";

    if (text[0] == '/')
        return text[1] != '/' ? path_normalise(text) : NULL;
    if (!split_tag(text, &name, &value) || blkid_encode_string(value, encoded, sizeof encoded) != 0)
        return NULL;

    g_autofree char *folder = g_ascii_strdown(name, -1);
    g_autofree char *link = g_strconcat("/dev/disk/by-", folder, "/", encoded, NULL);
    return path_normalise(link);
}

static void add_source(GPtrArray *paths, const Param *param, const json_t *values)
{
    const char *text = (param->flags & BERTH_SOURCE) != 0 ? get_text(values, param->name) : NULL;
    char *path = text != NULL ? path_of_source(text) : NULL;

    if (path != NULL)
        g_ptr_array_add(paths, path);
}

char **params_sources(const Params *params, const Spec *spec)
{
    g_autoptr(json_t) given = spec_params(spec);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();

    FOR_EACH(const Param, param, params->declared)
        add_source(paths, param, given);
    FOR_EACH(const Param, param, params->declared) {
        if (json_object_get(given, param->name) == NULL)
            add_source(paths, param, params->defaults);
    }
    return paths->len > 0 ? text_vector(g_steal_pointer(&paths)) : NULL;
}
