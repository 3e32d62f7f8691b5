/* SPDX-License-Identifier: MIT */
#include "api/growers.h"

#include "api/pools.h"
#include "base/each.h"
#include "base/units.h"
#include "engine/recover.h"
#include "engine/volumes.h"
#include "model/growth.h"
#include "model/limits.h"
#include "plan/explain.h"

/* The pause is a twentieth of the time that a writer of 1% a second needs to fill the volume. */
enum { PAUSE_PER_FREE_PERCENT_MS = 50, SHORTEST_PAUSE_MS = 200, LONGEST_PAUSE_MS = 2000 };

/* A burst of changes costs one look at the volumes. */
enum { REVIEW_DELAY_MS = 100 };

static const Freshness before_growth = {.wait_ms = 5000};

/* One volume that may grow. It pauses, is measured, has its pool read, and is resized, in turn. */
typedef struct Grower {
    Growers *growers;
    char *volume;
    char *obstacle;
    uint64_t size;   /* that it had when it was measured */
    uint64_t target; /* that it is to get */
    Timer pause;
    Meter *meter;
    MeterWait wait;
    Asker asker;
} Grower;

struct Growers {
    Server *server;
    GHashTable *all;       /* from a volume's name to its Grower */
    GHashTable *measuring; /* a set of Grower */
    unsigned reviewed;     /* the world's count of changes at the last review */
    Timer review;
};

static void grower_free(gpointer data)
{
    Grower *grower = data;

    g_hash_table_remove(grower->growers->measuring, grower);
    timer_cancel(&grower->pause);
    g_free(grower->volume);
    g_free(grower->obstacle);
    g_free(grower);
}

static uint64_t size_of(const Volume *volume)
{
    return MAX(volume->size, volume_actual_size(volume));
}

/* The volume's policy, if that can make it any larger. */
static const Growth *policy_of(const World *world, const Volume *volume)
{
    const Spec *spec = volume != NULL ? volume->spec : NULL;
    const Growth *growth = spec != NULL ? growth_of(world->catalog, spec) : NULL;

    if (growth == NULL || why_never_grows(spec, spec->mode) != NULL)
        return NULL;
    return size_of(volume) < growth->up_to ? growth : NULL;
}

static const Volume *volume_of(const Grower *grower)
{
    return world_find_volume(grower->growers->server->world, grower->volume);
}

static void pause_for(Grower *grower, int64_t milliseconds)
{
    timer_set(&grower->pause, clock_now() + milliseconds * G_TIME_SPAN_MILLISECOND);
}

/* Takes over `why`. Only the first of a series is logged, since the figures in it keep changing. */
static void give_way(Grower *grower, char *why)
{
    bool is_news = grower->obstacle == NULL;

    g_free(grower->obstacle);
    grower->obstacle = g_strconcat("it needs to grow, but ", why, NULL);
    g_free(why);
    if (is_news)
        engine_log(grower->growers->server->engine, "volume", grower->volume, "failed", true, "%s",
                   grower->obstacle);
    pause_for(grower, LONGEST_PAUSE_MS);
}

static void on_reply(Asker *asker, const json_t *reply)
{
    Grower *grower = CONTAINER_OF(asker, Grower, asker);
    Server *server = grower->growers->server;
    g_autofree char *errors = reply_errors(reply);
    g_autofree char *target = size_format(grower->target);

    if (reply == NULL || server->status->stopping)
        return;
    if (!get_flag(reply, "ok")) {
        give_way(grower, g_strconcat("that was refused: ", errors, NULL));
        return;
    }
    g_clear_pointer(&grower->obstacle, g_free);
    engine_log(server->engine, "volume", grower->volume, "growing", false,
               "it is filling up, so it grows to %s", target);
    pause_for(grower, SHORTEST_PAUSE_MS);
}

static void ask_for_growth(Grower *grower)
{
    Request *request = request_from(NULL, json_object());

    put_text(request->fields, "command", "grow");
    put_text(request->fields, "name", grower->volume);
    put_number(request->fields, "bytes", grower->target);
    request->asker = &grower->asker;
    server_submit(grower->growers->server, request);
}

/* What the class's growing volumes have free, which a thin pool has to keep for them. */
static uint64_t free_in_class(const World *world, const Volume *volume)
{
    uint64_t sum = volume->usage.available;

    FOR_EACH(const Spec, member,
             catalog_lookup(world->catalog, INDEX_CLASS, volume->spec->class_name)) {
        const Volume *other =
            member->kind == KIND_VOLUME ? world_find_volume(world, member->name) : NULL;

        if (other != NULL && other != volume && growth_of(world->catalog, member) != NULL)
            sum = size_add(sum, other->usage.available);
    }
    return sum;
}

/* Why the pool could not take all that the grown volume would let its users write; or NULL. */
static char *why_unbacked(const Grower *grower, const Volume *volume)
{
    const Reading *reading = meter_reading(grower->meter);
    const struct berth_pool *pool = &reading->figures;
    bool thin = (pool->flags & BERTH_POOL_THIN) != 0;
    uint64_t needed = grower->target - grower->size +
                      (thin ? free_in_class(grower->growers->server->world, volume) : 0);

    if (reading->no_pool)
        return NULL;
    if (meter_trouble(grower->meter) != NULL)
        return g_strconcat("its pool's space is unknown: ", meter_trouble(grower->meter), NULL);
    if (pool_metadata_is_low(pool))
        return g_strdup_printf("the metadata of its pool \"%s\" is nearly full; enlarge that",
                               reading->name);
    if (needed <= pool->available)
        return NULL;

    g_autofree char *target = size_format(grower->target);
    g_autofree char *wanted = size_format(needed);
    g_autofree char *left = size_format(pool->available);
    return g_strdup_printf("its pool \"%s\" cannot back that: growing to %s takes %s, and %s are "
                           "left; free some space there, or enlarge it",
                           reading->name, target, wanted, left);
}

static void on_pool_read(MeterWait *wait)
{
    Grower *grower = CONTAINER_OF(wait, Grower, wait);
    const Volume *volume = volume_of(grower);

    if (policy_of(grower->growers->server->world, volume) == NULL ||
        size_of(volume) != grower->size) {
        pause_for(grower, SHORTEST_PAUSE_MS);
        return;
    }

    char *why = why_unbacked(grower, volume);
    if (why != NULL)
        give_way(grower, why);
    else
        ask_for_growth(grower);
}

static void read_pool(Grower *grower, const Volume *volume)
{
    Meters *meters = grower->growers->server->meters;
    g_autofree char *key = g_strconcat("volume\n", volume->name, NULL);
    g_autoptr(GPtrArray) list = g_ptr_array_new();

    grower->meter = meter_for(meters, volume->spec, key);
    g_ptr_array_add(list, grower->meter);
    meters_await(meters, list, before_growth, &grower->wait);
}

/* Cuts the target down to what the class allows, if that is any growth at all. */
static uint64_t fit_class(const Catalog *catalog, const Volume *volume, uint64_t target)
{
    const Spec *class = catalog_find(catalog, KIND_CLASS, volume->spec->class_name);

    if (!class_has_limits(class))
        return target;

    const ClassSpec *limits = as_class(class);
    uint64_t most = limits->max_size != 0 ? MIN(target, limits->max_size) : target;
    if (limits->max_total != 0) {
        uint64_t total = MIN(class_total(catalog, class), limits->max_total);

        most = MIN(most, volume->size + (limits->max_total - total));
    }
    return most > size_of(volume) ? most : target; /* which is then refused, with the reason */
}

static void judge(Grower *grower)
{
    const World *world = grower->growers->server->world;
    const Volume *volume = volume_of(grower);
    const Growth *growth = policy_of(world, volume);

    if (growth == NULL || !volume->usage.known || size_of(volume) != grower->size) {
        pause_for(grower, LONGEST_PAUSE_MS);
        return;
    }

    double fullness = growth_fullness(volume->spec, &volume->usage);
    uint64_t target = growth_target(growth, volume->spec, grower->size, fullness);
    if (target == grower->size) {
        int64_t pause_ms = (int64_t)((1 - fullness) * 100 * PAUSE_PER_FREE_PERCENT_MS);

        g_clear_pointer(&grower->obstacle, g_free);
        pause_for(grower, CLAMP(pause_ms, SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS));
        return;
    }
    grower->target = fit_class(world->catalog, volume, target);
    if (spec_has(volume->spec, TRAIT_POOL))
        read_pool(grower, volume);
    else
        ask_for_growth(grower);
}

static void on_pause_over(Timer *timer)
{
    Grower *grower = CONTAINER_OF(timer, Grower, pause);
    Growers *growers = grower->growers;
    const Volume *volume = volume_of(grower);

    if (growers->server->status->stopping)
        return;
    if (policy_of(growers->server->world, volume) == NULL) {
        g_hash_table_remove(growers->all, grower->volume);
    } else if (!volume_is_staged(volume)) {
        g_clear_pointer(&grower->obstacle, g_free);
        pause_for(grower, LONGEST_PAUSE_MS);
    } else if (volume_growth(volume) != STEP_NONE) {
        /* Its usage says nothing of a size that it has yet to reach. */
        pause_for(grower, volume_failure(volume) != NULL ? LONGEST_PAUSE_MS : SHORTEST_PAUSE_MS);
    } else {
        grower->size = size_of(volume);
        engine_measure(growers->server->engine, volume, MEASURE_QUICK);
        g_hash_table_add(growers->measuring, grower);
    }
}

/* Finds the volumes that need a Grower. One that no longer does is dropped after its next pause. */
static void follow_catalog(Timer *timer)
{
    Growers *growers = CONTAINER_OF(timer, Growers, review);
    const World *world = growers->server->world;

    growers->reviewed = world->changes;
    FOR_EACH_VALUE(const Volume, volume, world->volumes) {
        if (policy_of(world, volume) == NULL || g_hash_table_contains(growers->all, volume->name))
            continue;

        Grower *grower = g_new(Grower, 1);
        *grower = (Grower){.growers = growers,
                           .volume = g_strdup(volume->name),
                           .pause.fire = on_pause_over,
                           .wait.done = on_pool_read,
                           .asker.answered = on_reply};
        g_hash_table_insert(growers->all, grower->volume, grower);
        pause_for(grower, SHORTEST_PAUSE_MS);
    }
}

Growers *growers_new(Server *server)
{
    Growers *growers = g_new(Growers, 1);

    *growers = (Growers){.server = server,
                         .all = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, grower_free),
                         .measuring = g_hash_table_new(NULL, NULL),
                         .reviewed = G_MAXUINT,
                         .review.fire = follow_catalog};
    return growers;
}

void growers_free(Growers *growers)
{
    timer_cancel(&growers->review);
    g_hash_table_unref(growers->all);
    g_hash_table_unref(growers->measuring);
    g_free(growers);
}

static bool is_being_measured(const Volume *volume)
{
    return volume != NULL && (volume->measure != MEASURE_NONE ||
                              (volume->running != NULL && volume->running->kind == STEP_MEASURE));
}

void growers_review(Growers *growers)
{
    const Server *server = growers->server;
    g_autoptr(GPtrArray) measured = g_ptr_array_new();

    if (!server->status->started || server->status->stopping || server->setup->once ||
        engine_is_damaged(server->engine))
        return;
    if (growers->reviewed != server->world->changes && growers->review.place == NULL &&
        catalog_lookup(server->world->catalog, INDEX_GROWTH, "") != NULL)
        timer_set(&growers->review, clock_now() + REVIEW_DELAY_MS * G_TIME_SPAN_MILLISECOND);
    FOR_EACH_VALUE(Grower, grower, growers->measuring) {
        if (!is_being_measured(volume_of(grower)))
            g_ptr_array_add(measured, grower);
    }
    FOR_EACH(Grower, grower, measured) {
        g_hash_table_remove(growers->measuring, grower);
        judge(grower);
    }
}

const char *growers_obstacle(const Growers *growers, const Volume *volume)
{
    const Grower *grower = g_hash_table_lookup(growers->all, volume->name);

    return grower != NULL && policy_of(growers->server->world, volume) != NULL ? grower->obstacle
                                                                               : NULL;
}

char *growers_explain_limit(const World *world, const Volume *volume)
{
    const Growth *growth = volume->spec != NULL ? growth_of(world->catalog, volume->spec) : NULL;

    if (growth == NULL || size_of(volume) < growth->up_to || !volume->usage.known ||
        growth_fullness(volume->spec, &volume->usage) * 100 <= (double)growth->above.percent)
        return NULL;

    g_autofree char *limit = size_format(growth->up_to);
    return g_strdup_printf("it is filling up, and grows no further than its up_to of %s", limit);
}
