/* SPDX-License-Identifier: MIT */
/* Both ends of a request that a cluster's node at rest passes to the controller. */
#include "api/private.h"

#include "base/text.h"
#include "base/timer.h"

#include <string.h>

typedef struct Asking {
    Forward forward;
    Server *server;
    Request *request;
    Handler *otherwise;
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

/* A refusal has changed nothing, and this node words it in its own terms, with its own drivers. */
static void ended(Forward *forward, ForwardResult result, json_t *reply)
{
    g_autofree Asking *asking = (Asking *)forward;
    Request *request = asking->request;
    const char *code = get_text(reply, "code");

    if (result == FORWARD_NOT_TAKEN ||
        name_index((const char *const[]){"invalid", "refused", NULL}, code) >= 0) {
        asking->otherwise(asking->server, request);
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
    Asking *asking = g_new(Asking, 1);

    *asking = (Asking){{ended}, server, request, otherwise};
    if (can_be_forwarded(request) &&
        cluster_forward(server->cluster, request->fields, &asking->forward))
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
