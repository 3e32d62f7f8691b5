/* SPDX-License-Identifier: MIT */
/* Explains to the user why a volume of the cluster is waiting. */
#include "cluster/state.h"

#include "base/each.h"

#include <string.h>

static char *explain_call(const CachedRecord *cached, const NodeAttachment *attachment)
{
    if (attachment->caller == NULL || clock_now() < calls_deadline(cached, attachment))
        return g_strdup(attachment->error);
    return g_strdup_printf("%s timed out and has not returned; the volume waits until it does",
                           attachment->call == CALL_ATTACH ? "attach" : "detach");
}

static const char *why_exclusive(const NodeAttachment *attachment, const NodeAttachment *rival)
{
    if (attachment->purpose != PURPOSE_USE)
        return "it must be idle";
    return rival->purpose != PURPOSE_USE ? "it is being made or erased"
                                         : "it is for one node at a time";
}

static char *explain_rival(const CachedRecord *cached, const NodeAttachment *attachment,
                           const NodeAttachment *rival)
{
    const char *why = why_exclusive(attachment, rival);
    g_autofree char *failure = explain_call(cached, rival);
    bool gone = rival->in_use && !rival->preempted &&
                !g_hash_table_contains(cached->cluster->live, rival->id);

    if (gone && strcmp(rival->node, attachment->node) == 0)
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
    if (rival->preempted && !attachment->fences)
        return g_strdup_printf("%s, and node \"%s\" has it and has not been fenced; if that is "
                               "switched off for certain, run `berthctl node out-of-service %s`",
                               why, rival->node, rival->node);
    if (rival->obstacle != NULL)
        return g_strdup_printf("%s, and node \"%s\" has it and cannot let go: %s", why, rival->node,
                               rival->obstacle);
    return g_strdup_printf("%s, and node \"%s\" has it", why, rival->node);
}

char *causes_explain_wait(const Cluster *cluster, const ClusterVolume *clustered, bool to_use)
{
    const CachedRecord *cached = clustered->cached;
    const NodeAttachment *attachment = record_find(cached->record, cluster->id, clustered->name);

    if (clustered->permit == PERMIT_GIVEN)
        return NULL;
    if (clustered->permit == PERMIT_LOST)
        return g_strdup("the cluster has taken it from this node, which is giving it up");
    if (!cluster->online)
        return g_strdup(cluster->trouble);
    if (cached->damaged)
        return g_strdup_printf("its record in etcd, %s, is damaged", cached->key);
    FOR_EACH(const NodeAttachment, other, to_use ? NULL : cached->record->attachments)
        attachment = attachment == NULL && other->purpose != PURPOSE_USE ? other : attachment;
    if (attachment == NULL || clustered->failure.message != NULL)
        return g_strdup(clustered->failure.message);

    if (attachment->taken_by != NULL)
        return g_strdup_printf(
            "it is the same device as %s; remove one of the two, or that node if it is gone",
            attachment->taken_by);

    const NodeAttachment *rival = record_rival(cached->record, attachment);
    return rival != NULL ? explain_rival(cached, attachment, rival)
                         : explain_call(cached, attachment);
}

const char *causes_of_attachment(const Cluster *cluster, const NodeAttachment *attachment)
{
    if (attachment->in_use && !g_hash_table_contains(cluster->live, attachment->id))
        return "that node is gone";
    return attachment->obstacle != NULL ? attachment->obstacle : attachment->error;
}
