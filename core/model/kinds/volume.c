/* SPDX-License-Identifier: MIT */
/* A volume: a piece of storage that one driver serves, declared or provisioned. */
#include "model/encryption.h"
#include "model/feasible.h"
#include "model/growth.h"
#include "model/schedule.h"
#include "model/selinux.h"
#include "model/snapshot.h"
#include "model/validate.h"

#include <string.h>

static const Field keys[] = {
    NAME_KEY,
    DRIVER_KEYS,
    KEY("size", size, FIELD_SIZE),
    KEY("class", class_name, FIELD_NAME),
    CHOICE_KEY("access", access, access_names),
    CHOICE_KEY("mode", mode, mode_names),
    CHOICE_KEY("fs", fs, filesystem_names),
    CHOICE_KEY("format", as.volume.format, format_policy_names),
    KEY("mount_options", mount_options, FIELD_OPTIONS),
    KEY("read_only", as.volume.read_only, FIELD_FLAG),
    CHOICE_KEY("reclaim", reclaim, reclaim_names),
    KEY("gid", gid, FIELD_ID),
    KEY("protect", protect, FIELD_FLAG),
    KEY("at", at, FIELD_PATH),
    ROOT_KEYS,
    SCHEDULE_KEY,
    RESIZED_KEYS,
    ENCRYPTION_KEY,
    SELINUX_KEY,
    ORIGIN_KEYS,
    INTERNAL_KEY("served_by", served_by, FIELD_INTERNED),
    INTERNAL_KEY("storage", storage, FIELD_TEXT),
    INTERNAL_KEY("sources", sources, FIELD_TEXTS),
    INTERNAL_KEY("modifiable", as.volume.modifiable, FIELD_TEXTS),
    INTERNAL_KEY("traits", traits, FIELD_ID),
    INTERNAL_KEY("from", as.volume.from, FIELD_SOURCE),
    INTERNAL_KEY("clone_of", as.volume.clone_of, FIELD_NAME),
    INTERNAL_KEY("alias", as.volume.alias, FIELD_NAME),
    INTERNAL_KEY("temporary", as.volume.temporary, FIELD_FLAG),
    INTERNAL_KEY("old_key_file", as.volume.old_key_file, FIELD_PATH),
    {0},
};

/* Cancels the reclaim if a released volume stops naming its storage, which may get other data. */
static void cancel_stale_reclaim(Change *change, const char *name)
{
    const Spec *binding = catalog_find(change->catalog, KIND_BINDING, name);
    const Spec *volume = catalog_find(change->catalog, KIND_VOLUME, name);

    if (binding == NULL || binding->storage == NULL ||
        (volume != NULL && g_strcmp0(volume->storage, binding->storage) == 0))
        return;

    g_autoptr(Spec) spared = spec_new(KIND_BINDING, name);
    spared->owner = binding->owner;
    spared->reclaim = volume != NULL ? binding->reclaim : RECLAIM_RETAIN;
    change_put(change, spared);
}

static void propagate_volume(Change *change, const Edit *edit)
{
    cancel_stale_reclaim(change, edit->after->name);
    snapshots_check_storage(change, edit->after);
}

static void withdraw_volume(Change *change, const Spec *volume)
{
    change_remove(change, KIND_VOLUME, volume->name);
    cancel_stale_reclaim(change, volume->name);
}

static const char *remove_or_mark_for_deletion(Change *change, const Spec *volume)
{
    snapshots_end_life(change, volume->name);
    if (spec_is_provisioned(volume)) {
        g_autoptr(Spec) to_delete = spec_copy(volume);

        to_delete->reclaim = RECLAIM_DELETE;
        change_put(change, to_delete);
        change_mark_released(change, to_delete, to_delete, RECLAIM_DELETE);
        return NULL;
    }
    change_remove(change, KIND_BINDING, volume->name);
    change_remove(change, KIND_VOLUME, volume->name);
    return NULL;
}

void check_growth(const Checker *checker, const Spec *spec, const Spec *volume, uint64_t from,
                  uint64_t to)
{
    g_autofree char *why = why_cannot_grow(volume, from, to);

    if (why != NULL)
        check_report(checker, SEVERITY_ERROR, spec, NULL, "%s", why);
}

static void check_volume_size(const Checker *checker, const Spec *before, const Spec *volume)
{
    const Spec *claim = catalog_claim_of(checker->catalog, volume->name);
    bool provisioned = spec_is_provisioned(volume);

    if (before != NULL && before->fs == volume->fs &&
        g_strcmp0(before->storage, volume->storage) == 0) {
        check_growth(checker, provisioned && claim != NULL ? claim : volume, volume, before->size,
                     volume->size);
        return;
    }

    /* This is only a warning, since the storage may already hold a filesystem from other tools. */
    bool may_format = !provisioned && volume->served_by != NULL && spec_uses_core_mounter(volume) &&
                      as_volume(volume)->format != FORMAT_NEVER && !spec_is_read_only(volume);
    g_autofree char *why =
        may_format && volume->fs != FS_EXT4 ? why_too_small(volume->fs, volume->size) : NULL;
    if (why != NULL)
        check_report(checker, SEVERITY_WARNING, volume, NULL, "it cannot be formatted: %s", why);
}

static void check_volume(const Checker *checker, const Edit *edit)
{
    if (!check_stays(checker, edit))
        return;

    const Spec *volume = edit->after;
    const GPtrArray *same = spec_has(volume, TRAIT_UNIQUE)
                                ? catalog_lookup(checker->catalog, INDEX_STORAGE, volume->storage)
                                : NULL;

    check_name_is_free(checker, volume, KIND_CLAIM);
    /* One change may edit a volume twice, by its claim and its class, so the names are compared. */
    if (same != NULL && strcmp(((const Spec *)same->pdata[0])->name, volume->name) != 0)
        check_report(
            checker, SEVERITY_ERROR, volume, NULL,
            "it is the same device as volume \"%s\" (%s); declare it once, and mount it as "
            "often as you like",
            ((const Spec *)same->pdata[0])->name, strchr(volume->storage, ':') + 1);
    check_volume_size(checker, edit->before, volume);
    check_encryption(checker, edit);
    check_users(checker, volume);
}

const KindInfo volume_kind = {
    .name = "volume",
    .plural = "volumes",
    .rank = 50,
    .applicable = true,
    .deletable = true,
    .shareable = true,
    .sections = (const char *const[]){"volumes", NULL},
    .keys = keys,
    .read = reader_require_type,
    .propagate = propagate_volume,
    .withdraw = withdraw_volume,
    .delete = remove_or_mark_for_deletion,
    .check = check_volume,
};
