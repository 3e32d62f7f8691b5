/* SPDX-License-Identifier: MIT */
/* A service: a group of the configuration that switches a part of the daemon on. */
#include "model/service.h"

#include "base/text.h"
#include "model/schema.h"

#include <string.h>

/* Gives the value in its normal form, or NULL. */
typedef json_t *(*ReadValue)(json_t *value, GError **error);

typedef struct ServiceKey {
    const char *group;
    const char *name;
    ReadValue read;
    const char *fallback; /* as JSON */
    const char *example;  /* set if the key is required */
} ServiceKey;

static json_t *read_flag(json_t *value, GError **error)
{
    bool flag = false;

    return value_flag(value, &flag, error) ? json_boolean(flag) : NULL;
}

/* A name has been replaced by its number by now. */
static json_t *read_group_id(json_t *value, GError **error)
{
    uint64_t id = 0;

    return value_number(value, ID_UNSET - 1, &id, error) ? json_incref(value) : NULL;
}

static json_t *read_text(json_t *value, GError **error)
{
    const char *text = NULL;

    return value_text(value, &text, error) ? json_incref(value) : NULL;
}

static json_t *read_path(json_t *value, GError **error)
{
    g_autofree char *path = NULL;

    return value_path(value, &path, error) ? json_string(path) : NULL;
}

static json_t *read_socket(json_t *value, GError **error)
{
    enum { LONGEST = 107 };
    g_autoptr(json_t) path = read_path(value, error);

    if (json_string_length(path) <= LONGEST)
        return g_steal_pointer(&path);
    error_set(error, REASON_INVALID, "is too long for a socket, whose limit is %d bytes", LONGEST);
    return NULL;
}

static json_t *read_seconds(json_t *value, GError **error)
{
    enum { LEAST_MS = 2000, MOST_MS = 86400000 };
    uint64_t milliseconds = 0;

    if (!value_duration(value, &milliseconds, error))
        return NULL;
    if (milliseconds >= LEAST_MS && milliseconds <= MOST_MS && milliseconds % 1000 == 0)
        return json_integer((json_int_t)milliseconds);
    error_set(error, REASON_INVALID, "must be whole seconds, from \"2s\" to \"24h\"");
    return NULL;
}

static bool matches(const json_t *value, const char *pattern, const char *wanted, GError **error)
{
    const char *text = NULL;

    return value_text(value, &text, error) &&
           (g_regex_match_simple(pattern, text, G_REGEX_DOLLAR_ENDONLY, 0) ||
            error_set(error, REASON_INVALID, "must be %s", wanted));
}

static json_t *read_name(json_t *value, GError **error)
{
    return matches(value, "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$",
                   "1 to 64 letters, digits, _ . or -, the first a letter or digit", error)
               ? json_incref(value)
               : NULL;
}

static json_t *read_prefix(json_t *value, GError **error)
{
    if (!matches(value, "^[A-Za-z0-9_./-]{1,200}$", "like \"/berth/\"", error))
        return NULL;

    const char *text = json_string_value(value);
    return json_sprintf("%s%s", text, g_str_has_suffix(text, "/") ? "" : "/");
}

static json_t *read_address(json_t *value, GError **error)
{
    if (!matches(value, "^([0-9.]+|\\[[0-9A-Fa-f:.]+\\]):[0-9]{1,5}$",
                 "a numeric address and a port, like \"127.0.0.1:9469\" or \"[::1]:9469\"", error))
        return NULL;
    if (g_ascii_string_to_unsigned(strrchr(json_string_value(value), ':') + 1, 10, 1, G_MAXUINT16,
                                   NULL, NULL))
        return json_incref(value);
    error_set(error, REASON_INVALID, "must have a port from 1 to 65535");
    return NULL;
}

/* A URL may not hold a password, which would end up in the journal and the log. */
static json_t *read_endpoints(json_t *value, GError **error)
{
    static const char *const wanted = "a list of URLs, like [ \"https://etcd1.example:2379\" ]";
    g_autoptr(json_t) urls = json_array();

    if (!value_texts(value, error))
        return NULL;
    FOR_EACH_JSON(url, value) {
        if (!matches(url, "^https?://([A-Za-z0-9_.-]+|\\[[0-9A-Fa-f:.]+\\])(:[0-9]{1,5})?/?$",
                     wanted, error))
            return NULL;

        const char *text = json_string_value(url);
        push_json(urls, json_stringn(text, strlen(text) - (g_str_has_suffix(text, "/") ? 1 : 0)));
    }
    if (json_array_size(urls) > 0)
        return g_steal_pointer(&urls);
    error_set(error, REASON_INVALID, "must be %s", wanted);
    return NULL;
}

static const ServiceKey keys[] = {
    {SERVICE_CLUSTER, "endpoints", read_endpoints, NULL, "[ \"http://127.0.0.1:2379\" ]"},
    {SERVICE_CLUSTER, "name", read_name, "\"cluster\"", NULL},
    {SERVICE_CLUSTER, "prefix", read_prefix, "\"/berth/\"", NULL},
    {SERVICE_CLUSTER, "ca_file", read_path, NULL, NULL},
    {SERVICE_CLUSTER, "cert_file", read_path, NULL, NULL},
    {SERVICE_CLUSTER, "key_file", read_path, NULL, NULL},
    {SERVICE_CLUSTER, "user", read_text, NULL, NULL},
    {SERVICE_CLUSTER, "password_file", read_path, NULL, NULL},
    {SERVICE_CLUSTER, "lease", read_seconds, "10000", NULL},
    {SERVICE_CLUSTER, "controller_attach", read_flag, "true", NULL},
    {SERVICE_CLUSTER, "verify_every", read_seconds, "60000", NULL},
    {SERVICE_CLUSTER, "force_detach_after", read_seconds, NULL, NULL},
    {SERVICE_CONTROL, "read_group", read_group_id, NULL, "\"adm\""},
    {SERVICE_DOCKER, "socket", read_socket, NULL, "\"/run/docker/plugins/berth.sock\""},
    {SERVICE_METRICS, "listen", read_address, NULL, "\"127.0.0.1:9469\""},
};

static void read_key(Draft *draft, const ServiceKey *key, Problems *problems)
{
    json_t *given = json_object_get(draft->node, key->name);
    g_autoptr(GError) error = NULL;
    json_t *value = NULL;

    if (given != NULL)
        value = key->read(given, &error);
    else if (key->fallback != NULL)
        value = json_loads(key->fallback, JSON_DECODE_ANY, NULL);
    else if (key->example != NULL)
        error_set(&error, REASON_INVALID, "is missing; add %s = %s;", key->name, key->example);
    if (error != NULL)
        draft_report(draft, problems, SEVERITY_ERROR, NULL, key->name, "%s %s", key->name,
                     error->message);
    if (value != NULL)
        put_json(draft->spec->as.service.settings, key->name, value);
}

static void check_pair(Draft *draft, Problems *problems, const char *what, const char *one,
                       const char *other)
{
    if (!draft->broken && (json_object_get(draft->node, one) == NULL) !=
                              (json_object_get(draft->node, other) == NULL))
        draft_report(draft, problems, SEVERITY_ERROR, NULL, NULL, "%s needs both %s and %s", what,
                     one, other);
}

static void read_service(Draft *draft, const char *group, Problems *problems)
{
    const char *names[G_N_ELEMENTS(keys) + 1] = {NULL};
    size_t count = 0;
    const char *name = NULL;
    json_t *value = NULL;

    draft->spec = spec_new(KIND_SERVICE, group);
    draft->spec->place = document_locate(draft->document, draft->node, NULL);
    draft->spec->as.service.settings = json_object();
#ifndef HAVE_MICROHTTPD
    if (strcmp(group, SERVICE_DOCKER) == 0 || strcmp(group, SERVICE_METRICS) == 0)
        draft_report(
            draft, problems, SEVERITY_ERROR, NULL, NULL,
            "this Berth was built without libmicrohttpd; remove the group, or build with it");
#endif
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (strcmp(keys[i].group, group) == 0) {
            names[count++] = keys[i].name;
            read_key(draft, &keys[i], problems);
        }
    }
    json_object_foreach(draft->node, name, value) {
        g_autofree char *hint = name_index(names, name) < 0 ? hint_from(name, names) : NULL;

        if (hint != NULL)
            draft_report(draft, problems, SEVERITY_ERROR, NULL, name, "unknown key \"%s\"%s", name,
                         hint);
    }
    check_pair(draft, problems, "a client certificate", "cert_file", "key_file");
    check_pair(draft, problems, "a login", "user", "password_file");
}

const KindInfo service_kind = {
    .name = "service",
    .plural = "services",
    .rank = 20,
    .sections = (const char *const[]){SERVICE_CLUSTER, SERVICE_CONTROL, SERVICE_DOCKER,
                                      SERVICE_METRICS, NULL},
    .keys =
        (const Field[]){
            NAME_KEY, KEY("settings", as.service.settings, FIELD_GROUP), ORIGIN_KEYS, {0}},
    .read_group = read_service,
    .sample = "...",
};
