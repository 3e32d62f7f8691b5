/* SPDX-License-Identifier: MIT */
/* The steps on an encrypted volume's header and mapping, between its storage and its filesystem. */
#include "exec/encryption.h"

#include "base/units.h"
#include "exec/reservation.h"
#include "model/encryption.h"
#include "model/feasible.h"
#include "mount/luks.h"
#include "mount/mapper.h"
#include "mount/sparse.h"

#include <fcntl.h>
#include <unistd.h>

enum { SECTOR_BYTES = 512 };

/* Two daemons on one machine may have volumes of one name, and a name may be too long. */
static char *mapping_name(const Job *job)
{
    const char *volume = job->step->spec->name;
    g_autofree char *whole = g_strconcat(job->state_dir, "/", volume, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);

    return g_strdup_printf("berth-%.64s-%.12s", volume, digest);
}

static LuksCall call_for(const Job *job, LuksVerb verb, const Device *storage, const char *label)
{
    const Spec *spec = job->step->spec;

    return (LuksCall){.verb = verb,
                      .device = storage,
                      .label = label,
                      .key_file = key_file_of(spec),
                      .old_key_file = as_volume(spec)->old_key_file};
}

/* If an earlier berth-crypt still holds the lock, the volume stays open for a retry. */
static bool lock_storage(Job *job, Device *storage, GError **error)
{
    if (!job_open_storage(job, storage, error))
        return false;
    if (device_lock(storage, error))
        return true;
    job->step->result.outcome = OUTCOME_TRY_AGAIN;
    return false;
}

static bool probe_and_judge(Job *job, const Device *storage, GError **error)
{
    Step *step = job->step;
    StepResult *result = &step->result;

    if (!device_probe(storage, &result->contents, error))
        return false;
    result->verdict = header_judge(step->spec, &step->history, &result->contents,
                                   get_text(step->facts, BERTH_KEY_IDENTITY), error);
    return result->verdict != VERDICT_NONE;
}

bool step_probe_header(Job *job, GError **error)
{
    g_auto(Device) storage = DEVICE_CLOSED;

    return lock_storage(job, &storage, error) && probe_and_judge(job, &storage, error);
}

bool check_room_for_header(const Spec *spec, uint64_t size, GError **error)
{
    uint64_t least =
        LUKS_HEADER_BYTES + (spec_uses_core_mounter(spec) ? filesystem_least_size(spec->fs) : MIB);
    g_autofree char *needed = size_format(least);
    g_autofree char *given = size_format(size);

    return size >= least ||
           error_set(error, REASON_INVALID,
                     "with its LUKS header it needs at least %s, but the volume has %s", needed,
                     given);
}

/* Checks again that the device is blank, now under the lock and right before the first write. */
static bool check_still_blank(Job *job, const Device *storage, GError **error)
{
    if (!probe_and_judge(job, storage, error))
        return false;
    if (job->step->result.verdict != VERDICT_ENCRYPT)
        return error_set(error, REASON_EXISTS, "a LUKS header has just appeared on the device");
    return refuse_if_declared_raw(job->step, storage, error);
}

bool step_encrypt(Job *job, GError **error)
{
    Step *step = job->step;
    bool is_blank = !step->forced && step->history.state != FORMAT_BEGUN;
    g_auto(Device) storage = DEVICE_CLOSED;

    if (!lock_storage(job, &storage, error) ||
        !job_refuse_if_held(job, &storage, step->forced, error) ||
        !check_room_for_header(step->spec, storage.size, error) ||
        (!step->forced && !check_still_blank(job, &storage, error)))
        return false;

    LuksCall call = call_for(job, is_blank ? LUKS_FORMAT : LUKS_REFORMAT, &storage, step->uuid);
    if (luks_run(&call, &job->watch, error))
        return true;
    if (!call.changed)
        return error_suffix(error, "; nothing was formatted");
    step->result.outcome = OUTCOME_UNCERTAIN;
    return step->forced && error_prefix(error, FORMAT_LOSS);
}

/* Adds the way out to the error of a key that does not fit. */
static bool advise(const Job *job, GError **error)
{
    const Spec *spec = job->step->spec;

    if (error_reason(*error) != REASON_DENIED || as_volume(spec)->old_key_file != NULL)
        return false;
    if (as_volume(spec)->temporary)
        return error_suffix(error, "; if the snapshot is older than that key, give the key that "
                                   "it was taken with as --old FILE");
    return error_suffix(error,
                        "; nothing was formatted; put the right key there, to the last byte, or if "
                        "the key has changed, run `berthctl rekey %s --old FILE`",
                        spec->name);
}

static bool map(Job *job, const Device *storage, const char *name, GError **error)
{
    Mapping mapping;

    if (!mapping_find(name, &mapping, error))
        return false;
    /* One from an earlier try stays, as it may be in use. The storage may have grown since. */
    bool stays = mapping.live && mapping_is_on(&mapping, storage);
    if (!stays && mapping.exists && !mapping_remove(name, error))
        return false;

    LuksCall call = call_for(job, stays ? LUKS_RESIZE : LUKS_UNLOCK, storage, name);
    return luks_run(&call, &job->watch, error) || advise(job, error);
}

static bool record_mapping(Job *job, const Device *storage, const char *name, GError **error)
{
    StepResult *result = &job->step->result;
    g_auto(Device) device = DEVICE_CLOSED;
    Mapping mapping;

    if (!mapping_find(name, &mapping, error))
        return false;
    if (!mapping.live || !mapping_is_on(&mapping, storage))
        return error_set(error, REASON_OTHER, "the mapping %s is not on %s", name, storage->path);
    if (!device_open(mapping.path, &device, error))
        return false;
    result->facts = json_object();
    put_text(result->facts, KEY_UNLOCKED, mapping.path);
    put_number(result->facts, KEY_UNLOCKED_SEQUENCE, device.sequence);
    put_number(result->facts, KEY_HEADER_BYTES, storage->size - device.size);
    return true;
}

bool step_unlock(Job *job, GError **error)
{
    StepResult *result = &job->step->result;
    g_autofree char *name = mapping_name(job);
    g_auto(Device) storage = DEVICE_CLOSED;

    if (!lock_storage(job, &storage, error))
        return false;
    /* Whatever a failure leaves, the lock step removes. */
    result->outcome = OUTCOME_UNCERTAIN;
    result->must_close = true;
    return map(job, &storage, name, error) && record_mapping(job, &storage, name, error);
}

bool step_lock(Job *job, GError **error)
{
    g_autofree char *name = mapping_name(job);
    g_auto(Device) device = DEVICE_CLOSED;
    Mapping mapping;

    if (!mapping_find(name, &mapping, error))
        return false;
    /* A container's bind of the node keeps nothing open, and would show the number's next user. */
    if (mapping.live &&
        (!device_open(mapping.path, &device, error) ||
         !job_refuse_if_held(job, &device, job->step->spec->mode == MODE_BLOCK, error)))
        return false;
    device_close(&device);
    return mapping_remove(name, error);
}

bool step_check_key(Job *job, GError **error)
{
    g_auto(Device) storage = DEVICE_CLOSED;
    Contents contents;

    if (!lock_storage(job, &storage, error) || !device_probe(&storage, &contents, error))
        return false;
    /* A snapshot from before its volume was first used has no header yet. */
    if (job->step->history.stored != STORED_ENCRYPTED && contents.type[0] == '\0')
        return true;

    LuksCall call = call_for(job, LUKS_CHECK, &storage, NULL);
    bool opens = luks_run(&call, &job->watch, error);
    job->step->result.used_old_key = call.used_old_key;
    return opens || advise(job, error);
}

bool step_rekey(Job *job, GError **error)
{
    g_auto(Device) storage = DEVICE_CLOSED;
    Contents contents;

    if (!lock_storage(job, &storage, error) || !device_probe(&storage, &contents, error))
        return false;
    /* One that has never been used gets its header, with the configured key, when it is. */
    if (job->step->history.stored == STORED_UNKNOWN && contents.type[0] == '\0' &&
        contents.zero_ends)
        return true;

    LuksCall call = call_for(job, LUKS_REKEY, &storage, NULL);
    bool done = luks_run(&call, &job->watch, error);
    job->step->result.header_changed = call.changed;
    return done || error_suffix(error, call.changed ? "; one of the two keys still opens it, and "
                                                      "another rekey finishes this one"
                                                    : "; its keys are as they were");
}

bool job_resize_mapping(Job *job, GError **error)
{
    g_autofree char *name = mapping_name(job);
    g_auto(Device) storage = DEVICE_CLOSED;

    if (!lock_storage(job, &storage, error))
        return false;

    LuksCall call = call_for(job, LUKS_RESIZE, &storage, name);
    return luks_run(&call, &job->watch, error);
}

uint64_t job_storage_size(const Job *job, const Device *device)
{
    return device->size + get_number(job->step->facts, KEY_HEADER_BYTES);
}

/* `plain` is room for as many bytes as `stored` has. Returns an errno; EEXIST if there is data. */
static int check_run(const Device *device, const char *stored, char *plain, size_t length, off_t at)
{
    if (sparse_is_zero(stored, length))
        return 0;

    int code = sparse_read(device->fd, plain, length, at);
    for (size_t i = 0; code == 0 && i < length; i += SECTOR_BYTES) {
        if (!sparse_is_zero(stored + i, SECTOR_BYTES) && !sparse_is_zero(plain + i, SECTOR_BYTES))
            code = EEXIST;
    }
    return code;
}

bool job_check_unwritten(Job *job, const Device *device, uint64_t length, bool *unwritten,
                         GError **error)
{
    off_t header = (off_t)get_number(job->step->facts, KEY_HEADER_BYTES);
    g_autofree char *stored = g_malloc(SPARSE_BUFFER_BYTES);
    g_autofree char *plain = g_malloc(SPARSE_BUFFER_BYTES);
    g_auto(Device) storage = DEVICE_CLOSED;

    if (!job_open_storage(job, &storage, error))
        return false;

    /* The mapping writes past the storage's page cache, so that is dropped first. */
    int code = fsync(device->fd) < 0 ? errno : posix_fadvise(storage.fd, 0, 0, POSIX_FADV_DONTNEED);
    job->watch.done = 0;
    job->watch.total = length;
    for (uint64_t at = 0; code == 0 && at < length; at += SPARSE_BUFFER_BYTES) {
        size_t run = (size_t)MIN(length - at, SPARSE_BUFFER_BYTES);

        code = sparse_read(storage.fd, stored, run, header + (off_t)at);
        if (code == 0)
            code = check_run(device, stored, plain, run, (off_t)at);
        watch_advance(&job->watch, run);
        if (code == 0 && watch_is_over(&job->watch))
            code = ECANCELED;
    }
    *unwritten = code == 0;
    return code == 0 || code == EEXIST ||
           error_set_errno(error, code, "cannot read %s", device->path);
}
