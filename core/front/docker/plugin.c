/* SPDX-License-Identifier: MIT */
/*
 * Docker's volume plugin protocol. Each method becomes one of the server's internal commands.
 *
 * Podman gives up after 5 s, and then cannot know what was done. So Create, Remove and Unmount
 * succeed once the change is journalled and CHANGE_WAIT_MS at most has passed; the work continues
 * afterwards. Only Mount must wait for the end.
 *
 * Docker takes any error of Get to mean that there is no such volume, and then makes an empty local
 * one. It repeats a call if the connection breaks, so berthd hangs up to make it try again later.
 */
#include "front/http.h"

#include "base/text.h"
#include "front/docker/caller.h"

#include <string.h>

#define CONTENT_TYPE "application/vnd.docker.plugins.v1.2+json"

enum {
    CHANGE_WAIT_MS = 2000,
    MOUNT_WAIT_MS = 110000, /* under Docker's 120 s, so that it gets the cause */
    ID_LIMIT = 100,         /* so that a holder's name fits in a file name */
    CONNECTION_LIMIT = 1024,
};

/* Takes over `answer`. */
static void send_json(Exchange *exchange, HttpStatus status, json_t *answer)
{
    g_autofree char *text = json_to_text(answer);
    g_autofree char *body = g_strconcat(text, "\n", NULL);

    json_decref(answer);
    http_reply(exchange, status, CONTENT_TYPE, body);
}

/* Never with status 200, which Podman takes as success whatever the body says. */
static void refuse(Exchange *exchange, HttpStatus status, const char *why)
{
    send_json(exchange, status, json_with("Err", text_to_json(why)));
}

static void pass_on_failure(Exchange *exchange, const json_t *reply)
{
    g_autofree char *why = reply != NULL ? reply_errors(reply) : NULL;

    if (why != NULL)
        refuse(exchange, HTTP_ERROR, why);
    else
        http_hang_up(exchange);
}

/* A reply has a result once its change is journalled, also if the wait for it timed out. */
static void answer_change(Exchange *exchange, const json_t *reply)
{
    if (json_object_get(reply, "result") != NULL)
        send_json(exchange, HTTP_OK, json_object());
    else
        pass_on_failure(exchange, reply);
}

/* The result of `hold` calls the mount point "path", and that of `offer` "Mountpoint". */
static void answer_path(Exchange *exchange, const json_t *reply)
{
    const json_t *result = json_object_get(reply, "result");
    const char *path = get_text(result, get_text(result, "path") != NULL ? "path" : "Mountpoint");

    if (get_flag(reply, "ok"))
        send_json(exchange, HTTP_OK, json_with("Mountpoint", text_to_json(path)));
    else
        pass_on_failure(exchange, reply);
}

static void answer_list(Exchange *exchange, const json_t *reply)
{
    send_json(exchange, HTTP_OK,
              json_with("Volumes", json_incref(json_object_get(reply, "result"))));
}

/*
 * A failure must not make the engine hide real data behind an empty local volume. So an orphaned
 * claim is reported as present, and Mount then refuses it and says why. And while the journal is
 * damaged, the volume's record may be among those that were lost.
 */
static void answer_get(Exchange *exchange, const json_t *reply)
{
    bool falls_back = !get_flag(reply, "ok") && caller_identify(exchange->peer).falls_back;
    json_t *volume = json_object_get(reply, falls_back ? "orphan" : "result");

    if (volume != NULL)
        send_json(exchange, HTTP_OK, json_with("Volume", json_incref(volume)));
    else if (falls_back && get_flag(reply, "damaged"))
        http_hang_up(exchange);
    else
        pass_on_failure(exchange, reply);
}

/* Adds to a command's `fields` what it needs of the request's `body`. */
typedef bool Translator(const Exchange *exchange, const json_t *body, json_t *fields,
                        GError **error);

static bool translate_create(const Exchange *exchange, const json_t *body, json_t *fields,
                             GError **error)
{
    json_t *options = json_object_get(body, "Opts");

    put_text(fields, "engine", caller_identify(exchange->peer).name);
    put_json(fields, "options", json_incref(options));
    return options == NULL || json_is_null(options) || json_is_object(options) ||
           error_set(error, REASON_INVALID, "\"Opts\" must be an object");
}

static bool translate_remove(const Exchange *exchange, const json_t *body G_GNUC_UNUSED,
                             json_t *fields, GError **error G_GNUC_UNUSED)
{
    const Caller caller = caller_identify(exchange->peer);

    put_text(fields, "engine", caller.identified ? caller.name : NULL);
    put_flag(fields, "prunes", caller.prunes_listed);
    return true;
}

static bool translate_id(const Exchange *exchange G_GNUC_UNUSED, const json_t *body, json_t *fields,
                         GError **error)
{
    const json_t *given = json_object_get(body, "ID");
    const char *id = given == NULL || json_is_null(given) ? "" : json_string_value(given);

    put_text(fields, "id", id);
    return (id != NULL && (id[0] == '\0' || (name_is_valid(id) && strlen(id) <= ID_LIMIT))) ||
           error_set(error, REASON_INVALID, "the ID must be at most %d letters, digits, _ . or -",
                     ID_LIMIT);
}

typedef struct Method {
    const char *path;
    const char *command; /* NULL if the answer is always `fixed` */
    HttpAnswer answer;
    bool named;            /* its body has a "Name" */
    Translator *translate; /* may be NULL */
    uint64_t wait_ms;
    const char *fixed;
} Method;

static const Method methods[] = {
    {"/Plugin.Activate", .fixed = "{\"Implements\":[\"VolumeDriver\"]}\n"},
    {"/VolumeDriver.Capabilities", .fixed = "{\"Capabilities\":{\"Scope\":\"local\"}}\n"},
    {"/VolumeDriver.List", "offers", answer_list, .named = false},
    {"/VolumeDriver.Get", "offer", answer_get, .named = true},
    {"/VolumeDriver.Path", "offer", answer_path, .named = true},
    {"/VolumeDriver.Create", "create", answer_change, true, translate_create, CHANGE_WAIT_MS, NULL},
    {"/VolumeDriver.Remove", "remove", answer_change, true, translate_remove, CHANGE_WAIT_MS, NULL},
    {"/VolumeDriver.Mount", "hold", answer_path, true, translate_id, MOUNT_WAIT_MS, NULL},
    {"/VolumeDriver.Unmount", "unhold", answer_change, true, translate_id, CHANGE_WAIT_MS, NULL},
};

static bool call_method(const Method *method, Exchange *exchange, GError **error)
{
    json_error_t syntax;
    g_autoptr(json_t) body = method->named ? json_loadb(exchange->body->str, exchange->body->len,
                                                        JSON_REJECT_DUPLICATES, &syntax)
                                           : NULL;
    g_autoptr(json_t) fields = json_object();

    if (method->named && body == NULL)
        return error_set(error, REASON_INVALID, "the request is not JSON: %s", syntax.text);
    if (method->named && get_text(body, "Name") == NULL)
        return error_set(error, REASON_INVALID, "the request needs a \"Name\"");
    if (method->translate != NULL && !method->translate(exchange, body, fields, error))
        return false;
    put_text(fields, "name", get_text(body, "Name"));
    put_number(fields, "wait_ms", method->wait_ms);
    http_ask(exchange, method->command, g_steal_pointer(&fields), method->answer);
    return true;
}

static void serve(Exchange *exchange)
{
    g_autoptr(GError) error = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (strcmp(methods[i].path, exchange->path) != 0)
            continue;
        if (strcmp(exchange->method, "POST") != 0)
            refuse(exchange, HTTP_BAD_METHOD, "the volume plugin protocol uses only POST");
        else if (methods[i].command == NULL)
            http_reply(exchange, HTTP_OK, CONTENT_TYPE, methods[i].fixed);
        else if (!call_method(&methods[i], exchange, &error))
            refuse(exchange, HTTP_ERROR, error->message);
        return;
    }
    refuse(exchange, HTTP_NOT_FOUND, "the volume plugin protocol has no such call");
}

/* An idle connection is never closed: an engine may be about to use it, and would not send again.
 */
const HttpService docker_plugin = {serve, refuse, CONNECTION_LIMIT, 0};
