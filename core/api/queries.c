/* SPDX-License-Identifier: MIT */
/* The commands that only read: get, describe, path and events. */

#include "api/freshness.h"
#include "api/pools.h"
#include "base/each.h"
#include "base/text.h"
#include "cluster/views.h"
#include "engine/views.h"
#include "model/limits.h"
#include "plan/explain.h"

#include <string.h>
#include <unistd.h>

/* Each adds the views of the objects called `name`, or of all if it is NULL. */
typedef void (*Lister)(const Server *server, const char *name, GPtrArray *views);

static bool matches(const char *wanted, const char *name)
{
    return wanted == NULL || strcmp(wanted, name) == 0;
}

static bool is_elsewhere(const Server *server, const Spec *workload)
{
    return server->cluster != NULL && workload != NULL && spec_is_shared(workload) &&
           strcmp(as_workload(workload)->node, world_node_name(server->world)) != 0;
}

/* The value of that name, if there is one; or all values, if `name` is NULL. */
static GPtrArray *select_values(GHashTable *table, const char *name)
{
    GPtrArray *values = g_ptr_array_new();

    FOR_EACH_VALUE(void, value, name == NULL ? table : NULL)
        g_ptr_array_add(values, value);
    if (name != NULL && g_hash_table_contains(table, name))
        g_ptr_array_add(values, g_hash_table_lookup(table, name));
    return values;
}

static void list_workloads(const Server *server, const char *name, GPtrArray *views)
{
    const Catalog *catalog = server->world->catalog;
    g_autoptr(GPtrArray) present = select_values(server->world->workloads, name);
    g_autoptr(GPtrArray) declared = select_values(catalog_all(catalog, KIND_WORKLOAD), name);

    FOR_EACH(const Workload, workload, present) {
        if (!is_elsewhere(server, catalog_find(catalog, KIND_WORKLOAD, workload->name)))
            g_ptr_array_add(views, view_workload(server->world, workload));
    }
    FOR_EACH(const Spec, spec, declared) {
        if (is_elsewhere(server, spec))
            g_ptr_array_add(views, cluster_view_workload(server->cluster, spec));
    }
}

static void list_volumes(const Server *server, const char *name, GPtrArray *views)
{
    g_autoptr(GPtrArray) volumes = select_values(server->world->volumes, name);

    FOR_EACH(const Volume, volume, volumes) {
        if (volume_is_listed(volume)) {
            json_t *view = view_volume(volume);

            put_json(view, "progress", engine_progress(server->engine, volume));
            g_ptr_array_add(views, view);
        }
    }
}

static void list_claims(const Server *server, const char *name, GPtrArray *views)
{
    g_autoptr(GPtrArray) claims =
        select_values(catalog_all(server->world->catalog, KIND_CLAIM), name);

    FOR_EACH(const Spec, claim, claims)
        g_ptr_array_add(views, view_claim(server->world, claim));
}

/* `name` is a snapshot's, or that of a source. */
static void list_snapshots(const Server *server, const char *name, GPtrArray *views)
{
    FOR_EACH_VALUE(const Spec, snapshot, catalog_all(server->world->catalog, KIND_SNAPSHOT)) {
        const SnapshotSpec *own = as_snapshot(snapshot);

        if (!own->temporary && (matches(name, snapshot->name) || matches(name, own->source) ||
                                g_strcmp0(name, own->volume) == 0))
            g_ptr_array_add(views, view_snapshot(server->world, snapshot));
    }
}

static void list_classes(const Server *server, const char *name, GPtrArray *views)
{
    FOR_EACH_VALUE(const Spec, class, catalog_all(server->world->catalog, KIND_CLASS)) {
        if (!matches(name, class->name))
            continue;

        json_t *view = view_class(class);
        put_number(view, "promised", class_total(server->world->catalog, class));
        g_ptr_array_add(views, view);
    }
}

static void list_attachments(const Server *server, const char *name, GPtrArray *views)
{
    FOR_EACH_VALUE(const Volume, volume, server->world->volumes) {
        json_t *view =
            volume_is_listed(volume) && !volume_is_shared(volume) && matches(name, volume->name)
                ? view_attachment(server->world, volume)
                : NULL;

        if (view != NULL)
            g_ptr_array_add(views, view);
    }
    if (server->cluster != NULL)
        cluster_list_attachments(server->cluster, name, views);
}

static void list_drivers(const Server *server, const char *name, GPtrArray *views)
{
    g_autoptr(json_t) drivers = drivers_view(server);

    FOR_EACH_JSON(driver, drivers) {
        if (matches(name, get_text(driver, "name")))
            g_ptr_array_add(views, json_incref(driver));
    }
}

static void list_nodes(const Server *server, const char *name, GPtrArray *views)
{
    const char *own = world_node_name(server->world);

    if (server->cluster != NULL)
        cluster_list_nodes(server->cluster, name, views);
    if (views->len == 0 && matches(name, own))
        g_ptr_array_add(views, json_pack("{sssssssi}", "name", own, "state", "ready", "version",
                                         PACKAGE_VERSION, "pid", getpid()));
}

/* `name` is a pool's, or that of one of its classes. */
static void list_pools(const Server *server, const char *name, GPtrArray *views)
{
    g_autoptr(GPtrArray) pools = pools_list(server);

    FOR_EACH(const StoragePool, pool, pools) {
        if (matches(name, pool->name) ||
            g_ptr_array_find_with_equal_func(pool->classes, name, g_str_equal, NULL))
            g_ptr_array_add(views, pool_view(pool));
    }
}

/* What `get` and `describe` can show. */
typedef struct Listing {
    const char *kind;
    Lister list;
} Listing;

static const Listing listings[] = {
    {"workload", list_workloads}, {"volume", list_volumes},     {"claim", list_claims},
    {"class", list_classes},      {"driver", list_drivers},     {"attachment", list_attachments},
    {"node", list_nodes},         {"snapshot", list_snapshots}, {"pool", list_pools},
};

static const Listing *find_listing(const char *kind, GError **error)
{
    const char *kinds[G_N_ELEMENTS(listings) + 1] = {NULL};

    for (size_t i = 0; i < G_N_ELEMENTS(listings); i++) {
        if (strcmp(listings[i].kind, kind) == 0)
            return &listings[i];
        kinds[i] = listings[i].kind;
    }
    g_autofree char *hint = hint_from(kind, kinds);
    error_set(error, REASON_INVALID, "there is no kind \"%s\"%s", kind, hint);
    return NULL;
}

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

json_t *views_by_name(const Server *server, GPtrArray *views)
{
    json_t *list = json_array();

    engine_note_work(server->engine, views->len);
    g_ptr_array_sort(views, by_name);
    FOR_EACH(json_t, view, views)
        push_json(list, view);
    return list;
}

/* `get snapshots SOURCE` may give an empty list, but `describe` needs one snapshot's name. */
static bool is_found(const Catalog *catalog, const Request *request, const GPtrArray *views)
{
    const char *name = get_text(request->fields, "name");

    if (name == NULL)
        return true;
    if (kind_named(get_text(request->fields, "kind")) != KIND_SNAPSHOT || strchr(name, '@') != NULL)
        return views->len > 0;
    return strcmp(get_text(request->fields, "command"), "get") == 0 &&
           (views->len > 0 || catalog_find(catalog, KIND_CLAIM, name) != NULL ||
            catalog_find(catalog, KIND_VOLUME, name) != NULL);
}

/* A pool has no owner, and is the cluster's if one of its classes is. */
static bool is_shared_view(const Catalog *catalog, const json_t *view)
{
    FOR_EACH_JSON(name, json_object_get(view, "classes")) {
        const Spec *class = catalog_find(catalog, KIND_CLASS, json_string_value(name));

        if (class != NULL && spec_is_shared(class))
            return true;
    }
    return g_strcmp0(get_text(view, "owner"), owner_names[OWNER_CLUSTER]) == 0;
}

/* Leaves only the cluster's objects, with the state that they have on whichever node. */
static void keep_shared(const Server *server, const char *kind, GPtrArray *views)
{
    static const char *const unowned[] = {"node", "attachment", "driver", NULL};
    bool all = name_index(unowned, kind) >= 0;

    for (guint i = all ? 0 : views->len; i-- > 0;) {
        json_t *view = views->pdata[i];

        if (!is_shared_view(server->world->catalog, view))
            json_decref(g_ptr_array_steal_index_fast(views, i));
        else if (kind_named(kind) == KIND_VOLUME)
            cluster_complete_view(server->cluster, get_text(view, "name"), view);
        else if (kind_named(kind) == KIND_CLAIM)
            cluster_complete_view(server->cluster, get_text(view, "volume"), view);
    }
}

/* If the name is unknown, this answers the request itself and gives NULL. */
static json_t *find_views(Server *server, Request *request)
{
    if (request_has(request, "cluster") &&
        (server->cluster == NULL || cluster_trouble(server->cluster) != NULL)) {
        request_fail(request, "failed", "%s",
                     server->cluster != NULL ? cluster_trouble(server->cluster)
                                             : "this node is in no cluster");
        return NULL;
    }

    const char *kind = get_text(request->fields, "kind");
    const char *name = get_text(request->fields, "name");
    g_autoptr(GPtrArray) views = g_ptr_array_new();
    Kind stored = kind_named(kind);

    find_listing(kind, NULL)->list(server, name, views);
    if (request_has(request, "cluster"))
        keep_shared(server, kind, views);
    if (!is_found(server->world->catalog, request, views)) {
        FOR_EACH(json_t, view, views)
            json_decref(view);
        g_autofree char *hint = stored != KIND_COUNT
                                    ? catalog_hint(server->world->catalog, stored, name)
                                    : g_strdup("");

        request_fail(request, "not-found", "there is no %s \"%s\"%s", kind, name, hint);
        return NULL;
    }

    return views_by_name(server, views);
}

static void answer_get(Server *server, Request *request)
{
    json_t *views = find_views(server, request);

    if (views != NULL)
        request_answer(request, views);
}

static void answer_describe(Server *server, Request *request)
{
    g_autoptr(json_t) views = find_views(server, request);
    json_t *view = json_array_get(views, 0);

    if (view == NULL)
        return;

    const char *kind = get_text(request->fields, "kind");
    bool claim = kind_named(kind) == KIND_CLAIM;
    g_autofree char *own_mount = g_strconcat(kind, ":", name_of(view), NULL);
    /* What happens to a claim mostly happens to its volume, and to the mount of its `at`. */
    const EventSubject subjects[] = {{kind, name_of(view)},
                                     {"volume", claim ? get_text(view, "volume") : NULL},
                                     {"workload", claim ? own_mount : NULL}};

    put_json(view, "events",
             event_log_recent(engine_events(server->engine), subjects, G_N_ELEMENTS(subjects)));
    request_answer(request, json_incref(view));
}

static void query_by_name(Server *server, Request *request, bool walk, Handler *answer)
{
    const World *world = server->world;
    const char *name = get_text(request->fields, "name");
    Kind kind = kind_named(get_text(request->fields, "kind"));

    if (kind == KIND_WORKLOAD)
        query_after_checking_workload(server, request, world_find_workload(world, name), answer);
    else if (kind == KIND_VOLUME)
        query_after_checking_volume(server, request, world_find_volume(world, name),
                                    walk ? MEASURE_WALK : MEASURE_QUICK, answer);
    else if (kind == KIND_CLAIM)
        query_after_checking_volume(server, request, listed_volume_of(world, name),
                                    walk ? MEASURE_WALK : MEASURE_NONE, answer);
    else
        query_after_checking_all(server, request, MEASURE_NONE, answer);
}

static void query_objects(Server *server, Request *request, bool walk, Handler *answer)
{
    const char *kind = get_text(request->fields, "kind");
    g_autoptr(GError) error = NULL;

    if (find_listing(kind, &error) == NULL)
        request_fail(request, "invalid", "%s", error->message);
    else if (strcmp(kind, "pool") == 0)
        pools_read_then(server, request, true, answer);
    else if (request_has(request, "name"))
        query_by_name(server, request, walk, answer);
    else if (kind_named(kind) == KIND_VOLUME)
        query_after_checking_all(server, request, walk ? MEASURE_WALK : MEASURE_QUICK, answer);
    else if (kind_named(kind) == KIND_CLAIM)
        query_after_checking_all(server, request, walk ? MEASURE_WALK : MEASURE_NONE, answer);
    else
        query_after_checking_all(server, request, MEASURE_NONE, answer);
}

void query_get(Server *server, Request *request)
{
    query_objects(server, request, get_flag(request->fields, "usage"), answer_get);
}

void query_describe(Server *server, Request *request)
{
    query_objects(server, request, true, answer_describe);
}

static void answer_with_mount(const World *world, Request *request, const Mount *mount)
{
    if (mount_is_steady(mount) && mount->volume->needs_verify != VERIFY_AFTER_RESTART) {
        request_answer(request, json_pack("{ss}", "path", mount->have->path));
        return;
    }

    g_autofree char *cause = explain_mount(world, mount);
    request_fail(request, "failed", "workload \"%s\": mount \"%s\" is not mounted%s%s",
                 mount->workload->name, mount->name, cause != NULL ? ": " : " yet",
                 cause != NULL ? cause : "");
}

static void answer_path(Server *server, Request *request)
{
    const char *name = get_text(request->fields, "workload");
    const Workload *workload = world_find_workload(server->world, name);
    Guess guess = {.typed = get_text(request->fields, "mount")};
    const Spec *spec = catalog_find(server->world->catalog, KIND_WORKLOAD, name);

    if (is_elsewhere(server, spec)) {
        request_fail(request, "failed", "workload \"%s\" is on node \"%s\"", name,
                     as_workload(spec)->node);
        return;
    }
    if (workload == NULL || workload->spec == NULL) {
        g_autofree char *hint = catalog_hint(server->world->catalog, KIND_WORKLOAD, name);

        request_fail(request, "not-found", "there is no workload \"%s\"%s", name, hint);
        return;
    }
    FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
        if (mount->want != NULL && strcmp(mount->name, guess.typed) == 0) {
            answer_with_mount(server->world, request, mount);
            return;
        }
        guess_consider(&guess, mount->name);
    }

    g_autofree char *hint = guess_hint(&guess);
    request_fail(request, "not-found", "workload \"%s\" has no mount \"%s\"%s", name, guess.typed,
                 hint);
}

void query_path(Server *server, Request *request)
{
    const char *name = get_text(request->fields, "workload");

    query_after_checking_workload(server, request, world_find_workload(server->world, name),
                                  answer_path);
}

void query_events(Server *server, Request *request)
{
    request_answer(request, event_log_replay(engine_events(server->engine),
                                             get_text(request->fields, "stream"),
                                             get_number(request->fields, "since")));
}
