/* SPDX-License-Identifier: MIT */
#include "suite.h"

#include "base/each.h"
#include "bench.h"
#include "checks.h"
#include "content.h"
#include "leftovers.h"
#include "model/schema.h"
#include "plugin/process.h"
#include "steps.h"

#include <errno.h>
#include <signal.h>

enum { DEFAULT_LIMIT_MS = 120000, PARALLEL_PER_CLASS = 3, PARALLEL_LIMIT = 16 };

struct Suite {
    Bench bench;
    char *file;
    json_t *description;
    const Selection *selection;
    SuiteCallback *callback;
    void *data;
    bool failed;
    bool cleanup_failed; /* so the scratch folder is kept */
};

/* The state in which a check takes its subject. */
typedef enum Start { START_NAMED, START_DOWN, START_SET_UP, START_MOUNTED, START_DELETED } Start;

typedef struct Row {
    Check *check;
    ContractId contract;
    Start start;
    uint32_t needs; /* of Trait; TRAIT_PROVISION stands for a class */
} Row;

static const Row rows[] = {
    {check_provision, CONTRACT_PROVISION, START_NAMED, TRAIT_PROVISION},
    {check_provision_twice, CONTRACT_PROVISION_TWICE, START_DOWN, TRAIT_PROVISION},
    {check_undo_without_do, CONTRACT_UNDO_WITHOUT_DO, START_DOWN, 0},
    {check_set_up, CONTRACT_SET_UP, START_DOWN, 0},
    {check_filesystem, CONTRACT_FILESYSTEM, START_SET_UP, 0},
    {check_set_up_twice, CONTRACT_SET_UP_TWICE, START_MOUNTED, 0},
    {check_health, CONTRACT_HEALTH, START_MOUNTED, 0},
    {check_nothing_left, CONTRACT_NOTHING_LEFT, START_MOUNTED, 0},
    {check_undo_twice, CONTRACT_UNDO_TWICE, START_DOWN, 0},
    {check_descriptors, CONTRACT_DESCRIPTORS, START_DOWN, 0},
    {check_data, CONTRACT_DATA, START_DOWN, 0},
    {check_fresh_process, CONTRACT_FRESH_PROCESS, START_DOWN, 0},
    {check_kill, CONTRACT_KILL, START_DOWN, 0},
    {check_fence, CONTRACT_FENCE, START_DOWN, TRAIT_ATTACHER},
    {check_expand, CONTRACT_EXPAND, START_DOWN, TRAIT_EXPAND},
    {check_recycle, CONTRACT_RECYCLE, START_DOWN, TRAIT_RECYCLE},
    {check_create_snapshot, CONTRACT_SNAPSHOT, START_DOWN, TRAIT_SNAPSHOT},
    {check_clone_snapshot, CONTRACT_CLONE, START_DOWN, TRAIT_SNAPSHOT | TRAIT_CLONE},
    {check_roll_back, CONTRACT_ROLL_BACK, START_DOWN, TRAIT_SNAPSHOT | TRAIT_ROLL_BACK},
    {check_delete_snapshot, CONTRACT_DELETE_SNAPSHOT, START_DOWN, TRAIT_SNAPSHOT},
    {check_kill_snapshot, CONTRACT_KILL_SNAPSHOT, START_DOWN, TRAIT_SNAPSHOT | TRAIT_PROVISION},
    {check_alias, CONTRACT_ALIAS, START_DOWN, TRAIT_ALIAS | TRAIT_PROVISION | TRAIT_DELETE},
    {check_delete, CONTRACT_DELETE, START_DOWN, TRAIT_PROVISION | TRAIT_DELETE},
    {check_kill_storage, CONTRACT_KILL_STORAGE, START_DELETED, TRAIT_PROVISION | TRAIT_DELETE},
};

static volatile sig_atomic_t interrupted;

static void note_signal(int number)
{
    (void)number;
    interrupted = 1;
}

/* The first signal ends the run after the present check, with a clean-up; the second at once. */
static bool catch_signals(GError **error)
{
    const struct sigaction once = {.sa_handler = note_signal,
                                   .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    const struct sigaction always = {.sa_handler = note_signal, .sa_flags = SA_RESTART};

    return (sigaction(SIGINT, &once, NULL) == 0 && sigaction(SIGTERM, &once, NULL) == 0 &&
            sigaction(SIGHUP, &always, NULL) == 0 && sigaction(SIGPIPE, &always, NULL) == 0) ||
           error_set_errno(error, errno, "cannot catch signals");
}

/* Reports one finding; `error` is NULL for a check that passed. Returns false if it failed. */
static bool report(Suite *suite, const char *subject, ContractId checked, const GError *error)
{
    const Contract *contract = &contracts[contract_of(error, checked)];
    bool failed = error != NULL && !contract_is_skipped(error);
    const char *unfailed = error == NULL ? "passed" : "skipped";
    g_autoptr(json_t) finding = json_object();

    put_text(finding, "subject", subject);
    put_text(finding, "contract", contract->name);
    put_text(finding, "promise", contract->promise);
    put_text(finding, "result", failed ? "failed" : unfailed);
    put_text(finding, "message", error != NULL ? error->message : NULL);
    suite->callback(finding, suite->data);
    suite->failed = suite->failed || failed;
    return !failed;
}

Suite *suite_new(const char *file, SuiteCallback *callback, void *data, GError **error)
{
    g_autoptr(Suite) suite = g_new0(Suite, 1);

    suite->file = g_canonicalize_filename(file, NULL);
    suite->callback = callback;
    suite->data = data;
    if (!catch_signals(error) || !bench_open(&suite->bench, suite->file, error))
        return NULL;
    return g_steal_pointer(&suite);
}

void suite_free(Suite *suite)
{
    g_autoptr(GError) error = NULL;

    if (suite == NULL)
        return;
    if (!bench_close(&suite->bench, suite->cleanup_failed, &error))
        report(suite, "driver", CONTRACT_CLEAN_UP, error);
    json_decref(suite->description);
    g_free(suite->file);
    g_free(suite);
}

static bool load(Suite *suite, const char *config_file, GError **error)
{
    g_autofree char *name = process_try_driver(suite->file, error);
    g_autofree char *folder = g_build_filename(suite->bench.scratch, "drivers", NULL);
    g_autoptr(json_t) request = json_object();

    if (name == NULL)
        return false;
    put_text(request, "config_file", config_file);
    put_text(request, "driver_dir", folder);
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
    bench->config = json_object_get(suite->description, "config");
    bench->flags = get_number(suite->description, "flags");
    bench->access = get_number(suite->description, "access");

    g_autoptr(Spec) config =
        bench->config != NULL ? spec_from_json(KIND_DRIVER, bench->config, NULL) : NULL;
    if (limit_ms == 0 && config != NULL && as_driver(config)->timeout_ms != 0)
        bench->agent.limit_ms = as_driver(config)->timeout_ms;
    return suite->description;
}

static bool applies(const Row *row, const Subject *subject)
{
    uint32_t traits = subject->spec->traits & ~(subject->class == NULL ? TRAIT_PROVISION : 0U);

    return (traits & row->needs) == row->needs &&
           (row->contract != CONTRACT_FILESYSTEM || spec_uses_core_mounter(subject->spec));
}

static void clean_up(Suite *suite, Subject *subject, const char *title)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GError) error = NULL;

    /* Clean up the rest even if the fence cannot be removed. */
    bool lifted = !subject->fenced || fence_lift(subject, &cause);
    if (!subject_clean_up(subject, lifted ? &cause : NULL) || !lifted) {
        suite->cleanup_failed = true;
        error_set(&error, REASON_OTHER, "volume \"%s\": %s; the driver's state is kept in %s",
                  subject->spec->name, cause->message, suite->bench.state_dir);
    } else if (subject->owned) {
        g_autofree char *why = g_strdup_printf(
            "the driver cannot delete, so remove the volume \"%s\" by hand", subject->spec->name);

        contract_skip(&error, why);
    }
    if (error != NULL)
        report(suite, title, CONTRACT_CLEAN_UP, error);
}

/* Each check leaves what the next one needs, so there is work here only if some are left out. */
static bool prepare(Subject *subject, Start start, GError **error)
{
    if (start == START_NAMED)
        return true;
    /* Even to start deleted: only a provision can show that the name is nobody else's. */
    if (subject->class != NULL && !subject->owned &&
        (start != START_DELETED || subject->spec == subject->provision_spec) &&
        !check_provision(subject, error))
        return false;
    if (start == START_SET_UP || start == START_MOUNTED)
        return (subject->touched || steps_up(&subject, 1, LAYER_COUNT, error)) &&
               (start == START_SET_UP || content_mount(subject, error));
    return (!subject->touched || steps_down(&subject, 1, 1, error)) &&
           (start == START_DOWN || subject_delete(subject, error));
}

static bool run_check(const Row *row, Subject *subject, GError **error)
{
    if (!applies(row, subject))
        return contract_skip(error, "it does not apply to this driver or volume");
    if (prepare(subject, row->start, error))
        return row->check(subject, error);
    return error_prefix(error, "before the check could begin: ");
}

/* After a failure the volume's state is unknown, so its remaining checks would prove nothing. */
static void test_alone(Suite *suite, const Spec *spec)
{
    g_autoptr(Subject) subject = subject_new(&suite->bench, spec);
    g_autofree char *title = g_strdup_printf("%s \"%s\"", kind_name(spec->kind), spec->name);
    bool sound = true;

    for (size_t i = 0; i < G_N_ELEMENTS(rows) && sound && !interrupted; i++) {
        g_autoptr(GError) error = NULL;

        if (suite->selection->chosen[rows[i].contract] &&
            (suite->selection->named || applies(&rows[i], subject)))
            sound = report(suite, title, rows[i].contract,
                           run_check(&rows[i], subject, &error) ? NULL : error);
    }
    clean_up(suite, subject, title);
    agent_stop(&suite->bench.agent);
    leftovers_unmount(&suite->bench, "/");
}

static void test_together(Suite *suite, const GPtrArray *specs)
{
    g_autoptr(GPtrArray) subjects = g_ptr_array_new();
    g_autoptr(GError) error = NULL;

    FOR_EACH(const Spec, spec, specs) {
        unsigned per_class = spec_has(spec, TRAIT_DELETE) ? PARALLEL_PER_CLASS : 0;
        unsigned copies = spec->kind == KIND_VOLUME ? 1 : per_class;

        for (; copies > 0 && subjects->len < PARALLEL_LIMIT; copies--)
            g_ptr_array_add(subjects, subject_new(&suite->bench, spec));
    }
    bool passed = check_parallel((Subject *const *)subjects->pdata, subjects->len, &error);
    report(suite, "all volumes", CONTRACT_PARALLEL, passed ? NULL : error);
    FOR_EACH(Subject, subject, subjects) {
        clean_up(suite, subject, "all volumes");
        subject_free(subject);
    }
}

static void collect(Suite *suite, Kind kind, GPtrArray *specs)
{
    const json_t *given = json_object_get(suite->description, kind_info(kind)->plural);

    for (size_t i = 0; i < json_array_size(given); i++) {
        g_autoptr(GError) error = NULL;
        Spec *spec = spec_from_json(kind, json_array_get(given, i), &error);

        if (spec != NULL)
            g_ptr_array_add(specs, spec);
        else
            report(suite, "driver", CONTRACT_LOAD, error);
    }
}

bool suite_run(Suite *suite, const Selection *selection)
{
    g_autoptr(GPtrArray) specs = spec_array_new();

    suite->selection = selection;
    report(suite, "driver", CONTRACT_LOAD, NULL);
    collect(suite, KIND_VOLUME, specs);
    collect(suite, KIND_CLASS, specs);
    FOR_EACH(const Spec, spec, specs)
        test_alone(suite, spec);
    if (!suite->failed && !interrupted && selection->chosen[CONTRACT_PARALLEL])
        test_together(suite, specs);
    return !interrupted;
}
