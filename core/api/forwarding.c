/* SPDX-License-Identifier: MIT */
/* Both ends of a request that a cluster's node at rest passes to the controller. */
#include "api/private.h"

#include "base/text.h"
#include "base/timer.h"

#include <string.h>

/* The controller waits for so long. Then this node takes over, as it says best what is not done. */
enum { FORWARDED_WAIT_MS = 2000 };

typedef struct Asking {
    Forward forward;
    Server *server;
    Request *request;
    Handler *otherwise;
    int64_t since;
} Asking;

typedef struct Serving {
    Asker asker;
    Server *server;
    char *ticket;
} Serving;

static bool can_be_forwarded(const Request *request)
{
    const char *command = get_text(request->fields, "command");

    if (g_strcmp0(command, "apply") == 0 || g_strcmp0(command, "delete") == 0)
        return request_has(request, "cluster");
    return g_strcmp0(command, "evacuate") == 0;
}

/* Makes the request a `wait` for what the controller's reply leaves undone. */
static void go_on_waiting(const Asking *asking, const json_t *reply)
{
    static const char *const kept[] = {"result", "warnings"};
    Request *request = asking->request;
    uint64_t waited_ms = (uint64_t)(clock_now() - asking->since) / 1000;
    json_t *fields =
        json_pack("{sssO}", "command", "wait", "scope", json_object_get(reply, "scope"));

    put_number(fields, "wait_ms", MAX(request_wait_ms(request), waited_ms + 1) - waited_ms);
    put_flag(fields, "fail_fast", request_has(request, "fail_fast"));
    replace_json(&request->fields, fields);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        if (json_object_get(reply, kept[i]) != NULL)
            request_set(request, kept[i], json_incref(json_object_get(reply, kept[i])));
    }
    asking->otherwise(asking->server, request);
}

/* A refusal has changed nothing, and this node words it in its own terms, with its own drivers. */
static void ended(Forward *forward, ForwardResult result, json_t *reply)
{
    g_autofree Asking *asking = (Asking *)forward;
    Request *request = asking->request;
    const char *code = get_text(reply, "code");

    if (result == FORWARD_NOT_TAKEN ||
        name_index((const char *const[]){"invalid", "refused", NULL}, code) >= 0) {
        asking->otherwise(asking->server, request);
    } else if (json_is_object(json_object_get(reply, "scope"))) {
        go_on_waiting(asking, reply);
    } else if (json_object_get(reply, "ok") == NULL) {
        request_fail(request, "failed",
                     "the controller's answer did not arrive, so all of the change may have been "
                     "made, or none; it is safe to run the command again");
    } else {
        request_relay(request, reply);
    }
}

bool forward_request(Server *server, Request *request, Handler *otherwise)
{
    if (!can_be_forwarded(request))
        return false;

    g_autoptr(json_t) fields = json_copy(request->fields);
    Asking *asking = g_new(Asking, 1);

    *asking = (Asking){{ended}, server, request, otherwise, clock_now()};
    if (request_has(request, "wait_ms"))
        put_number(fields, "wait_ms", MIN(request_wait_ms(request), FORWARDED_WAIT_MS));
    if (cluster_forward(server->cluster, fields, &asking->forward))
        return true;
    g_free(asking);
    return false;
}

static void answered(Asker *asker, const json_t *reply)
{
    g_autofree Serving *serving = (Serving *)asker;
    g_autofree char *ticket = serving->ticket;

    cluster_answer_forwarded(serving->server->cluster, ticket, (json_t *)reply);
}

/* It is read as a client's would be, since it comes from outside this process. */
void serve_forwarded(Server *server)
{
    char *ticket = NULL;

    for (json_t *fields = NULL; (fields = cluster_take_forwarded(server->cluster, &ticket)) != NULL;
         json_decref(fields)) {
        g_autofree char *text = json_to_text(fields);
        Request *request = request_decode(NULL, text, strlen(text));
        Serving *serving = g_new(Serving, 1);

        *serving = (Serving){{answered, NULL}, server, ticket};
        if (request == NULL) {
            answered(&serving->asker, NULL);
            continue;
        }
        request->asker = &serving->asker;
        if (can_be_forwarded(request))
            server_submit(server, request);
        else
            request_fail(request, "refused", "this is no change of the cluster's objects");
    }
}
