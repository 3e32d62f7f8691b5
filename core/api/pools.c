/* SPDX-License-Identifier: MIT */
#include "api/pools.h"

#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "model/limits.h"

#include <string.h>

enum { NEARLY_FULL_PERCENT = 90 };

static const Freshness when_asked = {.wait_ms = 5000};
static const Freshness in_passing = {.wait_ms = 1000, .network_age_ms = 30000};

/* What one class has promised of one pool. A class has several if its pool has been changed. */
typedef struct Share {
    char *class;        /* its name, as the class itself may be gone */
    const Spec *sample; /* the class, in the share that new volumes go to; else a volume of it */
    Meter *meter;
    uint64_t promised, provisioned;
    unsigned volumes;
    bool in_use;
} Share;

static const char *source_of(const Spec *spec)
{
    return spec->sources != NULL ? spec->sources[0] : NULL;
}

/* The folder that has the volume's source, for g_free. Volumes without a source all give ".". */
static char *folder_of(const Spec *volume)
{
    return g_path_get_dirname(source_of(volume) != NULL ? source_of(volume) : "");
}

static Meter *class_meter(const Server *server, const Spec *class)
{
    g_autofree char *key =
        g_strjoin("\n", "class", class->served_by, class->type, class->params, NULL);

    return meter_for(server->meters, class, key);
}

static Meter *volume_meter(const Server *server, const Spec *volume)
{
    g_autofree char *folder = folder_of(volume);
    g_autofree char *key =
        g_strjoin("\n", "in", volume->class_name, volume->served_by, folder, NULL);

    return meter_for(server->meters, volume, key);
}

static Share *add_share(GPtrArray *shares, const Spec *sample, Meter *meter)
{
    Share *share = g_new(Share, 1);

    *share = (Share){.class = sample->kind == KIND_CLASS ? sample->name : sample->class_name,
                     .sample = sample,
                     .meter = meter};
    g_ptr_array_add(shares, share);
    return share;
}

/* Whether a new volume of the class would go where this one is, as far as their paths tell. */
static bool is_in_class_pool(const Server *server, const Spec *volume, const Spec *class)
{
    const char *path = source_of(volume);
    const char *pool = source_of(class) != NULL ? source_of(class) : server->setup->state_dir;

    return g_strcmp0(volume->served_by, class->served_by) == 0 &&
           (path == NULL || path_within(path, pool));
}

/* The share of a volume whose class has another pool by now, or is gone. */
static Share *find_former_share(const Server *server, GPtrArray *shares, const Spec *volume)
{
    Meter *meter = volume_meter(server, volume);

    FOR_EACH(Share, share, shares) {
        if (share->meter == meter)
            return share;
    }
    return add_share(shares, volume, meter);
}

static bool has_pool(const Spec *spec)
{
    return spec != NULL && spec->served_by != NULL && spec_has(spec, TRAIT_POOL);
}

/* `own` leads from a class's name to the share that its new volumes go to. */
static void add_volumes(const Server *server, const GPtrArray *members, GPtrArray *shares,
                        GHashTable *own)
{
    const World *world = server->world;

    FOR_EACH(const Spec, spec, members) {
        if (spec->kind != KIND_VOLUME || !spec_is_provisioned(spec) || !has_pool(spec))
            continue;

        const Volume *volume = world_find_volume(world, spec->name);
        Share *share = g_hash_table_lookup(own, spec->class_name);
        if (share == NULL || !is_in_class_pool(server, spec, share->sample))
            share = find_former_share(server, shares, spec);

        uint64_t size = promised_to_volume(world->catalog, spec);
        share->promised = size_add(share->promised, size);
        if (spec->origin == ORIGIN_PROVISIONED)
            share->provisioned = size_add(share->provisioned, size);
        share->volumes++;
        share->in_use = share->in_use || (volume != NULL && volume_is_staged(volume));
    }
}

static GPtrArray *list_shares(const Server *server)
{
    const Catalog *catalog = server->world->catalog;
    g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *shares = g_ptr_array_new_with_free_func(g_free);

    FOR_EACH_VALUE(const Spec, class, catalog_all(catalog, KIND_CLASS)) {
        if (has_pool(class))
            g_hash_table_insert(own, class->name,
                                add_share(shares, class, class_meter(server, class)));
    }
    FOR_EACH_VALUE(const GPtrArray, members, catalog_index(catalog, INDEX_CLASS))
        add_volumes(server, members, shares, own);
    FOR_EACH_VALUE(const Spec, claim, catalog_all(catalog, KIND_CLAIM)) {
        if (as_claim(claim)->volume != NULL || catalog_binding_of(catalog, claim->name) != NULL)
            continue;

        const Spec *class = class_of_claim(catalog, claim);
        Share *share = class != NULL ? g_hash_table_lookup(own, class->name) : NULL;
        if (share != NULL)
            share->promised = size_add(share->promised, promised_to_claim(catalog, claim));
    }
    return shares;
}

static void storage_pool_free(gpointer data)
{
    StoragePool *pool = data;

    g_free(pool->name);
    g_ptr_array_unref(pool->classes);
    g_free(pool);
}

/* A pool that has never answered is called after its class. */
static StoragePool *find_pool(GPtrArray *pools, const Share *share)
{
    const char *known = meter_reading(share->meter)->name;
    const char *driver = share->sample->served_by;
    g_autofree char *name =
        known != NULL ? g_strdup(known) : g_strconcat("class:", share->class, NULL);

    FOR_EACH(StoragePool, pool, pools) {
        if (strcmp(pool->name, name) == 0 && strcmp(pool->driver, driver) == 0)
            return pool;
    }

    StoragePool *pool = g_new(StoragePool, 1);
    *pool = (StoragePool){.name = g_steal_pointer(&name),
                          .driver = driver,
                          .classes = g_ptr_array_new(),
                          .meter = share->meter};
    g_ptr_array_add(pools, pool);
    return pool;
}

static int by_name(gconstpointer left, gconstpointer right)
{
    return strcmp((*(StoragePool *const *)left)->name, (*(StoragePool *const *)right)->name);
}

GPtrArray *pools_list(const Server *server)
{
    g_autoptr(GPtrArray) shares = list_shares(server);
    GPtrArray *pools = g_ptr_array_new_with_free_func(storage_pool_free);

    FOR_EACH(const Share, share, shares) {
        const Reading *reading = meter_reading(share->meter);
        bool thin = (reading->figures.flags & BERTH_POOL_THIN) != 0;

        if (reading->no_pool)
            continue;

        StoragePool *pool = find_pool(pools, share);
        if (!g_ptr_array_find_with_equal_func(pool->classes, share->class, g_str_equal, NULL))
            g_ptr_array_add(pool->classes, share->class);
        g_ptr_array_sort(pool->classes, text_order);
        /* The pools that have volumes are read more often. */
        if (pool->volumes == 0 && share->volumes > 0)
            pool->meter = share->meter;
        pool->promised = size_add(pool->promised, share->promised);
        pool->provisioned = size_add(pool->provisioned, share->provisioned);
        pool->volumes += share->volumes;
        pool->thin = pool->thin || thin;
        pool->has_thin = pool->has_thin || (thin && share->volumes > 0);
        pool->in_use = pool->in_use || share->in_use;
    }
    g_ptr_array_sort(pools, by_name);
    return pools;
}

const struct berth_pool *pool_figures(const StoragePool *pool)
{
    return meter_trouble(pool->meter) == NULL ? &meter_reading(pool->meter)->figures : NULL;
}

/* It is rounded up, as df does, so that a pool over the threshold never shows as at it. */
static unsigned percent_of(uint64_t part, uint64_t whole)
{
    double exact = whole != 0 ? (double)part * 100 / (double)whole : 0;
    unsigned percent = (unsigned)exact;

    return exact > percent ? percent + 1 : percent;
}

static unsigned data_percent(const struct berth_pool *figures)
{
    return percent_of(figures->used, figures->used + figures->available);
}

static unsigned metadata_percent(const struct berth_pool *figures)
{
    return percent_of(figures->metadata_used, figures->metadata_capacity);
}

bool pool_data_is_low(const struct berth_pool *figures)
{
    return data_percent(figures) > NEARLY_FULL_PERCENT;
}

bool pool_metadata_is_low(const struct berth_pool *figures)
{
    return metadata_percent(figures) > NEARLY_FULL_PERCENT;
}

char *pool_explain(const StoragePool *pool)
{
    const struct berth_pool *figures = pool_figures(pool);
    const char *error = meter_reading(pool->meter)->error;

    if (figures == NULL)
        return pool->in_use && error != NULL ? g_strconcat("its space is unknown: ", error, NULL)
                                             : NULL;
    if (pool->has_thin && pool_metadata_is_low(figures))
        return g_strdup_printf("its metadata is %u%% full, and writes to its thin volumes fail "
                               "once that is used up; enlarge it, or delete snapshots",
                               metadata_percent(figures));
    if (!pool->has_thin || !pool_data_is_low(figures))
        return NULL;

    g_autofree char *left = size_format(figures->available);
    return g_strdup_printf("it is %u%% full, and writes to its thin volumes fail once the last %s "
                           "are used; run `berthctl trim`, delete snapshots, or enlarge it",
                           data_percent(figures), left);
}

static void put_figure(json_t *view, const char *key, bool known, uint64_t figure)
{
    put_json(view, key, known ? json_integer((json_int_t)figure) : NULL);
}

json_t *pool_view(const StoragePool *pool)
{
    const struct berth_pool *figures = &meter_reading(pool->meter)->figures;
    const char *trouble = meter_trouble(pool->meter);
    bool known = trouble == NULL;
    g_autofree char *problem = known ? pool_explain(pool) : g_strdup(trouble);
    json_t *classes = json_array();
    json_t *view = json_object();

    FOR_EACH(const char, class, pool->classes)
        push_json(classes, text_to_json(class));
    put_text(view, "name", pool->name);
    put_text(view, "driver", pool->driver);
    put_json(view, "classes", classes);
    put_figure(view, "capacity", known, figures->capacity);
    put_figure(view, "used", known, figures->used);
    put_figure(view, "available", known, figures->available);
    put_number(view, "promised", pool->promised);
    put_number(view, "volumes", pool->volumes);
    put_json(view, "thin", known ? json_boolean(pool->thin) : NULL);
    known = known && figures->metadata_capacity != 0;
    put_figure(view, "metadata_capacity", known, figures->metadata_capacity);
    put_figure(view, "metadata_used", known, figures->metadata_used);
    put_text(view, "error", problem);
    return view;
}

typedef struct PoolQuery {
    MeterWait wait;
    Server *server;
    Request *request;
    Handler *next;
} PoolQuery;

static void continue_query(MeterWait *wait)
{
    g_autofree PoolQuery *query = CONTAINER_OF(wait, PoolQuery, wait);

    query->next(query->server, query->request);
}

void pools_read_then(Server *server, Request *request, bool patient, Handler *next)
{
    g_autoptr(GPtrArray) shares = list_shares(server);
    g_autoptr(GPtrArray) meters = g_ptr_array_new();
    PoolQuery *query = g_new(PoolQuery, 1);

    FOR_EACH(const Share, share, shares) {
        if (patient || share->volumes > 0)
            g_ptr_array_add(meters, share->meter);
    }
    *query = (PoolQuery){{.done = continue_query}, server, request, next};
    meters_await(server->meters, meters, patient ? when_asked : in_passing, &query->wait);
}

/* The names of the classes that the manifest declares or asks of, as a set. */
static GHashTable *classes_named(const Catalog *catalog, const Manifest *manifest)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);

    FOR_EACH(const Draft, draft, manifest->drafts) {
        const Spec *spec = draft->spec;
        const Spec *class = spec->kind == KIND_CLAIM ? class_of_claim(catalog, spec) : NULL;

        if (spec->kind == KIND_CLASS || class != NULL)
            g_hash_table_add(names, class != NULL ? class->name : spec->name);
    }
    return names;
}

static bool shares_space(const StoragePool *one, const StoragePool *other)
{
    const char *id = meter_reading(one->meter)->id;

    return one == other || (id != NULL && g_strcmp0(id, meter_reading(other->meter)->id) == 0);
}

/* What is promised of the pool, and of those that share its space. */
static uint64_t promised_of_space(const GPtrArray *pools, const StoragePool *pool)
{
    uint64_t promised = 0;

    FOR_EACH(const StoragePool, other, pools)
        promised = size_add(promised, shares_space(pool, other) ? other->promised : 0);
    return promised;
}

/* A thick pool that counts nothing as used tells only what is free, beside its volumes. */
static uint64_t capacity_to_promise(const StoragePool *pool, const struct berth_pool *figures)
{
    return size_add(figures->capacity, !pool->thin && figures->used == 0 ? pool->provisioned : 0);
}

/*
 * Whether the class's pool is thick, and at its last reading had room for all that the manifest
 * asks. It is then not read again, which may take a program's run: if it has shrunk since, the
 * volume that does not fit is not made, and says why.
 */
static bool had_room(const Server *server, const Manifest *manifest, const Meter *meter)
{
    const struct berth_pool *figures = &meter_reading(meter)->figures;
    uint64_t asked = 0;

    if (meter_trouble(meter) != NULL || (figures->flags & BERTH_POOL_THIN) != 0)
        return false;
    FOR_EACH(const Draft, draft, manifest->drafts) {
        if (draft->spec->kind == KIND_CLAIM)
            asked = size_add(asked, promised_to_claim(server->world->catalog, draft->spec));
    }

    g_autoptr(GPtrArray) pools = pools_list(server);
    FOR_EACH(const StoragePool, pool, pools) {
        if (pool->meter == meter)
            return size_add(promised_of_space(pools, pool), asked) <= figures->capacity;
    }
    return false;
}

void pools_await(Server *server, const Manifest *manifest, MeterWait *wait)
{
    const Catalog *catalog = server->world->catalog;
    g_autoptr(GHashTable) names = classes_named(catalog, manifest);
    g_autoptr(GPtrArray) meters = g_ptr_array_new();

    FOR_EACH_VALUE(const char, name, names) {
        const Draft *draft = g_hash_table_lookup(manifest->names[KIND_CLASS], name);
        const Spec *class = draft != NULL ? draft->spec : catalog_find(catalog, KIND_CLASS, name);

        if (!has_pool(class) || (draft != NULL && draft->broken))
            continue;

        Meter *meter = class_meter(server, class);
        if (draft != NULL || !had_room(server, manifest, meter))
            g_ptr_array_add(meters, meter);
    }
    meters_await(server->meters, meters, in_passing, wait);
}

static void warn_of_pool(const GPtrArray *pools, const StoragePool *pool, Problems *problems)
{
    const struct berth_pool *figures = pool_figures(pool);
    uint64_t promised = promised_of_space(pools, pool);

    if (figures == NULL || pool->promised == 0 || promised <= capacity_to_promise(pool, figures))
        return;

    g_autofree char *sum = size_format(promised);
    g_autofree char *capacity = size_format(capacity_to_promise(pool, figures));
    problems_add(problems, SEVERITY_WARNING, (Place){0},
                 "pool \"%s\": %s is promised%s, but it has only %s, so %s; see `berthctl get "
                 "pools`",
                 pool->name, sum,
                 promised != pool->promised ? " of it and of the pools that share its space" : "",
                 capacity,
                 pool->thin ? "writes can fail while the volumes show free space"
                            : "not all of its volumes can be made");
}

void pools_warn(const Server *server, const Manifest *manifest, Problems *problems)
{
    g_autoptr(GHashTable) names = classes_named(server->world->catalog, manifest);
    g_autoptr(GPtrArray) pools = g_hash_table_size(names) > 0 ? pools_list(server) : NULL;

    FOR_EACH(const StoragePool, pool, pools) {
        bool concerned = false;

        FOR_EACH(const char, class, pool->classes)
            concerned = concerned || g_hash_table_contains(names, class);
        if (concerned)
            warn_of_pool(pools, pool, problems);
    }
}
