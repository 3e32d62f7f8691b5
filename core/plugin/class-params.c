/* SPDX-License-Identifier: MIT */
#include "plugin/class-params.h"

#include "model/claim-params.h"
#include "plugin/params.h"

/* A volume that lacks a param gets the volume param's default, so only the others are noted. */
static json_t *differing_defaults(const Driver *driver, char *const *changeable)
{
    g_autoptr(json_t) defaults = json_object();

    for (; changeable != NULL && *changeable != NULL; changeable++) {
        json_t *value = json_object_get(driver->params[PARAMS_CLASS].defaults, *changeable);
        const Params *of_volume = &driver->params[PARAMS_VOLUME];

        if (value != NULL && params_find(of_volume, *changeable) != NULL &&
            !param_equal(value, json_object_get(of_volume->defaults, *changeable)))
            put_json(defaults, *changeable, json_incref(value));
    }
    return json_object_size(defaults) > 0 ? g_steal_pointer(&defaults) : NULL;
}

static json_t *read_rules(const Params *params, Draft *draft, Problems *problems)
{
    json_t *given = as_class(draft->spec)->claim_params;
    g_autoptr(json_t) rules = json_object();
    const char *name = NULL;
    json_t *limits = NULL;

    json_object_foreach(given, name, limits) {
        const struct berth_param *param = params_find(params, name);
        g_autofree char *hint = param == NULL ? params_hint(params, name) : NULL;
        g_autoptr(GError) error = NULL;
        json_t *rule = param != NULL ? claim_rule_read(param, limits, &error) : NULL;
        json_t *usual = json_object_get(params->defaults, name);

        if (param == NULL)
            draft_report(draft, problems, SEVERITY_ERROR, given, name,
                         "unknown key \"%s\" in claim_params%s", name, hint);
        else if (rule == NULL)
            draft_report(draft, problems, SEVERITY_ERROR, given, name, "claim_params: %s %s", name,
                         error->message);
        else
            put_json(rules, name, rule);
        if (rule != NULL && usual != NULL)
            put_json(rule, "default", json_incref(usual));
    }
    return json_object_size(rules) > 0 ? g_steal_pointer(&rules) : NULL;
}

void class_params_resolve(const Driver *driver, Draft *draft, Problems *problems)
{
    const Params *params = &driver->params[PARAMS_CLASS];
    ClassSpec *class = &draft->spec->as.class;

    class->changeable = params_flagged(params, BERTH_CHANGEABLE);
    replace_json(&class->defaults, differing_defaults(driver, class->changeable));
    replace_json(&class->claim_rules, read_rules(params, draft, problems));
}
