/* SPDX-License-Identifier: MIT */
/*
 * Kills each driver call at one system call after another, and recovers as a restarted daemon
 * would.
 */
#include "checks.h"
#include "steps.h"

/* Every one of the first points is tried; then they thin out, so that a long call ends soon. */
enum { DENSE_POINTS = 12, THINNING = 4 };

typedef struct Trial {
    Subject *subject;
    DriverOperation operation;
    Layer layer;
    bool then_up; /* the volume is wanted after the kill */
    unsigned point;
    bool finished;
} Trial;

static bool try_step(Trial *trial, GError **error)
{
    Subject *subject = trial->subject;
    bool undoing = trial->operation == layers[trial->layer].down;

    return steps_up(&subject, 1, undoing ? trial->layer + 1 : trial->layer, error) &&
           subject_kill_during(subject, trial->operation, trial->point, &trial->finished, error) &&
           (!trial->then_up || steps_up(&subject, 1, LAYER_COUNT, error)) &&
           subject_down(subject, error);
}

static bool provision(Subject *subject, GError **error)
{
    return subject_call(subject, OP_PROVISION, error) && subject_adopt(subject, true, error);
}

/* The suite has provisioned this name before, so it may delete any storage that has the name. */
static bool try_storage(Trial *trial, GError **error)
{
    Subject *subject = trial->subject;
    bool deleting = trial->operation == OP_DELETE;

    subject->owned = true;
    return (!deleting || provision(subject, error)) &&
           subject_kill_during(subject, trial->operation, trial->point, &trial->finished, error) &&
           (deleting || (provision(subject, error) && steps_up(&subject, 1, LAYER_COUNT, error) &&
                         subject_down(subject, error))) &&
           subject_delete(subject, error);
}

static bool sweep(Trial trial, bool (*attempt)(Trial *trial, GError **error), GError **error)
{
    g_autoptr(GError) failure = NULL;

    for (trial.point = 1; attempt(&trial, &failure);) {
        if (trial.finished)
            return true;
        trial.point += trial.point < DENSE_POINTS ? 1 : trial.point / THINNING;
    }
    if (!contract_is_skipped(failure))
        g_prefix_error(&failure, "with %s killed at point %u: ", operation_name(trial.operation),
                       trial.point);
    else if (!subject_down(trial.subject, error))
        return false;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool sweep_step(Subject *subject, Layer layer, DriverOperation operation, GError **error)
{
    Trial trial = {.subject = subject, .operation = operation, .layer = layer};

    if (!sweep(trial, try_step, error))
        return false;
    trial.then_up = true;
    return sweep(trial, try_step, error);
}

bool check_kill(Subject *subject, GError **error)
{
    for (Layer layer = 0; layer < LAYER_COUNT; layer++) {
        if (spec_has(subject->spec, layers[layer].needs) &&
            (!sweep_step(subject, layer, layers[layer].up, error) ||
             !sweep_step(subject, layer, layers[layer].down, error)))
            return false;
    }
    return true;
}

bool check_kill_storage(Subject *subject, GError **error)
{
    return sweep((Trial){.subject = subject, .operation = OP_PROVISION}, try_storage, error) &&
           sweep((Trial){.subject = subject, .operation = OP_DELETE}, try_storage, error);
}
