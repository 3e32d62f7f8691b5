/* SPDX-License-Identifier: MIT */
#include "run.h"

#include "base/each.h"
#include "checks.h"
#include "content.h"
#include "leftovers.h"
#include "model/schema.h"
#include "secrets.h"
#include "steps.h"
#include "watchdog.h"

enum { PARALLEL_PER_CLASS = 3, PARALLEL_LIMIT = 16 };

typedef struct Run {
    Bench *bench;
    const Selection *selection;
    bool failed, cleanup_failed;
} Run;

/* The state in which a check takes its subject. */
typedef enum Start { START_NAMED, START_DOWN, START_SET_UP, START_MOUNTED, START_DELETED } Start;

typedef struct Row {
    Check *check;
    ContractId contract;
    Start start;
    uint32_t needs;                       /* of Trait; TRAIT_PROVISION stands for a class */
    bool (*when)(const Subject *subject); /* a further condition; may be NULL */
} Row;

static bool has_core_mounter(const Subject *subject)
{
    return spec_uses_core_mounter(subject->spec);
}

/* A program cannot be put in the agent's jail, and has a process to itself. */
static bool validates_in_agent(const Subject *subject)
{
    return get_flag(subject->bench->driver, "validates") &&
           !driver_is_program(subject->bench->agent.file);
}

static bool shares_process(const Subject *subject)
{
    return get_number(subject->bench->driver, "threads") != BERTH_THREADS_PROCESS &&
           !driver_is_program(subject->bench->agent.file);
}

static bool has_notify(const Subject *subject)
{
    return get_flag(subject->bench->driver, "has_notify") &&
           get_number(subject->bench->driver, "threads") != BERTH_THREADS_PROCESS;
}

static bool takes_options(const Subject *subject)
{
    return (subject->bench->flags & BERTH_DRIVER_MOUNT_OPTIONS) != 0;
}

/* Declared storage may have been made with any size. */
static bool is_sized_by_driver(const Subject *subject)
{
    return subject->spec->size != 0 && (subject->class != NULL || !subject_keeps_data(subject));
}

static bool names_root_owner(const Subject *subject)
{
    const Spec *class = subject->class;

    return class->root_uid != ID_UNSET || class->root_gid != ID_UNSET ||
           class->root_mode != ID_UNSET;
}

static bool can_go_missing(const Subject *subject)
{
    return subject_keeps_data(subject) &&
           (subject->class != NULL ? spec_has(subject->spec, TRAIT_DELETE)
                                   : missing_source_param(subject) != NULL);
}

enum { OWN = TRAIT_PROVISION | TRAIT_DELETE };

static const Row rows[] = {
    {check_provision, CONTRACT_PROVISION, START_NAMED, TRAIT_PROVISION, NULL},
    {check_provision_twice, CONTRACT_PROVISION_TWICE, START_DOWN, TRAIT_PROVISION, NULL},
    {check_validation, CONTRACT_VALIDATION, START_DOWN, 0, validates_in_agent},
    {check_undo_without_do, CONTRACT_UNDO_WITHOUT_DO, START_DOWN, 0, NULL},
    {check_set_up, CONTRACT_SET_UP, START_DOWN, 0, NULL},
    {check_filesystem, CONTRACT_FILESYSTEM, START_SET_UP, 0, has_core_mounter},
    {check_set_up_twice, CONTRACT_SET_UP_TWICE, START_MOUNTED, 0, NULL},
    {check_health, CONTRACT_HEALTH, START_MOUNTED, 0, NULL},
    {check_size, CONTRACT_SIZE, START_MOUNTED, TRAIT_ENFORCES_SIZE, is_sized_by_driver},
    {check_root_owner, CONTRACT_ROOT_OWNER, START_MOUNTED, TRAIT_PROVISION | TRAIT_MOUNTER,
     names_root_owner},
    {check_nothing_left, CONTRACT_NOTHING_LEFT, START_MOUNTED, 0, NULL},
    {check_undo_twice, CONTRACT_UNDO_TWICE, START_DOWN, 0, NULL},
    {check_descriptors, CONTRACT_DESCRIPTORS, START_DOWN, 0, NULL},
    {check_data, CONTRACT_DATA, START_DOWN, 0, NULL},
    {check_provision_keeps, CONTRACT_PROVISION_KEEPS, START_DOWN, TRAIT_PROVISION,
     subject_keeps_data},
    {check_busy, CONTRACT_BUSY, START_DOWN, TRAIT_MOUNTER, NULL},
    {check_read_only, CONTRACT_READ_ONLY, START_DOWN, 0, NULL},
    {check_mount_options, CONTRACT_MOUNT_OPTIONS, START_DOWN, TRAIT_MOUNTER, takes_options},
    {check_notify, CONTRACT_NOTIFY, START_DOWN, 0, has_notify},
    {check_fresh_process, CONTRACT_FRESH_PROCESS, START_DOWN, 0, NULL},
    {check_kill, CONTRACT_KILL, START_DOWN, 0, NULL},
    {check_fence, CONTRACT_FENCE, START_DOWN, TRAIT_ATTACHER, NULL},
    {check_other_node, CONTRACT_OTHER_NODE, START_DOWN, TRAIT_ATTACHER | TRAIT_NETWORK, NULL},
    {check_pool, CONTRACT_POOL, START_DOWN, TRAIT_PROVISION | TRAIT_POOL, NULL},
    {check_modify, CONTRACT_MODIFY, START_DOWN, TRAIT_MODIFY, NULL},
    {check_expand, CONTRACT_EXPAND, START_DOWN, TRAIT_EXPAND, NULL},
    {check_recycle, CONTRACT_RECYCLE, START_DOWN, TRAIT_RECYCLE, NULL},
    {check_create_snapshot, CONTRACT_SNAPSHOT, START_DOWN, TRAIT_SNAPSHOT, NULL},
    {check_clone_snapshot, CONTRACT_CLONE, START_DOWN, TRAIT_SNAPSHOT | TRAIT_CLONE, NULL},
    {check_roll_back, CONTRACT_ROLL_BACK, START_DOWN, TRAIT_SNAPSHOT | TRAIT_ROLL_BACK, NULL},
    {check_delete_snapshot, CONTRACT_DELETE_SNAPSHOT, START_DOWN, TRAIT_SNAPSHOT, NULL},
    {check_kill_snapshot, CONTRACT_KILL_SNAPSHOT, START_DOWN, TRAIT_SNAPSHOT | TRAIT_PROVISION,
     NULL},
    {check_alias, CONTRACT_ALIAS, START_DOWN, OWN | TRAIT_ALIAS, NULL},
    {check_delete, CONTRACT_DELETE, START_DOWN, OWN, NULL},
    {check_kill_storage, CONTRACT_KILL_STORAGE, START_DELETED, OWN, NULL},
    {check_source, CONTRACT_SOURCE, START_DOWN, OWN, NULL},
    {check_neighbours, CONTRACT_NEIGHBOURS, START_DOWN, OWN, NULL},
    {check_unprovisioned, CONTRACT_UNPROVISIONED, START_DOWN, OWN, NULL},
    {check_unmounted_pool, CONTRACT_UNMOUNTED_POOL, START_DOWN, OWN, unmounted_may_apply},
    {check_missing, CONTRACT_MISSING, START_DOWN, 0, can_go_missing},
    {check_secrets, CONTRACT_SECRETS, START_DOWN, 0, secrets_are_given},
    {check_process, CONTRACT_PROCESS, START_DOWN, 0, shares_process},
};

json_t *finding_new(const char *subject, ContractId checked, const GError *error)
{
    const Contract *contract = &contracts[contract_of(error, checked)];
    const char *unpassed = contract_is_skipped(error) ? "skipped" : "failed";
    json_t *finding = json_object();

    put_text(finding, "subject", subject);
    put_text(finding, "contract", contract->name);
    put_text(finding, "promise", contract->promise);
    put_text(finding, "result", error == NULL ? "passed" : unpassed);
    put_text(finding, "message", error != NULL ? error->message : NULL);
    return finding;
}

/* Returns false if the check failed. */
static bool report(Run *run, const char *subject, ContractId checked, const GError *error)
{
    g_autoptr(json_t) finding = finding_new(subject, checked, error);
    bool failed = error != NULL && !contract_is_skipped(error);

    watchdog_send(finding);
    run->failed = run->failed || failed;
    return !failed;
}

static bool applies(const Row *row, const Subject *subject)
{
    uint32_t traits = subject->spec->traits & ~(subject->class == NULL ? TRAIT_PROVISION : 0U);

    return (traits & row->needs) == row->needs && (row->when == NULL || row->when(subject));
}

/* Brings the subject from wherever the last check has left it. */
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

static void clean_up(Run *run, Subject *subject, const char *title)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GError) error = NULL;

    /* Clean up the rest even if the fence cannot be removed. */
    bool lifted = !subject->fenced || fence_lift(subject, &cause);
    if (!subject_clean_up(subject, lifted ? &cause : NULL) || !lifted) {
        run->cleanup_failed = true;
        error_set(&error, REASON_OTHER, "volume \"%s\": %s; the driver's state is kept in %s",
                  subject->spec->name, cause->message, run->bench->state_dir);
    } else if (subject->owned) {
        g_autofree char *why = g_strdup_printf(
            "the driver cannot delete, so remove the volume \"%s\" by hand", subject->spec->name);

        contract_skip(&error, why);
    }
    if (error != NULL)
        report(run, title, CONTRACT_CLEAN_UP, error);
}

/* After a failure the volume's state is unknown, so its remaining checks would prove nothing. */
static void test_alone(Run *run, const Spec *spec)
{
    g_autoptr(Subject) subject = subject_new(run->bench, spec);
    g_autofree char *title = g_strdup_printf("%s \"%s\"", kind_name(spec->kind), spec->name);
    bool sound = true;

    watchdog_name(title, subject->spec->name);
    secrets_learn(subject);
    for (size_t i = 0; i < G_N_ELEMENTS(rows) && sound && !watchdog_is_interrupted(); i++) {
        g_autoptr(GError) error = NULL;

        if (run->selection->chosen[rows[i].contract] &&
            (run->selection->named || applies(&rows[i], subject)))
            sound = report(run, title, rows[i].contract,
                           run_check(&rows[i], subject, &error) ? NULL : error);
    }
    clean_up(run, subject, title);
    agent_stop(&run->bench->agent);
    leftovers_unmount(run->bench, "/");
}

static void test_together(Run *run, const GPtrArray *specs)
{
    g_autoptr(GPtrArray) subjects = g_ptr_array_new();
    g_autoptr(GError) error = NULL;

    FOR_EACH(const Spec, spec, specs) {
        unsigned per_class = spec_has(spec, TRAIT_DELETE) ? PARALLEL_PER_CLASS : 0;
        unsigned copies = spec->kind == KIND_VOLUME ? 1 : per_class;

        for (; copies > 0 && subjects->len < PARALLEL_LIMIT; copies--)
            g_ptr_array_add(subjects, subject_new(run->bench, spec));
    }
    watchdog_name("all volumes", "berth-test-...");

    bool passed = check_parallel((Subject *const *)subjects->pdata, subjects->len, &error);
    report(run, "all volumes", CONTRACT_PARALLEL, passed ? NULL : error);
    FOR_EACH(Subject, subject, subjects) {
        clean_up(run, subject, "all volumes");
        subject_free(subject);
    }
}

static void collect(Run *run, Kind kind, GPtrArray *specs)
{
    FOR_EACH_JSON(given, json_object_get(run->bench->driver, kind_info(kind)->plural)) {
        g_autoptr(GError) error = NULL;
        Spec *spec = spec_from_json(kind, given, &error);

        if (spec != NULL)
            g_ptr_array_add(specs, spec);
        else
            report(run, "driver", CONTRACT_LOAD, error);
    }
}

bool run_checks(Bench *bench, const Selection *selection)
{
    Run run = {.bench = bench, .selection = selection};
    g_autoptr(GPtrArray) specs = spec_array_new();

    report(&run, "driver", CONTRACT_LOAD, NULL);
    collect(&run, KIND_VOLUME, specs);
    collect(&run, KIND_CLASS, specs);
    FOR_EACH(const Spec, spec, specs)
        test_alone(&run, spec);
    if (!run.failed && !watchdog_is_interrupted() && selection->chosen[CONTRACT_PARALLEL])
        test_together(&run, specs);
    return !run.cleanup_failed;
}
