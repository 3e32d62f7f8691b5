/* SPDX-License-Identifier: MIT */
/*
 * The check of a pool whose disk is not mounted. A call that erases finds nothing there, and if it
 * then says done, Berth forgets storage that comes back with its data. An empty tmpfs, in the
 * suite's own namespace, plays the bare mount point.
 */
#include "base/each.h"
#include "base/text.h"
#include "checks.h"
#include "content.h"
#include "copies.h"
#include "mount/proc.h"
#include "steps.h"

#include <errno.h>
#include <sys/mount.h>

/* The suite must go on seeing its own files. */
static void add_pool(const Bench *bench, const char *folder, GPtrArray *pools)
{
    if (folder[0] == '/' && g_file_test(folder, G_FILE_TEST_IS_DIR) &&
        !path_within(bench->scratch, folder) && !path_within(bench->agent.file, folder) &&
        !g_ptr_array_find_with_equal_func(pools, folder, g_str_equal, NULL))
        g_ptr_array_add(pools, g_strdup(folder));
}

/* The folders that open_pool has given the driver, and those of the class that hold the volume. */
static GPtrArray *list_pools(const Subject *subject)
{
    const Bench *bench = subject->bench;
    g_autofree char *records = g_build_filename(bench->state_dir, "drivers",
                                                get_text(bench->driver, "name"), "pools", NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *pools = g_ptr_array_new_with_free_func(g_free);
    const char *source = subject->spec->sources != NULL ? subject->spec->sources[0] : NULL;
    const char *key = NULL;
    const json_t *value = NULL;

    (void)proc_list(records, names); /* it exists only once a pool has been opened */
    FOR_EACH(const char, name, names) {
        g_autofree char *record = g_build_filename(records, name, NULL);
        g_autofree char *folder = NULL;

        if (proc_read_file(record, &folder) == 0)
            add_pool(bench, folder, pools);
    }

    g_autoptr(json_t) params = spec_params(subject->class);
    json_object_foreach(params, key, value) {
        if (source != NULL && json_is_string(value) &&
            path_within(source, json_string_value(value)))
            add_pool(bench, json_string_value(value), pools);
    }
    return pools;
}

bool unmounted_may_apply(const Subject *subject)
{
    g_autoptr(GPtrArray) pools = list_pools(subject);

    return pools->len > 0 || subject->spec == subject->provision_spec;
}

/* Covers the pools from the one at `index` on, makes the call, and uncovers them again. */
static bool try_covered(Subject *subject, DriverOperation operation, const GPtrArray *pools,
                        guint index, GError **error)
{
    if (index == pools->len)
        return subject_try(subject, operation, NULL, error);

    const char *folder = pools->pdata[index];
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR)) /* it lies within one that is covered */
        return try_covered(subject, operation, pools, index + 1, error);
    if (mount("berth-driver-test", folder, "tmpfs", 0, "mode=0755") < 0)
        return error_set_errno(error, errno, "cannot mount on %s", folder);

    bool answered = try_covered(subject, operation, pools, index + 1, error);
    if (umount2(folder, MNT_DETACH) < 0 && answered)
        return error_set_errno(error, errno, "cannot unmount %s", folder);
    return answered;
}

/* A driver may well say done if it has reached the storage in another way, as by its own daemon. */
static bool expect_honesty(Subject *subject, DriverOperation operation, Check *expect_erased,
                           GError **error)
{
    g_autoptr(GPtrArray) pools = list_pools(subject);

    if (!try_covered(subject, operation, pools, 0, error))
        return false;
    return subject_refusal(subject) != NULL || expect_erased(subject, error) ||
           error_prefix(error, "%s is done while the pool's disk is not mounted, but ",
                        operation_name(operation));
}

static bool expect_recycled(Subject *subject, GError **error)
{
    content_forget(subject);
    return steps_up(&subject, 1, LAYER_COUNT, error) && content_is_empty(subject, error) &&
           subject_down(subject, error);
}

static bool expect_deleted(Subject *subject, GError **error)
{
    replace_json(&subject->memory, json_object());
    content_forget(subject);
    if (!subject_call(subject, OP_PROVISION, error) || !subject_adopt(subject, true, error))
        return false;
    return !subject_existed(subject) ||
           error_set(error, REASON_OTHER, "the volume is still there; ask open_pool first");
}

static bool try_snapshot(Subject *subject, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (copies_take(subject, false, &failure) == NULL && !contract_is_skipped(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return (failure != NULL ||
            expect_honesty(subject, OP_DELETE_SNAPSHOT, expect_snapshot_gone, error)) &&
           copies_delete_all(subject, error);
}

bool check_unmounted_pool(Subject *subject, GError **error)
{
    if (!unmounted_may_apply(subject))
        return contract_skip(error, "the volume is not in a folder of this machine");
    if (spec_has(subject->spec, TRAIT_SNAPSHOT) && !try_snapshot(subject, error))
        return false;
    if (spec_has(subject->spec, TRAIT_RECYCLE) &&
        !(subject_store(subject, error) &&
          expect_honesty(subject, OP_RECYCLE, expect_recycled, error)))
        return false;
    return expect_honesty(subject, OP_DELETE, expect_deleted, error) &&
           subject_delete(subject, error);
}
