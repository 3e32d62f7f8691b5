/* SPDX-License-Identifier: MIT */
#include "cluster/state.h"

#include "model/each.h"

#include <string.h>

static char *explain_call(const Desk *desk, const Seat *seat)
{
    if (seat->caller == NULL || g_get_monotonic_time() < calls_deadline(desk, seat))
        return g_strdup(seat->error);
    return g_strdup_printf("%s timed out and has not returned; the volume waits until it does",
                           seat->call == CALL_ATTACH ? "attach" : "detach");
}

static char *explain_rival(const Desk *desk, const Seat *seat, const Seat *rival)
{
    const char *why = seat->purpose != PURPOSE_USE    ? "it must be idle"
                      : rival->purpose != PURPOSE_USE ? "it is being made or erased"
                                                      : "it is for one node at a time";
    g_autofree char *failure = explain_call(desk, rival);
    bool gone =
        rival->in_use && !rival->ousted && !g_hash_table_contains(desk->cluster->live, rival->id);

    if (gone && strcmp(rival->node, seat->node) == 0)
        return g_strdup_printf("%s, and an earlier node \"%s\" has it and is gone; if that is "
                               "switched off for certain, or is this machine and has none of it "
                               "mounted, run `berthctl node out-of-service %s`",
                               why, rival->node, rival->node);
    if (gone)
        return g_strdup_printf(
            "%s, and node \"%s\" has it and is gone; once that is switched off for "
            "certain, run `berthctl node out-of-service %s`",
            why, rival->node, rival->node);
    if (failure != NULL)
        return g_strdup_printf("%s, and on node \"%s\" that failed: %s", why, rival->node, failure);
    if (rival->ousted && !seat->fences)
        return g_strdup_printf("%s, and node \"%s\" has it and has not been fenced; if that is "
                               "switched off for certain, run `berthctl node out-of-service %s`",
                               why, rival->node, rival->node);
    if (rival->obstacle != NULL)
        return g_strdup_printf("%s, and node \"%s\" has it and cannot let go: %s", why, rival->node,
                               rival->obstacle);
    return g_strdup_printf("%s, and node \"%s\" has it", why, rival->node);
}

char *causes_explain_wait(const Cluster *cluster, const Link *link, bool to_use)
{
    const Desk *desk = link->desk;
    const Seat *seat = attachment_find(desk->record, cluster->id, link->name);

    if (link->permit == PERMIT_GIVEN)
        return NULL;
    if (link->permit == PERMIT_LOST)
        return g_strdup("the cluster has taken it from this node, which is giving it up");
    if (!cluster->online)
        return g_strdup(cluster->trouble);
    if (desk->damaged)
        return g_strdup_printf("its record in etcd, " KEYS_ATTACHMENTS "%s, is damaged", desk->key);
    FOR_EACH(const Seat, other, to_use ? NULL : desk->record->seats)
        seat = seat == NULL && other->purpose != PURPOSE_USE ? other : seat;
    if (seat == NULL || link->failure.message != NULL)
        return g_strdup(link->failure.message);

    const Seat *rival = attachment_rival(desk->record, seat);
    return rival != NULL ? explain_rival(desk, seat, rival) : explain_call(desk, seat);
}
