/* SPDX-License-Identifier: MIT */
#include "cluster/gateway.h"

#include <string.h>

json_t *gateway_text(const char *text)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));

    return json_string(encoded);
}

json_t *gateway_number(uint64_t number)
{
    return json_sprintf("%" G_GUINT64_FORMAT, number);
}

char *gateway_get_text(const json_t *object, const char *key)
{
    char *text = g_strdup(get_text(object, key) != NULL ? get_text(object, key) : "");
    gsize length = 0;

    if (strlen(text) > 1)
        g_base64_decode_inplace(text, &length);
    text[length] = '\0';
    return text;
}

uint64_t gateway_get_number(const json_t *object, const char *key)
{
    const char *text = get_text(object, key);

    return text != NULL ? g_ascii_strtoull(text, NULL, 10) : 0;
}

uint64_t gateway_revision(const json_t *answer)
{
    return gateway_get_number(json_object_get(answer, "header"), "revision");
}

json_t *gateway_key(const char *prefix, const char *key)
{
    g_autofree char *whole = g_strconcat(prefix, key, NULL);

    return json_with("key", gateway_text(whole));
}

json_t *gateway_range(const char *prefix, const char *first, const char *last)
{
    g_autofree char *end = g_strconcat(prefix, last, NULL);
    json_t *request = gateway_key(prefix, first);

    end[strlen(end) - 1]++;
    put_json(request, "range_end", gateway_text(end));
    return request;
}

json_t *gateway_nest(json_t *operations)
{
    if (json_array_size(operations) <= GROUP_SIZE)
        return operations;

    json_t *groups = json_array();
    json_t *group = NULL;
    FOR_EACH_JSON(operation, operations) {
        if (group == NULL || json_array_size(group) == GROUP_SIZE) {
            group = json_array();
            push_json(groups, json_with("request_txn", json_with("success", group)));
        }
        push_json(group, json_incref(operation));
    }
    json_decref(operations);
    return groups;
}

static void collect_range(const json_t *response, json_t *pairs)
{
    FOR_EACH_JSON(pair, json_object_get(json_object_get(response, "response_range"), "kvs"))
        push_json(pairs, json_incref(pair));
}

void gateway_collect(const json_t *answer, json_t *pairs)
{
    FOR_EACH_JSON(response, json_object_get(answer, "responses")) {
        collect_range(response, pairs);
        FOR_EACH_JSON(inner,
                      json_object_get(json_object_get(response, "response_txn"), "responses"))
            collect_range(inner, pairs);
    }
}
