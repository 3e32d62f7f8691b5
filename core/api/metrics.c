/* SPDX-License-Identifier: MIT */
/* The `metrics` command. All but the steps' timings are counted from the state when it runs. */

#include "api/alarms.h"
#include "api/freshness.h"
#include "api/goals.h"
#include "api/growers.h"
#include "api/pools.h"
#include "api/schedules.h"
#include "base/each.h"
#include "engine/timings.h"
#include "engine/views.h"
#include "model/growth.h"
#include "model/schedule.h"
#include "plan/explain.h"

#include <string.h>

typedef struct Scrape {
    const Server *server;
    const World *world;
    GPtrArray *volumes; /* the listed ones, by name */
    json_t *drivers;
    Page page;
} Scrape;

static void write_build(Scrape *scrape)
{
    page_add(&scrape->page,
             LABELS("version", PACKAGE_VERSION, "node", world_node_name(scrape->world)), 1);
}

static void write_converged(Scrape *scrape)
{
    page_add(&scrape->page, NULL, server_has_converged(scrape->server));
}

static void write_config(Scrape *scrape)
{
    page_add(&scrape->page, NULL, scrape->server->config_errors == NULL);
}

static void write_journal(Scrape *scrape)
{
    page_add(&scrape->page, NULL, scrape->server->status->journal_error == NULL);
}

static void write_timings(Scrape *scrape)
{
    timings_write(engine_timings(scrape->server->engine), &scrape->page);
}

static void write_overdue(Scrape *scrape)
{
    page_add(&scrape->page, NULL, scrape->server->status->overdue);
}

static void write_pair(Scrape *scrape, uint64_t desired, uint64_t actual)
{
    page_add(&scrape->page, LABELS("state", "desired"), desired);
    page_add(&scrape->page, LABELS("state", "actual"), actual);
}

static void write_workloads(Scrape *scrape)
{
    uint64_t desired = 0;
    uint64_t actual = 0;

    FOR_EACH_VALUE(const Workload, workload, scrape->world->workloads) {
        desired += workload->spec != NULL;
        actual += workload_is_ready(workload);
    }
    write_pair(scrape, desired, actual);
}

static void write_mounts(Scrape *scrape)
{
    uint64_t desired = 0;
    uint64_t actual = 0;

    FOR_EACH_VALUE(const Mount, mount, scrape->world->mounts) {
        desired += mount->want != NULL;
        actual += mount->state == STATE_DONE;
    }
    write_pair(scrape, desired, actual);
}

static void write_volumes(Scrape *scrape)
{
    uint64_t desired = 0;
    uint64_t actual = 0;

    FOR_EACH(const Volume, volume, scrape->volumes) {
        desired += volume_is_wanted(volume);
        actual += volume_is_staged(volume);
    }
    write_pair(scrape, desired, actual);
}

static void write_claims(Scrape *scrape)
{
    uint64_t counts[CLAIM_ORPHANED + 1] = {0};

    FOR_EACH_VALUE(const Spec, claim, catalog_all(scrape->world->catalog, KIND_CLAIM))
        counts[claim_phase(scrape->world, claim)]++;
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        page_add(&scrape->page, LABELS("phase", claim_phases[i]), counts[i]);
}

static void write_holders(Scrape *scrape)
{
    uint64_t engines = 0;
    uint64_t mounts = 0;

    FOR_EACH_VALUE(const Spec, workload, catalog_all(scrape->world->catalog, KIND_WORKLOAD)) {
        if (workload->origin == ORIGIN_HOLDER)
            (*(workload->owner == OWNER_DOCKER ? &engines : &mounts))++;
    }
    page_add(&scrape->page, LABELS("by", "docker"), engines);
    page_add(&scrape->page, LABELS("by", "mount"), mounts);
}

#define VOLUME_LABELS(volume)                                                                      \
    "volume", (volume)->name, "claim",                                                             \
        (volume)->binding != NULL ? as_binding((volume)->binding)->claim : NULL, "driver",         \
        volume_current(volume)->served_by

static void write_health(Scrape *scrape)
{
    FOR_EACH(const Volume, volume, scrape->volumes) {
        Health health = volume_health(volume);

        if (volume->missing || (volume_is_staged(volume) && health != HEALTH_UNKNOWN))
            page_add(&scrape->page, LABELS(VOLUME_LABELS(volume), "health", health_name(health)),
                     1);
    }
}

static void write_failing(Scrape *scrape)
{
    FOR_EACH(const Volume, volume, scrape->volumes) {
        bool failing = volume_failure(volume) != NULL;

        FOR_EACH_LINK(const Mount, mount, &volume->unsettled)
            failing = failing || mount->failure.message != NULL;
        page_add(&scrape->page, LABELS(VOLUME_LABELS(volume)), failing);
    }
}

static void write_snapshot_ages(Scrape *scrape)
{
    int64_t now = g_get_real_time();

    FOR_EACH(const Volume, volume, scrape->volumes) {
        int64_t taken = newest_snapshot_time(scrape->world->catalog, volume->name);

        if (taken != 0)
            page_add(&scrape->page, LABELS(VOLUME_LABELS(volume)),
                     (uint64_t)MAX(now - taken, 0) / G_USEC_PER_SEC);
    }
}

static void write_missed_schedules(Scrape *scrape)
{
    FOR_EACH(const Volume, volume, scrape->volumes) {
        g_autofree char *miss = schedules_explain_miss(scrape->server->schedules, volume);

        if (volume->spec != NULL && schedule_of(scrape->world->catalog, volume->spec) != NULL)
            page_add(&scrape->page, LABELS(VOLUME_LABELS(volume)), miss != NULL);
    }
}

static void write_blocked_growth(Scrape *scrape)
{
    FOR_EACH(const Volume, volume, scrape->volumes) {
        if (volume->spec != NULL && growth_of(scrape->world->catalog, volume->spec) != NULL)
            page_add(&scrape->page, LABELS(VOLUME_LABELS(volume)),
                     growers_obstacle(scrape->server->growers, volume) != NULL);
    }
}

static void write_drivers(Scrape *scrape)
{
    FOR_EACH_JSON(driver, scrape->drivers)
        page_add(&scrape->page,
                 LABELS("driver", get_text(driver, "name"), "file", get_text(driver, "file")),
                 get_text(driver, "error") == NULL);
}

static void write_restarts(Scrape *scrape)
{
    FOR_EACH_JSON(driver, scrape->drivers) {
        if (get_text(driver, "version") != NULL)
            page_add(&scrape->page, LABELS("driver", get_text(driver, "name")),
                     get_number(driver, "restarts"));
    }
}

typedef struct Family {
    const char *name, *type;
    void (*write)(Scrape *scrape);
    const char *help;
} Family;

static const Family families[] = {
    {"berth_build_info", "gauge", write_build, "Always 1; names the version and the node."},
    {"berth_converged", "gauge", write_converged, "1 if nothing is left to do or to wait for."},
    {"berth_config_accepted", "gauge", write_config, "0 if the last reload was refused."},
    {"berth_journal_writable", "gauge", write_journal,
     "0 if the last write to the journal failed."},
    {"berth_workloads", "gauge", write_workloads,
     "Workloads that are declared, and that are ready."},
    {"berth_mounts", "gauge", write_mounts,
     "Workloads' mounts that are wanted, and that are made."},
    {"berth_volumes", "gauge", write_volumes, "Volumes that a mount wants, and that are staged."},
    {"berth_claims", "gauge", write_claims, "Claims in each phase."},
    {"berth_holders", "gauge", write_holders, "Holds by container engines and by mount commands."},
    {"berth_step_duration_seconds", "histogram", write_timings,
     "How long a worker took over a step."},
    {"berth_steps_overdue", "gauge", write_overdue,
     "Steps that are past their deadline and have not returned."},
    {"berth_driver_up", "gauge", write_drivers,
     "0 if the driver did not load, or its process is down."},
    {"berth_driver_restarts_total", "counter", write_restarts,
     "How often an isolated driver's process was replaced."},
    {"berth_volume_health", "gauge", write_health,
     "Always 1; names the health of a volume that is staged or missing."},
    {"berth_volume_failing", "gauge", write_failing,
     "1 if a step of the volume has failed and is yet to succeed."},
    {"berth_volume_newest_snapshot_age_seconds", "gauge", write_snapshot_ages,
     "How long ago the newest of the volume's snapshots was taken."},
    {"berth_volume_snapshot_missed", "gauge", write_missed_schedules,
     "1 if the volume lacks a snapshot that its schedule calls for."},
    {"berth_volume_growth_blocked", "gauge", write_blocked_growth,
     "1 if the volume should grow, but its pool or its class does not allow that."},
};

typedef struct UsageFamily {
    const char *name;
    size_t offset; /* in a Usage */
    const char *help;
} UsageFamily;

static const UsageFamily usage_families[] = {
    {"berth_volume_capacity_bytes", offsetof(Usage, capacity),
     "The size of the volume's filesystem."},
    {"berth_volume_used_bytes", offsetof(Usage, used), "The space that is taken."},
    {"berth_volume_available_bytes", offsetof(Usage, available),
     "The space that is left for users."},
    {"berth_volume_inodes", offsetof(Usage, inodes), "How many files the filesystem can hold."},
    {"berth_volume_inodes_used", offsetof(Usage, inodes_used), "How many files it holds."},
};

/*
 * Directory volumes are left out: their usage takes a tree walk, which a scrape does not start, so
 * the figures could be arbitrarily old.
 */
static void write_usage(Scrape *scrape, const UsageFamily *family)
{
    page_begin(&scrape->page, family->name, "gauge", family->help);
    FOR_EACH(const Volume, volume, scrape->volumes) {
        if (volume->usage.known && volume_is_staged(volume) && !volume->staged.existing)
            page_add(&scrape->page, LABELS(VOLUME_LABELS(volume)),
                     G_STRUCT_MEMBER(const uint64_t, &volume->usage, family->offset));
    }
}

static int by_name(gconstpointer left, gconstpointer right)
{
    return strcmp((*(const Volume *const *)left)->name, (*(const Volume *const *)right)->name);
}

static void answer(Server *server, Request *request)
{
    g_autoptr(GPtrArray) volumes = g_ptr_array_new();
    g_autoptr(json_t) drivers = drivers_view(server);
    g_autoptr(GString) text = g_string_new(NULL);
    Scrape scrape = {server, server->world, volumes, drivers, {text, NULL}};

    FOR_EACH_VALUE(Volume, volume, server->world->volumes) {
        if (volume_is_listed(volume))
            g_ptr_array_add(volumes, volume);
    }
    g_ptr_array_sort(volumes, by_name);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        page_begin(&scrape.page, families[i].name, families[i].type, families[i].help);
        families[i].write(&scrape);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(usage_families); i++)
        write_usage(&scrape, &usage_families[i]);
    pools_write_metrics(server, &scrape.page);
    alarms_write_metrics(server, &scrape.page);
    request_answer(request, json_with("text", text_to_json(text->str)));
}

static void check_health(Server *server, Request *request)
{
    query_after_checking_all(server, request, MEASURE_QUICK, answer);
}

void query_metrics(Server *server, Request *request)
{
    pools_read_then(server, request, false, check_health);
}
