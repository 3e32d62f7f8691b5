/* SPDX-License-Identifier: MIT */
/* The checks of a volume's set-up and teardown. */
#include "checks.h"
#include "content.h"
#include "leftovers.h"
#include "mount/point.h"
#include "steps.h"

enum { LEAK_CYCLES = 3 };

bool check_undo_without_do(Subject *subject, GError **error)
{
    return subject_down(subject, error);
}

bool check_set_up(Subject *subject, GError **error)
{
    return steps_up(&subject, 1, LAYER_COUNT, error);
}

bool check_filesystem(Subject *subject, GError **error)
{
    return content_mount(subject, error);
}

/* The daemon repeats steps while a workload runs, so the mount and device must not change. */
bool check_set_up_twice(Subject *subject, GError **error)
{
    g_autofree char *device = g_strdup(subject_device(subject));
    g_autofree char *path = g_strdup(subject_path(subject));
    uint64_t sequence = subject->sequence;
    /* As a workload would, this keeps the mount busy. */
    g_auto(Fd) held = open(path, O_PATH | O_CLOEXEC);
    MountId before = {0};
    MountId after = {0};
    bool mounted = false;

    if (!point_inspect(subject->target, &mounted, &before, error) || !subject_up(subject, error) ||
        !point_inspect(subject->target, &mounted, &after, error))
        return false;
    if (g_strcmp0(device, subject_device(subject)) != 0 || sequence != subject->sequence)
        return error_set(error, REASON_OTHER, "open_device gave %s, and then another device, %s",
                         device, subject->device);
    if (g_strcmp0(path, subject_path(subject)) != 0 || before.number != after.number)
        return error_set(error, REASON_OTHER, "the second set_up replaced what the first gave");
    return true;
}

bool check_health(Subject *subject, GError **error)
{
    if (!subject_call(subject, OP_MEASURE, error))
        return false;

    Health health = (Health)MIN(get_number(subject->answer, "health"), HEALTH_UNKNOWN);
    const char *message = get_text(subject->answer, "health_message");
    uint64_t capacity = get_number(subject->answer, "capacity");
    if (health != HEALTH_HEALTHY && health != HEALTH_DEGRADED)
        return error_set(error, REASON_OTHER, "check_health calls it %s: %s", health_name(health),
                         message != NULL ? message : "no reason given");
    return capacity == 0 || get_number(subject->answer, "used") <= capacity ||
           error_set(error, REASON_OTHER, "usage gives more used than there is capacity");
}

bool check_nothing_left(Subject *subject, GError **error)
{
    return subject_down(subject, error);
}

bool check_undo_twice(Subject *subject, GError **error)
{
    return subject_up(subject, error) && steps_down(&subject, 1, 2, error) &&
           leftovers_absent(subject, error);
}

/* A connection that the driver keeps is no leak, so only steady growth counts. */
bool check_descriptors(Subject *subject, GError **error)
{
    const Agent *agent = &subject->bench->agent;
    unsigned before = 0;
    unsigned after = 0;

    if ((agent->pid == 0 && !(subject_up(subject, error) && subject_down(subject, error))) ||
        !agent_count_descriptors(agent, &before, error))
        return false;
    for (unsigned i = 0; i < LEAK_CYCLES; i++) {
        if (!subject_up(subject, error) || !subject_call(subject, OP_MEASURE, error) ||
            !subject_down(subject, error))
            return false;
    }
    if (!agent_count_descriptors(agent, &after, error))
        return false;
    return after < before + LEAK_CYCLES ||
           error_set(error, REASON_OTHER, "%u more are open after %d times up and down",
                     after - before, LEAK_CYCLES);
}

bool check_data(Subject *subject, GError **error)
{
    if (!subject_up(subject, error))
        return false;

    const char *skip_reason = content_skip_reason(subject);
    if (skip_reason == NULL && !content_write(subject, error))
        return false;
    if (skip_reason == NULL && spec_has(subject->spec, TRAIT_EPHEMERAL))
        skip_reason = "the driver is ephemeral";
    if (skip_reason != NULL)
        return content_erase(subject, error) && subject_down(subject, error) &&
               contract_skip(error, skip_reason);
    return subject_down(subject, error) && subject_up(subject, error) &&
           content_verify(subject, error) && content_erase(subject, error) &&
           subject_down(subject, error);
}

bool check_fresh_process(Subject *subject, GError **error)
{
    Agent *agent = &subject->bench->agent;

    if (!subject_up(subject, error))
        return false;
    agent_stop(agent);
    /* Start the agent now, or it would inherit the descriptor that keeps the mount busy. */
    if (!agent_start(agent, error) || !check_set_up_twice(subject, error)) {
        g_prefix_error(error, "redoing in a new process: ");
        return false;
    }
    agent_stop(agent);
    if (!subject_down(subject, error)) {
        g_prefix_error(error, "undoing in a new process: ");
        return false;
    }
    return true;
}
