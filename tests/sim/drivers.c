/* SPDX-License-Identifier: MIT */
/* What workers and drivers do with a step. They trust the planner, and check that they can. */
#include "sim.h"

#include "model/claim-params.h"
#include "model/schema.h"

#include <string.h>

const char *param_text(const Spec *spec, const char *name)
{
    g_autoptr(json_t) params = spec_params(spec);

    return g_intern_string(get_text(params, name));
}

uint64_t param_number(const Spec *spec, const char *name)
{
    g_autoptr(json_t) params = spec_params(spec);

    return get_number(params, name);
}

static void describe_iops(Spec *spec)
{
    static const struct berth_param iops = BERTH_PARAM("iops", BERTH_NUMBER, 0, NULL, NULL);
    json_t *limits = json_object_get(as_class(spec)->claim_params, iops.name);

    spec->traits |= TRAIT_MODIFY;
    if (spec->kind == KIND_CLASS)
        spec->as.class.changeable = g_strsplit(iops.name, " ", -1);
    else
        spec->as.volume.modifiable = g_strsplit(iops.name, " ", -1);
    if (limits != NULL)
        spec->as.class.claim_rules = json_with(iops.name, claim_rule_read(&iops, limits, NULL));
}

void drivers_describe(Spec *spec)
{
    if (spec->type == NULL)
        return;

    bool share = strcmp(spec->type, "share") == 0;
    bool mounter = share || strcmp(spec->type, "folder") == 0;
    const char *path = param_text(spec, spec->kind == KIND_CLASS ? "pool" : "path");
    spec->served_by = spec->type;
    spec->traits = TRAIT_PROVISION | TRAIT_DELETE | TRAIT_RECYCLE |
                   (mounter ? TRAIT_MOUNTER : TRAIT_ATTACHER | TRAIT_EXPAND | TRAIT_UNIQUE);
    if (!share)
        spec->traits |= TRAIT_SNAPSHOT | TRAIT_CLONE | TRAIT_ROLL_BACK | TRAIT_ALIAS;
    if (path != NULL && !share)
        spec->sources = g_strdupv((char *[]){(char *)path, NULL});
    if (spec->kind == KIND_CLASS)
        spec->as.class.allowed_access = 1U << ACCESS_ONE_NODE | 1U << ACCESS_ONE_WORKLOAD;
    else
        spec->storage = g_strconcat(spec->type, ":", path, NULL);
    describe_iops(spec);
}

void action_refuse(const Action *action, Reason reason, const char *why)
{
    action->result->outcome = OUTCOME_FAILED;
    error_set(&action->result->error, reason, "%s", why);
}

static MountId id_of(const KernelMount *mount)
{
    return (MountId){mount->disk->number, mount->sub_path != NULL ? 2 : 1, mount->number, 0};
}

static Presence presence_of(const Action *action, const char *target, MountId *id)
{
    const KernelMount *mount = machine_mount_at(action->sim, target);

    if (mount == NULL)
        return PRESENCE_GONE;
    *id = id_of(mount);
    return PRESENCE_THERE;
}

static void verify(const Action *action)
{
    const Staged *staged = &action->step->staged;

    action->result->mount_id = staged->root;
    action->result->presence =
        staged->existing ? PRESENCE_THERE
                         : presence_of(action, action->step->staging, &action->result->mount_id);
    FOR_EACH(MountCheck, check, action->step->checks)
        check->presence = presence_of(action, check->target->path, &check->id);
}

static void provision(const Action *action)
{
    Spec *made = spec_copy(action->step->spec);

    action->result->existed = action->disk->exists && !action->disk->cloned;
    if (!action->disk->exists)
        action->disk->contents = (Contents){.size = action->step->size, .zero_ends = true};
    if (action->step->snapshot != NULL && !action->result->existed)
        copies_clone(action);
    if (!action->disk->exists)
        action->disk->iops = param_number(made, "iops");
    action->disk->exists = true;
    g_autoptr(json_t) params = json_pack("{ss}", "path", action->disk->path);
    if (action->disk->iops != 0)
        put_number(params, "iops", action->disk->iops);
    spec_set_params(made, params);
    made->served_by = NULL;
    g_clear_pointer(&made->sources, g_strfreev);
    drivers_describe(made);
    action->result->provisioned = made;
    action->result->size = action->disk->contents.size;
}

static void attach(const Action *action)
{
    action->disk->attached = true;
    action->result->facts = json_pack("{ss}", "lun", action->disk->key);
}

static void open_device(const Action *action)
{
    REQUIRE(action->sim, action->disk->attached, "%s is opened, but not attached",
            action->disk->key);
    REQUIRE(action->sim, g_strcmp0(get_text(action->step->facts, "lun"), action->disk->key) == 0,
            "what attach said of %s did not reach open", action->disk->key);
    action->disk->open = true;
    action->result->facts =
        json_pack("{ssss}", "berth.device", action->disk->key, "berth.identity", action->disk->key);
}

void require_storage(const Action *action)
{
    REQUIRE(action->sim,
            action->disk->open &&
                g_strcmp0(get_text(action->step->facts, "berth.device"), action->disk->key) == 0,
            "rule 4: %s of %s without its device", step_type(action->step->kind)->name,
            action->disk->key);
}

void require_device(const Action *action)
{
    bool encrypted = action->step->spec->encryption != NULL;

    require_storage(action);
    REQUIRE(action->sim,
            encrypted == action->disk->unlocked &&
                encrypted == (get_text(action->step->facts, KEY_UNLOCKED) != NULL),
            "%s of %s on the wrong side of its encryption", step_type(action->step->kind)->name,
            action->disk->key);
}

void require_unused(const Action *action)
{
    REQUIRE(action->sim, machine_mount_of(action->sim, action->disk, true) == NULL,
            "rule 7: %s of %s while it is mounted", step_type(action->step->kind)->name,
            action->disk->key);
}

static void probe(const Action *action)
{
    StepResult *result = action->result;

    require_device(action);
    result->contents =
        action->disk->unlocked ? action->disk->contents : encryption_probe_storage(action->disk);
    result->verdict = format_judge(action->step->spec, &action->step->history, &result->contents,
                                   action->disk->key, &result->error);
    if (result->verdict != VERDICT_NONE)
        return;
    result->outcome = OUTCOME_FAILED;
    /* The journal forgets a declared volume that is deleted, and its unfinished format with it. */
    REQUIRE(action->sim, action->disk->spoiled || !action->disk->provisioned, "%s is refused: %s",
            action->disk->key, result->error->message);
}

static void format(const Action *action)
{
    Disk *disk = action->disk;

    require_device(action);
    require_unused(action);
    REQUIRE(action->sim, disk->doomed || (!action->step->forced && !disk->has_data),
            "rule 2: %s is formatted over its data", disk->key);
    disk->has_data = disk->partial = false;
    disk->data = 0;
    disk->contents = (Contents){.size = disk->contents.size};
    if (!disk->unlocked)
        disk->header = (Header){0};
    if (action->half)
        return;
    g_strlcpy(disk->contents.type, filesystem_names[action->step->spec->fs],
              sizeof disk->contents.type);
    g_strlcpy(disk->contents.uuid, action->step->uuid, sizeof disk->contents.uuid);
    disk->fitted = disk->contents.size;
    disk->spoiled = false;
    action->result->contents = disk->contents;
}

static void stage(const Action *action)
{
    const Step *step = action->step;
    Disk *disk = action->disk;

    if (strcmp(step->spec->type, "folder") == 0) {
        action->result->staged = (Staged){
            .path = g_strdup(disk->path), .root = {disk->number, 1, 0, 0}, .existing = true};
        return;
    }
    if (spec_uses_core_mounter(step->spec)) {
        require_device(action);
        REQUIRE(action->sim, disk->contents.type[0] != '\0', "%s has no filesystem", disk->key);
        action->result->size = disk->contents.size;
    }

    const KernelMount *mount = machine_mount_at(action->sim, step->staging);
    REQUIRE(action->sim, mount == NULL || (mount->disk == disk && step->before != STATE_NONE),
            "rule 5: something is staged at %s already", step->staging);
    if (mount == NULL)
        mount = machine_mount(action->sim, step->staging, disk);
    action->result->staged = (Staged){.path = g_strdup(step->staging), .root = id_of(mount)};
}

static KernelMount *bind_volume(const Action *action)
{
    const Step *step = action->step;

    if (!step->staged.existing && machine_mount_at(action->sim, step->staged.path) == NULL) {
        REQUIRE(action->sim, action->sim->drifted, "rule 4: %s is not staged", action->disk->key);
        action->result->source_lost = true;
        action_refuse(action, REASON_NOT_FOUND, "the staged mount is gone");
        return NULL;
    }
    action->result->missing_folders =
        machine_make_folders(action->sim, step->target->path, step->made);
    if (action->result->missing_folders > 0)
        action->result->outcome = OUTCOME_TRY_AGAIN;
    if (action->result->missing_folders > 0 || action->half)
        return NULL;

    KernelMount *mount = machine_mount(action->sim, step->target->path, action->disk);
    mount->mount = g_strdup(step->mount->key);
    mount->sub_path = g_strdup(step->target->sub_path);
    mount->read_only = step->target->read_only;
    REQUIRE(action->sim, !action->disk->partial, "%s is mounted while it is half written",
            action->disk->key);
    action->disk->has_data = true;
    action->disk->replaceable = false;
    if (!mount->read_only)
        action->disk->data = ++action->sim->last_data;
    return mount;
}

/* The mount at the step's target, if the step may take it for its own. */
static KernelMount *own_mount(const Action *action)
{
    const Step *step = action->step;
    KernelMount *mount = machine_mount_at(action->sim, step->target->path);

    REQUIRE(action->sim,
            mount == NULL || (step->before != STATE_NONE && mount->disk == action->disk &&
                              strcmp(mount->mount, step->mount->key) == 0),
            "rule 5: %s meets another mount at %s", step->mount->key, step->target->path);
    return mount;
}

static void publish(const Action *action)
{
    const KernelMount *mount = own_mount(action);

    REQUIRE(action->sim, action->step->staged.root.device == action->disk->number,
            "rule 4: %s is published from the wrong source", action->step->mount->key);
    if (mount == NULL)
        mount = bind_volume(action);
    if (mount != NULL)
        action->result->mount_id = id_of(mount);
}

static void unpublish(const Action *action)
{
    KernelMount *mount = action->step->before != STATE_NONE ? own_mount(action) : NULL;

    if (mount != NULL)
        machine_unmount(action->sim, mount);
    if (!action->half)
        machine_remove_folders(action->sim, action->step->target->path, action->step->made);
}

static void expand(const Action *action)
{
    action->disk->contents.size = MAX(action->disk->contents.size, action->step->size);
    action->result->size = action->disk->contents.size;
}

/* One that is cut short leaves a value that nobody asked for. */
static void modify(const Action *action)
{
    action->disk->iops = action->half ? 1 : param_number(action->step->spec, "iops");
}

static void grow(const Action *action)
{
    require_device(action);
    action->result->size = action->disk->fitted = action->disk->contents.size;
}

static void measure(const Action *action)
{
    bool stale = action->sim->fault_percent > 0 && sim_chance(action->sim, 50);

    action->result->health = stale ? HEALTH_STALE : HEALTH_HEALTHY;
}

static void unstage(const Action *action)
{
    KernelMount *mount = machine_mount_at(action->sim, action->step->staging);

    REQUIRE(action->sim, machine_mount_of(action->sim, action->disk, false) == NULL,
            "rule 7: %s is unstaged while it is published", action->disk->key);
    if (mount != NULL)
        machine_unmount(action->sim, mount);
}

static void close_device(const Action *action)
{
    REQUIRE(action->sim, !action->disk->unlocked, "rule 7: %s is closed while unlocked",
            action->disk->key);
    require_unused(action);
    action->disk->open = false;
}

static void detach(const Action *action)
{
    REQUIRE(action->sim, !action->disk->open, "rule 7: %s is detached while open",
            action->disk->key);
    action->disk->attached = false;
}

static void reclaim(const Action *action)
{
    Disk *disk = action->disk;
    bool deleting = action->step->kind == STEP_DELETE;

    require_unused(action);
    REQUIRE(action->sim, !disk->attached, "rule 7: %s is reclaimed while attached", disk->key);
    REQUIRE(action->sim,
            disk->condemned ||
                (deleting && as_volume(action->step->spec)->temporary && !disk->was_bound),
            "rule 1: nobody asked to reclaim %s", disk->key);
    REQUIRE(action->sim, disk->provisioned || !deleting, "rule 3: %s is not ours", disk->key);
    disk->contents = (Contents){.size = disk->contents.size, .zero_ends = !action->half};
    disk->header = (Header){0};
    disk->has_data = disk->partial = disk->cloned = false;
    disk->data = 0;
    disk->spoiled = true; /* until the daemon hears of it, which it may never do */
    disk->exists = disk->exists && !deleting;
}

static void (*const actions[STEP_KIND_COUNT])(const Action *action) = {
    [STEP_VERIFY] = verify,    [STEP_PROVISION] = provision, [STEP_ATTACH] = attach,
    [STEP_OPEN] = open_device, [STEP_PROBE] = probe,         [STEP_FORMAT] = format,
    [STEP_STAGE] = stage,      [STEP_PUBLISH] = publish,     [STEP_EXPAND] = expand,
    [STEP_GROW] = grow,        [STEP_MEASURE] = measure,     [STEP_UNPUBLISH] = unpublish,
    [STEP_UNSTAGE] = unstage,  [STEP_CLOSE] = close_device,  [STEP_DETACH] = detach,
    [STEP_RECYCLE] = reclaim,  [STEP_DELETE] = reclaim,      [STEP_MODIFY] = modify,
};

static void report_fault(StepResult *result, Fault fault)
{
    g_clear_error(&result->error);
    result->missing_folders = 0;
    result->outcome = OUTCOME_UNCERTAIN;
    if (fault == FAULT_FAILED || fault == FAULT_TRY_AGAIN)
        result->outcome = fault == FAULT_FAILED ? OUTCOME_FAILED : OUTCOME_TRY_AGAIN;
    error_set(&result->error, REASON_OTHER, "injected fault %u", fault);
}

static void act(const Action *action)
{
    StepKind kind = action->step->kind;

    if (!action->disk->exists && (kind == STEP_ATTACH || kind == STEP_STAGE || kind == STEP_EXPAND))
        action_refuse(action, REASON_NOT_FOUND, "the storage is gone");
    else if (actions[kind] != NULL)
        actions[kind](action);
    else
        copies_act(action);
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
        REQUIRE(sim, step->spec != NULL, "%s has no volume", step_type(step->kind)->name);
        act(&(Action){sim, step, &step->result, machine_disk(sim, step->spec),
                      fault == FAULT_HALF_DONE});
    }
    if (fault != FAULT_NONE)
        report_fault(&step->result, fault);
}
