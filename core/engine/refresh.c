/* SPDX-License-Identifier: MIT */
/*
 * A reload resolves the files' objects against their drivers again. This does the same for applied
 * classes and volumes that are unresolved, as when the driver's file was broken at the time.
 */
#include "engine/private.h"

#include "base/each.h"
#include "engine/volumes.h"
#include "model/validate.h"
#include "plan/desired.h"
#include "plugin/isolation.h"
#include "plugin/params.h"
#include "plugin/resolve.h"

/* An object that no driver has seen. */
typedef struct Unresolved {
    Spec *stored;
    Draft draft;
    Problems *problems;
} Unresolved;

typedef struct Refresh {
    Task task;
    Engine *engine;
    GPtrArray *objects;      /* of Unresolved */
    const char *late_driver; /* its volumes are tried again afterwards; or NULL */
} Refresh;

static Unresolved *unresolved_new(const Spec *stored)
{
    Unresolved *object = g_new(Unresolved, 1);

    *object = (Unresolved){
        .stored = spec_ref(stored),
        .draft = {.spec = spec_copy(stored), .node = spec_to_json(stored)},
        .problems = problems_new(),
    };
    return object;
}

static void unresolved_free(gpointer data)
{
    Unresolved *object = data;

    spec_unref(object->stored);
    spec_unref(object->draft.spec);
    json_decref(object->draft.node);
    problems_free(object->problems);
    g_free(object);
}

static void ask_drivers(Task *task)
{
    const Refresh *refresh = (const Refresh *)task;
    Registry *registry = refresh->engine->setup->registry;

    /* Its process takes as long again to start, and can_support would not wait for that. */
    if (refresh->late_driver != NULL)
        isolation_await_start(registry_find(registry, refresh->late_driver)->isolation);
    FOR_EACH(Unresolved, object, refresh->objects) {
        Draft *draft = &object->draft;

        if (draft->spec->kind == KIND_DRIVER)
            (void)params_accept(
                &registry_find(registry, draft->spec->name)->params[PARAMS_SETTINGS], draft,
                object->problems); /* it marks the draft as broken */
        else
            resolve_draft(draft, registry, object->problems);
    }
}

static void adopt_resolved(Engine *engine, const Unresolved *object)
{
    World *world = engine->world;
    const Spec *spec = object->draft.spec;
    g_autoptr(Change) change = change_new(world->catalog);

    /* It may have been deleted or applied again meanwhile. */
    if (catalog_find(world->catalog, spec->kind, spec->name) != object->stored)
        return;
    if (!object->draft.broken && (spec->served_by != NULL || spec->kind == KIND_DRIVER)) {
        change_put(change, spec);
        validate_change(change, &(Surroundings){.node = world_node_name(world), .incomplete = true},
                        object->problems);
    }
    if (problems_fatal(object->problems) == 0) {
        desired_adopt_unsaved(world, change);
        return;
    }
    change_undo(change);

    g_autoptr(json_t) errors = problems_to_json(object->problems, false);
    FOR_EACH_JSON(line, errors)
        engine_log(engine, kind_name(spec->kind), spec->name, "failed", true,
                   "its driver is back, but it must be corrected and applied again: %s",
                   json_string_value(line));
}

static void finish_refresh(Task *task)
{
    g_autofree Refresh *refresh = (Refresh *)task;
    g_autoptr(GPtrArray) objects = refresh->objects;

    FOR_EACH(const Unresolved, object, objects) {
        adopt_resolved(refresh->engine, object);
        /* A driver's entry comes first. Its volumes wait while its settings are wrong. */
        if (object->draft.spec->kind == KIND_DRIVER && object->draft.broken)
            break;
    }
    if (refresh->late_driver != NULL)
        engine_retry_all(refresh->engine, refresh->late_driver);
    refresh->engine->status.refreshing--;
    engine_wake(refresh->engine);
}

static bool same_names(char **left, char **right)
{
    return left == NULL || right == NULL
               ? left == right
               : g_strv_equal((const char *const *)left, (const char *const *)right);
}

/*
 * A copy of `spec` with what a newer driver says of it: the sources that it declares, and whether
 * it takes snapshots and reports pools. NULL if that changes nothing.
 */
static Spec *follow_driver(const Spec *spec, const Driver *driver)
{
    const uint32_t followed =
        TRAIT_SNAPSHOT | TRAIT_CLONE | TRAIT_ROLL_BACK | TRAIT_ALIAS | TRAIT_MODIFY | TRAIT_POOL;
    const Params *params = &driver->params[spec->kind == KIND_CLASS ? PARAMS_CLASS : PARAMS_VOLUME];
    g_auto(GStrv) sources = params_sources(params, spec);
    uint32_t traits = (spec->traits & ~followed) | (driver->traits & followed);
    bool lacks_sources =
        sources != NULL && spec->origin != ORIGIN_PROVISIONING &&
        (spec->sources == NULL || g_strv_length(spec->sources) < g_strv_length(sources));

    g_auto(GStrv) modifiable = spec->storage != NULL ? resolve_modifiable(driver) : NULL;

    if (!lacks_sources && traits == spec->traits &&
        same_names(modifiable, as_volume(spec)->modifiable))
        return NULL;

    Spec *copy = spec_copy(spec);
    copy->traits = traits;
    if (spec->kind == KIND_VOLUME) {
        g_strfreev(copy->as.volume.modifiable);
        copy->as.volume.modifiable = g_steal_pointer(&modifiable);
    }
    if (lacks_sources) {
        g_strfreev(copy->sources);
        copy->sources = g_steal_pointer(&sources);
    }
    return copy;
}

/* Finds the objects to refresh. The cluster's are skipped, since they change only through etcd. */
static void find_outdated(const Engine *engine, Kind kind, GPtrArray *unresolved,
                          GPtrArray *completed)
{
    FOR_EACH_VALUE(const Spec, spec, catalog_all(engine->world->catalog, kind)) {
        if (spec_is_shared(spec) || (spec->owner == OWNER_CONFIG && !spec_is_provisioned(spec)))
            continue;

        const Driver *driver = registry_find(engine->setup->registry, spec->served_by);
        Spec *copy = driver != NULL ? follow_driver(spec, driver) : NULL;
        if (copy != NULL)
            g_ptr_array_add(completed, copy);
        else if (spec->served_by == NULL && spec->origin == ORIGIN_DECLARED)
            g_ptr_array_add(unresolved, unresolved_new(spec));
    }
}

/* Takes over the objects. */
static void start_refresh(Engine *engine, GPtrArray *objects, const char *late_driver)
{
    Refresh *refresh = g_new(Refresh, 1);

    *refresh =
        (Refresh){{.work = ask_drivers, .finish = finish_refresh}, engine, objects, late_driver};
    engine->status.refreshing++;
    pool_submit(engine->setup->pool, &refresh->task, true);
}

void refresh_for_late_driver(Engine *engine, const char *name)
{
    static const Kind kinds[] = {KIND_CLASS, KIND_VOLUME};
    GPtrArray *unresolved = g_ptr_array_new_with_free_func(unresolved_free);
    const Spec *entry = catalog_find(engine->world->catalog, KIND_DRIVER, name);

    if (entry != NULL)
        g_ptr_array_add(unresolved, unresolved_new(entry));
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        FOR_EACH_VALUE(const Spec, spec, catalog_all(engine->world->catalog, kinds[i])) {
            if (spec->served_by == NULL && !spec_is_shared(spec) &&
                (spec->origin == ORIGIN_DECLARED || spec->origin == ORIGIN_BUILT_IN))
                g_ptr_array_add(unresolved, unresolved_new(spec));
        }
    }
    start_refresh(engine, unresolved, name);
}

void refresh_objects(Engine *engine)
{
    g_autoptr(GPtrArray) unresolved = g_ptr_array_new_with_free_func(unresolved_free);
    g_autoptr(GPtrArray) completed = spec_array_new();
    g_autoptr(Change) change = change_new(engine->world->catalog);

    find_outdated(engine, KIND_CLASS, unresolved, completed);
    find_outdated(engine, KIND_VOLUME, unresolved, completed);
    FOR_EACH(const Spec, spec, completed)
        change_put(change, spec);
    desired_adopt_unsaved(engine->world, change);
    if (unresolved->len > 0)
        start_refresh(engine, g_steal_pointer(&unresolved), NULL);
}
