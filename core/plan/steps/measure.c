/* SPDX-License-Identifier: MIT */
/* The measure step, which checks a volume's health and usage. */
#include "plan/steps/common.h"

/* Usage is cached for twenty times as long as it took to measure, up to a minute. */
enum { USAGE_KEEP_FACTOR = 20, USAGE_KEEP_MOST_S = 60 };

static bool measure_is_due(const Volume *volume)
{
    return volume->measure != MEASURE_NONE;
}

static void begin_measure(G_GNUC_UNUSED World *world, Step *step)
{
    step_list_mounts(step);
    step->walk = step->volume->measure == MEASURE_WALK;
    step->length = step->walk ? LENGTH_USUAL : LENGTH_SHORT;
    step->volume->measure = MEASURE_NONE;
}

static void finish_measure(World *world, Step *step)
{
    Volume *volume = step->volume;
    const StepResult *result = &step->result;

    if (result->usage.known) {
        volume->usage = result->usage;
        volume->usage_expires = step->ended + MIN((step->ended - step->started) * USAGE_KEEP_FACTOR,
                                                  (int64_t)USAGE_KEEP_MOST_S * G_USEC_PER_SEC);
    }
    if (result->health == HEALTH_UNKNOWN)
        return;
    volume_set_health(world, volume, result->health, result->health_message);
    if (result->health != HEALTH_STALE)
        return;
    volume->replacing = true;
    FOR_EACH_LINK(Mount, mount, &volume->mounts) {
        mount->was_stale = mount->was_stale || mount->state != STATE_NONE;
        if (mount->state != STATE_NONE)
            world_emit(world, KIND_WORKLOAD, mount->workload->name, "stale", true,
                       "mount \"%s\" is stale and is being replaced; restart what uses it",
                       mount->name);
    }
    volume_wake_mounts(world, volume);
}

const StepType measure_step = {.name = "measure",
                               .is_due = measure_is_due,
                               .priority = PRIORITY_LAST,
                               .begin = begin_measure,
                               .finish = finish_measure,
                               .observes = true,
                               .checks_health = true};
