/* SPDX-License-Identifier: MIT */
#include "plan/step.h"

#include "base/text.h"

#include <string.h>

static const StepType no_step = {.name = "none"};

static const StepType *const types[STEP_KIND_COUNT] = {
    [STEP_NONE] = &no_step,
#define STEP(kind, type, worker) [kind] = &(type),
#include "plan/step-table.h"
};

const StepType *step_type(StepKind kind)
{
    return types[kind];
}

MountTarget *mount_target_new(const char *path, const char *sub_path)
{
    MountTarget *target = NEW_NAMED(MountTarget, path, path);

    g_atomic_ref_count_init(&target->references);
    target->sub_path = g_strdup(sub_path);
    target->fs_group = ID_UNSET;
    return target;
}

MountTarget *mount_target_ref(const MountTarget *target)
{
    if (target != NULL)
        g_atomic_ref_count_inc(&((MountTarget *)target)->references);
    return (MountTarget *)target;
}

void mount_target_unref(MountTarget *target)
{
    if (target == NULL || !g_atomic_ref_count_dec(&target->references))
        return;
    g_free(target->sub_path);
    g_free(target->options);
    g_free(target->idmap);
    g_free(target);
}

bool mount_target_same_mount(const MountTarget *left, const MountTarget *right)
{
    if (left == right || left == NULL || right == NULL)
        return left == right;
    return strcmp(left->path, right->path) == 0 &&
           g_strcmp0(left->sub_path, right->sub_path) == 0 && left->read_only == right->read_only &&
           g_strcmp0(left->options, right->options) == 0 &&
           g_strcmp0(left->idmap, right->idmap) == 0;
}

bool mount_target_equal(const MountTarget *left, const MountTarget *right)
{
    return mount_target_same_mount(left, right) &&
           (left == right ||
            (left->fs_group == right->fs_group && left->fs_group_policy == right->fs_group_policy));
}

json_t *memory_changed(json_t *memory, json_t *changes)
{
    json_t *changed = json_object();
    const char *key = NULL;
    json_t *value = NULL;

    put_all(changed, memory);
    json_object_foreach(changes, key, value) {
        if (json_is_null(value))
            (void)json_object_del(changed, key); /* fails only if the key was not there */
        else
            put_json(changed, key, json_incref(value));
    }
    return changed;
}

void staged_copy(Staged *to, const Staged *from)
{
    g_free(to->path);
    *to = *from;
    to->path = g_strdup(from->path);
}

static void check_free(gpointer data)
{
    MountCheck *check = data;

    mount_target_unref(check->target);
    g_free(check);
}

void step_add_check(Step *step, MountCheck check)
{
    MountCheck *copy = g_new(MountCheck, 1);

    *copy = check;
    copy->target = mount_target_ref(check.target);
    if (step->checks == NULL)
        step->checks = g_ptr_array_new_with_free_func(check_free);
    g_ptr_array_add(step->checks, copy);
}

bool step_is_done(const Step *step)
{
    return step->result.outcome == OUTCOME_DONE;
}

void step_free(Step *step)
{
    if (step == NULL)
        return;
    g_clear_error(&step->result.error);
    json_decref(step->result.facts);
    json_decref(step->result.memory);
    g_free(step->result.staged.path);
    spec_unref(step->result.provisioned);
    g_free(step->result.health_message);
    json_decref(step->result.report);

    spec_unref(step->spec);
    g_free(step->node);
    json_decref(step->facts);
    json_decref(step->memory);
    g_free(step->staging);
    g_free(step->tenant);
    g_free(step->live_path);
    g_free(step->staged.path);
    mount_target_unref(step->target);
    g_clear_pointer(&step->checks, g_ptr_array_unref);
    g_clear_pointer(&step->raw_volumes, g_ptr_array_unref);
    spec_unref(step->snapshot);
    g_clear_pointer(&step->sources, g_ptr_array_unref);
    g_free(step->folder);
    g_free(step);
}
