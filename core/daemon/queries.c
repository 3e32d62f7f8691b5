/* SPDX-License-Identifier: MIT */
#include "daemon/queries.h"

#include "api/views.h"
#include "base/each.h"
#include "base/text.h"
#include "cluster/views.h"
#include "daemon/drivers.h"
#include "daemon/engine.h"
#include "daemon/memory.h"
#include "daemon/status.h"
#include "daemon/waiters.h"
#include "front/metrics/report.h"
#include "plan/condition.h"
#include "plan/explain.h"

#include <string.h>
#include <unistd.h>

/* How long a query waits for fresh state before it is answered with the last known state. */
enum { VERIFY_WAIT_MS = 250, MEASURE_WAIT_MS = 500, WALK_WAIT_MS = 3000 };

/* Each adds the views of the objects called `name`, or of all if it is NULL. */
typedef void (*Lister)(const Daemon *daemon, const char *name, GPtrArray *views);

static bool matches(const char *wanted, const char *name)
{
    return wanted == NULL || strcmp(wanted, name) == 0;
}

static bool is_elsewhere(const Daemon *daemon, const Spec *workload)
{
    return daemon->cluster != NULL && workload != NULL && spec_is_shared(workload) &&
           strcmp(workload->node, world_node_name(daemon->world)) != 0;
}

static void list_workloads(const Daemon *daemon, const char *name, GPtrArray *views)
{
    FOR_EACH_VALUE(const Workload, workload, daemon->world->workloads) {
        if (matches(name, workload->name) &&
            !is_elsewhere(daemon,
                          catalog_find(daemon->world->catalog, KIND_WORKLOAD, workload->name)))
            g_ptr_array_add(views, view_workload(daemon->world, workload));
    }
    FOR_EACH_VALUE(const Spec, spec,
                   daemon->cluster != NULL ? catalog_all(daemon->world->catalog, KIND_WORKLOAD)
                                           : NULL) {
        if (matches(name, spec->name) && is_elsewhere(daemon, spec))
            g_ptr_array_add(views, cluster_view_workload(daemon, spec));
    }
}

static void list_volumes(const Daemon *daemon, const char *name, GPtrArray *views)
{
    FOR_EACH_VALUE(const Volume, volume, daemon->world->volumes) {
        if (volume_is_listed(volume) && matches(name, volume->name)) {
            json_t *view = view_volume(volume);

            put_json(view, "progress", engine_progress(daemon, volume));
            g_ptr_array_add(views, view);
        }
    }
}

static void list_claims(const Daemon *daemon, const char *name, GPtrArray *views)
{
    FOR_EACH_VALUE(const Spec, claim, catalog_all(daemon->world->catalog, KIND_CLAIM)) {
        if (matches(name, claim->name))
            g_ptr_array_add(views, view_claim(daemon->world, claim));
    }
}

static void list_classes(const Daemon *daemon, const char *name, GPtrArray *views)
{
    FOR_EACH_VALUE(const Spec, class, catalog_all(daemon->world->catalog, KIND_CLASS)) {
        if (matches(name, class->name))
            g_ptr_array_add(views, view_class(class));
    }
}

static void list_attachments(const Daemon *daemon, const char *name, GPtrArray *views)
{
    FOR_EACH_VALUE(const Volume, volume, daemon->world->volumes) {
        json_t *view =
            volume_is_listed(volume) && !volume_is_shared(volume) && matches(name, volume->name)
                ? view_attachment(daemon->world, volume)
                : NULL;

        if (view != NULL)
            g_ptr_array_add(views, view);
    }
    if (daemon->cluster != NULL)
        cluster_list_attachments(daemon, name, views);
}

static void list_drivers(const Daemon *daemon, const char *name, GPtrArray *views)
{
    g_autoptr(json_t) drivers = drivers_view(daemon);

    for (size_t i = 0; i < json_array_size(drivers); i++) {
        if (matches(name, get_text(json_array_get(drivers, i), "name")))
            g_ptr_array_add(views, json_incref(json_array_get(drivers, i)));
    }
}

static void list_nodes(const Daemon *daemon, const char *name, GPtrArray *views)
{
    const char *own = world_node_name(daemon->world);

    if (daemon->cluster != NULL)
        cluster_list_nodes(daemon, name, views);
    if (views->len == 0 && matches(name, own))
        g_ptr_array_add(views, json_pack("{sssssssi}", "name", own, "state", "ready", "version",
                                         PACKAGE_VERSION, "pid", getpid()));
}

static const char *const kinds[] = {"workload", "volume",     "claim", "class",
                                    "driver",   "attachment", "node",  NULL};
static const Lister listers[] = {list_workloads, list_volumes,     list_claims, list_classes,
                                 list_drivers,   list_attachments, list_nodes};

static const char *name_of(const json_t *view)
{
    return get_text(view, json_object_get(view, "name") != NULL ? "name" : "volume");
}

static int by_name(gconstpointer left, gconstpointer right)
{
    const json_t *first = *(const json_t *const *)left;
    const json_t *second = *(const json_t *const *)right;
    int order = g_strcmp0(name_of(first), name_of(second));

    return order != 0 ? order : g_strcmp0(get_text(first, "node"), get_text(second, "node"));
}

/* If the name is unknown, this answers the request itself and gives NULL. */
static json_t *find_views(Daemon *daemon, Request *request)
{
    const char *kind = get_text(request->fields, "kind");
    const char *name = get_text(request->fields, "name");
    g_autoptr(GPtrArray) views = g_ptr_array_new();
    int stored = name_index(kind_names, kind);

    listers[name_index(kinds, kind)](daemon, name, views);
    if (name != NULL && views->len == 0) {
        g_autofree char *hint =
            stored >= 0 ? catalog_hint(daemon->world->catalog, (Kind)stored, name) : g_strdup("");

        request_fail(request, "not-found", "there is no %s \"%s\"%s", kind, name, hint);
        return NULL;
    }

    memory_note_work(daemon, views->len);
    json_t *list = json_array();
    g_ptr_array_sort(views, by_name);
    FOR_EACH(json_t, view, views)
        push_json(list, view);
    return list;
}

static void answer_get(Daemon *daemon, Request *request)
{
    json_t *views = find_views(daemon, request);

    if (views != NULL) {
        request_set(request, "result", views);
        request_succeed(request);
    }
}

static void answer_describe(Daemon *daemon, Request *request)
{
    g_autoptr(json_t) views = find_views(daemon, request);
    json_t *view = json_array_get(views, 0);

    if (view == NULL)
        return;
    put_json(view, "events",
             event_log_recent(daemon->events, get_text(request->fields, "kind"), name_of(view)));
    request_set(request, "result", json_incref(view));
    request_succeed(request);
}

/* Has health checked and usage measured. Only with `walk` are a folder's files counted. */
static void request_usage(World *world, const char *name, bool walk, GPtrArray *goals)
{
    int64_t now = g_get_monotonic_time();

    FOR_EACH_VALUE(Volume, volume, world->volumes) {
        bool counts = walk && volume->staged.existing && volume->usage_expires <= now;
        Measure wanted = counts ? MEASURE_WALK : MEASURE_QUICK;

        if (!matches(name, volume->name) || !volume_is_staged(volume) ||
            !volume_is_settled(volume) || volume->health == HEALTH_HUNG)
            continue;
        volume->measure = MAX(volume->measure, wanted);
        volume_changed(world, volume);
        goals_add(goals, GOAL_MEASURED, volume->name);
    }
}

static GPtrArray *verify_goals(void)
{
    GPtrArray *goals = goals_new();

    goals_add(goals, GOAL_VERIFIED, "");
    return goals;
}

static void query_objects(Daemon *daemon, Request *request, bool walk, Answer answer)
{
    const char *kind = get_text(request->fields, "kind");

    if (name_index(kinds, kind) < 0) {
        g_autofree char *hint = hint_from(kind, kinds);

        request_fail(request, "invalid", "there is no kind \"%s\"%s", kind, hint);
        return;
    }

    GPtrArray *goals = verify_goals();
    if (strcmp(kind, "volume") == 0)
        request_usage(daemon->world, get_text(request->fields, "name"), walk, goals);
    waiters_add_query(daemon, request, goals,
                      goals->len == 1 ? VERIFY_WAIT_MS
                      : walk          ? WALK_WAIT_MS
                                      : MEASURE_WAIT_MS,
                      answer);
}

void query_get(Daemon *daemon, Request *request)
{
    query_objects(daemon, request, get_flag(request->fields, "usage"), answer_get);
}

void query_describe(Daemon *daemon, Request *request)
{
    query_objects(daemon, request, true, answer_describe);
}

static void answer_status(Daemon *daemon, Request *request)
{
    request_set(request, "result", status_view(daemon));
    request_succeed(request);
}

void query_status(Daemon *daemon, Request *request)
{
    GPtrArray *goals = verify_goals();

    request_usage(daemon->world, NULL, false, goals);
    waiters_add_query(daemon, request, goals, MEASURE_WAIT_MS, answer_status);
}

void query_metrics(Daemon *daemon, Request *request)
{
    GPtrArray *goals = verify_goals();

    request_usage(daemon->world, NULL, false, goals);
    waiters_add_query(daemon, request, goals, MEASURE_WAIT_MS, metrics_answer);
}

static void answer_with_mount(const World *world, Request *request, const Mount *mount)
{
    if (mount_is_steady(mount) && mount->volume->needs_verify != VERIFY_AFTER_RESTART) {
        request_set(request, "result", json_pack("{ss}", "path", mount->have->path));
        request_succeed(request);
        return;
    }

    g_autofree char *cause = explain_mount(world, mount);
    request_fail(request, "failed", "workload \"%s\": mount \"%s\" is not mounted%s%s",
                 mount->workload->name, mount->name, cause != NULL ? ": " : " yet",
                 cause != NULL ? cause : "");
}

static void answer_path(Daemon *daemon, Request *request)
{
    const char *name = get_text(request->fields, "workload");
    const Workload *workload = world_find_workload(daemon->world, name);
    Guess guess = {.typed = get_text(request->fields, "mount")};
    const Spec *spec = catalog_find(daemon->world->catalog, KIND_WORKLOAD, name);

    if (is_elsewhere(daemon, spec)) {
        request_fail(request, "failed", "workload \"%s\" is on node \"%s\"", name, spec->node);
        return;
    }
    if (workload == NULL || workload->spec == NULL) {
        g_autofree char *hint = catalog_hint(daemon->world->catalog, KIND_WORKLOAD, name);

        request_fail(request, "not-found", "there is no workload \"%s\"%s", name, hint);
        return;
    }
    FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
        if (mount->want != NULL && strcmp(mount->name, guess.typed) == 0) {
            answer_with_mount(daemon->world, request, mount);
            return;
        }
        guess_consider(&guess, mount->name);
    }

    g_autofree char *hint = guess_hint(&guess);
    request_fail(request, "not-found", "workload \"%s\" has no mount \"%s\"%s", name, guess.typed,
                 hint);
}

void query_path(Daemon *daemon, Request *request)
{
    waiters_add_query(daemon, request, verify_goals(), VERIFY_WAIT_MS, answer_path);
}

void query_events(Daemon *daemon, Request *request)
{
    request_set(request, "result",
                event_log_replay(daemon->events, get_text(request->fields, "stream"),
                                 get_number(request->fields, "since")));
    request_succeed(request);
}
