/* SPDX-License-Identifier: MIT */
/* A driver's records, locks and pools. They are files, so an isolated driver reaches them too. */
#include "plugin/services.h"

#include "base/each.h"
#include "mount/fd.h"
#include "mount/proc.h"
#include "plugin/host.h"

#include <sys/file.h>

#define POOL_MARK ".berth-pool"

enum { LOCK_PAUSE_US = 2000 };

static bool make_folder(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);

    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    if (!make_folder(parent, error))
        return false;
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return error_set_errno(error, errno, "cannot make %s", path);
    return sync_folder(parent, error);
}

static char *name_file(const Call *call, const char *kind, const char *key, GError **error)
{
    if (call->state_dir == NULL) {
        error_set(error, REASON_UNSUPPORTED, "the driver did I/O in a call that may do none");
        return NULL;
    }

    g_autofree char *folder =
        g_build_filename(call->state_dir, "drivers", call->driver->table.name, kind, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    g_autofree char *name =
        g_strcanon(g_strndup(key, 64), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-", '_');
    return g_strdup_printf("%s/%s.%.32s", folder, name, digest);
}

char *driver_file(const Call *call, const char *kind, const char *key, GError **error)
{
    g_autofree char *file = name_file(call, kind, key, error);
    g_autofree char *folder = file != NULL ? g_path_get_dirname(file) : NULL;

    return file != NULL && make_folder(folder, error) ? g_steal_pointer(&file) : NULL;
}

berth_status service_read_record(Call *call, const char *key, const char **text)
{
    GError *error = NULL;
    g_autofree char *file = driver_file(call, "records", key, &error);
    char *contents = NULL;

    if (file == NULL || (!g_file_get_contents(file, &contents, NULL, &error) &&
                         !g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT)))
        return call_fail(call, BERTH_TRY_AGAIN, error);
    g_clear_error(&error);
    *text = call_keep(call, contents);
    return BERTH_DONE;
}

/* A write that was killed leaves a draft, whose name starts with the file's. That goes too. */
static bool remove_durably(const char *file, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(file);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    int code = proc_list(folder, names);

    if (code != 0)
        return error_set_errno(error, code, "cannot list %s", folder);
    FOR_EACH(const char, name, names) {
        g_autofree char *path = g_str_has_prefix(name, strrchr(file, '/') + 1)
                                    ? g_build_filename(folder, name, NULL)
                                    : NULL;

        if (path != NULL && unlink(path) < 0 && errno != ENOENT)
            return error_set_errno(error, errno, "cannot remove %s", path);
    }
    return sync_folder(folder, error);
}

berth_status service_write_record(Call *call, const char *key, const char *text)
{
    GError *error = NULL;
    g_autofree char *file = driver_file(call, "records", key, &error);

    if (file != NULL &&
        (text != NULL ? write_durably(file, text, &error) : remove_durably(file, &error)))
        return BERTH_DONE;
    return call_fail(call, BERTH_UNCERTAIN, error);
}

berth_status service_lock(Call *call, const char *name)
{
    GError *error = NULL;
    g_autofree char *file = driver_file(call, "locks", name, &error);

    if (file == NULL)
        return call_fail(call, BERTH_TRY_AGAIN, error);

    g_auto(Fd) fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    while (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (fd < 0 || errno != EWOULDBLOCK || host_table.cancelled(call)) {
            error_set_errno(&error, errno, "cannot take the lock \"%s\"", name);
            return call_fail(call, BERTH_TRY_AGAIN, error);
        }
        g_usleep(LOCK_PAUSE_US);
    }
    g_array_append_vals(call->fds, &(Fd){fd_steal(&fd)}, 1);
    return BERTH_DONE;
}

/*
 * Detects a pool whose disk is not mounted. The pool holds a mark file, and the state folder a
 * record that it was made. A bare mount point has no mark, although the record exists.
 */
static bool check_mark(const Call *call, const char *pool, bool own, GError **error)
{
    bool only_looks = driver_operation(call->operation)->only_looks;
    g_autofree char *record = (only_looks ? name_file : driver_file)(call, "pools", pool, error);
    g_autofree char *mark = g_build_filename(pool, POOL_MARK, NULL);

    if (record == NULL)
        return false;

    bool known = access(record, F_OK) == 0;
    bool marked = access(mark, F_OK) == 0;
    if (own && !known && only_looks)
        return true;
    if (own && !known && !make_folder(pool, error))
        return false;
    if (!g_file_test(pool, G_FILE_TEST_IS_DIR))
        return error_set(error, REASON_NOT_FOUND, "the pool %s does not exist%s", pool,
                         known ? " any more; is its disk mounted?" : "; make that folder");
    if (known && !marked)
        return error_set(error, REASON_NOT_FOUND,
                         "the pool %s has lost its mark; is its disk mounted? If it is meant to "
                         "be a new one, create %s",
                         pool, mark);
    if (only_looks)
        return true;
    if (!marked && !write_durably(mark, "Berth keeps volumes here. Keep this file.\n", error))
        return false;
    return known || write_durably(record, pool, error);
}

berth_status service_open_pool(Call *call, const char *pool, int32_t *fd, const char **path)
{
    const char *folder =
        call_keep(call, pool != NULL ? g_strdup(pool)
                                     : g_build_filename(call->state_dir, "pools",
                                                        call->driver->table.name, NULL));
    GError *error = NULL;

    if (!check_mark(call, folder, pool == NULL, &error))
        return call_fail(call, BERTH_FAILED, error);

    int opened = open(folder, O_DIRECTORY | O_CLOEXEC);
    /* The driver's own pool will be made in the state folder, and so have that folder's space. */
    if (opened < 0 && errno == ENOENT && pool == NULL &&
        driver_operation(call->operation)->only_looks)
        opened = open(call->state_dir, O_DIRECTORY | O_CLOEXEC);
    if (opened < 0)
        return call_fail_errno(call, errno, "cannot open the pool %s", folder);
    g_array_append_val(call->fds, opened);
    *fd = opened;
    *path = folder;
    return BERTH_DONE;
}
