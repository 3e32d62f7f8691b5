/* SPDX-License-Identifier: MIT */
/* The rules that span the daemon and the machine. Those of one step are checked as it is done. */
#include "sim.h"

#include "model/claim-params.h"
#include "model/limits.h"
#include "model/nesting.h"
#include "model/snapshot.h"
#include "plan/explain.h"

#include <string.h>

static void require_mounts_above(const Sim *sim, const char *path, const Mount *except)
{
    FOR_EACH_VALUE(const Mount, mount, sim->world->mounts) {
        if (mount != except && mount->want != NULL && path_within(path, mount->want->path))
            REQUIRE(sim, sim->drifted || machine_mount_at(sim, mount->want->path) != NULL,
                    "rule 4: %s is used before %s is mounted", path, mount->want->path);
    }
}

static void check_publish(Sim *sim, const Step *step)
{
    const Mount *mount = step->mount;
    Disk *disk = machine_disk(sim, step->spec);

    disk->condemned = disk->doomed = false;
    REQUIRE(sim, disk == machine_disk(sim, step->volume->spec),
            "rule 4: %s is given storage that its volume no longer names", mount->key);
    if (step->before != STATE_NONE)
        return;
    require_mounts_above(sim, step->target->path, mount);
    FOR_EACH(const KernelMount, other, sim->mounts) {
        if (step->volume->exclusive && other->disk == disk && other->mount != NULL)
            REQUIRE(sim, path_within(other->mount, mount->workload->name),
                    "%s and %s share a volume that is for one workload", mount->key, other->mount);
    }
}

void rules_check_step(Sim *sim, const Step *step)
{
    bool first_touch = step->kind == STEP_PROVISION || step->kind == STEP_OPEN ||
                       (step->kind == STEP_STAGE && !spec_has(step->spec, TRAIT_ATTACHER));

    FOR_EACH(const SimCall, call, sim->calls)
        REQUIRE(sim, call->step->volume != step->volume, "two steps of %s run at once",
                step->volume->name);
    if (step->kind == STEP_UNPUBLISH && step->made < step->mount->had_at.made)
        sim->kept_points = true;
    if (step->kind == STEP_PUBLISH)
        check_publish(sim, step);
    if (first_touch && step->before == STATE_NONE && step->spec->sources != NULL)
        require_mounts_above(sim, step->spec->sources[0], NULL);
}

static bool shows(const KernelMount *mount, const Disk *disk, const MountTarget *target)
{
    return mount != NULL && mount->disk == disk && mount->read_only == target->read_only &&
           g_strcmp0(mount->sub_path, target->sub_path) == 0;
}

static void check_mount(Sim *sim, const Mount *mount)
{
    const Volume *volume = mount->volume;
    g_autofree char *explanation = explain_mount(sim->world, mount);

    REQUIRE(sim,
            mount->queued.data != NULL ||
                (mount_is_steady(mount) && (explanation == NULL || volume->running != NULL)),
            "%s is not as wanted, but is not queued", mount->key);
    /* An outside unmount cannot be known before the look that it sets off. */
    if (mount->state != STATE_DONE || volume->needs_verify != VERIFY_NOT_NEEDED ||
        (volume->running != NULL && volume->running->kind == STEP_VERIFY))
        return;
    REQUIRE(sim,
            shows(machine_mount_at(sim, mount->have->path), machine_disk(sim, volume->active),
                  mount->have),
            "rule 4: %s is ready, but not mounted", mount->key);
}

static void check_limits(Sim *sim)
{
    const Catalog *catalog = sim->world->catalog;
    const Spec *class = catalog_find(catalog, KIND_CLASS, LIMITED_CLASS);
    uint64_t total = 0;

    if (class == NULL && catalog_lookup(catalog, INDEX_CLASS, LIMITED_CLASS) != NULL)
        sim->limits_lapsed = true;
    if (!class_has_limits(class) || sim->limits_lapsed)
        return;
    FOR_EACH(const Spec, member, catalog_lookup(catalog, INDEX_CLASS, LIMITED_CLASS)) {
        if (!spec_is_provisioned(member) || catalog_claim_of(catalog, member->name) == NULL)
            continue;

        uint64_t size = promised_to_volume(catalog, member);
        total += size;
        REQUIRE(sim, size <= as_class(class)->max_size, "%s is past max_size", member->name);
    }
    REQUIRE(sim, total <= as_class(class)->max_total, "%s is past max_total", LIMITED_CLASS);
}

void rules_check_state(Sim *sim)
{
    check_limits(sim);
    FOR_EACH_VALUE(const Mount, mount, sim->world->mounts)
        check_mount(sim, mount);
    FOR_EACH(const KernelMount, found, sim->mounts) {
        const Mount *mount =
            found->mount != NULL ? g_hash_table_lookup(sim->world->mounts, found->mount) : NULL;

        REQUIRE(sim, found->mount == NULL || (mount != NULL && mount->state != STATE_NONE),
                "the mount at %s is forgotten", found->target);
    }
}

/* Nothing polls, so whatever makes a step possible must also have woken its volume. */
void rules_check_nothing_is_due(Sim *sim)
{
    FOR_EACH_VALUE(const Volume, volume, sim->world->volumes) {
        Plan plan = plan_next(volume, sim->now);
        const Timer *timer = g_hash_table_lookup(sim->engine->alarms, volume->name);

        REQUIRE(sim, plan.kind == STEP_NONE, "%s of %s is due, but nothing woke it",
                step_type(plan.kind)->name, volume->name);
        REQUIRE(sim, plan.wake_at == 0 || (timer != NULL && timer->due <= plan.wake_at),
                "%s backs off with no timer", volume->name);
        REQUIRE(sim,
                volume_is_settled(volume) != g_hash_table_contains(sim->world->unsettled, volume),
                "the set of unsettled volumes is wrong about %s", volume->name);
    }
}

/* For a snapshot, its throw-away clone. */
static const Spec *volume_for(const Catalog *catalog, const MountSpec *mount)
{
    const Spec *snapshot = snapshot_find_ready(catalog, mount->snapshot);
    g_autofree char *view =
        snapshot != NULL ? g_strconcat(VIEW_PREFIX, as_snapshot(snapshot)->id, NULL) : NULL;

    return view != NULL ? catalog_find(catalog, KIND_VOLUME, view)
                        : catalog_volume_for(catalog, mount);
}

static bool is_hopeless(Sim *sim, const Spec *workload, const MountSpec *mount);

static bool is_beneath_hopeless(Sim *sim, const char *path, const MountSpec *except)
{
    FOR_EACH_VALUE(const Spec, workload, catalog_all(sim->world->catalog, KIND_WORKLOAD)) {
        FOR_EACH(const MountSpec, above, as_workload(workload)->mounts) {
            if (above != except && above->at != NULL && path_within(path, above->at) &&
                is_hopeless(sim, workload, above))
                return true;
        }
    }
    return false;
}

/* A clone waits for good if its source is gone, or is mounted and can have no snapshot. */
static bool lacks_source(const Sim *sim, const Spec *volume)
{
    const char *failure =
        world_find_volume(sim->world, volume->name)->failures[BACK_OFF_CHORE].message;

    return as_volume(volume)->from != NULL && failure != NULL &&
           strstr(failure, "injected") == NULL;
}

static bool is_out_of_reach(Sim *sim, const Spec *volume)
{
    return lacks_source(sim, volume) ||
           (volume->origin == ORIGIN_PROVISIONED && !machine_disk(sim, volume)->exists) ||
           (volume->sources != NULL && is_beneath_hopeless(sim, volume->sources[0], NULL));
}

/* Whether the configuration itself keeps this mount from being made. */
static bool is_hopeless(Sim *sim, const Spec *workload, const MountSpec *mount)
{
    const Catalog *catalog = sim->world->catalog;
    const Spec *volume = volume_for(catalog, mount);

    /* A claim may bind to a volume that lives beneath the claim's own path. */
    if (volume == NULL || (mount->at != NULL && nesting_find_cycle(catalog, mount, NULL) != NULL))
        return true;
    FOR_EACH(const KernelMount, other, sim->mounts) {
        if (other->mount != NULL && other->disk == machine_disk(sim, volume) &&
            world_find_volume(sim->world, volume->name)->exclusive &&
            !path_within(other->mount, workload->name))
            return true;
    }
    return is_out_of_reach(sim, volume) ||
           (mount->at != NULL && is_beneath_hopeless(sim, mount->at, mount));
}

static bool is_mounted(Sim *sim, const Spec *workload, const MountSpec *mount)
{
    g_autofree char *usual =
        g_strconcat(RUN_DIR "/workloads/", workload->name, "/", mount->name, NULL);
    const Spec *volume = volume_for(sim->world->catalog, mount);
    MountTarget wanted = {.sub_path = mount->sub_path, .read_only = mount->read_only};

    return volume != NULL && shows(machine_mount_at(sim, mount->at != NULL ? mount->at : usual),
                                   machine_disk(sim, volume), &wanted);
}

/* A declared volume that names none leaves its storage as it finds it. */
static bool has_its_iops(Sim *sim, const Spec *volume)
{
    const Spec *class = class_followed_by(sim->world->catalog, volume);
    const Spec *claim = catalog_claim_of(sim->world->catalog, volume->name);
    uint64_t iops = param_number(class != NULL ? class : volume, "iops");

    if (class != NULL && claim != NULL && param_number(claim, "iops") != 0)
        iops = param_number(claim, "iops");
    return machine_disk(sim, volume)->iops == iops || (iops == 0 && class == NULL);
}

static char *find_volume_difference(Sim *sim, const Volume *volume)
{
    const Spec *spec = volume->spec;

    FOR_EACH_LINK(const Mount, mount, &volume->mounts) {
        if (mount_must_leave(mount))
            return g_strdup_printf("%s has not left", mount->key);
    }
    if (spec != NULL && is_out_of_reach(sim, spec) &&
        (volume_reclaim(volume) == RECLAIM_RETAIN || volume_blocker(volume) != NULL))
        return NULL;
    /* A snapshot lies beside its source, and waits for the same mounts. */
    if (volume->snapshot != NULL && volume_blocker(volume) != NULL &&
        is_beneath_hopeless(sim, as_snapshot(volume->snapshot)->taken_of->sources[0], NULL))
        return NULL;
    if (!volume_base_is_settled(volume))
        return g_strdup_printf("volume %s is not settled", volume->name);
    if (spec != NULL && volume_is_staged(volume) && spec_has(spec, TRAIT_EXPAND) &&
        machine_disk(sim, spec)->contents.size < volume->size)
        return g_strdup_printf("volume %s has not grown", volume->name);
    if (spec != NULL && volume_is_staged(volume) && !has_its_iops(sim, spec))
        return g_strdup_printf("volume %s has not been modified", volume->name);
    return NULL;
}

char *rules_find_difference(Sim *sim)
{
    if (sim->orders->len > 0)
        return g_strdup("a command has not ended");
    FOR_EACH_VALUE(const Volume, volume, sim->world->volumes) {
        char *difference = find_volume_difference(sim, volume);

        if (difference != NULL)
            return difference;
    }
    FOR_EACH_VALUE(const Spec, workload, catalog_all(sim->world->catalog, KIND_WORKLOAD)) {
        FOR_EACH(const MountSpec, mount, as_workload(workload)->mounts) {
            if (!is_mounted(sim, workload, mount) && !is_hopeless(sim, workload, mount))
                return g_strdup_printf("%s/%s is not mounted", workload->name, mount->name);
        }
    }
    return NULL;
}

static void check_machine_is_clean(const Sim *sim)
{
    FOR_EACH(const KernelMount, mount, sim->mounts)
        sim_fail(sim, "the mount at %s is left", mount->target);
    FOR_EACH_VALUE(const Disk, disk, sim->disks)
        REQUIRE(sim, !disk->open && !disk->attached && !(disk->provisioned && disk->exists),
                "%s is left", disk->key);
    REQUIRE(sim, g_hash_table_size(sim->snapshots) == 0, "a snapshot is left");
    /* Once mounts have vanished, a folder may be out of sight when its turn comes. */
    FOR_EACH_VALUE(const char, folder, sim->folders)
        REQUIRE(sim, sim->drifted || sim->boot > 0 || sim->kept_points, "the folder %s is left",
                folder);
}

void rules_check_nothing_is_left(Sim *sim)
{
    const World *world = sim->world;

    check_machine_is_clean(sim);
    REQUIRE(sim,
            g_hash_table_size(world->volumes) + g_hash_table_size(world->workloads) +
                    g_hash_table_size(world->paths) + g_hash_table_size(world->pending) ==
                0,
            "records are left in memory");
    /* What is known of declared storage is kept on purpose, in case it comes back. */
    FOR_EACH_VALUE(const Row, row, sim->journal) {
        bool declared = strstr(row->key, "node-") == NULL &&
                        (strcmp(row->table, "storage") == 0 || strcmp(row->table, "binding") == 0);

        REQUIRE(sim, declared || strcmp(row->table, "meta") == 0, "the row %s/%s is left",
                row->table, row->key);
    }
}
