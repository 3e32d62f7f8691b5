/* SPDX-License-Identifier: MIT */
/* The steps that bind a staged volume at its mount targets, and check those mounts. */
#include "exec/job.h"

#include "base/each.h"
#include "exec/read-only.h"
#include "exec/reservation.h"
#include "model/options.h"
#include "mount/bind.h"
#include "mount/holders.h"
#include "mount/table.h"
#include "mount/tree.h"

/* Opens what was staged; -1 if something else is at its path now. */
static int examine_staged(const Staged *staged, struct statx *found)
{
    g_auto(Fd) fd = staged->path != NULL ? open(staged->path, O_PATH | O_CLOEXEC) : -1;

    if (fd < 0 || fd_stat(fd, "", found) != 0 ||
        !mount_id_same_root(mount_id_of(found), staged->root))
        return -1;
    return fd_steal(&fd);
}

static int open_staged(const Staged *staged)
{
    return examine_staged(staged, &(struct statx){0});
}

static bool report_lost(Step *step, GError **error)
{
    step->result.source_lost = true;
    return error_set(error, REASON_OTHER, "%s is no longer what it was", step->staged.path);
}

static bool is_writable(const Step *step)
{
    return !step->staged.read_only && !spec_is_read_only(step->spec);
}

static bool apply_group(Job *job, int root, GError **error)
{
    const Step *step = job->step;
    const MountTarget *mount_target = step->target;

    if (mount_target->fs_group == ID_UNSET || mount_target->read_only || !step->staged.managed ||
        !is_writable(step))
        return true;
    return tree_regroup(root, mount_target->fs_group, mount_target->fs_group_policy == GROUP_ALWAYS,
                        &job->watch, error);
}

bool step_regroup(Job *job, GError **error)
{
    g_auto(Fd) root = open_staged(&job->step->staged);

    return root < 0 ? report_lost(job->step, error) : apply_group(job, root, error);
}

/* The node of a read-only loop device is not journalled before the mount is made, but is labelled.
 */
static Presence find_loop_mount(Step *step, GError **error)
{
    const char *path = step->target->path;
    g_auto(Loop) loop = LOOP_CLOSED;
    struct statx found;
    int code = read_only_open(step, path, &loop);

    if (code == ENXIO)
        return PRESENCE_GONE;
    if (code == 0)
        code = fd_stat(loop.fd, "", &found);
    if (code != 0) {
        error_set_errno(error, code, "cannot examine %s", path);
        return PRESENCE_UNKNOWN;
    }
    step->mount_id = mount_id_of(&found);
    step->mount_id.number = 0;
    return point_presence(path, &step->mount_id, error);
}

/*
 * Whether the mount of an earlier try is at the target. A sub-path's root is not journalled before
 * the mount is made, so it is looked up in the staged volume.
 */
static Presence find_existing_mount(Step *step, GError **error)
{
    const MountTarget *mount_target = step->target;

    if (step->before == STATE_NONE)
        return PRESENCE_GONE;

    Presence presence = mount_id_known(step->mount_id)
                            ? point_presence(mount_target->path, &step->mount_id, error)
                            : PRESENCE_GONE;
    if (presence == PRESENCE_GONE && read_only_needs_loop(step, mount_target))
        return find_loop_mount(step, error);

    g_auto(Fd) root = presence == PRESENCE_GONE ? open_staged(&step->staged) : -1;
    g_auto(Fd) beneath = root >= 0 && mount_target->sub_path != NULL
                             ? bind_open_beneath(root, mount_target->sub_path, false, NULL)
                             : -1;
    struct statx found;
    if (fd_stat(mount_target->sub_path != NULL ? beneath : root, "", &found) != 0)
        return presence;
    step->mount_id = mount_id_of(&found);
    step->mount_id.number = 0;
    return point_presence(mount_target->path, &step->mount_id, error);
}

static bool report_covered(const Step *step, GError **error)
{
    return error_set(error, REASON_IN_USE,
                     "%s is covered by a mount that Berth did not make; both are left alone",
                     step->target->path);
}

static bool must_be_read_only(const Step *step, const MountTarget *mount_target)
{
    return mount_target->read_only || !is_writable(step);
}

/*
 * A mount moves with a renamed parent folder. Unmount it there, or whoever removes that folder
 * would remove the volume's files.
 */
static bool unmount_if_moved(const Step *step, MountId id, bool *moved, GError **error)
{
    g_autofree char *path = point_find_moved(step->target->path, id);

    *moved = path != NULL;
    if (path == NULL)
        return true;
    if (!point_unmount(path, false, error))
        return error_prefix(error, "a folder above %s was renamed: ", step->target->path);
    point_remove(path, MIN(step->made, 1));
    return true;
}

/* Retries the step as a new mount, so that the planner orders it among nested mounts again. */
static bool start_over(Step *step, const char *why, GError **error)
{
    step->before = STATE_NONE;
    step->result.outcome = OUTCOME_TRY_AGAIN;
    return error_set(error, REASON_OTHER, "%s %s; it is being mounted again", step->target->path,
                     why);
}

static bool adopt_existing_mount(Job *job, GError **error)
{
    Step *step = job->step;
    const MountTarget *mount_target = step->target;

    if (mount_target->sub_path != NULL && point_is_deleted(mount_target->path))
        return point_unmount(mount_target->path, false, error) &&
               start_over(step, "showed a sub_path that was removed", error);
    if (read_only_is_lost(step, mount_target))
        return point_unmount(mount_target->path, false, error) &&
               start_over(step, "had lost its read-only device", error);
    step->result.mount_id = step->mount_id;
    step->result.point = point_secure_beneath(mount_target->path, step->made > 0);
    return (!must_be_read_only(step, mount_target) ||
            bind_make_read_only(mount_target->path, error)) &&
           (mount_target->fs_group == ID_UNSET || step_regroup(job, error));
}

/* The volume's options, and then the mount's own, which prevail. */
static char **options_of(const Step *step)
{
    g_autofree char *shared = options_join(step->spec->mount_options);
    g_autofree char *all = g_strjoin(",", shared, step->target->options, NULL);

    return g_strsplit(all, ",", -1);
}

/* Binds the staged `root`, or the sub-path in it, at `point`. `found` is the statx of `root`. */
static bool bind_new(Job *job, int root, struct statx found, const Point *point, GError **error)
{
    Step *step = job->step;
    const MountTarget *mount_target = step->target;
    g_auto(Fd) beneath =
        mount_target->sub_path != NULL
            ? bind_open_beneath(root, mount_target->sub_path, is_writable(step), error)
            : -1;
    int source = mount_target->sub_path != NULL ? beneath : root;
    int code = beneath >= 0 ? fd_stat(beneath, "", &found) : 0;

    if (source < 0)
        return false;
    if (code != 0)
        return error_set_errno(error, code, "cannot reach %s", step->staged.path);

    if (!point_ensure(point, S_ISDIR(found.stx_mode), error))
        return false;

    g_auto(GStrv) options = options_of(step);
    step->result.point = point_secure(point, step->made > 0);
    if (!bind_mount(source, point, must_be_read_only(step, mount_target), options,
                    mount_target->idmap, error))
        return false;
    step->result.outcome = OUTCOME_UNCERTAIN;
    return point_identify(point, &step->result.mount_id, error);
}

/* A loop device that a failure leaves is found by the next try, or else by the unstage step. */
static bool bind_loop(Job *job, struct statx device, const Point *point, GError **error)
{
    g_auto(Loop) loop = LOOP_CLOSED;

    return read_only_attach(job, &loop, error) && bind_new(job, loop.fd, device, point, error);
}

/*
 * Resolving a sub-path in a dead network mount would hang, so ask the driver about its health
 * first.
 */
static bool check_reachable(Job *job, GError **error)
{
    const Step *step = job->step;

    if (step->target->sub_path == NULL || !spec_has(step->spec, TRAIT_NETWORK))
        return true;
    if (!job_call(job, OP_MEASURE, NULL, error)) {
        job->step->result.outcome = OUTCOME_TRY_AGAIN;
        return false;
    }
    return step->result.health != HEALTH_UNREACHABLE ||
           error_set(error, REASON_OTHER, "%s", step->result.health_message);
}

bool step_publish(Job *job, GError **error)
{
    Step *step = job->step;
    const char *target = step->target->path;
    bool moved = false;

    if (!unmount_if_moved(step, step->mount_id, &moved, error))
        return false;
    if (moved)
        return start_over(step, "was moved away with a folder above it", error);

    Presence earlier = find_existing_mount(step, error);
    g_auto(Point) point = POINT_AT(target);

    if (earlier == PRESENCE_UNKNOWN)
        return false;
    if (earlier == PRESENCE_COVERED)
        return report_covered(step, error);
    if (earlier == PRESENCE_THERE)
        return adopt_existing_mount(job, error);
    /* Only folders that the journal knows of are made, so that a crash leaks none. */
    if (!point_prepare(&point, step->made, &step->result.missing_folders, error)) {
        if (step->result.missing_folders > 0)
            step->result.outcome = OUTCOME_TRY_AGAIN;
        return false;
    }
    if (point.mounted)
        return error_set(error, REASON_EXISTS,
                         "%s already has a mount that Berth did not make; unmount it, choose "
                         "another path, or take it over with `berthctl adopt`",
                         target);

    struct statx found;
    g_auto(Fd) root = examine_staged(&step->staged, &found);
    if (root < 0)
        return report_lost(step, error);
    if (read_only_needs_loop(step, step->target))
        return bind_loop(job, found, &point, error);
    return check_reachable(job, error) && apply_group(job, root, error) &&
           bind_new(job, root, found, &point, error);
}

bool step_unpublish(Job *job, GError **error)
{
    Step *step = job->step;
    const char *target = step->target->path;
    MountId known = step->mount_id;

    if (step->before != STATE_NONE && mount_id_known(known) &&
        point_take_down(target, known, step->made))
        return true;

    Presence presence = find_existing_mount(step, error);
    bool moved = false;

    if (presence == PRESENCE_UNKNOWN)
        return false;
    if (presence == PRESENCE_COVERED)
        return report_covered(step, error);
    if (presence == PRESENCE_GONE && !unmount_if_moved(step, known, &moved, error))
        return false;
    if (presence == PRESENCE_THERE &&
        !point_unmount(target, step->dead && spec_has(step->spec, TRAIT_NETWORK), error))
        return false;
    point_remove(target, step->made);
    return true;
}

/* Drops the caller's reference to `table`, which may be NULL. */
static bool is_listed_writable(GHashTable *table, MountId id)
{
    const MountEntry *entry = mount_table_find(table, id.number);
    bool writable = entry != NULL && !entry->read_only;

    g_clear_pointer(&table, g_hash_table_unref);
    return writable;
}

/*
 * Whether a read-only mount was remounted writable. This uses the mount table, since statfs can
 * hang on a server, and gets a current table only if the cached one says yes.
 */
static bool is_made_writable(const Step *step, const MountCheck *check)
{
    return must_be_read_only(step, check->target) &&
           is_listed_writable(mount_table_last(), check->id) &&
           is_listed_writable(mount_table_get(NULL), check->id);
}

static Presence check_mount(const Step *step, MountCheck *check)
{
    const MountTarget *mount_target = check->target;
    Presence presence = point_presence(mount_target->path, &check->id, NULL);
    g_autofree char *moved_to =
        presence == PRESENCE_GONE ? point_find_moved(mount_target->path, check->id) : NULL;

    if (presence != PRESENCE_THERE)
        return moved_to != NULL ? PRESENCE_ALTERED : presence;
    return is_made_writable(step, check) || read_only_is_lost(step, mount_target) ||
                   (mount_target->sub_path != NULL && point_is_deleted(mount_target->path))
               ? PRESENCE_ALTERED
               : PRESENCE_THERE;
}

/* A mount point that hides files is checked each time, so the warning ends when they go. */
void job_secure_points(Job *job)
{
    FOR_EACH(MountCheck, check, job->step->checks) {
        PointContents found = check->point != POINT_EMPTY
                                  ? point_secure_beneath(check->target->path, check->made)
                                  : POINT_UNKNOWN;

        if (found != POINT_UNKNOWN)
            check->point = found;
    }
}

/* Never fails: a mount that cannot be examined keeps its journalled state. */
bool step_verify(Job *job, GError **error G_GNUC_UNUSED)
{
    Step *step = job->step;

    step->result.mount_id = step->staged.root;
    if (step->before != STATE_DONE) {
        step->result.presence = PRESENCE_UNKNOWN;
    } else if (step->staged.existing) {
        struct statx found;
        bool same = path_stat(step->staged.path, &found) == 0 &&
                    mount_id_same_root(mount_id_of(&found), step->staged.root);

        step->result.presence = same ? PRESENCE_THERE : PRESENCE_GONE;
        step->result.is_folder = same && S_ISDIR(found.stx_mode);
    } else {
        step->result.presence = point_presence(step->staged.path, &step->result.mount_id, NULL);
    }
    FOR_EACH(MountCheck, check, step->checks)
        check->presence = check_mount(step, check);
    if (step->result.presence == PRESENCE_THERE) {
        reservation_adopt_staged(step);
        job_notify(job, OP_NOTIFY_UP);
    }
    return true;
}

bool step_check_idle(Job *job, GError **error)
{
    const Step *step = job->step;
    const char *device =
        get_text(step->facts, step->spec->encryption != NULL ? KEY_UNLOCKED : BERTH_KEY_DEVICE);
    g_autoptr(GPtrArray) targets = g_ptr_array_new();

    FOR_EACH(const MountCheck, check, step->checks) {
        g_autofree char *users = check->id.number != 0 ? users_of_mount(check->id.number) : NULL;

        if (users != NULL)
            return error_set(error, REASON_IN_USE, "%s is busy, held by %s", check->target->path,
                             users);
        g_ptr_array_add(targets, check->target->path);
    }
    g_ptr_array_add(targets, step->staging);
    g_ptr_array_add(targets, NULL);

    g_autofree char *holders =
        device != NULL && step->staged.path != NULL
            ? holders_of_device(device, (const char *const *)targets->pdata, &job->watch)
            : NULL;
    return holders == NULL || error_set(error, REASON_IN_USE, "it is busy, held by %s", holders);
}
