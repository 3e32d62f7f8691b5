/* SPDX-License-Identifier: MIT */
/* The command `upgrade`, which brings a cluster's keys to the present format. */
#include "api/private.h"

#include "base/timer.h"

typedef struct Upgrade {
    Proposal proposal;
    Server *server;
    Request *request;
} Upgrade;

static void answer(Upgrade *upgrade, bool changed, const char *failure)
{
    if (failure != NULL)
        request_fail(upgrade->request, "failed", "%s", failure);
    else
        request_answer(upgrade->request, json_pack("{sb}", "changed", changed));
    g_free(upgrade);
}

/* No object changes, so the draft is empty. */
static Change *draft(Proposal *proposal)
{
    Upgrade *upgrade = CONTAINER_OF(proposal, Upgrade, proposal);

    if (!cluster_is_upgraded(upgrade->server->cluster))
        return engine_begin_change(upgrade->server->engine);
    answer(upgrade, false, NULL);
    return NULL;
}

static void concluded(Proposal *proposal, const Change *change G_GNUC_UNUSED, const char *failure)
{
    answer(CONTAINER_OF(proposal, Upgrade, proposal), true, failure);
}

void command_upgrade(Server *server, Request *request)
{
    if (server->cluster == NULL) {
        request_fail(request, "refused", "this node is in no cluster");
        return;
    }

    Upgrade *upgrade = g_new(Upgrade, 1);
    *upgrade = (Upgrade){.proposal.draft = draft,
                         .proposal.concluded = concluded,
                         .proposal.upgrades = true,
                         .server = server,
                         .request = request};
    cluster_propose(server->cluster, &upgrade->proposal);
}
