/* SPDX-License-Identifier: MIT */
#include "api/request.h"

#include "api/protocol.h"
#include "base/dump.h"
#include "base/load.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>

typedef struct FieldRule {
    const char *names; /* each between spaces */
    json_type type;    /* JSON_TRUE stands for a flag */
    const char *wanted;
} FieldRule;

static const FieldRule rules[] = {
    {" command text file kind name workload mount volume stream at sub_path class to size owner ",
     JSON_STRING, "a string"},
    {" old_key_file ", JSON_STRING, "a string"},
    {" version wait_ms since max_freeze_ms fs_group ", JSON_INTEGER, "a whole number"},
    {" dry_run read_only gone usage undo cluster force live create with_snapshots decrypt "
     "fail_fast ",
     JSON_TRUE, "true or false"},
    {" brief repair no_snapshot erase ", JSON_TRUE, "true or false"},
    {" names workloads claims mount_options ", JSON_ARRAY, "a list of strings"},
    {" objects scope ", JSON_OBJECT, "an object"},
};

Request *request_from(Envelope *envelope, json_t *fields)
{
    Request *request = g_new(Request, 1);

    *request = (Request){
        .envelope = envelope, .owner = OWNER_API, .fields = fields, .reply = json_object()};
    put_number(request->reply, "version", PROTOCOL_VERSION);
    return request;
}

void request_free(Request *request)
{
    if (request == NULL)
        return;

    /* A request that is dropped while it waits may have made its change already. */
    bool has_outcome = json_object_get(request->reply, "ok") != NULL ||
                       json_object_get(request->reply, "result") != NULL;
    if (request->asker != NULL)
        request->asker->answered(request->asker, has_outcome ? request->reply : NULL);
    envelope_free(request->envelope);
    json_decref(request->fields);
    json_decref(request->reply);
    g_free(request->result_text);
    g_free(request);
}

/* Checks only the field's type and length. The table of commands says which command takes it. */
static bool check_field(const char *name, const json_t *value, GError **error)
{
    g_autofree char *spaced = g_strdup_printf(" %.40s ", name);

    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        const FieldRule *rule = &rules[i];

        if (strchr(name, ' ') != NULL || strstr(rule->names, spaced) == NULL)
            continue;
        if (json_is_null(value) || (rule->type == JSON_TRUE && json_is_boolean(value)))
            return true;
        if (json_typeof(value) != rule->type || json_integer_value(value) < 0)
            return value_mismatch(value, rule->wanted, error);
        if (json_string_length(value) > PATH_MAX && strcmp(name, "text") != 0)
            return error_set(error, REASON_INVALID, "is longer than %d bytes", PATH_MAX);
        return rule->type != JSON_ARRAY || value_texts(value, error);
    }
    return error_set(error, REASON_INVALID, "is not known");
}

static json_t *parse_fields(const char *body, size_t length, GError **error)
{
    json_t *fields = NULL;
    json_error_t syntax;

    if (body == NULL)
        error_set(error, REASON_INVALID, "the request is larger than the limit of %d MiB",
                  MESSAGE_LIMIT >> 20);
    else if (load_count_values(body, length) > VALUE_LIMIT)
        error_set(error, REASON_INVALID, "the request has more than %d values; split it",
                  VALUE_LIMIT);
    else if ((fields = load_json(body, length, JSON_REJECT_DUPLICATES, &syntax)) == NULL)
        error_set(error, REASON_INVALID, "the request is not JSON: %s", syntax.text);
    return fields;
}

static bool check_fields(json_t *fields, GError **error)
{
    const char *name = NULL;
    json_t *value = NULL;

    if (get_number(fields, "version") != PROTOCOL_VERSION)
        return error_set(error, REASON_INVALID,
                         "the request must be an object with \"version\": %d", PROTOCOL_VERSION);
    json_object_foreach(fields, name, value) {
        if (!check_field(name, value, error))
            return error_prefix(error, "the field \"%.40s\" ", name);
    }
    return true;
}

Request *request_decode(Envelope *envelope, const char *body, size_t length)
{
    g_autoptr(GError) error = NULL;
    Request *request = request_from(envelope, parse_fields(body, length, &error));

    if (error == NULL && check_fields(request->fields, &error))
        return request;
    request_fail(request, "invalid", "%s", error->message);
    return NULL;
}

bool request_has(const Request *request, const char *field)
{
    const json_t *value = json_object_get(request->fields, field);

    return value != NULL && !json_is_null(value) && !json_is_false(value);
}

uint64_t request_wait_ms(const Request *request)
{
    return request_has(request, "wait_ms") ? get_number(request->fields, "wait_ms")
                                           : DEFAULT_WAIT_MS;
}

void request_set(Request *request, const char *key, json_t *value)
{
    put_json(request->reply, key, value);
}

void request_warn(Request *request, json_t *line)
{
    if (json_object_get(request->reply, "warnings") == NULL)
        request_set(request, "warnings", json_array());
    push_json(json_object_get(request->reply, "warnings"), line);
}

void request_set_result_text(Request *request, char *text)
{
    g_free(request->result_text);
    request->result_text = text;
    if (request->envelope == NULL)
        request_set(request, "result", load_json(text, strlen(text), 0, NULL));
}

static char *take_reply_text(Request *request)
{
    g_autofree char *result = g_steal_pointer(&request->result_text);
    GString *body = g_string_new(NULL);

    dump_json(body, request->reply);
    if (result != NULL && json_object_get(request->reply, "result") == NULL) {
        dump_key(g_string_truncate(body, body->len - strlen("}")), "result");
        g_string_append_c(g_string_append(body, result), '}');
    }
    return g_string_free(body, false);
}

static void send_reply(Request *request, bool ok)
{
    put_flag(request->reply, "ok", ok);
    if (request->envelope != NULL) {
        g_autofree char *body = take_reply_text(request);

        wire_reply(request->envelope, body);
    }
    request_free(request);
}

void request_relay(Request *request, json_t *reply)
{
    put_all(request->reply, reply);
    send_reply(request, get_flag(reply, "ok"));
}

void request_succeed(Request *request)
{
    if (request->result_text == NULL && json_object_get(request->reply, "result") == NULL)
        request_set(request, "result", json_object());
    send_reply(request, true);
}

void request_answer(Request *request, json_t *result)
{
    request_set(request, "result", result);
    send_reply(request, true);
}

void request_refuse(Request *request, const GError *error)
{
    request->reason = error_reason(error);
    request_fail(request, error_reason(error) == REASON_NOT_FOUND ? "not-found" : "refused", "%s",
                 error->message);
}

static Reason reason_of_code(const char *code)
{
    static const Reason namesakes[] = {REASON_INVALID, REASON_NOT_FOUND, REASON_TIMEOUT};

    for (size_t i = 0; i < G_N_ELEMENTS(namesakes); i++) {
        if (strcmp(reason_code(namesakes[i]), code) == 0)
            return namesakes[i];
    }
    return REASON_OTHER;
}

void request_fail_with(Request *request, const char *code, json_t *errors)
{
    Reason reason = request->reason != REASON_OTHER ? request->reason : reason_of_code(code);

    request_set(request, "code", json_string(code));
    request_set(request, "reason", json_string(reason_code(reason)));
    request_set(request, "errors", errors);
    send_reply(request, false);
}

void request_fail(Request *request, const char *code, const char *format, ...)
{
    g_autofree char *message = text_abridge(FORMAT_ARGUMENTS(format));

    request_fail_with(request, code, strv_to_json((const char *const[]){message, NULL}));
}

bool request_is_awaited(const Request *request)
{
    if (request->asker != NULL && request->asker->has_left != NULL)
        return !request->asker->has_left(request->asker);
    return request->envelope == NULL || envelope_is_open(request->envelope);
}

char *reply_errors(const json_t *reply)
{
    g_auto(GStrv) lines = json_to_strv(json_object_get(reply, "errors"));

    return g_strjoinv("; ", lines);
}
