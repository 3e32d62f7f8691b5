/* SPDX-License-Identifier: MIT */
/* The first half of transitions.h: what is recorded before a step starts. */
#include "plan/transitions.h"

#include "base/each.h"
#include "base/text.h"
#include "plan/condition.h"
#include "plan/world.h"

#include <string.h>

/* A default target has two components of its own in the run folder: WORKLOAD/MOUNT. */
enum { DEFAULT_TARGET_DEPTH = 2 };

static void mark_layer_uncertain(World *world, Step *step, Layer layer)
{
    Volume *volume = step->volume;

    spec_replace(&volume->active, step->spec);
    step->before = volume->layers[layer];
    volume->layers[layer] = STATE_UNCERTAIN;
    world_mark_unsaved(world, TABLE_STATE, volume->name);
}

/* Forget the old fs_group: an interrupted regroup leaves some files in each of the two groups. */
static void forget_group(World *world, Mount *mount)
{
    g_autoptr(MountTarget) plain = mount_target_new(mount->have->path, mount->have->sub_path);

    plain->read_only = mount->have->read_only;
    mount_set_have(world, mount, plain, mount->state);
}

static void begin_mount_step(World *world, Step *step)
{
    Mount *mount = step->mount;
    bool leaving = step->kind == STEP_UNPUBLISH;

    step->before = mount->state;
    step->target = mount_target_ref(leaving ? mount->have : mount->want);
    if (step->kind == STEP_PUBLISH) {
        mount_set_have(world, mount, mount->want, STATE_UNCERTAIN);
        if (path_within(mount->have->path, world->run_dir))
            path_use_set_made(&mount->had_at, MAX(mount->had_at.made, DEFAULT_TARGET_DEPTH));
        if (step->before == STATE_NONE && mount->have->sub_path == NULL)
            mount->id = (MountId){step->staged.root.device, step->staged.root.inode, 0, 0};
    } else if (leaving && mount->state != STATE_NONE) {
        mount_set_have(world, mount, mount->have, STATE_UNCERTAIN);
    } else if (step->kind == STEP_REGROUP) {
        forget_group(world, mount);
    }
    step->mount_id = mount->id;
    step->made = mount->had_at.made;
    mount_changed(world, mount);
}

static void make_uuid(GRand *random, char *uuid, size_t size)
{
    guint32 bits[4];

    for (size_t i = 0; i < G_N_ELEMENTS(bits); i++)
        bits[i] = g_rand_int(random);
    g_snprintf(uuid, size, "%08x-%04x-4%03x-%04x-%04x%08x", bits[0], bits[1] >> 16U,
               bits[1] & 0xfffU, 0x8000U | (bits[2] >> 18U), bits[2] & 0xffffU, bits[3]);
}

static void begin_format(World *world, Step *step)
{
    Storage *storage = step->volume->storage;
    FormatHistory *history = &storage->history;
    const char *device = get_text(step->facts, "berth.identity");

    if (history->state != FORMAT_BEGUN)
        make_uuid(world->random, history->uuid, sizeof history->uuid);
    history->state = FORMAT_BEGUN;
    g_strlcpy(history->device, device != NULL ? device : "", sizeof history->device);
    g_strlcpy(step->uuid, history->uuid, sizeof step->uuid);
    world_mark_unsaved(world, TABLE_STORAGE, storage->key);
}

static void list_mount(Step *step, Mount *mount)
{
    step_add_check(step, (MountCheck){.mount = mount,
                                      .target = mount->have,
                                      .id = mount->id,
                                      .made = mount->had_at.made > 0,
                                      .point = mount->point,
                                      .presence = PRESENCE_UNKNOWN});
}

static void list_mounts(Step *step)
{
    FOR_EACH_LINK(Mount, mount, &step->volume->mounts) {
        if (mount->state != STATE_NONE)
            list_mount(step, mount);
    }
}

/* Mount points are sealed before the volume is set up, as set-up may keep failing for long. */
static void list_unsealed_points(Step *step)
{
    FOR_EACH_LINK(Mount, mount, &step->volume->mounts) {
        if (mount->state == STATE_NONE && mount->had_at.made > 0 && mount->point == POINT_UNKNOWN)
            list_mount(step, mount);
    }
}

static char *describe_tenant(const Spec *other, const char *folder)
{
    for (char **source = other->sources; source != NULL && *source != NULL; source++) {
        if (path_within(*source, folder))
            return g_strdup_printf("%s \"%s\" lives at %s", kind_names[other->kind], other->name,
                                   *source);
    }
    return NULL;
}

/* Describes another volume or class whose data a reclaim would destroy, mounted or not; or NULL. */
static char *find_tenant(const World *world, const Volume *volume)
{
    const Spec *spec = volume_current(volume);

    FOR_EACH(const PathUse, own, volume->sources) {
        /* All of a class's volumes share a source that is a param's default. */
        if (spec_is_provisioned(spec) && spec_source_is_default(spec, own->node->path))
            continue;
        for (const PathNode *node = own->node; node != NULL; node = path_walk(own->node, node)) {
            FOR_EACH_LINK(const PathUse, use, &node->sources) {
                if (use->volume != volume)
                    return g_strdup_printf("volume \"%s\" lives at %s", use->volume->name,
                                           node->path);
            }
        }
        FOR_EACH_VALUE(const Spec, class, catalog_all(world->catalog, KIND_CLASS)) {
            char *tenant = describe_tenant(class, own->node->path);

            if (tenant != NULL)
                return tenant;
        }
    }
    return NULL;
}

static Step *step_from_state(const World *world, Volume *volume, Plan plan, int64_t now)
{
    Step *step = g_new(Step, 1);

    *step = (Step){
        .kind = plan.kind,
        .volume = volume,
        .mount = plan.mount,
        .started = now,
        .spec = spec_ref(volume_current(volume)),
        .size = volume->size,
        .forced = volume->operation == OPERATION_FORMAT,
        .dead = volume->replacing || volume->health == HEALTH_UNREACHABLE ||
                volume->health == HEALTH_HUNG,
    };
    staged_copy(&step->staged, &volume->staged);
    if (plan.mount != NULL && (step->spec == NULL || !spec_has(step->spec, TRAIT_NETWORK)))
        return step;

    step->node = g_strdup(world_node_name(world));
    step->staging = volume->staged.path != NULL && !volume->staged.existing
                        ? g_strdup(volume->staged.path)
                        : g_strconcat(world->run_dir, "/volumes/", volume->name, NULL);
    step->facts = json_object();
    for (Layer layer = 0; layer < LAYER_COUNT; layer++)
        put_all(step->facts, volume->facts[layer]);
    if (volume->staged.existing && spec_has(step->spec, TRAIT_MOUNTER))
        put_text(step->facts, KEY_PATH, volume->staged.path);
    if (volume->storage != NULL) {
        step->memory = json_incref(volume->storage->memory);
        step->history = volume->storage->history;
    }
    return step;
}

static void record_begin(World *world, Volume *volume, Step *step)
{
    switch (step->kind) {
    case STEP_VERIFY:
        step->before = volume->layers[LAYER_STAGE];
        if (volume->needs_verify == VERIFY_AFTER_DRIFT)
            volume->needs_verify = VERIFY_NOT_NEEDED; /* later drift asks for another verify */
        list_mounts(step);
        break;
    case STEP_CHECK_IDLE:
        list_mounts(step);
        break;
    case STEP_PROVISION:
        step->before = volume->provision;
        volume->provision = STATE_UNCERTAIN;
        world_mark_unsaved(world, TABLE_STATE, volume->name);
        break;
    case STEP_ATTACH:
    case STEP_DETACH:
        mark_layer_uncertain(world, step, LAYER_ATTACH);
        break;
    case STEP_OPEN:
    case STEP_CLOSE:
        volume->verdict = VERDICT_NONE;
        mark_layer_uncertain(world, step, LAYER_OPEN);
        break;
    case STEP_STAGE:
    case STEP_UNSTAGE:
        mark_layer_uncertain(world, step, LAYER_STAGE);
        break;
    case STEP_FORMAT:
        begin_format(world, step);
        break;
    case STEP_PUBLISH:
    case STEP_REGROUP:
    case STEP_UNPUBLISH:
        begin_mount_step(world, step);
        break;
    case STEP_RECYCLE:
    case STEP_DELETE:
        step->tenant = find_tenant(world, volume);
        break;
    case STEP_MEASURE:
        list_mounts(step);
        step->walk = volume->measure == MEASURE_WALK;
        volume->measure = MEASURE_NONE;
        break;
    default: /* the rest can be repeated, and leave nothing to undo */
        break;
    }
}

/*
 * Attach and detach of a cluster volume need no worker, as the controller ordered the driver call.
 * The journal keeps the facts that the call gave, which include the grant.
 */
static void record_cluster_attach(World *world, Volume *volume, bool attached)
{
    spec_replace(&volume->active, volume_current(volume));
    volume->layers[LAYER_ATTACH] = attached ? STATE_DONE : STATE_NONE;
    if (volume->facts[LAYER_ATTACH] == NULL)
        volume->facts[LAYER_ATTACH] = json_incref(volume->cluster.facts);
    world_mark_unsaved(world, TABLE_STATE, volume->name);
    volume_changed(world, volume);
    /* After a detach, nothing is set up again until the cluster gives a new permit. */
    if (!attached)
        volume->cluster.permit = PERMIT_NONE;
}

Step *transition_begin(World *world, Volume *volume, Plan plan, int64_t now)
{
    if (plan.kind == STEP_CLEAR) {
        plan.mount->clearing = true;
        mount_changed(world, plan.mount);
        return NULL;
    }

    if ((plan.kind == STEP_ATTACH || plan.kind == STEP_DETACH) && volume_is_shared(volume)) {
        record_cluster_attach(world, volume, plan.kind == STEP_ATTACH);
        return NULL;
    }

    Step *step = step_from_state(world, volume, plan, now);
    volume->running = step;
    if (step->kind == STEP_ATTACH || step->kind == STEP_OPEN || step->kind == STEP_STAGE)
        list_unsealed_points(step);
    record_begin(world, volume, step);
    volume_changed(world, volume);
    return step;
}
