/* SPDX-License-Identifier: MIT */
/* The steps that erase a released volume: recycle empties it, and delete removes it. */
#include "plan/steps/common.h"

#include "base/text.h"
#include "plan/desired.h"

static bool reclaim_is_due(const Volume *volume, Reclaim reclaim)
{
    return volume_reclaim(volume) == reclaim && !volume_is_provisioning(volume) &&
           !volume_is_up(volume) && volume->wanted == 0 && volume->procedure == NULL &&
           volume_may_start(volume);
}

static bool recycle_is_due(const Volume *volume)
{
    return reclaim_is_due(volume, RECLAIM_RECYCLE);
}

static bool delete_is_due(const Volume *volume)
{
    return reclaim_is_due(volume, RECLAIM_DELETE);
}

static char *describe_tenant(const Spec *other, const char *folder)
{
    for (char **source = other->sources; source != NULL && *source != NULL; source++) {
        if (path_within(*source, folder))
            return g_strdup_printf("%s \"%s\" lives at %s", kind_name(other->kind), other->name,
                                   *source);
    }
    return NULL;
}

static char *describe_neighbour(const PathUse *source)
{
    g_autofree char *path = path_of_node(source->node);

    return g_strdup_printf("volume \"%s\" lives at %s", source->volume->name, path);
}

/* Describes another volume or class whose data a reclaim would destroy, mounted or not; or NULL. */
static char *find_tenant(const World *world, const Volume *volume)
{
    const Spec *spec = volume_current(volume);

    FOR_EACH_SOURCE(own, volume) {
        g_autofree char *path = path_of_node(own->node);

        /* All of a class's volumes share a source that is a param's default. */
        if (spec_is_provisioned(spec) && spec_source_is_default(spec, path))
            continue;
        for (const PathNode *node = own->node; node != NULL; node = path_walk(own->node, node)) {
            FOR_EACH_USE(use, node->sources) {
                if (use->volume != volume)
                    return describe_neighbour(use);
            }
        }
        FOR_EACH_VALUE(const Spec, class, catalog_all(world->catalog, KIND_CLASS)) {
            char *tenant = describe_tenant(class, path);

            if (tenant != NULL)
                return tenant;
        }
    }
    return NULL;
}

void step_find_tenant(World *world, Step *step)
{
    step->tenant = find_tenant(world, step->volume);
}

static void finish_reclaim(World *world, Step *step)
{
    bool deleted = step->kind == STEP_DELETE;

    if (!step_is_done(step)) {
        step_back_off(world, step);
        return;
    }

    Storage *storage = step_edit_storage(world, step);
    if (deleted) {
        world_forget(world, storage);
    } else {
        storage->history = (FormatHistory){0};
        storage_clear_marks(storage);
    }
    STEP_EMIT(world, step, deleted ? "deleted" : "recycled", "%s",
              deleted ? "deleted, with its data" : "emptied, and available again");
    if (spec_is_shared(step->spec))
        step->volume->cluster.unshared = step->kind;
    else
        desired_reclaimed(world, step->volume, deleted);
}

#define RECLAIM                                                                                    \
    .priority = PRIORITY_AFTER_TEARDOWN, .begin = step_find_tenant, .takes_turns = true,           \
    .finish = finish_reclaim, .back_off = BACK_OFF_LIFECYCLE

const StepType recycle_step = {
    .name = "recycle", .is_due = recycle_is_due, .reclaim = RECLAIM_RECYCLE, RECLAIM};

const StepType delete_step = {
    .name = "delete", .is_due = delete_is_due, .reclaim = RECLAIM_DELETE, RECLAIM};
