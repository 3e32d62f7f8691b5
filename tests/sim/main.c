/* SPDX-License-Identifier: MIT */
/* simulate [SEED [COUNT]]: a seed alone is replayed with every event printed. */
#include "seeds.h"
#include "sim.h"

#include "plan/explain.h"

enum { EVENTS = 250, CALM_ROUNDS = 12 };

/* Each seed has its own weather: a fault that is always about hides those that need quiet. */
typedef struct Weather {
    unsigned admin, crash, reboot, drift; /* in a hundred events */
} Weather;

static void advance_a_call(Sim *sim)
{
    guint index = sim_pick(sim, sim->calls->len);
    const SimCall *call = sim->calls->pdata[index];
    Fault fault =
        sim_chance(sim, sim->fault_percent) ? 1 + sim_pick(sim, FAULT_COUNT - 1) : FAULT_NONE;

    /* Looking at the mount table cannot fail. */
    daemon_advance(sim, index, call->step->kind == STEP_VERIFY ? FAULT_NONE : fault);
}

static void random_event(Sim *sim, const Weather *weather)
{
    if (sim_chance(sim, weather->crash))
        daemon_crash(sim, false);
    else if (sim_chance(sim, weather->reboot))
        daemon_crash(sim, true);
    else if (sim->mounts->len > 0 && sim_chance(sim, weather->drift))
        machine_drift(sim,
                      ((KernelMount *)sim->mounts->pdata[sim_pick(sim, sim->mounts->len)])->target);
    else if (sim_chance(sim, sim->calls->len > 0 ? weather->admin : 50))
        admin_act(sim);
    else if (sim->calls->len > 0 && sim_chance(sim, 95))
        advance_a_call(sim);
    else
        daemon_pass_time(sim, (int64_t)sim_pick(sim, 3000) * 1000);
}

static void storm(Sim *sim)
{
    Weather weather = {0};

    sim->copies = sim->seed % 2 == 0;
    weather.admin = 5 + sim_pick(sim, 30);
    weather.crash = sim_pick(sim, 3);
    weather.reboot = sim_pick(sim, 2);
    weather.drift = 3 * sim_pick(sim, 2);
    sim->fault_percent = 15 * sim_pick(sim, 3);
    for (unsigned event = 0; event < EVENTS; event++) {
        random_event(sim, &weather);
        /* Several things may happen between two turns, a crash among them. */
        if (sim_chance(sim, 80))
            daemon_turn(sim);
    }
    sim->fault_percent = 0;
}

static void converge(Sim *sim)
{
    for (unsigned round = 0;; round++) {
        daemon_drain(sim);

        g_autofree char *difference = rules_find_difference(sim);
        if (difference == NULL)
            return;
        FOR_EACH_VALUE(const Volume, volume, round == CALM_ROUNDS ? sim->world->unsettled : NULL) {
            g_autofree char *why = explain_volume(volume);
            const Mount *blocker = volume_blocker(volume);

            sim_log(sim, "%s is unsettled: chore %d, need %d, beneath %s; %s", volume->name,
                    volume_chore(volume), volume->need, blocker != NULL ? blocker->key : "nothing",
                    why != NULL ? why : "");
        }
        REQUIRE(sim, round < CALM_ROUNDS, "no convergence: %s", difference);
        if (round % 2 == 1)
            admin_follow_advice(sim);
        daemon_pass_time(sim, (int64_t)LONGEST_BACK_OFF_MS * 1000);
    }
}

static void restart_changes_nothing(Sim *sim)
{
    uint64_t last_number = sim->last_number;
    guint mounts = sim->mounts->len;

    if (g_hash_table_size(sim->world->unsettled) > 0)
        return;
    daemon_crash(sim, false);
    daemon_drain(sim);
    REQUIRE(sim, sim->last_number == last_number && sim->mounts->len == mounts,
            "a restart changed the mount table");
}

static bool has_objects(const Sim *sim)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        if (kind != KIND_BINDING && g_hash_table_size(catalog_all(sim->world->catalog, kind)) > 0)
            return true;
    }
    return false;
}

static void run(Sim *sim)
{
    storm(sim);
    sim_log(sim, "the faults stop");
    converge(sim);
    restart_changes_nothing(sim);
    for (unsigned round = 0; has_objects(sim); round++) {
        REQUIRE(sim, round < CALM_ROUNDS, "some objects cannot be removed");
        admin_remove_all(sim);
        converge(sim);
    }
    rules_check_nothing_is_left(sim);
}

int main(int argc, char **argv)
{
    Seeds seeds;
    unsigned long steps = 0;
    unsigned long changes = 0;
    unsigned long procedures = 0;

    if (!seeds_read(&seeds, argc, argv))
        return 2;
    for (guint64 seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
        g_autoptr(Sim) sim = sim_new((guint32)seed);

        seeds_begin(&seeds, seed);
        sim->verbose = seeds.verbose;
        run(sim);
        steps += sim->steps;
        changes += sim->changes;
        procedures += sim->procedures_done;
    }
    g_print("%" G_GUINT64_FORMAT " seeds, %lu changes, %lu procedures, %lu steps\n", seeds.count,
            changes, procedures, steps);
    return 0;
}
