/* SPDX-License-Identifier: MIT */
#include "exec/reservation.h"

#include "base/each.h"
#include "base/text.h"
#include "exec/job.h"
#include "mount/extents.h"
#include "mount/fd.h"

#include <string.h>
#include <sys/sysmacros.h>

/* One volume's reservation. It is reference-counted, and immutable once it is put, so it can be
 * read unlocked. */
typedef struct Reservation {
    char *volume;
    char *path;
    uint64_t sequence; /* of the disk; 0 for what a mounter gives */
    GArray *extents;   /* NULL until they have been read */
    bool trial;        /* it only asks whether it could be made */
} Reservation;

static GMutex lock;
static GHashTable *reservations; /* by the volume's name; made by reservations_load */

static void reservation_clear(gpointer data)
{
    Reservation *reservation = data;

    g_free(reservation->volume);
    g_free(reservation->path);
    g_clear_pointer(&reservation->extents, g_array_unref);
}

static void reservation_unref(gpointer reservation)
{
    g_atomic_rc_box_release_full(reservation, reservation_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reservation, reservation_unref)

static GArray *extents_new(void)
{
    return g_array_new(false, false, sizeof(Extent));
}

/* The caller adds the extents. */
static Reservation *reservation_new(const char *volume, const char *path, uint64_t sequence)
{
    Reservation *reservation = g_atomic_rc_box_new(Reservation);

    *reservation = (Reservation){g_strdup(volume), g_strdup(path), sequence, extents_new(), false};
    return reservation;
}

/* The caller must hold the lock. */
static void put(Reservation *reservation)
{
    g_hash_table_replace(reservations, reservation->volume, g_atomic_rc_box_acquire(reservation));
}

static bool add_file(GArray *extents, const struct statx *file, GError **error)
{
    const Extent whole = {mount_id_of(file).device, file->stx_ino, 0, EXTENT_NO_END, true};
    g_autoptr(GError) failure = NULL;

    if (S_ISREG(file->stx_mode))
        g_array_append_val(extents, whole);
    if (!S_ISBLK(file->stx_mode) ||
        extents_add_device(extents, makedev(file->stx_rdev_major, file->stx_rdev_minor), &failure))
        return true;
    /* A node with no disk behind it, or with a broken one, must not keep any volume down. */
    if (error_reason(failure) == REASON_NOT_FOUND)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* A path that leads to neither a block device nor a regular file has no extents. */
static bool add_path(GArray *extents, const char *path, GError **error)
{
    struct statx file;
    int code = path_stat(path, &file);
    g_autofree char *tagged = code == ENOENT ? device_behind_link(path) : NULL;

    if (tagged != NULL)
        code = path_stat(tagged, &file);
    if (code == ENOENT || code == ENOTDIR)
        return true;
    return code == 0 ? add_file(extents, &file, error)
                     : error_set_errno(error, code, "cannot examine %s", path);
}

/* Reads another volume's extents again, since its disk may have gone. Call without the lock. */
static bool refresh(const Reservation *other, GError **error)
{
    g_autoptr(Reservation) fresh = reservation_new(other->volume, other->path, other->sequence);
    g_autoptr(GError) failure = NULL;
    bool gone = other->sequence != 0 && device_is_gone(other->path, other->sequence);

    if (!gone && !add_path(fresh->extents, other->path, &failure))
        return error_set(error, REASON_OTHER, "cannot tell whether it overlaps volume \"%s\": %s",
                         other->volume, failure->message);

    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    if (g_hash_table_lookup(reservations, other->volume) == other)
        put(fresh);
    return true;
}

static bool is_plain_file(const Reservation *reservation)
{
    return reservation->extents->len == 1 &&
           g_array_index(reservation->extents, Extent, 0).inode != 0;
}

/*
 * Two volumes may be the same regular file: they share its page cache, so their writes are
 * coherent.
 */
static bool may_conflict(const Reservation *wanted, const Reservation *other)
{
    if (other->extents != NULL && (!extents_overlap(wanted->extents, other->extents) ||
                                   (is_plain_file(wanted) && is_plain_file(other))))
        return false;
    return strcmp(wanted->volume, other->volume) != 0;
}

/* Records `wanted`, unless it is a trial or other reservations may overlap it; those are added to
 * `conflicts`. */
static void try_reserve(Reservation *wanted, GPtrArray *conflicts)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    const Reservation *held = g_hash_table_lookup(reservations, wanted->volume);
    bool has_it =
        held != NULL && held->sequence == wanted->sequence && strcmp(held->path, wanted->path) == 0;

    FOR_EACH_VALUE(Reservation, other, has_it ? NULL : reservations) {
        if (may_conflict(wanted, other))
            g_ptr_array_add(conflicts, g_atomic_rc_box_acquire(other));
    }
    if (conflicts->len == 0 && !wanted->trial)
        put(wanted);
}

static bool reserve(Reservation *wanted, GError **error)
{
    g_autoptr(GPtrArray) conflicts = g_ptr_array_new_with_free_func(reservation_unref);

    try_reserve(wanted, conflicts);
    if (conflicts->len == 0)
        return true;
    FOR_EACH(const Reservation, conflict, conflicts) {
        if (!refresh(conflict, error))
            return false;
    }
    g_ptr_array_set_size(conflicts, 0);
    try_reserve(wanted, conflicts);
    if (conflicts->len == 0)
        return true;

    const Reservation *conflict = conflicts->pdata[0];
    return error_set(error, REASON_IN_USE,
                     "%s is in use: it overlaps %s, which is volume \"%s\", and no block may be "
                     "written through two volumes; remove one of them",
                     wanted->path, conflict->path, conflict->volume);
}

bool reserve_device(const Spec *volume, const Device *device, GError **error)
{
    g_autoptr(Reservation) wanted = reservation_new(volume->name, device->path, device->sequence);

    return spec_is_read_only(volume) ||
           (extents_add_device(wanted->extents, device->number, error) && reserve(wanted, error));
}

void reservation_release(const Spec *volume)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);

    g_hash_table_remove(reservations, volume->name);
}

static bool uses_existing_path(const Spec *volume, const Staged *staged)
{
    return staged->existing && !staged->read_only && spec_has(volume, TRAIT_MOUNTER) &&
           !spec_has(volume, TRAIT_ATTACHER) && !spec_is_read_only(volume);
}

bool reserve_staged(Step *step, GError **error)
{
    if (step->result.is_folder || !uses_existing_path(step->spec, &step->result.staged))
        return true;

    g_autoptr(Reservation) wanted = reservation_new(step->spec->name, step->result.staged.path, 0);
    if (add_path(wanted->extents, wanted->path, error) &&
        (wanted->extents->len == 0 || reserve(wanted, error)))
        return true;
    step->result.outcome = OUTCOME_UNCERTAIN;
    step->result.must_close = true;
    return false;
}

bool refuse_if_reserved(const Spec *volume, uint64_t driver_flags, GError **error)
{
    const char *source = volume->sources != NULL ? volume->sources[0] : NULL;

    if (source == NULL || source[0] != '/' || spec_has(volume, TRAIT_ATTACHER) ||
        spec_is_read_only(volume))
        return true;
    /* A driver that takes mount options may mount an image. Any other is spared the look. */
    if (!path_within(source, "/dev") && (driver_flags & BERTH_DRIVER_MOUNT_OPTIONS) == 0)
        return true;

    g_autoptr(Reservation) wanted = reservation_new(volume->name, source, 0);
    wanted->trial = true;
    return add_path(wanted->extents, source, error) &&
           (wanted->extents->len == 0 || reserve(wanted, error));
}

void reservation_adopt_staged(const Step *step)
{
    if (step->result.is_folder || !uses_existing_path(step->spec, &step->staged))
        return;

    g_autoptr(Reservation) held = reservation_new(step->spec->name, step->staged.path, 0);
    if (add_path(held->extents, held->path, NULL) && held->extents->len > 0) {
        g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
        put(held);
    }
}

void reservations_load(const World *world)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);

    reservations = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, reservation_unref);
    FOR_EACH_VALUE(const Volume, volume, world->volumes) {
        const json_t *facts = volume->facts[LAYER_OPEN];
        const char *path = get_text(facts, BERTH_KEY_DEVICE);

        if (volume->active == NULL || spec_is_read_only(volume->active) || volume->staged.passive)
            continue;
        /* A path outside /dev may be slow to examine, so its volume's first step reserves it. */
        if (uses_existing_path(volume->active, &volume->staged) && volume->staged.path != NULL &&
            path_within(volume->staged.path, "/dev"))
            path = volume->staged.path;

        if (path == NULL)
            continue;

        g_autoptr(Reservation) held =
            reservation_new(volume->name, path, get_number(facts, KEY_DISK_SEQUENCE));
        g_clear_pointer(&held->extents, g_array_unref);
        put(held);
    }
}

bool refuse_if_declared_raw(const Step *step, const Device *device, GError **error)
{
    const GPtrArray *others = step->raw_volumes;
    g_autoptr(GArray) own = extents_new();
    struct statx source;

    /* An image file is part of no other volume, so skip the others' storage, which may hang. */
    if (others == NULL || others->len == 0 ||
        (path_stat(step->spec->sources[0], &source) == 0 && S_ISREG(source.stx_mode)))
        return true;
    if (!extents_add_device(own, device->number, error))
        return false;
    FOR_EACH(const Spec, other, others) {
        g_autoptr(GArray) extents = extents_new();

        if (!add_path(extents, other->sources[0], error))
            return false;
        if (extents_overlap(own, extents))
            return error_set(error, REASON_IN_USE,
                             "%s overlaps %s, which is volume \"%s\" and may have data there; "
                             "nothing was formatted; remove one of them",
                             device->path, other->sources[0], other->name);
    }
    return true;
}
