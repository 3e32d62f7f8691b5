/* SPDX-License-Identifier: MIT */
/* The node's status: counts of its objects, and each problem with its cause. */

#include "api/alarms.h"
#include "api/freshness.h"
#include "api/goals.h"
#include "api/growers.h"
#include "api/pools.h"
#include "api/schedules.h"
#include "base/each.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cluster/views.h"
#include "engine/recover.h"
#include "engine/views.h"
#include "plan/explain.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* What status_view has collected so far. */
typedef struct Survey {
    const Server *server;
    GPtrArray *problems, *notes; /* of json_t */
    json_t *counts;
    bool synced;
    bool brief;            /* the volumes in use are only counted */
    GHashTable *workloads; /* a set of those to look at, if unremarkable volumes are passed over */
} Survey;

/* Takes over `message`, and does nothing if it is NULL. */
static void add(GPtrArray *list, const char *kind, const char *name, char *message)
{
    if (message == NULL)
        return;

    json_t *entry = json_object();
    put_text(entry, "kind", kind);
    put_text(entry, "name", name);
    put_text(entry, "message", message);
    g_ptr_array_add(list, entry);
    g_free(message);
}

static void survey_workloads(Survey *survey)
{
    const World *world = survey->server->world;
    unsigned ready = g_hash_table_size(world->workloads);

    FOR_EACH_VALUE(const Workload, workload,
                   survey->workloads != NULL ? survey->workloads : world->workloads) {
        ready -= workload_is_ready(workload) ? 0 : 1;
        FOR_EACH_LINK(const Mount, mount, &workload->mounts) {
            g_autofree char *cause = explain_mount(world, mount);

            if (mount->was_stale)
                add(survey->problems, "workload", workload->name,
                    g_strdup_printf("mount \"%s\" went stale and is replaced; restart what uses "
                                    "it, then run `berthctl retry %s`",
                                    mount->name, mount->volume->name));

            if (cause != NULL)
                add(mount_is_stopped(mount) ? survey->notes : survey->problems, "workload",
                    workload->name, g_strdup_printf("mount \"%s\": %s", mount->name, cause));
            add(survey->notes, "workload", workload->name, explain_hidden_files(mount));
        }
    }
    put_number(survey->counts, "workloads", g_hash_table_size(world->workloads));
    put_number(survey->counts, "workloads_ready", ready);
}

/* volume_is_unremarkable must be false of a volume for which this or survey_workloads adds a line.
 */
static void survey_volume(Survey *survey, const Volume *volume)
{
    const char *name = volume->name;

    /* Its error is told with the mounts that wait for it, if any, or as its health. */
    if ((volume->wanted == volume->held || volume_is_staged(volume)) &&
        !volume_has_vanished(volume))
        add(survey->problems, "volume", name, explain_volume(volume));
    add(survey->problems, "volume", name, explain_pending_change(volume));
    add(survey->problems, "volume", name,
        schedules_explain_miss(survey->server->schedules, volume));
    add(survey->problems, "volume", name,
        g_strdup(growers_obstacle(survey->server->growers, volume)));
    add(survey->notes, "volume", name, growers_explain_limit(survey->server->world, volume));
    add(survey->problems, "volume", name, explain_health(volume));
    if (volume->size != 0 && volume->spec->served_by != NULL &&
        !spec_has(volume->spec, TRAIT_ENFORCES_SIZE)) {
        g_autofree char *size = size_format(volume->size);

        add(survey->notes, "volume", name,
            g_strdup_printf("its size of %s is not enforced by %s", size, volume->spec->served_by));
    }
    if (volume->stopped && volume->wanted == 0)
        add(survey->notes, "volume", name,
            g_strdup_printf("stopped; `berthctl start %s` ends that", volume_label(volume)));
    if (volume_phase(volume) == VOLUME_RELEASED && volume_reclaim(volume) == RECLAIM_RETAIN)
        add(survey->notes, "volume", name,
            g_strdup_printf("released, with its data; `berthctl release %s` offers it again%s",
                            name,
                            spec_is_provisioned(volume_current(volume))
                                ? " as it is, and `berthctl delete volume` erases it"
                                : ""));
}

/* Whether the survey may pass over the volume. If not, it must look at the volume's workloads too.
 */
static bool pass_over(Survey *survey, const Volume *volume)
{
    if (survey->workloads == NULL)
        return false;
    if (volume->unremarkable)
        return true;
    FOR_EACH_LINK(const Mount, mount, &volume->mounts)
        g_hash_table_add(survey->workloads, mount->workload);
    return false;
}

static json_t *survey_volumes(Survey *survey)
{
    g_autoptr(GPtrArray) in_use = g_ptr_array_new();
    unsigned count = 0;
    unsigned passed = 0;

    FOR_EACH_VALUE(const Volume, volume, survey->server->world->volumes) {
        if (pass_over(survey, volume)) {
            passed++;
            continue;
        }
        if (!volume_is_listed(volume)) {
            /* A snapshot's stand-in or a throw-away clone is reported only if it fails. */
            if (volume->wanted == 0 && volume_failure(volume) != NULL)
                add(survey->problems, volume->snapshot != NULL ? "snapshot" : "volume",
                    volume->name, g_strdup(volume_failure(volume)->message));
            continue;
        }
        count++;
        survey->synced = survey->synced && volume->needs_verify != VERIFY_AFTER_RESTART;
        survey_volume(survey, volume);
        if (volume_is_wanted(volume) || volume_is_up(volume))
            g_ptr_array_add(in_use, (gpointer)volume->name);
    }
    put_number(survey->counts, "volumes", count + passed);
    put_number(survey->counts, "volumes_in_use", in_use->len + passed);
    if (survey->brief)
        return NULL;
    g_ptr_array_sort(in_use, text_order);
    g_ptr_array_add(in_use, NULL);
    return strv_to_json((const char *const *)in_use->pdata);
}

static void survey_claims(Survey *survey)
{
    const World *world = survey->server->world;
    GHashTable *claims = catalog_all(world->catalog, KIND_CLAIM);
    unsigned bound = 0;

    FOR_EACH_VALUE(const Spec, claim, claims) {
        ClaimPhase phase = claim_phase(world, claim);
        g_autofree char *cause = phase != CLAIM_BOUND ? explain_claim(world, claim) : NULL;

        bound += phase == CLAIM_BOUND ? 1 : 0;
        add(survey->problems, "claim", claim->name, explain_move(world, claim));
        if (phase == CLAIM_ORPHANED && claim->protect)
            add(survey->notes, "claim", claim->name,
                g_strdup("orphaned and protected, with its data; declare it again"));
        else if (phase == CLAIM_ORPHANED)
            add(survey->notes, "claim", claim->name,
                g_strdup_printf("orphaned, with its data; declare it again, or run `berthctl "
                                "delete claim %s`",
                                claim->name));
        else if (cause != NULL || phase == CLAIM_LOST)
            add(survey->problems, "claim", claim->name,
                g_strconcat(phase == CLAIM_LOST ? "lost: " : "pending: ",
                            cause != NULL ? cause : "its storage was not found", NULL));
    }
    put_number(survey->counts, "claims", g_hash_table_size(claims));
    put_number(survey->counts, "claims_bound", bound);
}

static void survey_pools(Survey *survey)
{
    g_autoptr(GPtrArray) pools = pools_list(survey->server);

    FOR_EACH(const StoragePool, pool, pools)
        add(survey->problems, "pool", pool->name, pool_explain(pool));
}

static void survey_node(Survey *survey)
{
    const Server *server = survey->server;
    g_autoptr(json_t) drivers = drivers_view(server);
    const char *service = NULL;
    json_t *why = NULL;
    unsigned ready = 0;

    FOR_EACH_JSON(line, server->config_errors)
        add(survey->problems, "config", NULL,
            g_strconcat("refused, so the last good one is in force: ", json_string_value(line),
                        NULL));
    add(survey->problems, "journal", NULL, g_strdup(server->status->journal_error));
    json_object_foreach(server->service_errors, service, why)
        add(survey->problems, "service", service, g_strdup(json_string_value(why)));
    add(survey->problems, "journal", NULL, engine_damage_notice(server->engine));
    FOR_EACH_JSON(driver, drivers) {
        const char *name = get_text(driver, "name");

        if (get_text(driver, "error") == NULL)
            ready++;
        else
            add(survey->problems, "driver", name,
                g_strconcat(get_text(driver, "file"), ": ", get_text(driver, "error"), NULL));
        add(survey->notes, "driver", name, g_strdup(get_text(driver, "note")));
    }
    put_number(survey->counts, "drivers", json_array_size(drivers));
    put_number(survey->counts, "drivers_ready", ready);
}

static json_t *survey_cluster(Survey *survey)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    json_t *view =
        survey->server->cluster != NULL ? cluster_view(survey->server->cluster, lines) : NULL;

    FOR_EACH(char, line, lines)
        add(survey->problems, "cluster", NULL, line);
    return view;
}

static int by_subject(gconstpointer left, gconstpointer right)
{
    const json_t *first = *(const json_t *const *)left;
    const json_t *second = *(const json_t *const *)right;
    int order = strcmp(get_text(first, "kind"), get_text(second, "kind"));

    return order != 0 ? order : g_strcmp0(get_text(first, "name"), get_text(second, "name"));
}

static json_t *sorted(GPtrArray *entries)
{
    json_t *list = json_array();

    g_ptr_array_sort(entries, by_subject);
    FOR_EACH(json_t, entry, entries)
        push_json(list, entry);
    g_ptr_array_unref(entries);
    return list;
}

/* A schedule or a `grow` can have something to report of a volume that has not changed. */
static bool has_policies(const Server *server)
{
    return schedules_exist(server->schedules) ||
           catalog_lookup(server->world->catalog, INDEX_GROWTH, "") != NULL;
}

static json_t *status_view(const Server *server, bool brief)
{
    g_autoptr(GHashTable) workloads =
        brief && !has_policies(server) ? g_hash_table_new(NULL, NULL) : NULL;
    Survey survey = {server,        g_ptr_array_new(),       g_ptr_array_new(),
                     json_object(), server->status->started, brief,
                     workloads};
    json_t *view = json_object();
    json_t *in_use = survey_volumes(&survey);

    survey_workloads(&survey);
    survey_claims(&survey);
    survey_pools(&survey);
    survey_node(&survey);
    alarms_add_problems(server, survey.problems);
    fstab_find_conflicts(server->world, survey.problems);
    put_text(view, "node", world_node_name(server->world));
    put_text(view, "version", PACKAGE_VERSION);
    put_number(view, "pid", (uint64_t)getpid());
    put_text(view, "config", server->setup->config_file);
    put_json(view, "cluster", survey_cluster(&survey));
    put_flag(view, "synced", survey.synced);
    put_flag(view, "converged", server_has_converged(server));
    put_json(view, "counts", survey.counts);
    put_json(view, "volumes_in_use", in_use);
    put_json(view, "problems", sorted(survey.problems));
    put_json(view, "notes", sorted(survey.notes));
    return view;
}

static void answer_status(Server *server, Request *request, bool checked)
{
    json_t *view = status_view(server, request_has(request, "brief"));

    put_flag(view, "checked", checked && !request->stale);
    put_flag(view, "check_timed_out", request->stale);
    request_answer(request, view);
}

static void answer_checked(Server *server, Request *request)
{
    answer_status(server, request, true);
}

static void check_for_status(Server *server, Request *request)
{
    if (request_has(request, "brief") && node_is_large(server->world))
        answer_status(server, request, false);
    else
        query_after_checking_all(server, request, MEASURE_QUICK, answer_checked);
}

void query_status(Server *server, Request *request)
{
    pools_read_then(server, request, false, check_for_status);
}

ExitStatus status_report(const Server *server)
{
    g_autoptr(json_t) view = status_view(server, false);
    g_autoptr(GString) report = g_string_new(NULL);
    const json_t *counts = json_object_get(view, "counts");
    const json_t *problems = json_object_get(view, "problems");
    bool converged = get_flag(view, "converged");

    FOR_EACH_JSON(problem, problems) {
        g_autofree char *message = text_printable(get_text(problem, "message"));

        g_string_append(report, get_text(problem, "kind"));
        if (get_text(problem, "name") != NULL)
            g_string_append_printf(report, " \"%s\"", get_text(problem, "name"));
        g_string_append_printf(report, ": %s\n", message);
    }
    g_string_append_printf(report,
                           "%s: %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " workloads ready\n",
                           converged ? "converged" : "not converged",
                           get_number(counts, "workloads_ready"), get_number(counts, "workloads"));
    log_flush(); /* on a terminal, the report comes after the log */

    bool printed = fputs(report->str, stdout) >= 0 && fflush(stdout) == 0;
    if (server->config_errors != NULL)
        return EXIT_USAGE;
    return converged && printed ? EXIT_DONE : EXIT_FAILED;
}
