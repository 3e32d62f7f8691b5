/* SPDX-License-Identifier: MIT */
/* The part of the suite that stays in berthctl's own process, and never touches a volume. */
#include "suite.h"

#include "base/timer.h"
#include "base/units.h"
#include "bench.h"
#include "model/schema.h"
#include "run.h"
#include "watchdog.h"

enum { DEFAULT_LIMIT_MS = 120000, CLOSING_LIMIT_MS = 5000 };

struct Suite {
    Bench bench;
    Watchdog watchdog;
    char *file;
    json_t *description;
    const Selection *selection;
    SuiteCallback *callback;
    void *data;
    bool untidy; /* something may be left, so the scratch folder is kept */
};

static void report(const Suite *suite, const char *subject, ContractId checked, const GError *error)
{
    g_autoptr(json_t) finding = finding_new(subject, checked, error);

    suite->callback(finding, suite->data);
}

static void hear(Watchdog *watchdog, json_t *message)
{
    Suite *suite = CONTAINER_OF(watchdog, Suite, watchdog);

    if (json_object_get(message, "contract") != NULL)
        suite->callback(message, suite->data);
    else
        suite->untidy = get_flag(message, "untidy");
}

/* As report(), from the watchdog's child. */
static void send_finding(ContractId contract, const GError *error)
{
    g_autoptr(json_t) finding = finding_new("driver", contract, error);

    watchdog_send(finding);
}

Suite *suite_new(const char *file, SuiteCallback *callback, void *data, GError **error)
{
    g_autoptr(Suite) suite = g_new0(Suite, 1);

    suite->file = g_canonicalize_filename(file, NULL);
    suite->callback = callback;
    suite->data = data;
    suite->watchdog = (Watchdog){.hear = hear, .limit_ms = DEFAULT_LIMIT_MS};
    if (!watchdog_catch_signals(error) || !bench_open(&suite->bench, suite->file, error))
        return NULL;
    return g_steal_pointer(&suite);
}

static void close_bench(Watchdog *watchdog)
{
    const Suite *suite = CONTAINER_OF(watchdog, Suite, watchdog);
    g_autoptr(GError) error = NULL;

    if (!bench_close(&suite->bench, suite->untidy, &error))
        send_finding(CONTRACT_CLEAN_UP, error);
}

void suite_free(Suite *suite)
{
    g_autoptr(GError) error = NULL;

    if (suite == NULL)
        return;
    suite->watchdog.work = close_bench;
    if (suite->bench.scratch != NULL && watchdog_run(&suite->watchdog, &error) == WATCHDOG_HUNG)
        error_set(&error, REASON_OTHER, "%s did not end", suite->watchdog.last.doing);
    if (error != NULL)
        report(suite, "driver", CONTRACT_CLEAN_UP, error);
    bench_clear(&suite->bench);
    json_decref(suite->description);
    g_free(suite->file);
    g_free(suite);
}

static bool load(Suite *suite, const char *config_file, GError **error)
{
    g_autoptr(json_t) request = json_object();

    put_text(request, "config_file", config_file);
    suite->description = agent_ask(&suite->bench.agent, request, "can_support or volume_id", error);
    agent_stop(&suite->bench.agent);

    const json_t *failure = json_array_get(json_object_get(suite->description, "failures"), 0);
    if (failure != NULL)
        return error_set(error, REASON_OTHER, "%s", get_text(failure, "error"));
    return suite->description != NULL;
}

const json_t *suite_read(Suite *suite, const char *config_file, uint64_t limit_ms)
{
    Bench *bench = &suite->bench;
    g_autoptr(GError) error = NULL;

    bench->agent.limit_ms = limit_ms != 0 ? limit_ms : DEFAULT_LIMIT_MS;
    if (!load(suite, config_file, &error)) {
        report(suite, "driver", CONTRACT_LOAD, error);
        return NULL;
    }
    bench->driver = suite->description;
    bench->config = json_object_get(suite->description, "config");
    bench->flags = get_number(suite->description, "flags");
    bench->access = get_number(suite->description, "access");

    g_autoptr(Spec) config =
        bench->config != NULL ? spec_from_json(KIND_DRIVER, bench->config, NULL) : NULL;
    if (limit_ms == 0 && config != NULL && as_driver(config)->timeout_ms != 0)
        bench->agent.limit_ms = as_driver(config)->timeout_ms;
    suite->watchdog.limit_ms = bench->agent.limit_ms;
    return suite->description;
}

static void work(Watchdog *watchdog)
{
    Suite *suite = CONTAINER_OF(watchdog, Suite, watchdog);
    g_autoptr(json_t) end = json_object();
    g_autoptr(GError) error = NULL;

    if (bench_enter(&suite->bench, &error))
        put_flag(end, "untidy", !run_checks(&suite->bench, suite->selection));
    else
        send_finding(CONTRACT_LOAD, error);
    bench_leave(&suite->bench);
    watchdog_send(end);
}

static void report_hang(const Suite *suite)
{
    const Activity *last = &suite->watchdog.last;
    g_autofree char *limit = duration_format(suite->watchdog.limit_ms);
    g_autoptr(GError) error = NULL;

    error_set(&error, REASON_OTHER, "%s did not end in %s, so the test is given up", last->doing,
              limit);
    report(suite, last->subject, CONTRACT_DEADLINE, error);
}

static void report_remains(const Suite *suite)
{
    const Activity *last = &suite->watchdog.last;
    g_autoptr(GError) error = NULL;

    error_set(&error, REASON_OTHER,
              "volume \"%s\" may still be attached or open; the driver's state is kept in %s",
              last->volume, suite->bench.state_dir);
    report(suite, last->subject, CONTRACT_CLEAN_UP, error);
}

bool suite_run(Suite *suite, const Selection *selection)
{
    g_autoptr(GError) error = NULL;

    suite->selection = selection;
    suite->watchdog.work = work;

    WatchdogEnd end = watchdog_run(&suite->watchdog, &error);
    if (end == WATCHDOG_HUNG)
        report_hang(suite);
    if (end == WATCHDOG_FAILED)
        report(suite, "driver", CONTRACT_NO_CRASH, error);
    if (end != WATCHDOG_FINISHED) {
        report_remains(suite);
        suite->untidy = true;
        /* The same device is likely to hold up the closing too. */
        suite->watchdog.limit_ms = MIN(suite->watchdog.limit_ms, CLOSING_LIMIT_MS);
    }
    return !watchdog_is_interrupted();
}
