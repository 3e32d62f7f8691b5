/* SPDX-License-Identifier: MIT */
#include "plugin/results.h"

#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "model/map.h"
#include "model/param.h"

#include <inttypes.h>

/* A driver may round a size down to its block size. */
#define SIZE_TOLERANCE (4 * KIB)

typedef struct berth_param Param;

/* The results that Berth itself reads. The steps resolve the paths among them. */
static const Param reserved[] = {
    BERTH_PARAM(BERTH_KEY_ID, BERTH_TEXT, 0, NULL, NULL),
    BERTH_PARAM(BERTH_KEY_DEVICE, BERTH_TEXT, 0, NULL, NULL),
    BERTH_PARAM(BERTH_KEY_IDENTITY, BERTH_TEXT, 0, NULL, NULL),
    BERTH_PARAM(BERTH_KEY_ZEROED, BERTH_FLAG, 0, NULL, NULL),
    BERTH_PARAM(BERTH_KEY_PATH, BERTH_TEXT, 0, NULL, NULL),
    BERTH_PARAM(BERTH_KEY_BYTES, BERTH_SIZE, 0, NULL, NULL),
    BERTH_PARAM(BERTH_KEY_USED, BERTH_SIZE, 0, NULL, NULL),
    BERTH_PARAM(BERTH_KEY_EXISTED, BERTH_FLAG, 0, NULL, NULL),
    BERTH_PARAM(BERTH_KEY_POOL, BERTH_TEXT, 0, NULL, NULL),
};

static json_t *read_path(const json_t *value, GError **error)
{
    const char *text = json_string_value(value);
    g_autofree char *path = text != NULL && text[0] == '/' ? path_normalise(text) : NULL;

    if (path != NULL)
        return json_string(path);
    value_mismatch(value, "an absolute path without \"..\"", error);
    return NULL;
}

/* The value as a param holds it, or NULL. A driver sets flags, sizes and durations as numbers. */
static json_t *read_result(const Param *param, json_t *value, GError **error)
{
    uint64_t number = 0;

    switch (param->type) {
    case BERTH_TEXT:
        return json_is_string(value) || value_mismatch(value, "a text", error) ? json_incref(value)
                                                                               : NULL;
    case BERTH_NUMBER:
    case BERTH_SIZE:
    case BERTH_DURATION:
        return value_number(value, INT64_MAX, &number, error) ? json_incref(value) : NULL;
    case BERTH_FLAG:
        return value_number(value, INT64_MAX, &number, error) ? json_boolean(number != 0) : NULL;
    case BERTH_PATH:
    case BERTH_SECRET_FILE:
        return read_path(value, error);
    case BERTH_LIST:
        return value_strings(value, error) ? json_incref(value) : NULL;
    case BERTH_MAP:
        return map_is_normal(value, error) ? json_incref(value) : NULL;
    case BERTH_CHOICE:
        return param_read(param, value, error);
    default:
        return json_incref(value); /* a type of a later header, which only the driver reads */
    }
}

static bool check_result(const Param *param, const json_t *results, GError **error)
{
    json_t *value = json_object_get(results, param->name);

    if (value == NULL)
        return (param->flags & BERTH_REQUIRED) == 0 || param->fallback != NULL ||
               error_set(error, REASON_INVALID, "its results lack the required param \"%s\"",
                         param->name);

    g_autoptr(json_t) normal = read_result(param, value, error);
    return normal != NULL || error_prefix(error, "its result \"%s\" ", param->name);
}

bool results_check_reserved(const Call *call, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(reserved); i++) {
        if (!check_result(&reserved[i], call->results, error))
            return false;
    }
    return true;
}

bool results_check_growth(const Call *call, GError **error)
{
    uint64_t asked = MAX(call->size, call->spec->size);
    uint64_t given = get_number(call->results, BERTH_KEY_BYTES);

    return results_check_reserved(call, error) &&
           (given == 0 || given + SIZE_TOLERANCE > asked ||
            error_set(error, REASON_INVALID,
                      "expand gives " BERTH_KEY_BYTES " as %" PRIu64
                      ", but it must be at least %" PRIu64,
                      given, asked));
}

bool results_check_volume(const Call *call, GError **error)
{
    bool valid = results_check_reserved(call, error);

    FOR_EACH(const Param, param, call->driver->params[PARAMS_VOLUME].declared)
        valid = valid && check_result(param, call->results, error);
    return valid;
}

bool results_check(Call *call)
{
    const DriverOperationInfo *row = driver_operation(call->operation);

    if (row->check == NULL || row->check(call, &call->error))
        return true;
    g_prefix_error(&call->error, "the %s driver has a bug: ", call->driver->table.name);
    call->outcome = OUTCOME_UNCERTAIN;
    return false;
}

json_t *results_to_params(const Driver *driver, const json_t *results)
{
    g_autoptr(json_t) params = json_object();

    FOR_EACH(const Param, param, driver->params[PARAMS_VOLUME].declared) {
        json_t *given = json_object_get(results, param->name);
        g_autoptr(json_t) value = given != NULL ? read_result(param, given, NULL) : NULL;
        const json_t *usual = json_object_get(driver->params[PARAMS_VOLUME].defaults, param->name);

        /* A class leaves out its defaults, and the difference would call for a modify. */
        if (value != NULL && !((param->flags & BERTH_MODIFIABLE) != 0 && json_equal(value, usual)))
            put_json(params, param->name, g_steal_pointer(&value));
    }
    return json_object_size(params) > 0 ? g_steal_pointer(&params) : NULL;
}
