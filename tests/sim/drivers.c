/* SPDX-License-Identifier: MIT */
/* What workers and drivers do with a step. They trust the planner, and check that they can. */
#include "sim.h"

#include "model/schema.h"

#include <string.h>

typedef struct Job {
    Sim *sim;
    Step *step;
    StepResult *result;
    Disk *disk;
    bool half; /* it is cut short */
} Job;

void drivers_describe(Spec *spec)
{
    if (spec->type == NULL)
        return;

    bool share = strcmp(spec->type, "share") == 0;
    bool mounter = share || strcmp(spec->type, "folder") == 0;
    const char *path = get_text(spec->params, spec->kind == KIND_CLASS ? "pool" : "path");
    spec->served_by = g_strdup(spec->type);
    spec->traits = TRAIT_PROVISION | TRAIT_DELETE | TRAIT_RECYCLE |
                   (mounter ? TRAIT_MOUNTER : TRAIT_ATTACHER | TRAIT_EXPAND | TRAIT_UNIQUE);
    if (path != NULL && !share)
        spec->sources = g_strdupv((char *[]){(char *)path, NULL});
    if (spec->kind == KIND_CLASS)
        spec->allowed_access = 1U << ACCESS_ONE_NODE | 1U << ACCESS_ONE_WORKLOAD;
    else
        spec->storage = g_strconcat(spec->type, ":", path, NULL);
}

static void refuse(const Job *job, Reason reason, const char *why)
{
    job->result->outcome = OUTCOME_FAILED;
    error_set(&job->result->error, reason, "%s", why);
}

static MountId id_of(const KernelMount *mount)
{
    return (MountId){mount->disk->number, mount->sub_path != NULL ? 2 : 1, mount->number, 0};
}

static Presence presence_of(const Job *job, const char *target, MountId *id)
{
    const KernelMount *mount = machine_mount_at(job->sim, target);

    if (mount == NULL)
        return PRESENCE_GONE;
    *id = id_of(mount);
    return PRESENCE_THERE;
}

static void verify(const Job *job)
{
    const Staged *staged = &job->step->staged;

    job->result->mount_id = staged->root;
    job->result->presence = staged->existing
                                ? PRESENCE_THERE
                                : presence_of(job, job->step->staging, &job->result->mount_id);
    FOR_EACH(MountCheck, check, job->step->checks)
        check->presence = presence_of(job, check->target->path, &check->id);
}

static void provision(const Job *job)
{
    Spec *made = spec_copy(job->step->spec);

    job->result->existed = job->disk->exists;
    if (!job->disk->exists)
        job->disk->contents = (Contents){.size = job->step->size, .zero_ends = true};
    job->disk->exists = true;
    replace_json(&made->params, json_pack("{ss}", "path", job->disk->path));
    g_clear_pointer(&made->served_by, g_free);
    g_clear_pointer(&made->sources, g_strfreev);
    drivers_describe(made);
    job->result->provisioned = made;
    job->result->size = job->disk->contents.size;
}

static void attach(const Job *job)
{
    job->disk->attached = true;
    job->result->facts = json_pack("{ss}", "lun", job->disk->key);
}

static void open_device(const Job *job)
{
    REQUIRE(job->sim, job->disk->attached, "%s is opened, but not attached", job->disk->key);
    REQUIRE(job->sim, g_strcmp0(get_text(job->step->facts, "lun"), job->disk->key) == 0,
            "what attach said of %s did not reach open", job->disk->key);
    job->disk->open = true;
    job->result->facts =
        json_pack("{ssss}", "berth.device", job->disk->key, "berth.identity", job->disk->key);
}

static void require_device(const Job *job)
{
    REQUIRE(job->sim,
            job->disk->open &&
                g_strcmp0(get_text(job->step->facts, "berth.device"), job->disk->key) == 0,
            "rule 4: %s of %s without its device", step_names[job->step->kind], job->disk->key);
}

static void require_unused(const Job *job)
{
    REQUIRE(job->sim, machine_mount_of(job->sim, job->disk, true) == NULL,
            "rule 7: %s of %s while it is mounted", step_names[job->step->kind], job->disk->key);
}

static void probe(const Job *job)
{
    StepResult *result = job->result;

    require_device(job);
    result->contents = job->disk->contents;
    result->verdict = format_judge(job->step->spec, &job->step->history, &result->contents,
                                   job->disk->key, &result->error);
    if (result->verdict != VERDICT_NONE)
        return;
    result->outcome = OUTCOME_FAILED;
    /* The journal forgets a declared volume that is deleted, and its unfinished format with it. */
    REQUIRE(job->sim, job->disk->spoiled || !job->disk->provisioned, "%s is refused: %s",
            job->disk->key, result->error->message);
}

static void format(const Job *job)
{
    Disk *disk = job->disk;

    require_device(job);
    require_unused(job);
    REQUIRE(job->sim, disk->doomed || (!job->step->forced && !disk->has_data),
            "rule 2: %s is formatted over its data", disk->key);
    disk->has_data = false;
    disk->contents = (Contents){.size = disk->contents.size};
    if (job->half)
        return;
    g_strlcpy(disk->contents.type, filesystem_names[job->step->spec->fs],
              sizeof disk->contents.type);
    g_strlcpy(disk->contents.uuid, job->step->uuid, sizeof disk->contents.uuid);
    disk->fitted = disk->contents.size;
    disk->spoiled = false;
    job->result->contents = disk->contents;
}

static void stage(const Job *job)
{
    const Step *step = job->step;
    Disk *disk = job->disk;

    if (strcmp(step->spec->type, "folder") == 0) {
        job->result->staged = (Staged){
            .path = g_strdup(disk->path), .root = {disk->number, 1, 0, 0}, .existing = true};
        return;
    }
    if (spec_uses_core_mounter(step->spec)) {
        require_device(job);
        REQUIRE(job->sim, disk->contents.type[0] != '\0', "%s has no filesystem", disk->key);
        job->result->size = disk->contents.size;
    }

    const KernelMount *mount = machine_mount_at(job->sim, step->staging);
    REQUIRE(job->sim, mount == NULL || (mount->disk == disk && step->before != STATE_NONE),
            "rule 5: something is staged at %s already", step->staging);
    if (mount == NULL)
        mount = machine_mount(job->sim, step->staging, disk);
    job->result->staged = (Staged){.path = g_strdup(step->staging), .root = id_of(mount)};
}

static KernelMount *bind_volume(const Job *job)
{
    const Step *step = job->step;

    if (!step->staged.existing && machine_mount_at(job->sim, step->staged.path) == NULL) {
        REQUIRE(job->sim, job->sim->drifted, "rule 4: %s is not staged", job->disk->key);
        job->result->source_lost = true;
        refuse(job, REASON_NOT_FOUND, "the staged mount is gone");
        return NULL;
    }
    job->result->missing_folders = machine_make_folders(job->sim, step->target->path, step->made);
    if (job->result->missing_folders > 0)
        job->result->outcome = OUTCOME_TRY_AGAIN;
    if (job->result->missing_folders > 0 || job->half)
        return NULL;

    KernelMount *mount = machine_mount(job->sim, step->target->path, job->disk);
    mount->mount = g_strdup(step->mount->key);
    mount->sub_path = g_strdup(step->target->sub_path);
    mount->read_only = step->target->read_only;
    job->disk->has_data = true;
    return mount;
}

/* The mount at the step's target, if the step may take it for its own. */
static KernelMount *own_mount(const Job *job)
{
    const Step *step = job->step;
    KernelMount *mount = machine_mount_at(job->sim, step->target->path);

    REQUIRE(job->sim,
            mount == NULL || (step->before != STATE_NONE && mount->disk == job->disk &&
                              strcmp(mount->mount, step->mount->key) == 0),
            "rule 5: %s meets another mount at %s", step->mount->key, step->target->path);
    return mount;
}

static void publish(const Job *job)
{
    const KernelMount *mount = own_mount(job);

    REQUIRE(job->sim, job->step->staged.root.device == job->disk->number,
            "rule 4: %s is published from the wrong source", job->step->mount->key);
    if (mount == NULL)
        mount = bind_volume(job);
    if (mount != NULL)
        job->result->mount_id = id_of(mount);
}

static void unpublish(const Job *job)
{
    KernelMount *mount = job->step->before != STATE_NONE ? own_mount(job) : NULL;

    if (mount != NULL)
        machine_unmount(job->sim, mount);
    if (!job->half)
        machine_remove_folders(job->sim, job->step->target->path, job->step->made);
}

static void expand(const Job *job)
{
    job->disk->contents.size = MAX(job->disk->contents.size, job->step->size);
    job->result->size = job->disk->contents.size;
}

static void grow(const Job *job)
{
    require_device(job);
    job->result->size = job->disk->fitted = job->disk->contents.size;
}

static void measure(const Job *job)
{
    bool stale = job->sim->fault_percent > 0 && sim_chance(job->sim, 50);

    job->result->health = stale ? HEALTH_STALE : HEALTH_HEALTHY;
}

static void unstage(const Job *job)
{
    KernelMount *mount = machine_mount_at(job->sim, job->step->staging);

    REQUIRE(job->sim, machine_mount_of(job->sim, job->disk, false) == NULL,
            "rule 7: %s is unstaged while it is published", job->disk->key);
    if (mount != NULL)
        machine_unmount(job->sim, mount);
}

static void close_device(const Job *job)
{
    require_unused(job);
    job->disk->open = false;
}

static void detach(const Job *job)
{
    REQUIRE(job->sim, !job->disk->open, "rule 7: %s is detached while open", job->disk->key);
    job->disk->attached = false;
}

static void reclaim(const Job *job)
{
    Disk *disk = job->disk;
    bool deleting = job->step->kind == STEP_DELETE;

    require_unused(job);
    REQUIRE(job->sim, !disk->attached, "rule 7: %s is reclaimed while attached", disk->key);
    REQUIRE(job->sim, disk->condemned, "rule 1: nobody asked to reclaim %s", disk->key);
    REQUIRE(job->sim, disk->provisioned || !deleting, "rule 3: %s is not ours", disk->key);
    disk->contents = (Contents){.size = disk->contents.size, .zero_ends = !job->half};
    disk->has_data = false;
    disk->spoiled = true; /* until the daemon hears of it, which it may never do */
    disk->exists = disk->exists && !deleting;
}

static void (*const actions[STEP_KIND_COUNT])(const Job *job) = {
    [STEP_VERIFY] = verify,    [STEP_PROVISION] = provision, [STEP_ATTACH] = attach,
    [STEP_OPEN] = open_device, [STEP_PROBE] = probe,         [STEP_FORMAT] = format,
    [STEP_STAGE] = stage,      [STEP_PUBLISH] = publish,     [STEP_EXPAND] = expand,
    [STEP_GROW] = grow,        [STEP_MEASURE] = measure,     [STEP_UNPUBLISH] = unpublish,
    [STEP_UNSTAGE] = unstage,  [STEP_CLOSE] = close_device,  [STEP_DETACH] = detach,
    [STEP_RECYCLE] = reclaim,  [STEP_DELETE] = reclaim,
};

static void report_fault(StepResult *result, Fault fault)
{
    g_clear_error(&result->error);
    result->missing_folders = 0;
    result->outcome = fault == FAULT_FAILED      ? OUTCOME_FAILED
                      : fault == FAULT_TRY_AGAIN ? OUTCOME_TRY_AGAIN
                                                 : OUTCOME_UNCERTAIN;
    error_set(&result->error, REASON_OTHER, "injected fault %u", fault);
}

static void act(const Job *job)
{
    StepKind kind = job->step->kind;

    if (!job->disk->exists && (kind == STEP_ATTACH || kind == STEP_STAGE || kind == STEP_EXPAND))
        refuse(job, REASON_NOT_FOUND, "the storage is gone");
    else if (actions[kind] != NULL)
        actions[kind](job);
}

void drivers_perform(Sim *sim, Step *step, Fault fault)
{
    step->result.health = HEALTH_UNKNOWN;
    step->result.presence = PRESENCE_UNKNOWN;
    /* Removing what is left of a mount needs no volume. */
    if (step->spec == NULL && step->kind == STEP_UNPUBLISH) {
        if (fault == FAULT_NONE)
            machine_remove_folders(sim, step->target->path, step->made);
    } else if (fault == FAULT_NONE || fault >= FAULT_HALF_DONE) {
        REQUIRE(sim, step->spec != NULL, "%s has no volume", step_names[step->kind]);
        act(&(Job){sim, step, &step->result, machine_disk(sim, step->spec),
                   fault == FAULT_HALF_DONE});
    }
    if (fault != FAULT_NONE)
        report_fault(&step->result, fault);
}
