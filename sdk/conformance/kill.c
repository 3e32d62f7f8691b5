/* SPDX-License-Identifier: MIT */
/*
 * Kills each driver call at one system call after another, and recovers as a restarted daemon
 * would.
 */
#include "checks.h"
#include "copies.h"
#include "steps.h"

/* Every one of the first points is tried; then they thin out, so that a long call ends soon. */
enum { DENSE_POINTS = 12, THINNING = 4 };

/* Snapshots can be slow, so after a trial of one that took this long, the point is doubled. */
enum { SLOW_SECONDS = 1 };

typedef struct Trial {
    Subject *subject;
    DriverOperation operation;
    Layer layer;
    bool wanted; /* after the kill, the volume is to be up, or the snapshot to be whole */
    unsigned point;
    bool finished;
} Trial;

static bool try_step(Trial *trial, GError **error)
{
    Subject *subject = trial->subject;
    bool undoing = trial->operation == layers[trial->layer].down;

    return steps_up(&subject, 1, undoing ? trial->layer + 1 : trial->layer, error) &&
           subject_kill_during(subject, trial->operation, trial->point, &trial->finished, error) &&
           (!trial->wanted || steps_up(&subject, 1, LAYER_COUNT, error)) &&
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
    g_autoptr(GTimer) timer = g_timer_new();

    for (trial.point = 1; attempt(&trial, &failure); g_timer_start(timer)) {
        if (trial.finished)
            return true;
        if (driver_operation(trial.operation)->has_snapshot &&
            g_timer_elapsed(timer, NULL) > SLOW_SECONDS)
            trial.point *= 2;
        else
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
    trial.wanted = true;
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

static bool kill_call(Trial *trial, Subject *subject, GError **error)
{
    return subject_kill_during(subject, trial->operation, trial->point, &trial->finished, error);
}

/* The volume does not change between the trials, so one estimate serves them all. */
static void name_next_snapshot(Subject *subject)
{
    uint32_t flags = subject->snapshot->flags;

    copies_name_snapshot(subject)->flags = flags;
}

static bool delete_last_snapshot(Subject *subject, GError **error)
{
    if (!subject_call(subject, OP_DELETE_SNAPSHOT, error) || !expect_snapshot_gone(subject, error))
        return false;
    g_ptr_array_remove(subject->snapshots, subject->snapshot);
    subject->snapshot = subject->snapshots->pdata[0];
    return true;
}

/* The call is redone if the snapshot is `wanted`. Either way, a delete must remove it. */
static bool try_taking(Trial *trial, GError **error)
{
    Subject *subject = trial->subject;
    bool creating = trial->operation == OP_CREATE_SNAPSHOT;

    name_next_snapshot(subject);
    if ((!creating && !copies_advance(subject, OP_CREATE_SNAPSHOT, error)) ||
        !kill_call(trial, subject, error))
        return false;
    if (trial->wanted && !((!creating || copies_advance(subject, OP_CREATE_SNAPSHOT, error)) &&
                           copies_advance(subject, OP_FINISH_SNAPSHOT, error) &&
                           copies_expect_in_snapshot(subject, true, error)))
        return false;
    replace_json(&subject->snapshot->facts, NULL);
    return delete_last_snapshot(subject, error);
}

static bool try_deleting(Trial *trial, GError **error)
{
    Subject *subject = trial->subject;

    name_next_snapshot(subject);
    return copies_advance(subject, OP_CREATE_SNAPSHOT, error) &&
           copies_advance(subject, OP_FINISH_SNAPSHOT, error) && kill_call(trial, subject, error) &&
           delete_last_snapshot(subject, error);
}

static bool try_cloning(Trial *trial, GError **error)
{
    Subject *clone = copies_name_clone(trial->subject, false);

    return kill_call(trial, clone, error) && copies_clone(clone, error) &&
           copies_expect_token(clone, true, "the clone", error) && subject_delete(clone, error);
}

static bool try_rolling_back(Trial *trial, GError **error)
{
    Subject *subject = trial->subject;

    return copies_set_token(subject, false, error) && kill_call(trial, subject, error) &&
           subject_call(subject, OP_ROLL_BACK, error) &&
           copies_expect_token(subject, true, "after roll_back, the volume", error);
}

bool check_kill_snapshot(Subject *subject, GError **error)
{
    static const struct {
        bool (*attempt)(Trial *trial, GError **error);
        DriverOperation operation;
        bool redo;
    } sweeps[] = {
        {try_cloning, OP_CLONE_SNAPSHOT, true},  {try_rolling_back, OP_ROLL_BACK, true},
        {try_taking, OP_CREATE_SNAPSHOT, false}, {try_taking, OP_CREATE_SNAPSHOT, true},
        {try_taking, OP_FINISH_SNAPSHOT, true},  {try_deleting, OP_DELETE_SNAPSHOT, true},
    };

    if (copies_take(subject, true, error) == NULL)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(sweeps); i++) {
        uint32_t needs = driver_operation(sweeps[i].operation)->trait;
        Trial trial = {subject, sweeps[i].operation, .wanted = sweeps[i].redo};

        if ((subject->spec->traits & needs) == needs && !sweep(trial, sweeps[i].attempt, error))
            return false;
    }
    return copies_set_token(subject, false, error) && copies_conclude(subject, error);
}
