/* SPDX-License-Identifier: MIT */
/*
 * A damaged journal may have lost a cluster's workload, or a mount. So for the rest of that boot,
 * nothing of the cluster's is unmounted before etcd has been read, and a seat that is found in use
 * is given up only after its volume has been staged here, which takes over what is mounted.
 */
#include "cluster/state.h"

#include "model/each.h"
#include "plan/condition.h"

#include <string.h>

/* A row of `meta`: the boot in which the journal was last damaged. */
#define DAMAGED_IN "cluster-damaged-in"

void recovery_note_damage(World *world)
{
    world_set_meta(world, DAMAGED_IN, get_text(world->meta, "boot"));
}

static bool was_damaged(const World *world)
{
    return g_strcmp0(get_text(world->meta, DAMAGED_IN), get_text(world->meta, "boot")) == 0;
}

bool recovery_holds(const Cluster *cluster, const Volume *volume)
{
    if (cluster->synced || volume->drained || !was_damaged(cluster->daemon->world))
        return false;
    FOR_EACH_LINK(const Slot, slot, &volume->slots) {
        if (slot_must_leave(slot))
            return true;
    }
    return volume_is_up(volume) && !volume_is_wanted(volume);
}

static const Seat *find_used(const Desk *desk)
{
    FOR_EACH(const Seat, seat, desk->record->seats) {
        if (seat->in_use && seat->purpose == PURPOSE_USE &&
            strcmp(seat->id, desk->cluster->id) == 0)
            return seat;
    }
    return NULL;
}

void recovery_doubt_seats(Cluster *cluster)
{
    if (cluster->seats_doubted || !cluster->synced)
        return;
    cluster->seats_doubted = true;
    if (!was_damaged(cluster->daemon->world))
        return;
    desks_touch(cluster, NULL);
    FOR_EACH_VALUE(Desk, desk, g_hash_table_lookup(cluster->by_node, cluster->id)) {
        const Seat *seat = find_used(desk);
        Link *link = seat != NULL ? g_hash_table_lookup(cluster->links, seat->volume) : NULL;

        desk->doubted = seat != NULL;
        if (link != NULL && link->desk == desk) {
            world_find_volume(cluster->daemon->world, link->name)->cluster.grant = 0;
            desk->damaged = !link_take_up(cluster, link);
        }
    }
}

void recovery_review(Desk *desk)
{
    FOR_EACH(const Link, link, desk->doubted ? desk->links : NULL) {
        if (volume_is_staged(world_find_volume(desk->cluster->daemon->world, link->name)))
            desk->doubted = false;
    }
    desk->doubted = desk->doubted && (desk->damaged || find_used(desk) != NULL);
}
