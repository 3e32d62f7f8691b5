/* SPDX-License-Identifier: MIT */
#include "secrets.h"

#include "base/each.h"
#include "checks.h"
#include "config/files.h"
#include "model/schema.h"
#include "mount/proc.h"
#include "steps.h"

#include <string.h>

/* A shorter text could be found in a random name by chance. */
enum { SHORTEST_PART = 6 };

static GPtrArray *list_files(const Subject *subject)
{
    g_autoptr(json_t) of_class = subject->class != NULL ? spec_params(subject->class) : NULL;
    g_autoptr(json_t) of_volume = spec_params(subject->spec);
    const json_t *places[] = {json_object_get(subject->bench->config, "params"),
                              json_object_get(subject->bench->config, "settings"), of_class,
                              of_volume, json_object_get(subject->bench->driver, "secrets")};
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    const char *name = NULL;
    const json_t *fallback = NULL;

    json_object_foreach(json_object_get(subject->bench->driver, "secrets"), name, fallback) {
        for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
            if (get_text(places[i], name) != NULL)
                g_ptr_array_add(files, g_strdup(get_text(places[i], name)));
        }
    }
    return files;
}

bool secrets_are_given(const Subject *subject)
{
    g_autoptr(GPtrArray) files = list_files(subject);

    return files->len > 0;
}

/* A text that the driver is also given openly, as in a path, proves nothing. */
static void add_secret(Bench *bench, const char *text)
{
    g_autofree char *configuration = json_to_text(bench->driver);
    g_autofree char *given = g_strjoin("\n", configuration, bench->state_dir, bench->volumes,
                                       g_get_host_name(), "berth-test-", NULL);

    if (text != NULL && strstr(given, text) == NULL)
        g_ptr_array_add(bench->secrets, g_strdup(text));
}

/* The file is one secret, or for secret_map, one in each of its values. */
static void learn_file(Bench *bench, const char *file)
{
    g_autoptr(GBytes) bytes = config_read_file(file, false, NULL);
    gsize length = 0;
    const char *data = bytes != NULL ? g_bytes_get_data(bytes, &length) : NULL;
    g_autofree char *text = g_strndup(length > 0 ? data : "", length);
    g_autoptr(json_t) map = json_loads(text, 0, NULL);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    const char *key = NULL;
    const json_t *value = NULL;

    add_secret(bench, g_strstrip(text));
    json_object_foreach(map, key, value)
        add_secret(bench, json_string_value(value));
    for (char **line = lines; *line != NULL; line++) {
        char *equals = strchr(*line, '=');

        if (equals != NULL && strlen(g_strstrip(equals + 1)) >= SHORTEST_PART)
            add_secret(bench, equals + 1);
    }
}

void secrets_learn(const Subject *subject)
{
    Bench *bench = subject->bench;
    g_autoptr(GPtrArray) files = list_files(subject);

    if (bench->secrets == NULL)
        bench->secrets = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH(const char, file, files)
        learn_file(bench, file);
}

static bool text_has_secret(const Bench *bench, const char *text)
{
    FOR_EACH(const char, secret, bench->secrets) {
        if (strlen(secret) >= SHORTEST_PART ? strstr(text, secret) != NULL
                                            : g_str_equal(text, secret))
            return true;
    }
    return false;
}

static bool value_has_secret(const Bench *bench, json_t *value)
{
    const char *key = NULL;
    json_t *member = NULL;

    json_object_foreach(value, key, member) {
        if (value_has_secret(bench, member))
            return true;
    }
    FOR_EACH_JSON(item, value) {
        if (value_has_secret(bench, item))
            return true;
    }
    return json_is_string(value) && text_has_secret(bench, json_string_value(value));
}

static bool records_have_secret(const Bench *bench)
{
    g_autofree char *folder = g_build_filename(bench->state_dir, "drivers",
                                               get_text(bench->driver, "name"), "records", NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    (void)proc_list(folder, names); /* it exists only once there is a record */
    FOR_EACH(const char, name, names) {
        g_autofree char *file = g_build_filename(folder, name, NULL);
        g_autofree char *text = NULL;

        if (proc_read_file(file, &text) == 0 && text_has_secret(bench, text))
            return true;
    }
    return false;
}

void secrets_inspect(const Subject *subject, DriverOperation operation)
{
    static const struct {
        const char *part, *place;
    } kept[] = {{"results", "its result"}, {"remembered", "the volume's memory, as"}};
    Bench *bench = subject->bench;
    const char *key = NULL;
    json_t *value = NULL;

    if (bench->secrets == NULL || bench->secrets->len == 0)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        json_object_foreach(json_object_get(subject->answer, kept[i].part), key, value) {
            if (bench->leak == NULL && value_has_secret(bench, value))
                bench->leak =
                    g_strdup_printf("%s puts a secret in %s \"%s\", and so in the journal",
                                    operation_name(operation), kept[i].place, key);
        }
    }
    if (bench->leak == NULL && records_have_secret(bench))
        bench->leak = g_strdup_printf("%s writes a secret to a record", operation_name(operation));
}

bool check_secrets(Subject *subject, GError **error)
{
    Bench *bench = subject->bench;

    if (!subject_up(subject, error) || !subject_call(subject, OP_MEASURE, error) ||
        !subject_down(subject, error))
        return false;

    g_autofree char *leak = g_steal_pointer(&bench->leak);
    if (leak != NULL)
        return error_set(error, REASON_OTHER, "%s", leak);
    return bench->secrets->len > 0 ||
           contract_skip(error,
                         "the secret cannot be read, or is also a part of the configuration");
}
