/* SPDX-License-Identifier: MIT */
/*
 * Each logical volume has a record, under "VG/LV", which is written before the change that it is
 * for. It is the boot's id and one of these:
 *
 *   new STAMP   provision has left it active and all zeroes
 *   activated   it is open, and is to be deactivated
 *   shared      it is open, but was declared and active already, and stays so
 *   protected   likewise, and Berth has made it read-only
 */
#include "activation.h"

#include "../lib/device.h"
#include "../lib/sysfs.h"
#include "group.h"
#include "tool.h"

#include <string.h>

#define ACTIVATED "activated"
#define SHARED "shared"
#define PROTECTED "protected"

enum { SECTORS_WRITTEN_FIELD = 6, IDLE_WAIT_MS = 2000 };

static const char *path_of(berth_call *call, const struct berth_volume *volume)
{
    return lv_path(call, vg_of(volume), lv_of(volume));
}

static berth_status write_state(berth_call *call, const char *path, const char *state)
{
    const char *boot = sysfs_boot_id(call);

    if (boot == NULL)
        return berth->fail(call, BERTH_TRY_AGAIN, "cannot read the boot's id in /proc");
    return berth->write_record(call, path, berth->print(call, "%s %s", boot, state));
}

/* Gives "" if there is no record of this boot. */
static berth_status read_state(berth_call *call, const char *path, const char **state)
{
    const char *boot = sysfs_boot_id(call);
    const char *record = NULL;

    if (boot == NULL)
        return berth->fail(call, BERTH_TRY_AGAIN, "cannot read the boot's id in /proc");

    berth_status status = berth->read_record(call, path, &record);
    size_t length = strlen(boot);
    bool current = record != NULL && strncmp(record, boot, length) == 0 && record[length] == ' ';

    *state = current ? record + length + 1 : "";
    return status;
}

static bool is_open(const char *state)
{
    return strcmp(state, ACTIVATED) == 0 || strcmp(state, SHARED) == 0 ||
           strcmp(state, PROTECTED) == 0;
}

/* It changes when the volume is written, resized, replaced or activated anew. */
static const char *new_state(berth_call *call, const Mapping *mapping)
{
    const char *sequence = sysfs_read(call, mapping->sysfs, "diskseq");
    const char *sectors = sysfs_read(call, mapping->sysfs, "size");
    const char *written = sysfs_read(call, mapping->sysfs, "stat");

    if (sequence == NULL || sectors == NULL || written == NULL)
        return NULL;
    for (int field = 0; field < SECTORS_WRITTEN_FIELD; field++) {
        written += strspn(written, " ");
        written += strcspn(written, " ");
    }
    written += strspn(written, " ");
    return berth->print(call, "new %s %s %s %.*s", mapping->uuid, sequence, sectors,
                        (int)strcspn(written, " "), written);
}

static bool is_new(berth_call *call, const Mapping *mapping, const char *state)
{
    const char *now = mapping->path != NULL ? new_state(call, mapping) : NULL;

    return now != NULL && strcmp(now, state) == 0;
}

berth_status activation_note_new(berth_call *call, const char *path, const Mapping *mapping)
{
    const char *state = new_state(call, mapping);

    return state != NULL ? write_state(call, path, state) : activation_forget(call, path);
}

berth_status activation_forget(berth_call *call, const char *path)
{
    return berth->write_record(call, path, NULL);
}

/* Checks an active volume that Berth does not have yet, and gives the state for its record. */
static berth_status judge_active(berth_call *call, const struct berth_volume *volume,
                                 const Mapping *mapping, bool protect, const char *live,
                                 const char **state)
{
    bool read_only = false;
    berth_status status = device_is_mounted_at(mapping->path, live)
                              ? BERTH_DONE
                              : device_check_unused(call, mapping->path);

    if (BERTH_REASON(status) == BERTH_IN_USE)
        return berth->fail(
            call, status,
            "%s is in use elsewhere: it is mounted, is swap, or is beneath another "
            "device; see `lsblk %s`; `berthctl adopt` takes over a mount at the volume's own path",
            path_of(call, volume), mapping->path);
    if (status == BERTH_DONE)
        status = device_is_read_only(call, mapping->path, &read_only);
    if ((volume->flags & BERTH_VOLUME_PROVISIONED) == 0)
        *state = protect && !read_only ? PROTECTED : SHARED;
    return status;
}

/*
 * Makes the volume active, and Berth's until activation_end. It may be mounted at `live`, unless
 * that is NULL. `fresh` says that it is all zeroes.
 */
static berth_status take(berth_call *call, const struct berth_volume *volume, bool protect,
                         const char *live, Mapping *mapping, bool *fresh)
{
    const char *path = path_of(call, volume);
    const char *next = ACTIVATED;
    const char *state = "";
    berth_status status = read_state(call, path, &state);

    if (status == BERTH_DONE)
        status = mapper_find(call, vg_of(volume), lv_of(volume), NULL, mapping);
    if (status != BERTH_DONE || (mapping->path != NULL && is_open(state)))
        return status;
    *fresh = is_new(call, mapping, state);
    if (!*fresh)
        status = group_find_own(call, volume, &(Group){0}, &(Lv){0});
    if (status == BERTH_DONE && mapping->path != NULL)
        status = judge_active(call, volume, mapping, protect, live, &next);
    if (status == BERTH_DONE)
        status = write_state(call, path, next);
    if (status != BERTH_DONE || mapping->path != NULL)
        return status;
    status = lv_activate(call, path);
    return status == BERTH_DONE ? mapper_require(call, vg_of(volume), lv_of(volume), mapping)
                                : BERTH_UNCERTAIN | BERTH_REASON(status);
}

/* Makes the device read-only, or checks that it takes writes. */
static berth_status set_access(berth_call *call, const struct berth_volume *volume,
                               const Mapping *mapping, bool protect)
{
    bool read_only = false;
    berth_status status = device_is_read_only(call, mapping->path, &read_only);

    if (status != BERTH_DONE || read_only == protect)
        return status;
    if (protect)
        return device_set_read_only(call, mapping->path, true);
    return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                       "%s is read-only; run `lvchange --permission rw` on it, or give the volume "
                       "read_only = true",
                       path_of(call, volume));
}

static berth_status open_device(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    bool protect = (volume->flags & BERTH_VOLUME_READ_ONLY) != 0;
    bool fresh = false;
    Mapping mapping = {0};
    /* Closing would deactivate a provisioned volume, and so only a declared one can be adopted. */
    const char *live = volume->flags & BERTH_VOLUME_PROVISIONED
                           ? NULL
                           : berth->text(request->facts, BERTH_KEY_ADOPT);
    berth_status status = take(call, volume, protect, live, &mapping, &fresh);

    (void)self;
    if (status != BERTH_DONE)
        return status;
    status = set_access(call, volume, &mapping, protect);
    if (status != BERTH_DONE)
        return BERTH_UNCERTAIN | BERTH_REASON(status);
    berth->set_text(call, BERTH_KEY_DEVICE, mapping.path);
    berth->set_text(call, BERTH_KEY_IDENTITY, mapping.uuid);
    if (device_is_mounted_at(mapping.path, live))
        berth->set_text(call, BERTH_KEY_ADOPT, live);
    if (fresh)
        berth->set_number(call, BERTH_KEY_ZEROED, 1);
    return BERTH_DONE;
}

berth_status activation_borrow(berth_call *call, const struct berth_volume *volume,
                               Mapping *mapping)
{
    uint32_t left_ms = IDLE_WAIT_MS;
    berth_status status = take(call, volume, false, NULL, mapping, &(bool){false});

    /* udev opens each new device for a moment. */
    while (status == BERTH_DONE && mapping->open_count > 0) {
        if (!sysfs_wait(call, &left_ms))
            return berth->fail(call, BERTH_FAILED | BERTH_IN_USE,
                               "%s is still in use; `fuser -v %s` says by what",
                               path_of(call, volume), mapping->path);
        status = mapper_require(call, vg_of(volume), lv_of(volume), mapping);
    }
    return status;
}

static berth_status deactivate(berth_call *call, const struct berth_volume *volume)
{
    const char *path = path_of(call, volume);
    Mapping mapping = {0};
    berth_status status = lvm_change(call, berth->print(call, "deactivate %s", path),
                                     WORDS("lvchange", "--activate", "n", path));

    /* A volume that has been removed, or whose group has gone, leaves nothing to undo. */
    if (status != BERTH_DONE &&
        mapper_find(call, vg_of(volume), lv_of(volume), NULL, &mapping) == BERTH_DONE &&
        mapping.path == NULL)
        return BERTH_DONE;
    return status;
}

static berth_status unprotect(berth_call *call, const struct berth_volume *volume)
{
    Mapping mapping = {0};
    berth_status status = mapper_find(call, vg_of(volume), lv_of(volume), NULL, &mapping);

    return status == BERTH_DONE && mapping.path != NULL
               ? device_set_read_only(call, mapping.path, false)
               : status;
}

berth_status activation_end(berth_call *call, const struct berth_volume *volume)
{
    const char *state = "";
    berth_status status = read_state(call, path_of(call, volume), &state);

    if (status == BERTH_DONE && strcmp(state, ACTIVATED) == 0)
        status = deactivate(call, volume);
    if (status == BERTH_DONE && strcmp(state, PROTECTED) == 0)
        status = unprotect(call, volume);
    return status == BERTH_DONE ? activation_forget(call, path_of(call, volume)) : status;
}

static berth_status close_device(const struct berth_attacher *self, berth_call *call,
                                 const struct berth_request *request)
{
    (void)self;
    return activation_end(call, request->volume);
}

berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                          const struct berth_attacher **attacher)
{
    static const struct berth_attacher activator = {
        .size = sizeof activator,
        .open_device = open_device,
        .close_device = close_device,
    };

    (void)call;
    (void)volume;
    *attacher = &activator;
    return BERTH_DONE;
}
