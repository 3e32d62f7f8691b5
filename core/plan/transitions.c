/* SPDX-License-Identifier: MIT */
#include "plan/transitions.h"

#include "plan/layer.h"
#include "plan/steps/common.h"

static Step *step_from_state(const World *world, Volume *volume, Plan plan, int64_t now)
{
    Step *step = g_new(Step, 1);

    *step = (Step){
        .kind = plan.kind,
        .volume = volume,
        .mount = plan.mount,
        .started = now,
        .length = step_type(plan.kind)->length,
        .spec = spec_ref(volume_current(volume)),
        .size = volume->size,
        .forced = volume->operation == OPERATION_FORMAT,
        .dead = volume->replacing || volume->health == HEALTH_UNREACHABLE ||
                volume->health == HEALTH_HUNG,
    };
    staged_copy(&step->staged, &volume->staged);
    if (plan.mount != NULL && (step->spec == NULL || !spec_has(step->spec, TRAIT_NETWORK)))
        return step;

    step->node = g_strdup(world_node_name(world));
    step->staging = volume->staged.path != NULL && !volume->staged.existing
                        ? g_strdup(volume->staged.path)
                        : g_strconcat(world->run_dir, "/volumes/", volume->name, NULL);
    step->facts = json_object();
    FOR_EACH_LAYER(layer)
        put_all(step->facts, volume->facts[layer->id]);
    if (volume->staged.existing && spec_has(step->spec, TRAIT_MOUNTER))
        put_text(step->facts, KEY_PATH, volume->staged.path);
    if (volume->storage != NULL) {
        step->memory = json_incref(volume->storage->memory);
        step->history = volume->storage->history;
    }
    return step;
}

Step *transition_begin(World *world, Volume *volume, Plan plan, int64_t now)
{
    const StepType *type = step_type(plan.kind);

    if (type->shortcut != NULL && type->shortcut(world, volume, plan.mount))
        return NULL;
    volume->running = step_from_state(world, volume, plan, now);
    if (type->begin != NULL)
        type->begin(world, volume->running);
    volume_changed(world, volume);
    return volume->running;
}

static void save_memory(World *world, Step *step)
{
    g_autoptr(json_t) memory = memory_changed(step->volume->storage->memory, step->result.memory);

    if (!json_equal(memory, step->volume->storage->memory))
        replace_json(&step_edit_storage(world, step)->memory, g_steal_pointer(&memory));
}

void transition_finish(World *world, Step *step, int64_t now)
{
    Volume *volume = step->volume;
    Mount *mount = step->mount;
    Operation operation = volume->operation;

    volume->running = NULL;
    step->ended = now;
    if (step->result.memory != NULL && volume->storage != NULL)
        save_memory(world, step);
    step_type(step->kind)->finish(world, step);
    FOR_EACH(const MountCheck, check, step->checks)
        mount_set_point(world, check->mount, check->point);
    if (step->result.source_lost && mount != NULL) {
        step_lose_stage(world, step);
        if (mount->failure.count == 1)
            mount->failure.retry_at = now;
    }
    if (mount != NULL) {
        mount->clearing = false;
        mount_changed(world, mount);
    }
    /* This comes late because it frees unused mounts, and the step's mount may be one of them. */
    if (volume->operation != operation)
        volume_wake_mounts(world, volume);
    volume_changed(world, volume);
    volume_requeue_first(world, volume);
    step_free(step);
}

void transition_overdue(World *world, const Step *step, const char *message)
{
    if (step_type(step->kind)->checks_health)
        volume_set_health(world, step->volume, HEALTH_HUNG, message);
    else
        step_note_failure(world, step, message);
}
