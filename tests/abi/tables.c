/* SPDX-License-Identifier: MIT */
/* The real loader and caller, with drivers that were built on other headers than theirs. */
#include "plugin/call.h"
#include "plugin/host.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static char *folder;
static unsigned reconciled;

static Driver *load(const char *name)
{
    g_autofree char *file = g_strdup_printf("%s/%s.so", folder, name);
    g_autoptr(GError) error = NULL;
    Driver *driver = driver_load(file, &error);

    assert_string_equal(error != NULL ? error->message : driver->table.name, name);
    return driver;
}

/* Only the results of what it returns are valid. */
static Call perform(Driver *driver, DriverOperation operation)
{
    g_autoptr(json_t) facts = json_pack("{ss}", "fact", "known");
    const Spec volume = {.kind = KIND_VOLUME, .name = "disk", .type = "kind", .size = 4096};
    Watch watch = {.deadline = G_MAXINT64};
    Call call = {.operation = operation,
                 .driver = driver,
                 .spec = &volume,
                 .facts = facts,
                 .snapshot.id = "one",
                 .node = "n1",
                 .target = "/target",
                 .watch = &watch};

    bool done = call_run_here(&call);
    assert_int_equal(done, call.error == NULL);
    call.spec = NULL;
    call.watch = NULL;
    return call;
}

static void frozen_driver_gets_each_operation_and_its_arguments(void **state)
{
    static const struct {
        DriverOperation operation;
        const char *callback;
    } all[] = {
        {OP_PROVISION, "provision"},  {OP_ATTACH, "attach"},       {OP_OPEN, "open_device"},
        {OP_SET_UP, "set_up"},        {OP_EXPAND, "expand"},       {OP_REFRESH, "refresh_device"},
        {OP_MEASURE, "check_health"}, {OP_TEAR_DOWN, "tear_down"}, {OP_CLOSE, "close_device"},
        {OP_DETACH, "detach"},        {OP_RECYCLE, "recycle"},     {OP_DELETE, "delete_volume"},
    };
    g_autoptr(Driver) driver = load("frozen");

    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        g_auto(Call) call = perform(driver, all[i].operation);

        assert_int_equal(call.outcome, OUTCOME_DONE);
        assert_string_equal(get_text(call.results, "called"), all[i].callback);
        assert_string_equal(get_text(call.results, "seen"),
                            "disk kind 4096 green known 2000 n1 /target");
    }
}

static void frozen_driver_is_understood(void **state)
{
    g_autoptr(Driver) driver = load("frozen");
    g_auto(Call) refused = perform(driver, OP_CAN_SUPPORT);
    g_auto(Call) measured = perform(driver, OP_MEASURE);
    const Usage *usage = &measured.usage;
    const uint64_t figures[] = {usage->capacity, usage->used, usage->available, usage->inodes,
                                usage->inodes_used};

    (void)state;
    assert_int_equal(refused.outcome, OUTCOME_FAILED);
    assert_int_equal(error_reason(refused.error), REASON_INVALID);
    assert_string_equal(refused.error->message, "no disk");
    assert_int_equal(measured.health, HEALTH_DEGRADED);
    assert_string_equal(measured.health_message, "disk is old");
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        assert_int_equal(figures[i], i + 1);
}

static void frozen_driver_has_no_snapshots(void **state)
{
    static const DriverOperation added[] = {OP_ESTIMATE_SNAPSHOT, OP_CREATE_SNAPSHOT,
                                            OP_DELETE_SNAPSHOT,   OP_CLONE_SNAPSHOT,
                                            OP_ROLL_BACK,         OP_SET_ALIAS};
    g_autoptr(Driver) driver = load("frozen");

    (void)state;
    assert_int_equal(
        driver->traits & (TRAIT_SNAPSHOT | TRAIT_CLONE | TRAIT_ROLL_BACK | TRAIT_ALIAS), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(added); i++) {
        g_auto(Call) call = perform(driver, added[i]);

        assert_int_equal(call.outcome, OUTCOME_FAILED);
        assert_int_equal(error_reason(call.error), REASON_UNSUPPORTED);
    }
}

static void every_operation_has_a_row(void **state)
{
    (void)state;
    for (DriverOperation operation = 0; operation < DRIVER_OPERATION_COUNT; operation++)
        assert_non_null(driver_operation(operation)->name);
}

static void check_resized(const char *name)
{
    g_autoptr(Driver) driver = load(name);
    g_auto(Call) attached = perform(driver, OP_ATTACH);
    g_auto(Call) up = perform(driver, OP_SET_UP);
    g_auto(Call) down = perform(driver, OP_TEAR_DOWN);
    g_auto(Call) detached = perform(driver, OP_DETACH);
    g_auto(Call) provisioned = perform(driver, OP_PROVISION);
    const GPtrArray *params = driver->params[PARAMS_VOLUME].declared;

    assert_int_equal(driver->traits, TRAIT_MOUNTER | TRAIT_ATTACHER);
    assert_int_equal(params->len, 2);
    assert_null(((const struct berth_param *)params->pdata[0])->help);
    assert_string_equal(get_text(attached.results, "node"), "n1");
    assert_string_equal(get_text(up.results, "first"), "one");
    assert_int_equal(get_number(up.results, "second"), 2048);
    assert_int_equal(down.outcome, OUTCOME_DONE);
    assert_int_equal(detached.outcome, OUTCOME_DONE);
    assert_int_equal(error_reason(provisioned.error), REASON_UNSUPPORTED);
}

static void shorter_tables_end_at_their_size(void **state)
{
    (void)state;
    check_resized("shorter");
}

static void longer_tables_have_their_additions_ignored(void **state)
{
    (void)state;
    check_resized("longer");
}

static void count_reconcile(const char *volume)
{
    assert_string_equal(volume, "disk");
    reconciled++;
}

/* Hands the frozen driver a host's table of that size; gives the reason that volume_id failed. */
static Reason try_host_of_size(size_t size)
{
    static struct berth_host hosts[2]; /* the second is room to be longer in */
    g_autoptr(Driver) driver = load("frozen");
    void *library = dlopen(driver->file, RTLD_NOW | RTLD_NOLOAD);

    assert_non_null(library);
    berth_driver_entry entry = (berth_driver_entry)dlsym(library, "berth_driver_v1");
    hosts[0] = host_table;
    hosts[0].size = (uint32_t)size;
    hosts[0].reconcile = count_reconcile;
    reconciled = 0;
    assert_non_null(entry(hosts));

    g_auto(Call) call = perform(driver, OP_VOLUME_ID);
    assert_int_equal(dlclose(library), 0);
    return error_reason(call.error);
}

static void driver_sees_what_a_shorter_host_lacks(void **state)
{
    (void)state;
    assert_int_equal(try_host_of_size(offsetof(struct berth_host, reconcile)), REASON_UNSUPPORTED);
    assert_int_equal(reconciled, 0);
}

static void driver_works_with_an_equal_or_longer_host(void **state)
{
    (void)state;
    for (size_t times = 1; times <= 2; times++) {
        assert_int_equal(try_host_of_size(times * sizeof host_table), error_reason(NULL));
        assert_int_equal(reconciled, 1);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frozen_driver_gets_each_operation_and_its_arguments),
        cmocka_unit_test(frozen_driver_is_understood),
        cmocka_unit_test(frozen_driver_has_no_snapshots),
        cmocka_unit_test(every_operation_has_a_row),
        cmocka_unit_test(shorter_tables_end_at_their_size),
        cmocka_unit_test(longer_tables_have_their_additions_ignored),
        cmocka_unit_test(driver_sees_what_a_shorter_host_lacks),
        cmocka_unit_test(driver_works_with_an_equal_or_longer_host),
    };

    (void)argc;
    folder = g_path_get_dirname(argv[0]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
