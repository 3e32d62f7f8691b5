/* SPDX-License-Identifier: MIT */
/* Staging: a volume's files appear once on the node, by its driver's mounter or by the core's. */
#include "exec/job.h"

#include "exec/encryption.h"
#include "exec/read-only.h"
#include "exec/reservation.h"
#include "model/selinux.h"
#include "mount/filesystem.h"
#include "mount/holders.h"
#include "mount/point.h"
#include "mount/selinux.h"
#include "mount/superblock.h"
#include "mount/table.h"
#include "plugin/helpers.h"

static bool refuse_foreign(const char *path, GError **error)
{
    return error_set(error, REASON_EXISTS,
                     "%s has a mount that Berth did not make; it is left alone", path);
}

/* btrfs gives its mounts device numbers of their own, so the mount's source is compared too. */
static bool is_mount_of(MountId mount, const Device *device)
{
    if (mount.device == device->number)
        return true;

    g_autoptr(GHashTable) table = mount_table_get(NULL);
    const MountEntry *entry = mount_table_find(table, mount.number);
    struct stat source;
    return entry != NULL && g_str_has_prefix(entry->source, "/dev/") &&
           stat(entry->source, &source) == 0 && source.st_rdev == device->number;
}

static bool record_existing(Step *step, const char *path, GError **error)
{
    if (path == NULL || path[0] != '/')
        return error_set(error, REASON_OTHER, "the %s driver gave no path", step->spec->served_by);

    struct statx found;
    int code = path_stat(path, &found);
    if (code != 0)
        return error_set_errno(error, code, "cannot reach %s", path);
    step->result.staged.path = g_strdup(path);
    step->result.staged.root = mount_id_of(&found);
    step->result.staged.existing = true;
    step->result.is_folder = S_ISDIR(found.stx_mode);
    return true;
}

/* Asks the kernel for the staged mount, since a mounter may report success without mounting. */
static bool record_mount(Step *step, GError **error)
{
    bool mounted = false;

    step->result.outcome = OUTCOME_UNCERTAIN;
    if (!point_inspect(step->staging, &mounted, &step->result.staged.root, error))
        return false;
    if (!mounted)
        return error_set(error, REASON_OTHER, "the %s driver said done, but mounted nothing at %s",
                         step->spec->served_by, step->staging);
    step->result.staged.path = g_strdup(step->staging);
    return true;
}

static bool stage_by_driver(Job *job, bool mounted, GError **error)
{
    Step *step = job->step;
    uint64_t flags = job->driver != NULL ? job->driver->table.flags : 0;
    uint32_t attributes = 0;

    if (mounted && step->before == STATE_NONE)
        return refuse_foreign(step->staging, error);
    if (!mounted && !refuse_if_reserved(step->spec, flags, error))
        return false;
    if (!job_call(job, OP_SET_UP, &attributes, error)) {
        point_remove(step->staging, 1);
        return false;
    }
    step->result.staged.read_only = (attributes & BERTH_MOUNTER_READ_ONLY) != 0;
    step->result.staged.managed = (attributes & BERTH_MOUNTER_MANAGED) != 0;
    if ((attributes & BERTH_MOUNTER_EXISTING_PATH) == 0)
        return record_mount(step, error);
    return record_existing(step, get_text(step->result.facts, BERTH_KEY_PATH), error);
}

/* lost+found stops databases from taking a new volume for empty. fsck makes it when it needs it. */
static bool prepare_root(const Step *step, bool fresh, GError **error)
{
    const Spec *spec = step->spec;
    g_auto(Fd) root = open(step->staging, O_DIRECTORY | O_CLOEXEC);

    if (root < 0)
        return error_set_errno(error, errno, "cannot open %s", step->staging);
    if (unlinkat(root, "lost+found", AT_REMOVEDIR) < 0 && fresh && errno != ENOENT &&
        errno != ENOTEMPTY)
        return error_set_errno(error, errno, "cannot remove lost+found");
    if (fresh &&
        (fchown(root, spec->root_uid, spec->root_gid) < 0 ||
         (spec->root_mode != ID_UNSET && fchmod(root, spec->root_mode) < 0) || fsync(root) < 0))
        return error_set_errno(error, errno, "cannot set the owner and mode of the root");
    return true;
}

static char *mount_options_of(const Spec *spec, Filesystem fs)
{
    g_autofree char *given = mount_options_with_context(spec);
    /* A clone of an XFS has its source's UUID, and may have been adopted since; see
     * mount/identity.h. */
    bool may_be_clone = fs == FS_XFS && spec_is_provisioned(spec);
    g_autofree char *options = g_strconcat(given, spec_is_read_only(spec) ? ",ro" : "",
                                           may_be_clone ? ",nouuid" : "", NULL);

    return g_strdup(options[0] == ',' ? options + 1 : options);
}

/* Adds the way out to an error that is set, and returns false. */
static bool advise_repair(const Spec *volume, GError **error)
{
    g_autoptr(GError) cause = g_steal_pointer(error);

    return error_set(error, error_reason(cause), "%s; to mend damage, run `berthctl fsck %s%s`",
                     cause->message, volume->name, spec_is_read_only(volume) ? "" : " --repair");
}

static bool mount_device(Job *job, const Device *device, const FilesystemType *type, bool *repaired,
                         GError **error)
{
    const Step *step = job->step;
    const Spec *spec = step->spec;
    bool read_only = spec_is_read_only(spec);
    g_autofree char *options = mount_options_of(spec, type->fs);
    bool damaged = false;

    /* A filesystem that a container still has mounted must not be checked, and needs no check. */
    if (!read_only && type->fs != FS_AUTO && step->history.state != FORMAT_MADE &&
        !device_is_claimed(device)) {
        if (!device_lock(device, error))
            return false;
        if (!filesystem_check(type->fs, device, &job->watch, repaired, error))
            return error_reason(*error) != REASON_UNSUPPORTED && advise_repair(spec, error);
    }
    if (!point_make(step->staging, error))
        return false;
    if (filesystem_mount_device(type, device, step->staging, options, &damaged, error))
        return true;
    point_remove(step->staging, 1);
    return damaged && advise_repair(spec, error);
}

/* Reads the size from the superblock: a restored filesystem may be smaller than its device. */
static bool measure_filesystem(Job *job, const Device *device, Filesystem fs, GError **error)
{
    Step *step = job->step;
    Superblock superblock;

    if (fs == FS_AUTO)
        return true;
    if (!superblock_read(device->fd, fs, &superblock, error))
        return false;
    step->result.fs_size = superblock.size + (job_storage_size(job, device) - device->size);
    step->result.fs_is_short = !filesystem_fills(superblock.size, device->size);
    return true;
}

static bool stage_device(Job *job, bool mounted, MountId top, GError **error)
{
    Step *step = job->step;
    bool read_only = spec_is_read_only(step->spec);
    bool fresh = step->history.state == FORMAT_MADE && !read_only;
    bool repaired = false;
    FilesystemType type;
    g_auto(Device) device = DEVICE_CLOSED;

    if (!job_open_device(job, &device, error))
        return false;
    /* Even a read-only mount writes to a device, to replay its journal. */
    if (read_only && !device.read_only)
        return error_set(error, REASON_UNSUPPORTED,
                         "the %s driver opened %s writable, so read-only cannot be enforced",
                         step->spec->served_by, device.path);
    step->result.size = job_storage_size(job, &device);
    if (step->spec->mode == MODE_BLOCK)
        return check_in_the_clear(step->spec, &step->history, error) &&
               record_existing(step, device.path, error);

    step->result.staged.managed = true;
    if (mounted && (step->before == STATE_NONE || !is_mount_of(top, &device)))
        return refuse_foreign(step->staging, error);
    if (!filesystem_find(step->spec->fs, &device, &type, error) ||
        (!mounted && !mount_device(job, &device, &type, &repaired, error)))
        return false;
    return record_mount(step, error) && measure_filesystem(job, &device, type.fs, error) &&
           (!(fresh || repaired) || prepare_root(step, fresh, error));
}

static bool check_can_label(const Spec *spec, GError **error)
{
    return spec->selinux_context == NULL || selinux_is_active() ||
           error_set(error, REASON_UNSUPPORTED,
                     "it has a selinux_context, but SELinux is off or has no policy, so it is not "
                     "mounted; turn SELinux on, or remove that key");
}

/* A volume that has not got its context is unstaged again, before any workload sees it. */
static bool check_labelled(Step *step, GError **error)
{
    const Staged *staged = &step->result.staged;

    if (step->spec->selinux_context == NULL)
        return true;
    if (staged->existing)
        error_set(error, REASON_UNSUPPORTED,
                  "selinux_context is an option of a filesystem's mount, but this is %s; remove "
                  "that key, or use a class that makes filesystems",
                  step->spec->mode == MODE_BLOCK ? "a device" : "a folder in another filesystem");
    else if (selinux_check_mount(staged->root.number, error))
        return true;
    step->result.outcome = OUTCOME_UNCERTAIN;
    step->result.must_close = true;
    return false;
}

/* Whether step_unstage would find nothing to do. The driver's call has given its part of that. */
static bool is_passive(const Job *job)
{
    const Step *step = job->step;

    return step->result.staged.passive && step->result.is_folder &&
           !spec_has(step->spec, TRAIT_ATTACHER) && job->driver->table.notify == NULL;
}

bool step_stage(Job *job, GError **error)
{
    bool mounted = false;
    MountId top = {0};

    if (!check_can_label(job->step->spec, error))
        return false;
    if (!point_is_absent(job->step->staging) &&
        !point_inspect(job->step->staging, &mounted, &top, error))
        return false;

    bool staged = spec_has(job->step->spec, TRAIT_MOUNTER) ? stage_by_driver(job, mounted, error)
                                                           : stage_device(job, mounted, top, error);
    if (!staged || !check_labelled(job->step, error) || !reserve_staged(job->step, error))
        return false;
    job->step->result.staged.passive = is_passive(job);
    job_notify(job, OP_NOTIFY_UP);
    return true;
}

/* Finds the staged mount, also after a crash during staging, when its id is not journalled. */
static Presence find_staged(Job *job, GError **error)
{
    Step *step = job->step;
    g_auto(Device) device = DEVICE_CLOSED;
    bool mounted = false;
    MountId top = {0};

    if (step->staged.existing)
        return PRESENCE_GONE;

    Presence known = step->staged.path != NULL
                         ? point_presence(step->staging, &step->staged.root, error)
                         : PRESENCE_GONE;
    if (known != PRESENCE_GONE)
        return known;
    if (!point_inspect(step->staging, &mounted, &top, error))
        return PRESENCE_UNKNOWN;
    if (!mounted)
        return PRESENCE_GONE;
    if (spec_has(step->spec, TRAIT_MOUNTER))
        return step->before == STATE_UNCERTAIN ? PRESENCE_THERE : PRESENCE_COVERED;
    return job_open_device(job, &device, NULL) && is_mount_of(top, &device) ? PRESENCE_THERE
                                                                            : PRESENCE_GONE;
}

/*
 * Refuses to unstage a reclaimable volume while a container has a copy of its mount. Once the
 * driver's mount is gone, such a copy can no longer be traced to the volume. Likewise if a helper
 * serves the mount, since the teardown stops it.
 */
static bool refuse_if_copied(const Job *job, GError **error)
{
    const Step *step = job->step;
    bool reclaimable = spec_is_provisioned(step->spec) || step->spec->reclaim == RECLAIM_RECYCLE;
    g_autofree char *holders =
        (reclaimable || helpers_serve_mount(job->state_dir, step->spec->name)) && !step->dead
            ? holders_of_copies(step->staged.root.number, &job->watch)
            : NULL;

    return holders == NULL ||
           error_set(error, REASON_IN_USE, "it is still in use, held by %s", holders);
}

bool step_unstage(Job *job, GError **error)
{
    Step *step = job->step;
    Presence presence = find_staged(job, error);
    bool mounted = false;
    MountId top = {0};

    if (presence == PRESENCE_UNKNOWN)
        return false;
    if (presence == PRESENCE_COVERED)
        return refuse_foreign(step->staging, error);
    if (!read_only_detach(job, error))
        return false;
    if (spec_has(step->spec, TRAIT_MOUNTER)) {
        if ((presence == PRESENCE_THERE && !refuse_if_copied(job, error)) ||
            !job_call(job, OP_TEAR_DOWN, NULL, error) ||
            (presence == PRESENCE_THERE && !point_inspect(step->staging, &mounted, &top, error)))
            return false;
        if (mounted)
            return error_set(error, REASON_OTHER,
                             "the %s driver said done, but %s is still mounted",
                             step->spec->served_by, step->staging);
    } else if (presence == PRESENCE_THERE && !point_unmount(step->staging, false, error)) {
        return false;
    }
    if (!step->staged.existing)
        point_remove(step->staging, 1);
    if (!spec_has(step->spec, TRAIT_ATTACHER))
        reservation_release(step->spec);
    job_notify(job, OP_NOTIFY_DOWN);
    return true;
}
