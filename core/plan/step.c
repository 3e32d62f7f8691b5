/* SPDX-License-Identifier: MIT */
#include "plan/step.h"

#include <string.h>

const char *const step_names[STEP_KIND_COUNT] = {
    [STEP_NONE] = "none",           [STEP_VERIFY] = "verify",
    [STEP_PROVISION] = "provision", [STEP_ATTACH] = "attach",
    [STEP_OPEN] = "open",           [STEP_PROBE] = "probe",
    [STEP_FORMAT] = "format",       [STEP_STAGE] = "stage",
    [STEP_PUBLISH] = "publish",     [STEP_REGROUP] = "regroup",
    [STEP_EXPAND] = "expand",       [STEP_GROW] = "grow",
    [STEP_MEASURE] = "measure",     [STEP_CHECK_IDLE] = "check-idle",
    [STEP_CLEAR] = "clear",         [STEP_UNPUBLISH] = "unpublish",
    [STEP_UNSTAGE] = "unstage",     [STEP_CLOSE] = "close",
    [STEP_DETACH] = "detach",       [STEP_RECYCLE] = "recycle",
    [STEP_DELETE] = "delete",
};

Placement *placement_new(const char *target, const char *sub_path)
{
    Placement *placement = g_atomic_rc_box_new0(Placement);

    placement->target = g_strdup(target);
    placement->sub_path = g_strdup(sub_path);
    placement->fs_group = ID_UNSET;
    return placement;
}

Placement *placement_ref(const Placement *placement)
{
    return placement == NULL ? NULL : g_atomic_rc_box_acquire((Placement *)placement);
}

static void placement_clear(gpointer data)
{
    Placement *placement = data;

    g_free(placement->target);
    g_free(placement->sub_path);
}

void placement_unref(Placement *placement)
{
    if (placement != NULL)
        g_atomic_rc_box_release_full(placement, placement_clear);
}

bool placement_same_mount(const Placement *left, const Placement *right)
{
    if (left == right || left == NULL || right == NULL)
        return left == right;
    return strcmp(left->target, right->target) == 0 &&
           g_strcmp0(left->sub_path, right->sub_path) == 0 && left->read_only == right->read_only;
}

bool placement_equal(const Placement *left, const Placement *right)
{
    return placement_same_mount(left, right) &&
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

    placement_unref(check->placement);
    g_free(check);
}

void step_add_check(Step *step, MountCheck check)
{
    MountCheck *copy = g_new(MountCheck, 1);

    *copy = check;
    copy->placement = placement_ref(check.placement);
    if (step->checks == NULL)
        step->checks = g_ptr_array_new_with_free_func(check_free);
    g_ptr_array_add(step->checks, copy);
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

    spec_unref(step->spec);
    g_free(step->node);
    json_decref(step->facts);
    json_decref(step->memory);
    g_free(step->staging);
    g_free(step->tenant);
    g_free(step->staged.path);
    placement_unref(step->placement);
    g_clear_pointer(&step->checks, g_ptr_array_unref);
    g_free(step);
}

bool step_is_journalled(StepKind kind)
{
    return kind != STEP_VERIFY && kind != STEP_MEASURE && kind != STEP_CHECK_IDLE;
}
