/* SPDX-License-Identifier: MIT */
/*
 * A damaged journal may have lost a cluster's workload, or a mount. So for the rest of that boot,
 * nothing of the cluster's is unmounted before etcd has been read, and an attachment that is found
 * in use is given up only after its volume has been staged here, which adopts what is mounted.
 */
#include "cluster/state.h"

#include "base/each.h"

#include <string.h>

/* A row of `meta`: the boot in which the journal was last damaged. */
#define DAMAGED_IN "cluster-damaged-in"

void recovery_note_damage(Engine *engine)
{
    engine_set_meta(engine, DAMAGED_IN, get_text(engine_world(engine)->meta, "boot"));
}

bool recovery_was_damaged(const World *world)
{
    return g_strcmp0(get_text(world->meta, DAMAGED_IN), get_text(world->meta, "boot")) == 0;
}

bool recovery_holds(const Cluster *cluster, const Volume *volume)
{
    if (cluster->synced || volume->drained || !recovery_was_damaged(cluster->world))
        return false;
    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        if (mount_must_leave(mount))
            return true;
    }
    return volume_is_up(volume) && !volume_is_wanted(volume);
}

static const NodeAttachment *find_used(const CachedRecord *cached)
{
    FOR_EACH(const NodeAttachment, attachment, cached->record->attachments) {
        if (attachment->in_use && attachment->purpose == PURPOSE_USE &&
            strcmp(attachment->id, cached->cluster->id) == 0)
            return attachment;
    }
    return NULL;
}

void recovery_check_attachments(Cluster *cluster)
{
    if (cluster->recovery_checked || !cluster->synced)
        return;
    cluster->recovery_checked = true;
    if (!recovery_was_damaged(cluster->world))
        return;
    record_cache_touch(cluster, NULL);
    FOR_EACH_VALUE(CachedRecord, cached, g_hash_table_lookup(cluster->by_node, cluster->id)) {
        const NodeAttachment *attachment = find_used(cached);
        ClusterVolume *clustered =
            attachment != NULL ? g_hash_table_lookup(cluster->volumes, attachment->volume) : NULL;

        cached->may_be_mounted = attachment != NULL;
        if (clustered != NULL && clustered->cached == cached &&
            !cluster_volume_adopt_record(cluster, clustered, true))
            cached->damaged = true;
    }
}

void recovery_review(CachedRecord *cached)
{
    FOR_EACH(const ClusterVolume, clustered, cached->may_be_mounted ? cached->volumes : NULL) {
        if (volume_is_staged(world_find_volume(cached->cluster->world, clustered->name)))
            cached->may_be_mounted = false;
    }
    cached->may_be_mounted =
        cached->may_be_mounted && (cached->damaged || find_used(cached) != NULL);
}
