/* SPDX-License-Identifier: MIT */
#include "plan/propose.h"

#include "base/each.h"
#include "plan/binder.h"
#include "plan/desired.h"

/* The most edits that one call of the binder makes. */
enum { EDITS_AT_A_TIME = 3 };

static bool has_room(const Change *change, guint most)
{
    return change->edits->len + EDITS_AT_A_TIME <= most;
}

/* Only the node that has the volume knows what has been done to it. */
static void propose_results(const World *world, Change *change, guint most)
{
    FOR_EACH_VALUE(const Volume, volume, world->unsettled) {
        const Membership *cluster = &volume->cluster;

        if (cluster->permit != PERMIT_GIVEN || cluster->ahead || volume->spec == NULL ||
            !has_room(change, most))
            continue;
        if (cluster->unshared == STEP_PROVISION && volume_is_provisioning(volume))
            binder_provisioned(change, volume->spec, cluster->provisioned);
        else if (step_type(cluster->unshared)->reclaim != RECLAIM_RETAIN &&
                 volume_reclaim(volume) != RECLAIM_RETAIN)
            binder_reclaimed(change, volume->name, cluster->unshared == STEP_DELETE,
                             volume_reclaim(volume));
        else if (volume_is_untried_draft(volume))
            binder_review(change, volume->spec);
    }
}

Change *propose_change(World *world, const char *cluster, guint most)
{
    Change *change = change_new(world->catalog);

    propose_results(world, change, most);
    if (change->edits->len > 0)
        return change;

    g_autoptr(GPtrArray) claims = desired_pending(world, true);
    g_autoptr(Binder) binder = binder_new(change, cluster, world->volumes, world->random);
    FOR_EACH(const Spec, claim, claims) {
        if (has_room(change, most))
            desired_keep_pending(world, claim->name, binder_bind(binder, claim));
    }
    return change;
}
