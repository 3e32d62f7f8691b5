/* SPDX-License-Identifier: MIT */
#include "engine/shared.h"

#include "base/each.h"
#include "engine/private.h"
#include "plan/desired.h"
#include "plan/membership.h"
#include "plan/propose.h"

void engine_adopt(Engine *engine, const Change *change, bool announce)
{
    desired_adopt_unsaved(engine->world, change);
    FOR_EACH(const Edit, edit, announce ? change->edits : NULL) {
        if (edit->after != NULL && edit->after->kind == KIND_BINDING &&
            as_binding(edit->after)->claim != NULL)
            world_emit(engine->world, KIND_CLAIM, as_binding(edit->after)->claim, "bound", false,
                       "bound to volume \"%s\"", edit->after->name);
    }
}

Change *engine_propose(Engine *engine, const char *cluster, guint most)
{
    return propose_change(engine->world, cluster, most);
}

void engine_touch(Engine *engine, Touched what, const char *name)
{
    world_touch(engine->world, what, name);
}

void engine_touch_all(Engine *engine)
{
    FOR_EACH_VALUE(Volume, volume, engine->world->volumes)
        volume_changed(engine->world, volume);
    FOR_EACH_VALUE(const Workload, workload, engine->world->workloads)
        workload_touch(engine->world, workload);
}

GHashTable *engine_take_touched(Engine *engine, Touched what)
{
    return world_take_touched(engine->world, what);
}

void engine_put_meta(Engine *engine, const char *key, json_t *value)
{
    if (json_equal(value, json_object_get(engine->world->meta, key)))
        json_decref(value);
    else
        world_put_meta(engine->world, key, value);
}

void engine_review_member(Engine *engine, const char *name, bool barred)
{
    membership_review(engine->world, world_find_volume(engine->world, name), barred);
}

void engine_set_ahead(Engine *engine, const char *name, bool ahead)
{
    membership_set_ahead(world_find_volume(engine->world, name), ahead);
}

bool engine_adopt_record(Engine *engine, const char *name, const AttachmentRecord *record,
                         const NodeAttachment *attachment, bool afresh)
{
    return membership_adopt(engine->world, world_find_volume(engine->world, name), record,
                            attachment, afresh);
}

void engine_set_permit(Engine *engine, const char *name, Permit permit, bool in_driver_call,
                       const char *wait)
{
    membership_set_permit(engine->world, world_find_volume(engine->world, name), permit,
                          in_driver_call, wait);
}

void engine_end_membership(Engine *engine, const char *name)
{
    Volume *volume = world_find_volume(engine->world, name);

    if (volume != NULL)
        membership_clear(&volume->cluster);
}
