/* SPDX-License-Identifier: MIT */
#include "api/goals.h"

#include "api/waiters.h"
#include "base/each.h"
#include "cluster/views.h"
#include "engine/recover.h"
#include "engine/views.h"
#include "plan/binder.h"
#include "plan/explain.h"

#include <string.h>

/* What a goal's name refers to. */
typedef enum Subject { SUBJECT_NODE, SUBJECT_WORKLOAD, SUBJECT_VOLUME, SUBJECT_OWN_VOLUME } Subject;

typedef struct GoalType {
    const char *name; /* clients see it in `scope`, so it never changes */
    Subject subject;  /* other nodes are not asked about a SUBJECT_OWN_VOLUME */
} GoalType;

static const GoalType goal_types[GOAL_KIND_COUNT] = {
    [GOAL_OPERATION] = {"errand", SUBJECT_OWN_VOLUME},
    [GOAL_READY] = {"ready", SUBJECT_WORKLOAD},
    [GOAL_GONE] = {"gone", SUBJECT_WORKLOAD},
    [GOAL_WORKLOAD] = {"workload", SUBJECT_WORKLOAD},
    [GOAL_CLAIM] = {"claim", SUBJECT_VOLUME},
    [GOAL_VOLUME] = {"volume", SUBJECT_VOLUME},
    [GOAL_TORN_DOWN] = {"let-go", SUBJECT_VOLUME},
    [GOAL_ALL] = {"all", SUBJECT_NODE},
    [GOAL_MEASURED] = {"measured", SUBJECT_OWN_VOLUME},
    [GOAL_VERIFIED] = {"verified", SUBJECT_NODE},
    [GOAL_DRAINED] = {"drained", SUBJECT_NODE},
    [GOAL_REFRESHED] = {"refreshed", SUBJECT_NODE},
};

GPtrArray *goals_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

void goals_add(GPtrArray *goals, GoalKind kind, const char *name)
{
    size_t size = strlen(name) + 1;
    Goal *goal = g_malloc(sizeof *goal + size);

    goal->kind = kind;
    memcpy(goal->name, name, size);
    g_ptr_array_add(goals, goal);
}

/* Mounting or unmounting a path also remounts the mounts nested beneath it. */
static void add_nested(GPtrArray *goals, const PathNode *top)
{
    for (const PathNode *node = top; node != NULL && (node = path_walk(top, node)) != NULL;) {
        FOR_EACH_USE(use, node->targets)
            goals_add(goals, GOAL_WORKLOAD, use->mount->workload->name);
    }
}

static void add_workload(GPtrArray *goals, const World *world, const char *name)
{
    const Workload *workload = world_find_workload(world, name);

    goals_add(goals, GOAL_WORKLOAD, name);
    if (workload == NULL)
        return;
    FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
        goals_add(goals, GOAL_TORN_DOWN, mount->volume->name);
        if (!mount_is_steady(mount)) {
            add_nested(goals, mount->wanted_at.node);
            add_nested(goals, mount->had_at.node);
        }
    }
}

void goals_add_users(GPtrArray *goals, const Volume *volume)
{
    if (volume == NULL)
        return;
    FOR_EACH_LINK(const Mount, mount, &volume->mounts)
        goals_add(goals, GOAL_WORKLOAD, mount->workload->name);
}

void goals_add_object(GPtrArray *goals, const World *world, const Spec *spec)
{
    if (spec == NULL)
        return;
    if (spec->kind == KIND_WORKLOAD || spec->shorthand != NULL)
        add_workload(goals, world, spec->shorthand != NULL ? spec->shorthand->name : spec->name);
    FOR_EACH(const MountSpec, mount, spec_is_shared(spec) ? as_workload(spec)->mounts : NULL) {
        const Spec *volume = catalog_volume_for(world->catalog, mount);

        goals_add(goals, GOAL_TORN_DOWN, volume != NULL ? volume->name : mount_source(mount));
    }
    if (spec->kind == KIND_CLAIM)
        goals_add(goals, GOAL_CLAIM, spec->name);
    if (spec->kind == KIND_VOLUME || spec->kind == KIND_BINDING || spec->kind == KIND_SNAPSHOT)
        goals_add(goals, GOAL_VOLUME, spec->name);
    if (spec->kind == KIND_VOLUME || spec->kind == KIND_CLAIM)
        goals_add_users(goals, world_find_volume(world, spec->name));
}

void goals_add_unfinished(GPtrArray *goals, const World *world, Owner owner)
{
    g_autoptr(GList) pending = g_hash_table_get_keys(world->pending);

    for (const GList *claim = pending; claim != NULL; claim = claim->next) {
        if (catalog_find(world->catalog, KIND_CLAIM, claim->data)->owner == owner)
            goals_add(goals, GOAL_CLAIM, claim->data);
    }
    FOR_EACH_VALUE(const Volume, volume, world->unsettled) {
        const Spec *spec = volume_current(volume);

        /* Skip volumes being reclaimed: `delete` waits for those, whoever declared the claim. */
        if (spec != NULL && spec->owner == owner && volume_reclaim(volume) == RECLAIM_RETAIN)
            goals_add(goals, GOAL_VOLUME, volume->name);
        FOR_EACH_LINK(const Mount, mount, &volume->unsettled) {
            if (mount->workload->owner == owner)
                goals_add(goals, GOAL_WORKLOAD, mount->workload->name);
        }
    }
}

void goals_add_remains(GPtrArray *goals, const World *world, const Spec *deleted)
{
    g_autofree char *shorthand = g_strconcat(kind_name(deleted->kind), ":", deleted->name, NULL);

    goals_add(goals, GOAL_WORKLOAD, shorthand);
    FOR_EACH_VALUE(const Volume, volume, deleted->kind == KIND_CLAIM ? world->unsettled : NULL) {
        if (volume->binding != NULL && as_binding(volume->binding)->claim == NULL &&
            binder_is_name_for(world_node_name(world), deleted->name, volume->name))
            goals_add(goals, GOAL_VOLUME, volume->name);
    }
}

json_t *goals_to_json(const GPtrArray *goals)
{
    json_t *scope = json_object();

    FOR_EACH(const Goal, goal, goals) {
        if (json_object_get(scope, goal_types[goal->kind].name) == NULL)
            put_json(scope, goal_types[goal->kind].name, json_array());
        push_json(json_object_get(scope, goal_types[goal->kind].name), json_string(goal->name));
    }
    return scope;
}

bool goals_from_json(GPtrArray *goals, json_t *scope)
{
    const char *key = NULL;
    json_t *list = NULL;

    json_object_foreach(scope, key, list) {
        GoalKind kind = 0;
        g_auto(GStrv) names = json_to_strv(list);

        while (kind < GOAL_KIND_COUNT && strcmp(goal_types[kind].name, key) != 0)
            kind++;
        if (kind == GOAL_KIND_COUNT || !json_is_array(list))
            return false;
        for (char **name = names; *name != NULL; name++)
            goals_add(goals, kind, *name);
    }
    return true;
}

static const Volume *volume_of(const World *world, const Goal *goal)
{
    return goal->kind == GOAL_CLAIM ? world_volume_called(world, goal->name)
                                    : world_find_volume(world, goal->name);
}

static bool is_verified(const Workload *workload)
{
    FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
        const Volume *volume = mount->volume;

        if ((volume->needs_verify != VERIFY_NOT_NEEDED && volume->running == NULL) ||
            (volume->running != NULL && volume->running->kind == STEP_VERIFY))
            return false;
    }
    return true;
}

static bool is_gone(const Workload *workload)
{
    FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
        if (mount->have != NULL)
            return false;
    }
    return true;
}

static bool workload_goal_is_met(const Server *server, const Goal *goal, GError **error)
{
    const Workload *workload = world_find_workload(server->world, goal->name);
    bool declared = workload != NULL && workload->spec != NULL;

    if (goal->kind != GOAL_WORKLOAD && server->reloads.length > 0)
        return false;
    if (goal->kind == GOAL_READY &&
        catalog_find(server->world->catalog, KIND_WORKLOAD, goal->name) == NULL) {
        if (cluster_trouble(server->cluster) != NULL && cluster_is_busy(server->cluster))
            return false;

        g_autofree char *hint = catalog_hint(server->world->catalog, KIND_WORKLOAD, goal->name);

        return error_set(error, REASON_NOT_FOUND, "there is no workload \"%s\"%s", goal->name,
                         hint);
    }
    if (goal->kind == GOAL_GONE || !declared)
        return workload == NULL || is_gone(workload);
    if (goal->kind == GOAL_WORKLOAD && workload_is_stopped(workload))
        return true;
    return workload_is_ready(workload) && (goal->kind == GOAL_WORKLOAD || is_verified(workload));
}

bool server_has_converged(const Server *server)
{
    const World *world = server->world;

    return server->status->started && !engine_is_damaged(server->engine) &&
           server->reloads.length == 0 && server->status->refreshing == 0 &&
           !cluster_is_busy(server->cluster) && world->dirty.length == 0 &&
           g_hash_table_size(world->unsettled) == 0 && g_hash_table_size(world->pending) == 0;
}

static bool is_drained(const World *world)
{
    FOR_EACH_VALUE(const Volume, volume, world->volumes) {
        if (volume->drained && (volume_is_up(volume) || volume->running != NULL))
            return false;
    }
    return world->dirty.length == 0;
}

static bool volume_goal_is_met(const Server *server, const Goal *goal, GError **error)
{
    const Volume *volume = volume_of(server->world, goal);

    if (goal->kind == GOAL_CLAIM && g_hash_table_contains(server->world->pending, goal->name))
        return false;
    if (volume == NULL)
        return goal->kind != GOAL_OPERATION ||
               error_set(error, REASON_OTHER, "volume \"%s\" was removed meanwhile", goal->name);
    if (goal->kind == GOAL_OPERATION)
        return volume->operation == OPERATION_NONE &&
               (volume->operation_error == NULL ||
                error_set(error, REASON_OTHER, "volume \"%s\": %s", volume->name,
                          volume->operation_error));
    if (goal->kind == GOAL_MEASURED)
        return volume->measure == MEASURE_NONE &&
               (volume->running == NULL || volume->running->kind != STEP_MEASURE);
    return (goal->kind == GOAL_TORN_DOWN && volume_is_wanted(volume)) ||
           volume_base_is_settled(volume);
}

static bool is_met_here(const Server *server, const Goal *goal, GError **error)
{
    switch (goal->kind) {
    case GOAL_READY:
    case GOAL_GONE:
    case GOAL_WORKLOAD:
        return workload_goal_is_met(server, goal, error);
    case GOAL_ALL:
        return server_has_converged(server) && server->status->verifying == 0;
    case GOAL_VERIFIED:
        return server->status->verifying == 0;
    case GOAL_REFRESHED:
        return server->status->refreshing == 0;
    case GOAL_DRAINED:
        return is_drained(server->world) && !cluster_is_busy(server->cluster);
    default:
        return volume_goal_is_met(server, goal, error);
    }
}

/* What the goal awaits on other nodes, or NULL. A local workload's readiness depends on none. */
static char *awaited_elsewhere(const Server *server, const Goal *goal)
{
    const Workload *workload = world_find_workload(server->world, goal->name);
    const Spec *declared = catalog_find(server->world->catalog, KIND_WORKLOAD, goal->name);
    const Volume *volume = volume_of(server->world, goal);

    if (goal->kind == GOAL_GONE && declared != NULL)
        return workload == NULL
                   ? g_strdup_printf("workload \"%s\" is still declared, on node \"%s\"",
                                     goal->name, as_workload(declared)->node)
                   : NULL;
    if (goal->kind == GOAL_READY && workload != NULL && workload->spec != NULL)
        return NULL;
    if (goal_types[goal->kind].subject == SUBJECT_WORKLOAD)
        return cluster_awaits_workload(server->cluster, goal->name);
    if (goal_types[goal->kind].subject == SUBJECT_VOLUME)
        return cluster_awaits_volume(server->cluster, volume != NULL ? volume->name : goal->name);
    return NULL;
}

bool goal_is_met(const Server *server, const Goal *goal, GError **error)
{
    if (!is_met_here(server, goal, error))
        return false;

    g_autofree char *awaited = server->cluster != NULL ? awaited_elsewhere(server, goal) : NULL;
    return awaited == NULL;
}

const Failure *goal_failure(const Server *server, const Goal *goal)
{
    const Workload *workload = world_find_workload(server->world, goal->name);
    const Volume *volume = volume_of(server->world, goal);

    if (goal_types[goal->kind].subject != SUBJECT_WORKLOAD)
        return volume != NULL ? volume_fresh_failure(volume) : NULL;
    if (workload == NULL)
        return NULL;
    FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
        if (failure_is_fresh(&mount->failure))
            return &mount->failure;
        if (mount->want != NULL && !volume_is_staged(mount->volume) &&
            volume_fresh_failure(mount->volume) != NULL)
            return volume_fresh_failure(mount->volume);
    }
    return NULL;
}

static char *cause_of(const Volume *volume, char *known)
{
    if (known != NULL)
        return known;
    if (volume->running == NULL && volume->held > 0 && !volume_is_wanted(volume))
        return g_strdup("its mounts must go first");
    return volume->running != NULL
               ? g_strdup_printf("%s is under way", step_type(volume->running->kind)->name)
               : g_strdup("it is waiting its turn");
}

static void add_mount_cause(const World *world, const Mount *mount, bool leaving, GPtrArray *lines)
{
    g_autofree char *cause = leaving && mount->want != NULL && mount->queued.data == NULL
                                 ? g_strdup("the workload is still declared")
                                 : cause_of(mount->volume, explain_mount(world, mount));

    g_ptr_array_add(lines, g_strdup_printf("workload \"%s\": mount \"%s\" is %s: %s",
                                           mount->workload->name, mount->name,
                                           leaving ? "still mounted" : "not mounted", cause));
}

static void explain_base(const Volume *volume, GPtrArray *lines)
{
    g_autofree char *cause = cause_of(volume, explain_volume(volume));
    const char *state = "not ready";

    if (volume->snapshot != NULL)
        state = snapshot_is_condemned(volume->snapshot) ? "not deleted" : "not ready";
    else if (volume_is_provisioning(volume))
        state = "not provisioned";
    else if (volume->procedure != NULL || volume_chore(volume) != CHORE_NONE)
        state = "not ready";
    else if ((!volume_is_wanted(volume) || volume->drained) && volume_is_up(volume))
        state = "not detached";
    else if (volume_reclaim(volume) != RECLAIM_RETAIN)
        state = "not reclaimed";
    else if (volume_growth(volume) != STEP_NONE)
        state = "not grown";
    else if (volume_needs_modify(volume))
        state = "not modified";
    else if (volume->layers[LAYER_OPEN] != STATE_DONE && !volume_is_staged(volume))
        state = "not attached";
    g_ptr_array_add(lines, g_strdup_printf("%s \"%s\" is %s: %s",
                                           volume->snapshot != NULL ? "snapshot" : "volume",
                                           volume->name, state, cause));
}

static void explain_pending(const World *world, const char *claim, GPtrArray *lines)
{
    g_ptr_array_add(lines,
                    g_strdup_printf("claim \"%s\" is pending: %s", claim,
                                    (const char *)g_hash_table_lookup(world->pending, claim)));
}

static void explain_all(const World *world, GPtrArray *lines)
{
    g_autoptr(GList) claims = g_hash_table_get_keys(world->pending);

    for (const GList *claim = claims; claim != NULL; claim = claim->next)
        explain_pending(world, claim->data, lines);
    FOR_EACH_VALUE(const Volume, volume, world->unsettled) {
        FOR_EACH_LINK(const Mount, mount, &volume->unsettled) {
            if (!mount_is_stopped(mount))
                add_mount_cause(world, mount, mount_must_leave(mount), lines);
        }
        if (!volume_base_is_settled(volume))
            explain_base(volume, lines);
    }
}

void goal_explain(const Server *server, const Goal *goal, GPtrArray *lines)
{
    const World *world = server->world;
    const Workload *workload = world_find_workload(world, goal->name);
    const Volume *volume = volume_of(world, goal);

    if (server->cluster != NULL && is_met_here(server, goal, NULL)) {
        g_ptr_array_add(lines, awaited_elsewhere(server, goal));
    } else if (goal->kind == GOAL_ALL || goal->kind == GOAL_DRAINED) {
        explain_all(world, lines);
    } else if (goal->kind == GOAL_CLAIM && g_hash_table_contains(world->pending, goal->name)) {
        explain_pending(world, goal->name, lines);
    } else if (goal_types[goal->kind].subject != SUBJECT_WORKLOAD) {
        if (volume != NULL)
            explain_base(volume, lines);
    } else if (workload != NULL) {
        FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
            bool leaving = goal->kind == GOAL_GONE || mount_must_leave(mount);

            if (goal->kind == GOAL_GONE ? mount->have != NULL : mount->queued.data != NULL)
                add_mount_cause(world, mount, leaving, lines);
            if (!leaving && volume_is_wanted(mount->volume) && !volume_is_staged(mount->volume))
                explain_base(mount->volume, lines);
        }
    }
}
