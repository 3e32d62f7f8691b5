/* SPDX-License-Identifier: MIT */
#include "plan/membership.h"

#include "base/text.h"
#include "plan/operation.h"
#include "plan/rows.h"
#include "plan/world.h"

Purpose membership_purpose(const Volume *volume)
{
    if (volume_is_provisioning(volume))
        return PURPOSE_PROVISION;
    return volume_reclaim(volume) != RECLAIM_RETAIN ? PURPOSE_RECLAIM : PURPOSE_USE;
}

void membership_review(World *world, Volume *volume, bool barred)
{
    Membership *own = &volume->cluster;
    Purpose made = own->unshared == STEP_PROVISION ? PURPOSE_PROVISION : PURPOSE_RECLAIM;

    if (own->unshared != STEP_NONE && (barred || membership_purpose(volume) != made))
        own->unshared = STEP_NONE;
    if (volume->provision != STATE_NONE && volume->running == NULL &&
        !volume_is_provisioning(volume)) {
        volume->provision = STATE_NONE;
        world_mark_unsaved(world, TABLE_STATE, volume->name);
    }
    if (own->grant == 0 && volume_is_up(volume))
        own->grant = get_number(volume->facts[LAYER_ATTACH], "berth.grant");
}

void membership_set_ahead(Volume *volume, bool ahead)
{
    volume->cluster.ahead = ahead;
}

bool membership_adopt(World *world, Volume *volume, const AttachmentRecord *record,
                      const NodeAttachment *attachment, bool afresh)
{
    Membership *own = &volume->cluster;

    if (afresh)
        own->grant = 0;
    if (own->grant != attachment->grant && volume->storage != NULL) {
        Storage *storage = volume_edit_storage(world, volume);

        world_forget(world, storage);
        if (record->storage != NULL && !storage_from_json(storage, record->storage, NULL))
            return false;
    }
    if (own->grant != attachment->grant && volume_is_provisioning(volume))
        volume->provision =
            get_flag(record->storage, "provisioning") ? STATE_UNCERTAIN : STATE_NONE;
    own->grant = attachment->grant;
    replace_json(&own->facts, json_object());
    put_all(own->facts, attachment->facts);
    put_number(own->facts, "berth.grant", attachment->grant);
    put_flag(own->facts, KEY_FENCES, attachment->fences);
    return true;
}

void membership_set_permit(World *world, Volume *volume, Permit permit, bool in_driver_call,
                           const char *wait)
{
    Membership *own = &volume->cluster;
    /* Refuse now: a queued format could erase the volume long after the admin gave up. */
    bool refuses_format = wait != NULL && volume->operation == OPERATION_FORMAT;

    if (permit == own->permit && in_driver_call == own->in_driver_call &&
        g_strcmp0(wait, own->wait) == 0 && !refuses_format)
        return;
    if (permit == PERMIT_LOST && own->permit != PERMIT_LOST)
        world_emit(world, KIND_VOLUME, volume->name, "lost", true, "%s", wait);
    if (permit != own->permit)
        volume_retry(world, volume);
    own->permit = permit;
    own->in_driver_call = in_driver_call;
    text_set(&own->wait, wait);
    if (refuses_format)
        operation_abandon(volume, wait);
    volume_wake_mounts(world, volume);
    volume_changed(world, volume);
}
