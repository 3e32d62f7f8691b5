/* SPDX-License-Identifier: MIT */
#include "plan/transitions.h"

#include "plan/adoption.h"
#include "plan/layer.h"
#include "plan/procedures/common.h"
#include "plan/steps/common.h"

static char *staging_of(const World *world, const Volume *volume)
{
    if (volume->staged.path != NULL && !volume->staged.existing)
        return g_strdup(volume->staged.path);
    return g_strconcat(world->run_dir, "/volumes/", volume->name, NULL);
}

static json_t *facts_of(const Volume *volume)
{
    json_t *facts = json_object();

    FOR_EACH_LAYER(layer)
        put_all(facts, volume->facts[layer->id]);
    if (volume->staged.existing && spec_has(volume_current(volume), TRAIT_MOUNTER))
        put_text(facts, KEY_PATH, volume->staged.path);
    return facts;
}

static void source_free(gpointer data)
{
    StepSource *source = data;

    spec_unref(source->spec);
    spec_unref(source->config);
    spec_unref(source->snapshot);
    json_decref(source->facts);
    json_decref(source->memory);
    json_decref(source->results);
    g_free(source->staging);
    g_free(source->staged.path);
    g_free(source);
}

StepSource *step_add_source(const World *world, Step *step, Volume *volume)
{
    const Spec *spec = volume_current(volume);
    StepSource *source = g_new(StepSource, 1);

    *source = (StepSource){
        .volume = volume,
        .spec = spec_ref(spec),
        .config = spec_ref(catalog_find(world->catalog, KIND_DRIVER, spec->served_by)),
        .size = volume->storage->size != 0 ? volume->storage->size : volume->size,
        .facts = facts_of(volume),
        .memory = json_incref(volume->storage->memory),
        .staging = staging_of(world, volume),
        .in_use = volume->held > 0,
    };
    staged_copy(&source->staged, &volume->staged);
    if (step->sources == NULL)
        step->sources = g_ptr_array_new_with_free_func(source_free);
    g_ptr_array_add(step->sources, source);
    return source;
}

/* Most steps of a mount need no driver or device, and so are spared these copies. */
static void describe_for_driver(const World *world, Step *step)
{
    const Volume *volume = step->volume;

    step->node = g_strdup(world_node_name(world));
    step->staging = staging_of(world, volume);
    step->facts = facts_of(volume);
    if (volume->storage != NULL) {
        step->memory = json_incref(volume->storage->memory);
        step->history = volume->storage->history;
    }
}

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
    step->live_path = g_strdup(adoption_path(volume, plan.kind));
    if (plan.mount == NULL || plan.kind == STEP_ADOPT ||
        (step->spec != NULL &&
         (spec_has(step->spec, TRAIT_NETWORK) || step->spec->mode == MODE_BLOCK)))
        describe_for_driver(world, step);
    return step;
}

Step *transition_begin(World *world, Volume *volume, Plan plan, int64_t now)
{
    const StepType *type = step_type(plan.kind);

    if (type->shortcut != NULL && type->shortcut(world, volume, plan.mount))
        return NULL;
    volume->running = step_from_state(world, volume, plan, now);
    if (volume->paused)
        procedure_step_begun(world, volume->running);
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
    if (step_type(step->kind)->finish != NULL)
        step_type(step->kind)->finish(world, step);
    if (step->ordered)
        procedure_step_finished(world, step);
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

void transition_confirm(World *world, Volume *volume)
{
    volume->needs_verify = VERIFY_NOT_NEEDED;
    volume->health = HEALTH_HEALTHY;
    volume_wake_mounts(world, volume);
}

void transition_overdue(World *world, const Step *step, const char *message)
{
    if (step_type(step->kind)->checks_health)
        volume_set_health(world, step->volume, HEALTH_HUNG, message);
    else
        step_note_failure(world, step, message);
}
