/* SPDX-License-Identifier: MIT */
/*
 * The steps that read or write all that a staged volume holds: its files, or in block mode its
 * device. One that fails leaves what it has written, and the planner has the volume emptied.
 */
#include "exec/job.h"

#include "base/text.h"
#include "base/units.h"
#include "exec/encryption.h"
#include "mount/archiver.h"
#include "mount/copy.h"
#include "mount/device.h"
#include "mount/fd.h"
#include "mount/holders.h"
#include "mount/sparse.h"
#include "mount/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

int staged_open(const Spec *spec, const Staged *staged, json_t *facts, int access, GError **error)
{
    g_auto(Device) device = DEVICE_CLOSED;
    struct statx found;

    if (spec->mode == MODE_BLOCK) {
        if (!device_open_known(facts, spec, &device, error))
            return -1;

        g_autofree char *link = fd_path(device.fd, NULL);
        int fd = open(link, access | O_CLOEXEC | (access == O_RDWR ? O_EXCL : 0));
        if (fd < 0)
            error_set_errno(error, errno, "cannot open %s", device.path);
        return fd;
    }
    g_auto(Fd) fd = open(staged->path, O_DIRECTORY | O_CLOEXEC);
    int code = fd < 0 ? errno : fd_stat(fd, "", &found);
    if (code != 0)
        error_set_errno(error, code, "cannot open the folder %s", staged->path);
    else if (!mount_id_same_root(mount_id_of(&found), staged->root))
        error_set(error, REASON_OTHER,
                  "%s has been unmounted or replaced; run `berthctl remount %s`", staged->path,
                  spec->name);
    else
        return fd_steal(&fd);
    return -1;
}

static int open_volume(Job *job, int access, GError **error)
{
    const Step *step = job->step;

    job_be_patient(job);
    return staged_open(step->spec, &step->staged, step->facts, access, error);
}

static char *find_holders(Job *job, const Spec *spec, const char *path)
{
    return spec->mode == MODE_BLOCK ? holders_of_device_lasting(path, &job->watch)
                                    : holders_of_folder(path, &job->watch);
}

/* A volume that is read itself, and not through a snapshot, must not change meanwhile. */
static bool check_still(Job *job, const Spec *spec, const char *path, GError **error)
{
    g_autofree char *holders =
        as_volume(spec)->temporary || job->step->live ? NULL : find_holders(job, spec, path);

    return holders == NULL ||
           error_set(
               error, REASON_IN_USE,
               "volume \"%s\" is in use by %s, and would change while it is copied; end that use%s",
               spec->name, holders, job->step->kind == STEP_EXPORT ? ", or add --live" : "");
}

/* Opens a volume whose contents may be removed: nothing else uses it, or lives within it. */
static int open_unused(Job *job, GError **error)
{
    const Step *step = job->step;
    const char *path = step->staged.path;
    bool is_block = step->spec->mode == MODE_BLOCK;

    if (step->tenant != NULL) {
        error_set(error, REASON_IN_USE, "%s, within it", step->tenant);
        return -1;
    }
    if (!is_block && step->staged.existing && !spec_is_provisioned(step->spec) &&
        !job_may_empty(job, path, error))
        return -1;

    g_autofree char *holders = find_holders(job, step->spec, path);
    if (holders != NULL) {
        error_set(error, REASON_IN_USE, "it is still in use, held by %s", holders);
        return -1;
    }
    return open_volume(job, O_RDWR, error);
}

/* Reads all of a device, and either zeroes what is not zero, or fails with EEXIST. Returns an
 * errno. */
static int sweep_device(int fd, bool erase, Watch *watch)
{
    g_autofree char *bytes = g_malloc(SPARSE_BUFFER_BYTES);
    struct stat status;
    int code = sparse_stat(fd, &status);

    watch->done = 0;
    watch->total = code == 0 ? (uint64_t)status.st_size : 0;
    for (off_t at = 0; code == 0 && at < status.st_size; at += SPARSE_BUFFER_BYTES) {
        size_t length = (size_t)MIN(status.st_size - at, SPARSE_BUFFER_BYTES);

        code = erase ? sparse_clear(fd, length, at) : sparse_read(fd, bytes, length, at);
        if (code == 0 && !erase && !sparse_is_zero(bytes, length))
            code = EEXIST;
        watch_advance(watch, length);
        if (code == 0 && watch_is_over(watch))
            code = ECANCELED;
    }
    return code == 0 && erase && fsync(fd) < 0 ? errno : code;
}

/* New storage may have leftovers that mean nothing, but any other device's bytes are someone's
 * data. */
static bool check_device_empty(Job *job, int fd, GError **error)
{
    const VolumeSpec *volume = as_volume(job->step->spec);
    g_auto(Device) device = DEVICE_CLOSED;
    Contents contents = {0};

    if (!job_open_device(job, &device, error) || !device_probe(&device, &contents, error))
        return false;

    bool is_blank =
        contents.type[0] == '\0' && contents.partition_table[0] == '\0' && contents.zero_ends;
    int code = is_blank ? 0 : EEXIST;
    if (is_blank && !volume->temporary && volume->from == NULL)
        code = sweep_device(fd, false, &job->watch);
    if (code == EEXIST)
        return error_set(error, REASON_EXISTS,
                         "it is not empty: not all of its bytes are zero; use a new claim");
    return code == 0 || error_set_errno(error, code, "cannot read %s", device.path);
}

static bool check_unlocked_empty(Job *job, GError **error)
{
    const VolumeSpec *volume = as_volume(job->step->spec);
    bool is_new = volume->temporary || volume->from != NULL;
    g_auto(Device) device = DEVICE_CLOSED;
    bool unwritten = false;

    return job_open_device(job, &device, error) &&
           job_check_unwritten(job, &device, is_new ? MIN(MIB, device.size) : device.size,
                               &unwritten, error) &&
           (unwritten || error_set(error, REASON_EXISTS,
                                   "it is not empty: it has been written to; use a new claim"));
}

bool step_check_empty(Job *job, GError **error)
{
    g_auto(Fd) fd = open_unused(job, error);
    bool empty = false;

    if (fd < 0)
        return false;
    if (job->step->spec->mode == MODE_BLOCK)
        return job->step->spec->encryption != NULL ? check_unlocked_empty(job, error)
                                                   : check_device_empty(job, fd, error);
    /* A copy that fails is undone by emptying the volume, so that has to be allowed. */
    if (!tree_may_empty(fd, error) || !tree_is_empty(fd, &empty, error))
        return false;
    return empty || error_set(error, REASON_EXISTS,
                              "it is not empty; remove its files first, or use a new claim");
}

bool step_empty(Job *job, GError **error)
{
    g_auto(Fd) fd = open_unused(job, error);

    if (fd < 0)
        return false;
    job->step->result.outcome = OUTCOME_UNCERTAIN;
    if (job->step->spec->mode != MODE_BLOCK)
        return tree_empty(fd, &job->watch, error);

    int code = sweep_device(fd, true, &job->watch);
    return code == 0 || error_set_errno(error, code, "cannot erase %s", job->step->staged.path);
}

/* The real path of the folder that a claim's `from` names, if it may be copied now. */
static char *find_still_folder(Job *job, GError **error)
{
    const char *folder = job->step->folder;
    g_autofree char *real = realpath(folder, NULL);
    const char *const own[] = {job->state_dir, job->run_dir, job->step->staged.path};

    if (real == NULL) {
        error_set_errno(error, errno, "cannot open the folder %s", folder);
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++) {
        if (path_within(real, own[i]) || path_within(own[i], real)) {
            error_set(
                error, REASON_DENIED,
                "%s overlaps %s, which Berth manages; name a claim, a volume or another folder",
                folder, own[i]);
            return NULL;
        }
    }

    g_autofree char *holders = holders_of_folder(real, &job->watch);
    if (holders == NULL)
        return g_steal_pointer(&real);
    error_set(error, REASON_IN_USE,
              "%s is in use by %s, and would change while it is copied; end that use", folder,
              holders);
    return NULL;
}

static int open_folder(Job *job, GError **error)
{
    g_autofree char *real = find_still_folder(job, error);
    int fd = real != NULL ? fd_open(AT_FDCWD, real, O_DIRECTORY, RESOLVE_NO_SYMLINKS) : -1;

    if (real != NULL && fd < 0)
        error_set_errno(error, errno, "cannot open the folder %s", job->step->folder);
    return fd;
}

static int open_source(Job *job, GError **error)
{
    const Step *step = job->step;
    const StepSource *source = step->sources != NULL ? step->sources->pdata[0] : NULL;
    Mode mode = source != NULL ? source->spec->mode : MODE_FILESYSTEM;

    if (mode != step->spec->mode) {
        error_set(error, REASON_INVALID, "its mode is \"%s\", but its source's is \"%s\"",
                  mode_names[step->spec->mode], mode_names[mode]);
        return -1;
    }
    if (source != NULL && !check_still(job, source->spec, source->staged.path, error))
        return -1;
    return source != NULL
               ? staged_open(source->spec, &source->staged, source->facts, O_RDONLY, error)
               : open_folder(job, error);
}

bool step_copy(Job *job, GError **error)
{
    g_auto(Fd) target = open_volume(job, O_RDWR, error);
    g_auto(Fd) source = target >= 0 ? open_source(job, error) : -1;
    const CopyOptions options = {0};
    CopyEstimate estimate;

    if (source < 0 || !copy_estimate(source, -1, &estimate, &job->watch, error))
        return false;
    job->watch.total = estimate.bytes;
    job->step->result.outcome = OUTCOME_UNCERTAIN;
    if (!(job->step->spec->mode == MODE_BLOCK ? copy_file : copy_tree)(source, target, &options,
                                                                       &job->watch, error))
        return false;

    /* Look again, and in a new scan: what has begun to use the source may have written to it. */
    const StepSource *read = job->step->sources != NULL ? job->step->sources->pdata[0] : NULL;
    fd_clear(&source);
    job->watch.queued = job->watch.started = g_get_monotonic_time();
    if (read != NULL)
        return check_still(job, read->spec, read->staged.path, error);

    g_autofree char *folder = find_still_folder(job, error);
    return folder != NULL;
}

bool step_import(Job *job, GError **error)
{
    g_auto(Fd) volume = open_volume(job, O_RDWR, error);

    if (volume < 0)
        return false;
    job->step->result.outcome = OUTCOME_UNCERTAIN;
    /* An import skips the archive's holes, where an encrypted device would show noise. */
    int code = job->step->spec->mode == MODE_BLOCK && job->step->spec->encryption != NULL
                   ? sweep_device(volume, true, &job->watch)
                   : 0;
    if (code != 0)
        return error_set_errno(error, code, "cannot erase %s", job->step->staged.path);
    job->watch.done = job->watch.total = 0;
    return archiver_import(volume, job->step->fd, &job->watch, error);
}

bool step_export(Job *job, GError **error)
{
    if (!check_still(job, job->step->spec, job->step->staged.path, error))
        return false;

    g_auto(Fd) volume = open_volume(job, O_RDONLY, error);

    return volume >= 0 && archiver_export(volume, job->step->fd, &job->watch, error);
}
