/* SPDX-License-Identifier: MIT */
#include "model/claim-params.h"

#include "base/each.h"
#include "base/packed.h"
#include "base/text.h"
#include "model/clone.h"

#include <string.h>

enum { MOST_LISTED = 10 };

static bool is_amount(uint32_t type)
{
    return type == BERTH_NUMBER || type == BERTH_SIZE || type == BERTH_DURATION;
}

static bool read_range(const struct berth_param *param, json_t *range, json_t *rule, GError **error)
{
    static const char *const ends[] = {"min", "max", NULL};
    const char *end = NULL;
    json_t *value = NULL;

    json_object_foreach(range, end, value) {
        if (name_index(ends, end) < 0)
            return error_set(error, REASON_INVALID, "has the unknown key \"%s\"; use min and max",
                             end);

        json_t *amount = param_read(param, value, error);
        if (amount == NULL)
            return error_prefix(error, "has a %s that ", end);
        put_json(rule, end, amount);
    }
    return json_object_get(rule, "max") == NULL ||
           get_number(rule, "min") <= get_number(rule, "max") ||
           error_set(error, REASON_INVALID, "has a min above its max");
}

/* For a list these are the items that it may have, and for a map the keys. */
static bool read_values(const struct berth_param *param, const json_t *list, json_t *rule,
                        GError **error)
{
    static const struct berth_param text = BERTH_PARAM(NULL, BERTH_TEXT, 0, NULL, NULL);
    bool collection = param->type == BERTH_LIST || param->type == BERTH_MAP;
    json_t *values = json_array();

    put_json(rule, "values", values);
    FOR_EACH_JSON(item, list) {
        json_t *value = param_read(collection ? &text : param, item, error);

        if (value == NULL)
            return error_prefix(error, "has an item that ");
        push_json(values, value);
    }
    return json_array_size(values) > 0 ||
           error_set(error, REASON_INVALID, "allows no value; list some, or remove it");
}

static bool read_limits(const struct berth_param *param, json_t *limits, json_t *rule,
                        GError **error)
{
    if ((param->flags & BERTH_SOURCE) != 0)
        return error_set(error, REASON_INVALID,
                         "says where volumes live, which no claim may; make a class for each");
    if (json_is_array(limits))
        return read_values(param, limits, rule, error);
    if (!is_amount(param->type))
        return json_is_true(limits) || value_mismatch(limits, "true or a list", error);
    if (json_is_object(limits))
        return read_range(param, limits, rule, error);
    return json_is_true(limits) ||
           value_mismatch(limits, "true, a list, or a range like { min = 1; max = 9; }", error);
}

json_t *claim_rule_read(const struct berth_param *param, json_t *limits, GError **error)
{
    g_autoptr(json_t) rule = json_object();

    put_number(rule, "type", param->type);
    if (param->choices != NULL)
        put_text(rule, "choices", param->choices);
    return read_limits(param, limits, rule, error) ? g_steal_pointer(&rule) : NULL;
}

/* A value as the admin wrote it, for a message. */
static char *spell(const json_t *value)
{
    return json_is_string(value) ? g_strdup(json_string_value(value)) : json_to_text(value);
}

static bool check_listed(const json_t *rule, const json_t *limits, const json_t *value,
                         const json_t *written, GError **error)
{
    g_autoptr(GPtrArray) allowed = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *given = spell(written);

    FOR_EACH_JSON(candidate, json_object_get(rule, "values")) {
        if (json_equal(candidate, value))
            return true;
    }
    FOR_EACH_JSON(item, limits)
        g_ptr_array_add(allowed, spell(item));

    g_autofree char *list = text_list(allowed, MOST_LISTED);
    return error_set(error, REASON_INVALID, "has \"%s\", but its class allows only %s", given,
                     list);
}

static bool check_list(const json_t *rule, const json_t *limits, json_t *value,
                       const json_t *written, GError **error)
{
    const char *key = NULL;
    const json_t *entry = NULL;

    json_object_foreach(value, key, entry) {
        g_autoptr(json_t) name = text_to_json(key);

        if (!check_listed(rule, limits, name, name, error))
            return false;
    }
    FOR_EACH_JSON(item, value) {
        if (!check_listed(rule, limits, item, item, error))
            return false;
    }
    return json_is_object(value) || json_is_array(value) ||
           check_listed(rule, limits, value, written, error);
}

static bool check_range(const json_t *rule, const json_t *limits, const json_t *value,
                        const json_t *written, GError **error)
{
    uint64_t amount = (uint64_t)json_integer_value(value);
    bool low = amount < get_number(rule, "min");

    if (!low && (json_object_get(rule, "max") == NULL || amount <= get_number(rule, "max")))
        return true;

    g_autofree char *given = spell(written);
    g_autofree char *limit = spell(json_object_get(limits, low ? "min" : "max"));
    return error_set(error, REASON_INVALID, "is %s, but its class allows at %s %s", given,
                     low ? "least" : "most", limit);
}

static json_t *refuse_name(const Spec *class, const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *allowed = NULL;
    const json_t *rule = NULL;

    json_object_foreach(as_class(class)->claim_rules, allowed, rule)
        g_ptr_array_add(names, (gpointer)allowed);
    g_ptr_array_add(names, NULL);

    g_autofree char *hint =
        names->len > 1 ? hint_from(name, (const char *const *)names->pdata) : g_strdup("");
    error_set(error, REASON_INVALID, "is not among the claim_params of class \"%s\"%s", class->name,
              hint);
    return NULL;
}

/* A claim's value in its normal form, or NULL. Kubernetes and engines can send only strings. */
static json_t *read_own(const Spec *class, const char *name, json_t *written, GError **error)
{
    const json_t *rule = json_object_get(as_class(class)->claim_rules, name);
    const json_t *limits = json_object_get(as_class(class)->claim_params, name);
    const struct berth_param param = {.type = (uint32_t)get_number(rule, "type"),
                                      .choices = get_text(rule, "choices")};

    if (rule == NULL)
        return refuse_name(class, name, error);

    g_autoptr(json_t) value = json_is_string(written)
                                  ? param_read_text(&param, json_string_value(written), error)
                                  : param_read(&param, written, error);
    bool listed = json_object_get(rule, "values") != NULL;
    if (value == NULL || !(listed ? check_list(rule, limits, value, written, error)
                                  : check_range(rule, limits, value, written, error)))
        return NULL;
    return g_steal_pointer(&value);
}

char *why_params_refused(const Spec *claim, const Spec *class)
{
    g_autoptr(json_t) own = spec_params(claim);
    const char *name = NULL;
    json_t *written = NULL;

    json_object_foreach(own, name, written) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) value = read_own(class, name, written, &error);

        if (value == NULL)
            return g_strdup_printf("params: %s %s", name, error->message);
    }
    return NULL;
}

/* A claim's map adds to its class's, as it may be allowed only some of the keys. */
static json_t *overlay(json_t *below, json_t *own)
{
    if (!json_is_object(own))
        return json_incref(own);

    json_t *both = json_object();
    put_all(both, below);
    put_all(both, own);
    return both;
}

static json_t *params_to_edit(const Spec *spec)
{
    return spec->params != NULL ? spec_params(spec) : json_object();
}

json_t *claim_params_merge(const Spec *claim, const Spec *class)
{
    const char *name = NULL;
    json_t *written = NULL;

    if (claim == NULL || claim->params == NULL)
        return spec_params(class);

    g_autoptr(json_t) own = spec_params(claim);
    g_autoptr(json_t) params = params_to_edit(class);
    json_object_foreach(own, name, written) {
        /* What is refused here is for another class, which the claim waits to be moved to. */
        g_autoptr(json_t) value = read_own(class, name, written, NULL);
        json_t *below = json_object_get(params, name);

        if (below == NULL)
            below = json_object_get(json_object_get(as_class(class)->claim_rules, name), "default");
        if (value != NULL)
            put_json(params, name, overlay(below, value));
    }
    return json_object_size(params) > 0 ? g_steal_pointer(&params) : NULL;
}

static void follow(Spec *volume, const Spec *class, const Spec *claim, const Spec *before,
                   bool modifiable_only)
{
    g_autoptr(json_t) wanted = claim_params_merge(claim, class);
    g_autoptr(json_t) params = params_to_edit(volume);
    g_autoptr(json_t) earlier = before != NULL ? spec_params(before) : NULL;

    for (char **name = as_class(class)->changeable; name != NULL && *name != NULL; name++) {
        json_t *value = json_object_get(wanted, *name);
        bool modifiable = spec_can_modify(volume, *name);

        if (!modifiable &&
            (modifiable_only || (value == NULL && json_object_get(earlier, *name) == NULL)))
            continue;
        if (value == NULL)
            value = json_object_get(as_class(class)->defaults, *name);
        if (value != NULL)
            put_json(params, *name, json_incref(value));
        else
            (void)json_object_del(params, *name); /* it fails only if the volume lacks it too */
    }
    spec_set_params(volume, params);
}

void params_follow(Spec *volume, const Spec *class, const Spec *claim, const Spec *before)
{
    follow(volume, class, claim, before, false);
}

void params_follow_modifiable(Spec *volume, const Spec *class, const Spec *claim)
{
    follow(volume, class, claim, NULL, true);
}

void params_change_claim(Change *change, const Spec *volume, const Spec *before, const Spec *claim)
{
    const char *earlier = before != NULL ? before->params : NULL;
    const Spec *class = volume != NULL ? class_followed_by(change->catalog, volume) : NULL;

    if (class == NULL || packed_equal(earlier, claim != NULL ? claim->params : NULL))
        return;

    g_autoptr(Spec) changed = spec_copy(volume);
    params_follow(changed, class, claim, before);
    change_put(change, changed);
}

/* A param that the two versions of a claim disagree on, and that no volume follows; or NULL. */
static char *find_fixed(const Spec *class, const Spec *before, const Spec *claim)
{
    const char *const *changeable = (const char *const *)as_class(class)->changeable;
    g_autoptr(json_t) old = claim_params_merge(before, class);
    g_autoptr(json_t) new = claim_params_merge(claim, class);
    const char *name = NULL;
    const json_t *rule = NULL;

    json_object_foreach(as_class(class)->claim_rules, name, rule) {
        const json_t *left = json_object_get(old, name);
        const json_t *right = json_object_get(new, name);
        const json_t *usual = json_object_get(rule, "default");

        if ((changeable == NULL || name_index(changeable, name) < 0) &&
            !param_equal(left != NULL ? left : usual, right != NULL ? right : usual))
            return g_strdup(name);
    }
    return NULL;
}

static const Spec *volume_for(const Catalog *catalog, const Spec *claim)
{
    const Spec *bound = catalog_volume_of(catalog, claim->name);

    return bound != NULL ? bound : catalog_find(catalog, KIND_VOLUME, as_claim(claim)->volume);
}

static const Spec *class_for(const Catalog *catalog, const Spec *claim, const Spec *volume)
{
    bool unnamed = claim->class_name == NULL && volume != NULL;

    return catalog_find(catalog, KIND_CLASS,
                        unnamed ? volume->class_name : clone_class(catalog, claim));
}

bool check_claim_params(const Checker *checker, const Spec *before, const Spec *claim)
{
    if (claim->params == NULL && (before == NULL || before->params == NULL))
        return true;

    const Spec *volume = volume_for(checker->catalog, claim);
    const Spec *class = class_for(checker->catalog, claim, volume);
    if (claim->params != NULL && volume != NULL && !spec_is_provisioned(volume)) {
        check_report(checker, SEVERITY_ERROR, claim, NULL,
                     "its volume \"%s\" is declared, so the params belong there", volume->name);
        return false;
    }
    if (class == NULL || class->served_by == NULL)
        return true;

    g_autofree char *why = why_params_refused(claim, class);
    bool made = before != NULL && volume != NULL && volume->origin == ORIGIN_PROVISIONED &&
                strcmp(volume->class_name, class->name) == 0;
    g_autofree char *fixed = why == NULL && made ? find_fixed(class, before, claim) : NULL;
    if (why != NULL)
        check_report(checker, SEVERITY_ERROR, claim, NULL, "%s", why);
    else if (fixed != NULL)
        check_report(checker, SEVERITY_REFUSAL, claim, NULL,
                     "params: %s counts only when its volume is made, and cannot change; for new "
                     "storage, declare a claim of another name, with from = \"%s\"",
                     fixed, claim->name);
    return why == NULL && fixed == NULL;
}

void check_claims_of_class(const Checker *checker, const Spec *before, const Spec *class)
{
    if (before == NULL || class->served_by == NULL ||
        param_equal(as_class(before)->claim_params, as_class(class)->claim_params))
        return;
    FOR_EACH_VALUE(const Spec, claim, catalog_all(checker->catalog, KIND_CLAIM)) {
        if (claim->params == NULL || claim->origin == ORIGIN_ORPHANED ||
            class_for(checker->catalog, claim, volume_for(checker->catalog, claim)) != class)
            continue;

        g_autofree char *why = why_params_refused(claim, class);
        if (why != NULL)
            check_report(checker, SEVERITY_ERROR, class, NULL,
                         "it no longer suits claim \"%s\": %s", claim->name, why);
    }
}

const Spec *class_followed_by(const Catalog *catalog, const Spec *volume)
{
    const Spec *class = catalog_find(catalog, KIND_CLASS, volume->class_name);

    return class != NULL && spec_is_provisioned(volume) && !as_volume(volume)->temporary &&
                   spec_is_shared(volume) == spec_is_shared(class) &&
                   g_strcmp0(volume->served_by, class->served_by) == 0
               ? class
               : NULL;
}
