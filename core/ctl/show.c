/* SPDX-License-Identifier: MIT */
#include "ctl/show.h"

#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>

static void append_item(GString *list, const char *separator, const char *label, const char *text)
{
    g_string_append_printf(list, "%s%s%s", list->len > 0 ? separator : "", label, text);
}

static char *plain_text(const json_t *value)
{
    return json_is_string(value) ? g_strdup(json_string_value(value)) : json_to_text(value);
}

char *show_value(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    json_t *member = NULL;
    const char *name = NULL;

    if (value == NULL || json_is_null(value))
        return NULL;
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "yes" : "no");
    if (!json_is_array(value) && !json_is_object(value))
        return plain_text(value);

    GString *list = g_string_new(NULL);
    FOR_EACH_JSON(item, value) {
        g_autofree char *text = plain_text(item);

        append_item(list, ", ", "", text);
    }
    json_object_foreach(value, name, member) {
        g_autofree char *text = plain_text(member);

        append_item(list, " ", name, "=");
        g_string_append(list, text);
    }
    return g_string_free(list, list->len == 0);
}

char *show_if_set(const json_t *object, const char *key)
{
    return get_flag(object, key) ? g_strdup("yes") : NULL;
}

char *show_size(const json_t *object, const char *key)
{
    uint64_t asked = get_number(object, key);
    uint64_t actual = get_number(object, "actual_size");

    if (asked == 0)
        return actual != 0 ? size_format(actual) : NULL;

    g_autofree char *asked_text = size_format(asked);
    g_autofree char *actual_text = size_format(actual);
    if (json_is_false(json_object_get(object, "size_enforced")))
        return g_strdup_printf("%s (not enforced)", asked_text);
    if (actual != 0 && g_strcmp0(asked_text, actual_text) != 0)
        return g_strdup_printf("%s (has %s)", asked_text, actual_text);
    return g_steal_pointer(&asked_text);
}

char *show_bytes(const json_t *object, const char *key)
{
    return json_is_integer(json_object_get(object, key)) ? size_format(get_number(object, key))
                                                         : NULL;
}

char *show_growth(const json_t *object, const char *key)
{
    const json_t *growth = json_object_get(object, key);
    g_autofree char *step = show_bytes(growth, "by");
    g_autofree char *limit = show_bytes(growth, "up_to");

    if (limit == NULL)
        return NULL;
    return g_strdup_printf("by %s above %s, up to %s", step != NULL ? step : get_text(growth, "by"),
                           get_text(growth, "above"), limit);
}

char *show_delay(const json_t *object, const char *key)
{
    g_autofree char *delay = duration_format(get_number(object, key));

    return get_number(object, key) > 0 ? g_strconcat("in ", delay, NULL) : NULL;
}

char *show_step(const json_t *object, const char *key)
{
    const char *step = get_text(object, key);
    const json_t *progress = json_object_get(object, "progress");
    uint64_t done = get_number(progress, "done");
    uint64_t total = get_number(progress, "total");

    if (step == NULL || (done == 0 && total == 0))
        return g_strdup(step);
    if (total == 0)
        return g_strdup_printf("%s (%" PRIu64 " done)", step, done);
    return g_strdup_printf("%s (%" PRIu64 " of %" PRIu64 ")", step, done, total);
}

Tone tone_of(const char *word)
{
    static const char *const good[] = {"ready",     "mounted", "bound",   "attached", "staged",
                                       "available", "create",  "healthy", NULL};
    static const char *const unsure[] = {"pending",     "removing", "uncertain", "released",
                                         "orphaned",    "update",   "orphan",    "degraded",
                                         "nearly-full", "creating", "deleting",  NULL};
    static const char *const bad[] = {"failed", "lost",    "delete", "recycle",   "unreachable",
                                      "stale",  "missing", "hung",   "read-only", NULL};

    if (name_index(good, word) >= 0)
        return TONE_GOOD;
    if (name_index(unsure, word) >= 0)
        return TONE_UNSURE;
    return name_index(bad, word) >= 0 ? TONE_BAD : TONE_PLAIN;
}
