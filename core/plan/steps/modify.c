/* SPDX-License-Identifier: MIT */
/* The modify step, in which a driver changes a param of its storage, also while that is in use. */
#include "plan/steps/common.h"

static bool modify_is_due(const Volume *volume)
{
    return volume_needs_modify(volume) && !volume_is_descending(volume) &&
           (volume_is_up(volume) || volume_may_start(volume));
}

/* With this mark, a change that was cut short is put right even if the admin takes it back. */
static void begin_modify(World *world, Step *step)
{
    Storage *storage = step_edit_storage(world, step);

    step->before = storage->modifying ? STATE_UNCERTAIN : STATE_NONE;
    storage->modifying = true;
}

void step_note_applied(World *world, Step *step, const Spec *volume)
{
    g_autoptr(json_t) applied = json_object();
    g_autoptr(json_t) params = spec_params(volume);

    for (char **name = as_volume(volume)->modifiable; name != NULL && *name != NULL; name++) {
        json_t *value = json_object_get(params, *name);

        if (value != NULL)
            put_json(applied, *name, json_incref(value));
    }
    replace_json(&step_edit_storage(world, step)->applied,
                 json_object_size(applied) > 0 ? g_steal_pointer(&applied) : NULL);
}

static void finish_modify(World *world, Step *step)
{
    Storage *storage = step_edit_storage(world, step);

    storage->modifying = step_state_after_set_up(step) == STATE_UNCERTAIN;
    if (!step_is_done(step)) {
        step_back_off(world, step);
        return;
    }
    step_note_applied(world, step, step->spec);
    volume_clear_failure(step->volume, BACK_OFF_MODIFY);

    g_autofree char *params = storage->applied != NULL ? json_to_text(storage->applied) : NULL;
    STEP_EMIT(world, step, "modified", "its storage now has %s",
              params != NULL ? params : "the default params");
}

const StepType modify_step = {.name = "modify",
                              .is_due = modify_is_due,
                              .priority = PRIORITY_AFTER_GROWTH,
                              .begin = begin_modify,
                              .finish = finish_modify,
                              .back_off = BACK_OFF_MODIFY};
