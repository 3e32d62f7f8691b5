/* SPDX-License-Identifier: MIT */
/* A long call's progress, deadline and cancellation reach its driver, wherever that runs. */
#include "mount/fd.h"
#include "mount/tree.h"
#include "plugin/child.h"
#include "plugin/isolation.h"
#include "plugin/process.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct Setting {
    const char *file;
    bool isolated;
    const char *when_cancelled; /* a part of the error */

    char *run_dir;
    Driver *driver;
    Spec *volume;
} Setting;

static char *folder;

static Spec *volume_new(const char *name)
{
    Spec *volume = spec_new(KIND_VOLUME, name);

    volume->type = g_intern_static_string("patient");
    return volume;
}

static int set_up(void **state)
{
    Setting *setting = *state;
    g_autofree char *file = g_canonicalize_filename(setting->file, folder);

    setting->run_dir = g_dir_make_tmp("berth-test.XXXXXX", NULL);
    setting->driver = process_describe_driver(file, LOAD_SLOW_MS, NULL);
    setting->volume = volume_new("disk");
    if (setting->run_dir == NULL || setting->driver == NULL)
        return -1;
    if (setting->isolated) {
        setting->driver->isolation = isolation_new("patient", file, setting->run_dir, false);
        isolation_set(setting->driver->isolation, true);
    }
    return 0;
}

static int tear_down(void **state)
{
    Setting *setting = *state;
    g_autofree char *run_dir = setting->run_dir;
    g_auto(Fd) top = open(run_dir, O_DIRECTORY | O_CLOEXEC);

    isolation_free(setting->driver->isolation);
    driver_free(setting->driver);
    spec_unref(setting->volume);
    return tree_empty(top, &(Watch){.deadline = G_MAXINT64}, NULL) ? rmdir(run_dir) : -1;
}

static Call call_for(const Setting *setting, DriverOperation operation, Watch *watch)
{
    watch->deadline = g_get_monotonic_time() + G_TIME_SPAN_MINUTE;
    return (Call){.operation = operation,
                  .driver = setting->driver,
                  .spec = setting->volume,
                  .snapshot.id = "one",
                  .watch = watch};
}

static gpointer cancel_after_progress(gpointer data)
{
    Watch *watch = data;

    while (watch->total == 0 && !watch_is_over(watch))
        g_usleep(1000);
    watch->cancelled = true;
    return NULL;
}

static void progress_extends_the_deadline_until_it_is_cancelled(const Setting *setting)
{
    Watch watch = {.patience = 2 * G_TIME_SPAN_MINUTE};
    g_auto(Call) call = call_for(setting, OP_CREATE_SNAPSHOT, &watch);
    int64_t first_deadline = watch.deadline;
    GThread *canceller = g_thread_new("canceller", cancel_after_progress, &watch);

    bool done = call_run(&call);
    g_thread_join(canceller);
    assert_false(done);
    assert_int_equal(watch.done, 3);
    assert_int_equal(watch.total, 7);
    assert_true(watch.deadline >= first_deadline + G_TIME_SPAN_MINUTE);
    assert_true(g_get_monotonic_time() < first_deadline);
    assert_non_null(strstr(call.error->message, setting->when_cancelled));
}

static void the_end_of_a_freeze_stops_the_call_but_kills_nothing(const Setting *setting)
{
    Watch watch = {0};
    g_auto(Call) call = call_for(setting, OP_CREATE_SNAPSHOT, &watch);
    g_autoptr(Spec) source = volume_new("source");

    call.snapshot.until = g_get_monotonic_time();
    call.snapshot.source = source;
    assert_false(call_run(&call));
    assert_int_equal(call.outcome, OUTCOME_FAILED);
    assert_string_equal(call.error->message, "gave up on one of source");
    assert_false(watch_is_over(&watch));
}

static void the_estimate_starts_from_the_table(const Setting *setting)
{
    Watch watch = {0};
    g_auto(Call) call = call_for(setting, OP_ESTIMATE_SNAPSHOT, &watch);

    assert_true(call_run(&call));
    assert_int_equal(call.estimate.flags, BERTH_SNAPSHOT_ATOMIC | BERTH_SNAPSHOT_FREEZES);
}

static void check_setting(void **state)
{
    the_estimate_starts_from_the_table(*state);
    the_end_of_a_freeze_stops_the_call_but_kills_nothing(*state);
    progress_extends_the_deadline_until_it_is_cancelled(*state);
}

int main(int argc, char **argv)
{
    Setting settings[] = {
        {"patient.so", .when_cancelled = "gave up"},
        {"patient.so", .isolated = true, .when_cancelled = "gave up"},
        {"patient-process.so", .when_cancelled = "killed"},
        {"patient-process.so", .isolated = true, .when_cancelled = "killed"},
    };
    const struct CMUnitTest tests[] = {
        {"in process", check_setting, set_up, tear_down, &settings[0]},
        {"isolated", check_setting, set_up, tear_down, &settings[1]},
        {"a process for each call", check_setting, set_up, tear_down, &settings[2]},
        {"both", check_setting, set_up, tear_down, &settings[3]},
    };

    driver_child_main(argc, argv);
    g_autofree char *program = g_canonicalize_filename(argv[0], NULL);
    folder = g_path_get_dirname(program);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
