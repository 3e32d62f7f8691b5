/* SPDX-License-Identifier: MIT */
/* Runs a job: time limits, driver calls, and the steps that only call the driver. */
#include "exec/job.h"

#include "base/text.h"
#include "base/units.h"
#include "exec/encryption.h"
#include "mount/filesystem.h"
#include "mount/holders.h"
#include "mount/smb.h"
#include "mount/table.h"
#include "plugin/params.h"
#include "plugin/resolve.h"
#include "plugin/results.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_LIMIT_MS = 120000, LONG_LIMIT_MS = 6 * 3600000, SHORT_LIMIT_MS = 10000 };

static uint64_t recycle_limit(const Job *job, uint64_t usual)
{
    g_autoptr(json_t) settings =
        params_complete(&job->driver->params[PARAMS_SETTINGS], driver_settings(job->config));
    uint64_t least = get_number(settings, "recycle_min_time");
    uint64_t gibs = MIN(job->step->size / GIB, G_MAXUINT16);

    return MAX(least != 0 ? least : usual, gibs * get_number(settings, "recycle_time_per_gib"));
}

uint64_t job_usual_limit(const Spec *config)
{
    return config != NULL && as_driver(config)->timeout_ms != 0 ? as_driver(config)->timeout_ms
                                                                : DEFAULT_LIMIT_MS;
}

uint64_t job_time_limit(const Job *job)
{
    uint64_t usual = job_usual_limit(job->config);

    /* The time of mkfs, fsck or a tree walk grows with the volume, and a retry would start over. */
    if (job->step->length == LENGTH_LONG)
        return LONG_LIMIT_MS;
    if (step_type(job->step->kind)->reclaim == RECLAIM_RECYCLE && job->driver != NULL)
        return recycle_limit(job, usual);
    return job->step->length == LENGTH_SHORT ? MIN(usual, SHORT_LIMIT_MS) : usual;
}

void job_start_clock(Job *job, uint64_t limit_ms)
{
    job->watch.started = g_get_monotonic_time();
    job->watch.deadline = job->watch.started + (int64_t)limit_ms * 1000;
}

void job_be_patient(Job *job)
{
    job->watch.patience = (int64_t)job_usual_limit(job->config) * 1000;
}

bool job_run_call(Job *job, Call *call)
{
    return job_run_call_of(job, job->driver, job->config, call);
}

bool job_run_call_of(Job *job, Driver *driver, const Spec *config, Call *call)
{
    call->driver = driver;
    call->config = config;
    call->state_dir = job->state_dir;
    call->watch = &job->watch;
    if (driver != NULL)
        return call_run(call);
    call->outcome = OUTCOME_TRY_AGAIN;
    return error_set(
        &call->error, REASON_OTHER, "its driver \"%s\" is not loaded%s", call->spec->served_by,
        call->remote ? " on the node that makes the call" : "; see `berthctl get drivers`");
}

/* Describes the snapshot that a step deletes, clones or rolls back to. */
static CallSnapshot describe_snapshot(const Step *step)
{
    if (step->snapshot == NULL)
        return (CallSnapshot){0};

    const SnapshotSpec *record = as_snapshot(step->snapshot);
    return (CallSnapshot){.id = record->id,
                          .source = record->taken_of,
                          .facts = record->results,
                          .temporary =
                              step->kind == STEP_PROVISION && as_volume(step->spec)->temporary};
}

/* A driver may bind a folder of its pool, whose figures are then not those of the volume. */
static bool has_whole_filesystem(const Step *step)
{
    if (step->staged.existing)
        return false;
    if (!spec_is_provisioned(step->spec) || !spec_has(step->spec, TRAIT_MOUNTER) ||
        spec_has(step->spec, TRAIT_NETWORK))
        return true;

    g_autoptr(GHashTable) table = mount_table_get(NULL);
    const MountEntry *entry = mount_table_find(table, step->staged.root.number);
    return entry == NULL || strcmp(entry->root, "/") == 0;
}

static Call prepare_call(Job *job, DriverOperation operation)
{
    const Step *step = job->step;

    return (Call){
        .operation = operation,
        .spec = step->spec,
        .size = step->size,
        .facts = step->facts,
        .memory = step->memory,
        .node = step->node,
        .target = operation == OP_MEASURE ? step->staged.path : step->staging,
        .whole = operation == OP_MEASURE && has_whole_filesystem(step),
        .walk = step->walk,
        .read_only = step->staged.read_only,
        .snapshot = describe_snapshot(step),
        .alias = operation == OP_SET_ALIAS ? as_volume(step->spec)->alias : NULL,
    };
}

bool job_call(Job *job, DriverOperation operation, uint32_t *attributes, GError **error)
{
    StepResult *result = &job->step->result;
    g_auto(Call) call = prepare_call(job, operation);
    bool done = job_run_call(job, &call);

    replace_json(&result->facts, g_steal_pointer(&call.results));
    if (call.remembered != NULL) {
        result->memory = result->memory != NULL ? result->memory : json_object();
        put_all(result->memory, call.remembered);
    }
    if (attributes != NULL)
        *attributes = call.attributes;
    if (operation == OP_SET_UP)
        result->staged.passive = call.nothing_to_undo;
    if (operation == OP_MEASURE) {
        result->usage = call.usage;
        result->health = call.health;
        result->health_message = g_steal_pointer(&call.health_message);
    }
    if (!done) {
        result->outcome = call.outcome;
        g_propagate_error(error, g_steal_pointer(&call.error));
    }
    return done;
}

bool step_attach(Job *job, GError **error)
{
    return job_call(job, OP_ATTACH, NULL, error);
}

bool step_detach(Job *job, GError **error)
{
    return job_call(job, OP_DETACH, NULL, error);
}

bool step_expand(Job *job, GError **error)
{
    StepResult *result = &job->step->result;

    job_be_patient(job);
    if (!job_call(job, OP_EXPAND, NULL, error))
        return false;
    result->size = MAX(get_number(result->facts, BERTH_KEY_BYTES), job->step->size);
    return true;
}

/*
 * Expands a new clone at once, so that its filesystem can grow before it is first mounted. If this
 * fails, the planner orders the usual expansion, which reports the cause.
 */
static void expand_clone(Job *job)
{
    StepResult *result = &job->step->result;
    g_auto(Call) call = prepare_call(job, OP_EXPAND);

    if (result->existed || result->size == 0 || result->size >= call.size ||
        !spec_has(result->provisioned, TRAIT_EXPAND) ||
        !spec_uses_core_mounter(result->provisioned))
        return;
    call.spec = result->provisioned;
    call.snapshot = (CallSnapshot){0};
    if (job_run_call(job, &call))
        result->size = MAX(get_number(call.results, BERTH_KEY_BYTES), call.size);
}

bool step_provision(Job *job, GError **error)
{
    const Step *step = job->step;
    StepResult *result = &job->step->result;
    bool clones = as_volume(step->spec)->clone_of != NULL;

    if (spec_uses_core_mounter(step->spec) && step->size != 0 &&
        !filesystem_fits(step->spec->fs, step->size, error))
        return false;
    if (step->spec->encryption != NULL && step->size != 0 && !clones &&
        !check_room_for_header(step->spec, step->size, error))
        return false;
    if (clones && step->snapshot == NULL)
        return error_set(error, REASON_NOT_FOUND, "the snapshot that it is a clone of is gone");
    job_be_patient(job); /* zeroing a large volume can take hours */
    if (step->validate && !job_call(job, OP_CAN_SUPPORT, NULL, error))
        return false;
    if (!job_call(job, clones ? OP_CLONE_SNAPSHOT : OP_PROVISION, NULL, error))
        return false;
    result->outcome = OUTCOME_UNCERTAIN;
    result->size = get_number(result->facts, BERTH_KEY_BYTES);
    result->existed = get_number(result->facts, BERTH_KEY_EXISTED) != 0;
    result->provisioned = spec_copy(step->spec);
    result->provisioned->origin = ORIGIN_PROVISIONED;

    g_autoptr(json_t) params = results_to_params(job->driver, result->facts);
    spec_set_params(result->provisioned, params);
    if (!resolve_storage(job->driver, result->provisioned, error))
        return false;
    if (clones)
        expand_clone(job);
    return true;
}

bool job_may_empty(const Job *job, const char *source, GError **error)
{
    g_autofree char *real = realpath(source, NULL);
    const char *own[] = {job->state_dir, job->run_dir};
    const char *hit = NULL;

    if (real == NULL && errno != ENOENT && errno != ENOTDIR)
        return error_set_errno(error, errno, "cannot tell where %s leads, so nothing was removed",
                               source);
    if (real != NULL && strcmp(real, source) != 0)
        return error_set(error, REASON_DENIED,
                         "%s leads through a link to %s, and nothing is removed through a link",
                         source, real);
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        hit = path_within(source, own[i]) || path_within(own[i], source) ? own[i] : hit;
    for (const char *const *folder = job->needed_folders; *folder != NULL; folder++)
        hit = path_within(*folder, source) ? *folder : hit;
    return hit == NULL ||
           error_set(error, REASON_DENIED,
                     "%s overlaps Berth's own folder %s, and is never emptied", source, hit);
}

/* Refuses to erase a volume that is down while anything uses its storage, or lives within it. */
static bool may_erase(Job *job, GError **error)
{
    const Step *step = job->step;

    if (step->tenant != NULL)
        return error_set(error, REASON_IN_USE, "%s, within it, so nothing was removed",
                         step->tenant);
    for (char **source = step->spec->sources; source != NULL && *source != NULL; source++) {
        /* Rolling an image back replaces one file, and empties no folder. */
        bool empties = step->kind != STEP_ROLL_BACK || !spec_has(step->spec, TRAIT_ATTACHER);

        if (empties && !spec_is_provisioned(step->spec) && !job_may_empty(job, *source, error))
            return false;

        g_autofree char *holders = holders_of_folder(*source, &job->watch);

        if (holders != NULL)
            return error_set(error, REASON_IN_USE, "%s is still in use, held by %s", *source,
                             holders);
    }
    return true;
}

bool step_reclaim(Job *job, GError **error)
{
    return may_erase(job, error) &&
           job_call(job, job->step->kind == STEP_DELETE ? OP_DELETE : OP_RECYCLE, NULL, error);
}

bool step_roll_back(Job *job, GError **error)
{
    StepResult *result = &job->step->result;

    job_be_patient(job);
    if (!may_erase(job, error) || !job_call(job, OP_ROLL_BACK, NULL, error))
        return false;
    result->size = get_number(result->facts, BERTH_KEY_BYTES);
    return true;
}

bool step_delete_snapshot(Job *job, GError **error)
{
    return job_call(job, OP_DELETE_SNAPSHOT, NULL, error);
}

bool step_alias(Job *job, GError **error)
{
    return job_call(job, OP_SET_ALIAS, NULL, error);
}

/* Stands in the table for a step that is always done by its shortcut. */
bool step_nothing(G_GNUC_UNUSED Job *job, GError **error)
{
    return error_set(error, REASON_OTHER, "this step has no work for a worker");
}

void job_notify(Job *job, DriverOperation notification)
{
    g_auto(Call) call = prepare_call(job, notification);

    (void)job_run_call(job, &call); /* a driver that is down catches up when it starts */
}

void job_run(Job *job)
{
    static Worker *const workers[STEP_KIND_COUNT] = {
#define STEP(kind, type, worker) [kind] = (worker),
#include "plan/step-table.h"
    };
    Worker *worker = workers[job->step->kind];
    StepResult *result = &job->step->result;

    result->outcome = OUTCOME_FAILED;
    if (job->step->spec != NULL && spec_has(job->step->spec, TRAIT_NETWORK))
        smb_expect(true);
    job_secure_points(job);
    if (job->step->live_path != NULL ? adoption_run(job, worker, &result->error)
                                     : worker(job, &result->error))
        result->outcome = OUTCOME_DONE;
}
