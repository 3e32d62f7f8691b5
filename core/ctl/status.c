/* SPDX-License-Identifier: MIT */
/* berthctl status: the node's summary, problems and notes. */

#include "ctl/commands.h"
#include "ctl/events.h"

#include "ctl/reply.h"
#include "ctl/show.h"
#include "ctl/table.h"

#include <inttypes.h>

/*
 * The most problems, and the most notes, that are printed, so that the output fits about a screen.
 */
enum { MOST_FINDINGS = 20 };

typedef struct Count {
    const char *label;
    const char *total_key, *part_key;
    const char *part;
} Count;

static const Count counts[] = {
    {"Workloads", "workloads", "workloads_ready", "ready"},
    {"Volumes", "volumes", "volumes_in_use", "in use"},
    {"Claims", "claims", "claims_bound", "bound"},
    {"Drivers", "drivers", "drivers_ready", "ready"},
};

static void add_state(Table *table, const json_t *status)
{
    size_t problems = json_array_size(json_object_get(status, "problems"));
    bool converged = get_flag(status, "converged");
    const char *unsettled = problems > 0 ? "not converged" : "converging";
    const char *state = converged ? "converged" : unsettled;

    if (!get_flag(status, "synced"))
        state = "not synced";
    if (problems > 0)
        table_take_pair(
            table, "State", TONE_BAD,
            g_strdup_printf("%s, %zu problem%s", state, problems, problems == 1 ? "" : "s"));
    else
        table_take_pair(table, "State", converged ? TONE_GOOD : TONE_UNSURE, g_strdup(state));
}

static char *show_count(const json_t *numbers, const Count *count)
{
    uint64_t total = get_number(numbers, count->total_key);

    if (total == 0)
        return g_strdup("none");
    return g_strdup_printf("%" PRIu64 " of %" PRIu64 " %s", get_number(numbers, count->part_key),
                           total, count->part);
}

static char *show_cluster(const json_t *cluster)
{
    const char *controller = get_text(cluster, "controller");

    if (!get_flag(cluster, "online"))
        return json_is_object(cluster) ? g_strdup("not joined") : NULL;
    return g_strdup_printf("%" PRIu64 " of %" PRIu64 " nodes ready, %s is the controller",
                           get_number(cluster, "nodes_ready"), get_number(cluster, "nodes"),
                           controller != NULL ? controller : "none");
}

static void print_findings(const char *title, Tone tone, const json_t *findings)
{
    size_t count = json_array_size(findings);

    if (count > 0)
        output_heading(title);
    for (size_t i = 0; i < MIN(count, MOST_FINDINGS); i++) {
        output_print("  ");
        finding_print(json_array_get(findings, i), tone);
    }
    if (count > MOST_FINDINGS)
        output_print("  and %zu more; --json lists them\n", count - MOST_FINDINGS);
}

void print_status(const Invocation *invocation G_GNUC_UNUSED, json_t *status)
{
    g_autoptr(Table) table = table_new(2, "");
    const char *version = get_text(status, "version");

    table_take_pair(table, "Node", TONE_PLAIN, show_value(status, "node"));
    table_take_pair(table, "Daemon", TONE_PLAIN,
                    g_strdup_printf("berthd %s, pid %" PRIu64, version != NULL ? version : "?",
                                    get_number(status, "pid")));
    table_take_pair(table, "Config", TONE_PLAIN, show_value(status, "config"));
    table_take_pair(table, "Cluster", TONE_PLAIN, show_cluster(json_object_get(status, "cluster")));
    add_state(table, status);
    if (json_is_false(json_object_get(status, "checked")))
        table_take_pair(
            table, "Health", TONE_PLAIN,
            g_strdup(get_flag(status, "check_timed_out")
                         ? "partly as last checked, since not every check has ended in time"
                         : "as last checked, which is every 30s; --check checks it now"));
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        table_take_pair(table, counts[i].label, TONE_PLAIN,
                        show_count(json_object_get(status, "counts"), &counts[i]));
    table_print(table);
    print_findings("Problems", TONE_BAD, json_object_get(status, "problems"));
    print_findings("Notes", TONE_UNSURE, json_object_get(status, "notes"));
}

/* What is under way without a failure is not wrong, or a probe would fire at every change. */
static bool is_well(const json_t *status)
{
    return json_array_size(json_object_get(status, "problems")) == 0;
}

/* Monitoring systems show a probe's first line, so that has the verdict and the first cause. */
static void print_verdict(const Invocation *invocation, json_t *status)
{
    const json_t *problems = json_object_get(status, "problems");
    size_t count = json_array_size(problems);

    if (is_well(status)) {
        output_print("OK: no problems\n");
    } else {
        output_print("PROBLEM%s: ", count > 1 ? "S" : "");
        finding_print(json_array_get(problems, 0), TONE_BAD);
    }
    output_print("\n");
    print_status(invocation, status);
}

static ExitStatus show_briefly(const Invocation *invocation)
{
    g_autoptr(json_t) request = request_new("status");

    put_flag(request, "brief", true);

    /* An older daemon, which runs on during an upgrade, does not know that field. */
    g_autoptr(json_t) reply = client_ask(invocation, request);
    if (reply_has_code(reply, CODE_INVALID))
        return run_request(invocation);
    return report_reply(invocation, g_steal_pointer(&reply), print_status);
}

ExitStatus run_status(const Invocation *invocation)
{
    if (!invocation_has(invocation, OPTION_CHECK))
        return invocation_has(invocation, OPTION_JSON) ? run_request(invocation)
                                                       : show_briefly(invocation);

    g_autoptr(json_t) request = request_new("status");
    json_t *reply = client_ask(invocation, request);
    bool well = is_well(json_object_get(reply, "result"));
    ExitStatus status = report_reply(invocation, reply, print_verdict);

    return status == EXIT_DONE && !well ? EXIT_FAILED : status;
}
