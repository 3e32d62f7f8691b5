/* SPDX-License-Identifier: MIT */
#include "api/freshness.h"

#include "api/waiters.h"
#include "base/each.h"
#include "engine/volumes.h"

enum { MANY_MOUNTS = 500 };

/* A query waits 1 ms longer for every ten volumes, whose checks take about 0.25 ms. */
enum { CHECKS_PER_MS = 10 };

/* How long a query waits for fresh state before it is answered with the last known state. */
static const uint64_t wait_ms[] = {
    [MEASURE_NONE] = 250, [MEASURE_QUICK] = 500, [MEASURE_WALK] = 3000};

bool node_is_large(const World *world)
{
    return g_hash_table_size(world->mounts) > MANY_MOUNTS;
}

static GPtrArray *verify_goals(void)
{
    GPtrArray *goals = goals_new();

    goals_add(goals, GOAL_VERIFIED, "");
    return goals;
}

/* A folder's files are counted again only once the last count has expired. */
static void request_measure(Server *server, const Volume *volume, Measure measure, GPtrArray *goals)
{
    if (measure == MEASURE_NONE || !volume_is_staged(volume) || !volume_is_settled(volume) ||
        volume->health == HEALTH_HUNG)
        return;

    bool counts = volume->staged.existing && volume->usage_expires <= clock_now();
    engine_measure(server->engine, volume, counts ? measure : MEASURE_QUICK);
    goals_add(goals, GOAL_MEASURED, volume->name);
}

static uint64_t patience_for(const GPtrArray *goals, Measure measure)
{
    return wait_ms[goals->len > 1 ? measure : MEASURE_NONE] + goals->len / CHECKS_PER_MS;
}

void query_after_checking_all(Server *server, Request *request, Measure measure, Handler *answer)
{
    GPtrArray *goals = verify_goals();

    FOR_EACH_VALUE(const Volume, volume, measure != MEASURE_NONE ? server->world->volumes : NULL)
        request_measure(server, volume, measure, goals);
    wait_then_answer(server, request, goals, patience_for(goals, measure), answer);
}

/* A large mount table takes long to read, so a query about one object does not wait for that. */
static void wait_for_one(Server *server, Request *request, GPtrArray *goals, Measure measure,
                         Handler *answer)
{
    if (node_is_large(server->world))
        wait_without_scan(server, request, goals, patience_for(goals, measure), answer);
    else
        wait_then_answer(server, request, goals, patience_for(goals, measure), answer);
}

void query_after_checking_volume(Server *server, Request *request, const Volume *volume,
                                 Measure measure, Handler *answer)
{
    GPtrArray *goals = verify_goals();

    if (volume != NULL)
        request_measure(server, volume, measure, goals);
    wait_for_one(server, request, goals, measure, answer);
}

void query_after_checking_workload(Server *server, Request *request, const Workload *workload,
                                   Handler *answer)
{
    if (workload != NULL && node_is_large(server->world)) {
        FOR_EACH_LINK(const Mount, mount, &workload->mounts)
            engine_verify(server->engine, mount->volume);
    }
    wait_for_one(server, request, verify_goals(), MEASURE_NONE, answer);
}
