/* SPDX-License-Identifier: MIT */
/* simulate [SEED [COUNT]]: a seed alone is replayed with every event printed. */
#include "sim.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__OPTIMIZE__)
enum { USUAL_COUNT = 500 };
#else
enum { USUAL_COUNT = 10000 };
#endif
enum { EVENTS = 250, CALM_ROUNDS = 12 };

/* Made beforehand, since a signal handler cannot format. */
static char replay_advice[256];

static void advise_replay(int number)
{
    if (write(STDERR_FILENO, replay_advice, strlen(replay_advice)) < 0)
        _exit(2);
    _exit(128 + number);
}

/* Each seed has its own weather: a fault that is always about hides those that need quiet. */
typedef struct Weather {
    unsigned admin, crash, reboot, drift; /* in a hundred events */
} Weather;

static void advance_a_call(Sim *sim)
{
    guint index = sim_pick(sim, sim->calls->len);
    const Call *call = sim->calls->pdata[index];
    Fault fault =
        sim_chance(sim, sim->fault_percent) ? 1 + sim_pick(sim, FAULT_COUNT - 1) : FAULT_NONE;

    if (sim_chance(sim, 2))
        ledger_overdue(sim->world, call->step, "it is late");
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
        machine_drift(sim, ((Mount *)sim->mounts->pdata[sim_pick(sim, sim->mounts->len)])->target);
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
    guint64 first = 1;
    guint64 count = argc == 2 ? 1 : USUAL_COUNT;
    unsigned long steps = 0;
    unsigned long changes = 0;

    if (argc > 3 ||
        (argc > 1 && !g_ascii_string_to_unsigned(argv[1], 10, 0, G_MAXINT32, &first, NULL)) ||
        (argc > 2 && !g_ascii_string_to_unsigned(argv[2], 10, 1, G_MAXINT32, &count, NULL))) {
        g_printerr("usage: %s [SEED [COUNT]]\n", argv[0]);
        return 2;
    }
    (void)signal(SIGABRT, advise_replay);
    (void)signal(SIGSEGV, advise_replay);
    for (guint64 seed = first; seed < first + count; seed++) {
        g_autoptr(Sim) sim = sim_new((guint32)seed);

        g_snprintf(replay_advice, sizeof replay_advice, "to replay: %s %u\n", argv[0], sim->seed);
        sim->verbose = argc == 2;
        run(sim);
        steps += sim->steps;
        changes += sim->changes;
    }
    g_print("%" G_GUINT64_FORMAT " seeds, %lu changes, %lu steps\n", count, changes, steps);
    return 0;
}
