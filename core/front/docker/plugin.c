/* SPDX-License-Identifier: MIT */
/*
 * Podman gives up after 5 s, and then cannot know what was done. So Create, Remove and Unmount
 * succeed once the change is journalled and CHANGE_WAIT_MS at most has passed; the work continues
 * afterwards. Only Mount must wait for the end.
 *
 * Docker takes any error of Get to mean that there is no such volume, and then makes an empty local
 * one. It repeats a call if the connection breaks, so berthd hangs up to make it try again later.
 */
#include "front/docker/plugin.h"

#include "base/text.h"
#include "daemon/admit.h"
#include "daemon/attempts.h"
#include "daemon/holders.h"
#include "daemon/recover.h"
#include "front/docker/caller.h"
#include "front/docker/create.h"
#include "front/docker/offer.h"
#include "plan/desired.h"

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

/* Takes over `value`; without a `key`, the answer is empty. */
static void succeed(Exchange *exchange, const char *key, json_t *value)
{
    json_t *answer = json_object();

    if (key != NULL)
        put_json(answer, key, value);
    send_json(exchange, HTTP_OK, answer);
}

/* Never with status 200, which Podman takes as success whatever the body says. */
static void refuse(Exchange *exchange, HttpStatus status, const char *why)
{
    json_t *answer = json_object();

    put_text(answer, "Err", why);
    send_json(exchange, status, answer);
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
        succeed(exchange, NULL, NULL);
    else
        pass_on_failure(exchange, reply);
}

static void answer_mount(Exchange *exchange, const json_t *reply)
{
    if (get_flag(reply, "ok"))
        succeed(exchange, "Mountpoint",
                text_to_json(get_text(json_object_get(reply, "result"), "path")));
    else
        pass_on_failure(exchange, reply);
}

static Request *change_request(Exchange *exchange)
{
    json_t *fields = json_object();

    put_number(fields, "wait_ms", CHANGE_WAIT_MS);

    Request *request = http_request(exchange, fields, answer_change);
    request->owner = OWNER_DOCKER;
    return request;
}

/* A request, with the fields that its method needs checked. */
typedef struct PluginCall {
    Exchange *exchange;
    const World *world;
    const char *name;
    const json_t *fields;
} PluginCall;

/* A handler either answers, now or later, or returns false with `error` set. */
typedef bool (*Handler)(const PluginCall *call, GError **error);

static bool serve_activate(const PluginCall *call, GError **error G_GNUC_UNUSED)
{
    succeed(call->exchange, "Implements", json_pack("[s]", "VolumeDriver"));
    return true;
}

static bool serve_capabilities(const PluginCall *call, GError **error G_GNUC_UNUSED)
{
    succeed(call->exchange, "Capabilities", json_pack("{ss}", "Scope", "local"));
    return true;
}

static bool serve_list(const PluginCall *call, GError **error G_GNUC_UNUSED)
{
    succeed(call->exchange, "Volumes", offer_list(call->world));
    return true;
}

/*
 * Answers a Get that would fail, where the engine would then hide real data behind an empty local
 * volume. False if no data is at stake, so that the Get may fail.
 */
static bool prevent_fallback(const PluginCall *call)
{
    const Spec *claim = catalog_find(call->world->catalog, KIND_CLAIM, call->name);

    /* Report an orphaned claim as present. Mount then refuses it, and says why. */
    if (claim != NULL && claim->origin == ORIGIN_ORPHANED) {
        succeed(call->exchange, "Volume", offer_describe(call->world, claim));
        return true;
    }
    /* The volume's record may be among those that the damaged journal lost. */
    if (recover_holds(call->exchange->daemon) && call->name[0] != '\0') {
        http_hang_up(call->exchange);
        return true;
    }
    return false;
}

static bool serve_get(const PluginCall *call, GError **error)
{
    const Catalog *catalog = call->world->catalog;

    if (offer_find(catalog, call->name, NULL) == NULL &&
        caller_identify(call->exchange->peer).falls_back && prevent_fallback(call))
        return true;

    const Spec *source = offer_find(catalog, call->name, error);
    if (source != NULL)
        succeed(call->exchange, "Volume", offer_describe(call->world, source));
    return source != NULL;
}

static bool serve_path(const PluginCall *call, GError **error)
{
    const Spec *source = offer_find(call->world->catalog, call->name, error);

    if (source != NULL)
        succeed(call->exchange, "Mountpoint", text_to_json(offer_path(call->world, source)));
    return source != NULL;
}

static bool serve_create(const PluginCall *call, GError **error G_GNUC_UNUSED)
{
    docker_create(call->exchange->daemon, change_request(call->exchange), call->name,
                  json_object_get(call->fields, "Opts"), caller_identify(call->exchange->peer).name,
                  CHANGE_WAIT_MS);
    return true;
}

static bool check_removal(const Exchange *exchange, const char *name, GError **error)
{
    const World *world = exchange->daemon->world;
    const Spec *claim = catalog_find(world->catalog, KIND_CLAIM, name);
    const Spec *spec = claim != NULL ? claim : catalog_find(world->catalog, KIND_VOLUME, name);

    if (spec == NULL)
        return true;
    if (spec->owner != OWNER_DOCKER || spec->kind != KIND_CLAIM)
        return error_set(error, REASON_DENIED,
                         "%s \"%s\" was not made by a container engine, so none can remove it",
                         kind_names[spec->kind], spec->name);

    const Caller caller = caller_identify(exchange->peer);
    return caller_may_remove(&caller, name, desired_engine_of(world, claim), error);
}

static void remove_claim(Daemon *daemon, Request *request)
{
    const json_t *name = json_array_get(json_object_get(request->fields, "names"), 0);
    g_autoptr(GError) error = NULL;

    if (check_removal(http_exchange_of(request), json_string_value(name), &error))
        admit_delete(daemon, request);
    else
        request_fail(request, "refused", "%s", error->message);
}

static bool serve_remove(const PluginCall *call, GError **error G_GNUC_UNUSED)
{
    Request *request = change_request(call->exchange);

    put_text(request->fields, "kind", kind_names[KIND_CLAIM]);
    put_json(request->fields, "names", strv_to_json((const char *const[]){call->name, NULL}));
    holders_catch_up(call->exchange->daemon, request, remove_claim);
    return true;
}

static char *holder_name(const PluginCall *call, GError **error)
{
    const json_t *given = json_object_get(call->fields, "ID");
    const char *id = given == NULL || json_is_null(given) ? "" : json_string_value(given);

    if (id != NULL && (id[0] == '\0' || (name_is_valid(id) && strlen(id) <= ID_LIMIT)))
        return g_strconcat("docker:", call->name, ":", id, NULL);
    error_set(error, REASON_INVALID, "the ID must be at most %d letters, digits, _ . or -",
              ID_LIMIT);
    return NULL;
}

static bool serve_mount(const PluginCall *call, GError **error)
{
    const Spec *source = offer_find(call->world->catalog, call->name, error);
    g_autofree char *name = source != NULL ? holder_name(call, error) : NULL;

    if (name == NULL)
        return false;

    g_autoptr(Spec) holder = holder_new(name, OWNER_DOCKER, source);
    holders_acquire(call->exchange->daemon,
                    http_request(call->exchange, json_object(), answer_mount), holder,
                    MOUNT_WAIT_MS);
    return true;
}

/*
 * Podman sends no further Mount after a failed Unmount, so a failure must leave the volume mounted.
 */
static bool serve_unmount(const PluginCall *call, GError **error)
{
    g_autofree char *name = holder_name(call, error);

    if (name != NULL)
        holders_release(call->exchange->daemon, change_request(call->exchange), name);
    return name != NULL;
}

typedef struct Method {
    const char *path;
    Handler serve;
    bool named;       /* its body has a "Name" */
    bool changes;     /* not served while berthd is stopping */
    bool takes_steps; /* refused while the journal is damaged */
} Method;

static const Method methods[] = {
    {"/Plugin.Activate", serve_activate, .named = false},
    {"/VolumeDriver.Capabilities", serve_capabilities, .named = false},
    {"/VolumeDriver.List", serve_list, .named = false},
    {"/VolumeDriver.Get", serve_get, .named = true},
    {"/VolumeDriver.Path", serve_path, .named = true},
    {"/VolumeDriver.Create", serve_create, .named = true, .changes = true, .takes_steps = true},
    {"/VolumeDriver.Remove", serve_remove, .named = true, .changes = true, .takes_steps = true},
    {"/VolumeDriver.Mount", serve_mount, .named = true, .changes = true, .takes_steps = true},
    {"/VolumeDriver.Unmount", serve_unmount, .named = true, .changes = true},
};

static bool call_method(const Method *method, Exchange *exchange, GError **error)
{
    const GString *body = exchange->body;
    json_error_t syntax;
    g_autoptr(json_t) fields =
        method->named ? json_loadb(body->str, body->len, JSON_REJECT_DUPLICATES, &syntax) : NULL;
    const PluginCall call = {exchange, exchange->daemon->world, get_text(fields, "Name"), fields};

    if (method->named && fields == NULL)
        return error_set(error, REASON_INVALID, "the request is not JSON: %s", syntax.text);
    if (method->named && call.name == NULL)
        return error_set(error, REASON_INVALID, "the request needs a \"Name\"");
    return (!method->takes_steps || attempts_are_possible(exchange->daemon, error)) &&
           method->serve(&call, error);
}

static void serve(Exchange *exchange)
{
    g_autoptr(GError) error = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (strcmp(methods[i].path, exchange->path) != 0)
            continue;
        if (strcmp(exchange->method, "POST") != 0)
            refuse(exchange, HTTP_BAD_METHOD, "the volume plugin protocol uses only POST");
        else if (exchange->daemon->stopping && methods[i].changes)
            http_hang_up(exchange);
        else if (!call_method(&methods[i], exchange, &error))
            refuse(exchange, HTTP_ERROR, error->message);
        return;
    }
    refuse(exchange, HTTP_NOT_FOUND, "the volume plugin protocol has no such call");
}

/* An idle connection is never closed: an engine may be about to use it, and would not send again.
 */
const HttpService docker_plugin = {serve, refuse, CONNECTION_LIMIT, 0};
