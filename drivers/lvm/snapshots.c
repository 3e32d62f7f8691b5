/* SPDX-License-Identifier: MIT */
/*
 * Snapshots of thin volumes. Each is a thin volume itself, read-only and inactive, which shares
 * its chunks and depends on no other. Clones and restores are snapshots of that.
 */
#include "../lib/callbacks.h"
#include "../lib/device.h"
#include "aliases.h"
#include "group.h"
#include "mapper.h"
#include "pools.h"
#include "tool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SECTOR = 512 };

static const char *snapshot_name(berth_call *call, const struct berth_request *request)
{
    return name_for_internal(call, "snapshot", request->snapshot->id);
}

/* A roll-back makes the volume's successor under this name. */
static const char *successor_name(berth_call *call, const struct berth_request *request)
{
    return name_for_internal(call, "restored", request->snapshot->id);
}

static berth_status find_snapshot(berth_call *call, const struct berth_request *request,
                                  const Group *group, Lv *snapshot)
{
    *snapshot = group_find(call, group, snapshot_name(call, request));
    if (snapshot->name == NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "the snapshot %s does not exist",
                           snapshot->path);
    return lv_check_tag(call, snapshot, TAG_INTERNAL);
}

/*
 * LVM freezes only a filesystem that has the volume's own device number, and fails if that is
 * frozen already. Berth must freeze btrfs, and a filesystem on an encrypted device above it.
 */
static bool is_frozen_by_lvm(const struct berth_request *request, const Mapping *mapping)
{
    struct stat root;

    return mapping->path != NULL && request->target != NULL && stat(request->target, &root) == 0 &&
           root.st_dev == mapping->number;
}

berth_status estimate_snapshot(berth_call *call, const struct berth_request *request,
                               struct berth_estimate *estimate)
{
    const struct berth_volume *volume = request->volume;
    Mapping mapping = {0};
    Lv lv = {0};
    berth_status status = group_find_own(call, volume, &(Group){0}, &lv);

    if (status != BERTH_DONE)
        return status;
    if (lv.pool == NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is not thin, so it can have no snapshots; `berthctl move` takes a "
                           "claim to a class that has a thin_pool",
                           lv.path);
    status = mapper_find(call, vg_of(volume), lv.name, NULL, &mapping);
    if (is_frozen_by_lvm(request, &mapping))
        estimate->flags |= BERTH_SNAPSHOT_FREEZES;
    /* A thin volume's status starts with the sectors that it has. */
    estimate->used = strtoull(mapping.status, NULL, 10) * SECTOR;
    return status == BERTH_DONE ? thin_pool_check_room(call, vg_of(volume), lv.pool) : status;
}

berth_status create_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *source = request->snapshot->source;
    const char *path = lv_path(call, vg_of(source), lv_of(source));
    const char *name = snapshot_name(call, request);
    Group group = {0};

    /* Writers may be waiting, so only a failure has it look for the work of an earlier call. */
    berth_status status = lvm_change(call, berth->print(call, "take a snapshot of %s", path),
                                     WORDS("lvcreate", "--yes", "--snapshot", "--name", name,
                                           "--permission", "r", "--setactivationskip", "y",
                                           "--activate", "n", "--addtag", TAG_INTERNAL, path));

    if (status != BERTH_DONE && !berth->cancelled(call) &&
        group_list(call, vg_of(source), &group) == BERTH_DONE &&
        group_find(call, &group, name).name != NULL)
        return lv_resume(call, vg_of(source), lv_of(source));
    return status;
}

berth_status finish_snapshot(berth_call *call, const struct berth_request *request)
{
    Group group = {0};
    Lv snapshot = {0};
    berth_status status = group_list(call, vg_of(request->snapshot->source), &group);

    if (status == BERTH_DONE)
        status = find_snapshot(call, request, &group, &snapshot);
    berth->set_number(call, BERTH_KEY_BYTES, snapshot.bytes);
    return status;
}

berth_status delete_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *source = request->snapshot->source;
    Group group = {0};
    berth_status status = lv_resume(call, vg_of(source), lv_of(source));

    if (status == BERTH_DONE)
        status = group_list(call, vg_of(source), &group);
    if (status != BERTH_DONE)
        return status;

    Lv successor = group_find(call, &group, successor_name(call, request));
    Lv snapshot = group_find(call, &group, snapshot_name(call, request));

    if (snapshot.name != NULL)
        status = lv_check_tag(call, &snapshot, TAG_INTERNAL);
    if (status == BERTH_DONE)
        status = lv_remove(call, &successor);
    return status == BERTH_DONE ? lv_remove(call, &snapshot) : status;
}

/* Makes a writable volume that holds what the snapshot does. `tags` are separated by commas. */
static berth_status make_clone(berth_call *call, const Lv *snapshot, const char *name,
                               const char *tags, bool active)
{
    Words words = {0};

    words_add(&words, WORDS("lvcreate", "--yes", "--snapshot", "--name", name, "--permission", "rw",
                            "--setactivationskip", "n", "--activate", active ? "y" : "n"));
    words_add_each(call, &words, "--addtag", tags, ",");
    words_add(&words, WORDS(snapshot->path));
    return lvm_change(call, berth->print(call, "clone %s", snapshot->path), words.list);
}

static berth_status refuse_other_pool(berth_call *call)
{
    return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                       "the snapshot is in another pool than the class's");
}

berth_status clone_snapshot(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    bool temporary = (volume->flags & BERTH_VOLUME_TEMPORARY) != 0;
    const char *vg = vg_of(request->snapshot->source);
    const char *pool = berth->text(volume->params, "thin_pool");
    const char *origin = berth->print(call, TAG_FROM "%s", request->snapshot->id);
    const char *name = temporary ? name_for_internal(call, "clone", volume->name)
                                 : name_for_volume(call, volume->name);
    Group group = {0};
    Lv snapshot = {0};

    if (!temporary && (pool == NULL || strcmp(vg_of(volume), vg) != 0))
        return refuse_other_pool(call);

    berth_status status = group_list(call, vg, &group);

    if (status != BERTH_DONE)
        return status;

    Lv lv = group_find_provisioned(call, &group, name);

    if (lv.name != NULL) {
        lv_report(call, vg, lv.name, lv.bytes, !lv_has_tag(&lv, origin));
        return lv_check_tag(call, &lv, TAG_VOLUME);
    }
    status = find_snapshot(call, request, &group, &snapshot);
    if (status != BERTH_DONE)
        return status;
    if (snapshot.pool == NULL || (!temporary && strcmp(snapshot.pool, pool) != 0))
        return refuse_other_pool(call);
    status = temporary ? BERTH_DONE : thin_pool_check_zeroing(call, &group, pool);
    if (status != BERTH_DONE)
        return status;
    lv_report(call, vg, name, snapshot.bytes, false);
    return make_clone(call, &snapshot, name, berth->print(call, TAG_VOLUME ",%s", origin), false);
}

/* Makes the volume's successor, with the volume's tags, and then removes the volume. */
static berth_status make_way(berth_call *call, const struct berth_volume *volume, const Lv *lv,
                             const Lv *snapshot, const Lv *successor, const char *name)
{
    bool provisioned = (volume->flags & BERTH_VOLUME_PROVISIONED) != 0;
    Mapping mapping = {0};
    berth_status status = mapper_find(call, vg_of(volume), lv_of(volume), NULL, &mapping);

    if (status == BERTH_DONE && provisioned && lv->name != NULL)
        status = lv_check_tag(call, lv, TAG_VOLUME);
    if (status == BERTH_DONE && mapping.path != NULL)
        status = device_check_unused(call, mapping.path);
    if (status == BERTH_DONE && successor->name == NULL)
        status = make_clone(call, snapshot, name,
                            provisioned && lv->name == NULL ? TAG_VOLUME : lv->tags,
                            mapping.path != NULL);
    if (status != BERTH_DONE)
        return BERTH_FAILED | BERTH_REASON(status);
    return lv_remove(call, lv);
}

/* Merging would use the snapshot up, so a clone of it takes the volume's place. */
berth_status roll_back(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    const struct berth_volume *source = request->snapshot->source;
    const char *name = successor_name(call, request);
    Group group = {0};
    Lv snapshot = {0};

    if (strcmp(vg_of(volume), vg_of(source)) != 0 || strcmp(lv_of(volume), lv_of(source)) != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED, "it is no snapshot of %s/%s",
                           vg_of(volume), lv_of(volume));

    berth_status status = group_list(call, vg_of(volume), &group);

    if (status == BERTH_DONE)
        status = find_snapshot(call, request, &group, &snapshot);
    if (status != BERTH_DONE)
        return status;

    Lv lv = group_find(call, &group, lv_of(volume));
    Lv successor = group_find(call, &group, name);

    status = make_way(call, volume, &lv, &snapshot, &successor, name);
    if (status != BERTH_DONE)
        return status;
    berth->set_number(call, BERTH_KEY_BYTES, snapshot.bytes);
    status = lvm_change(call, berth->print(call, "rename %s to %s", successor.path, lv.path),
                        WORDS("lvrename", group.name, name, lv_of(volume)));
    return status == BERTH_DONE ? status : BERTH_UNCERTAIN | BERTH_REASON(status);
}

static berth_status change_tag(berth_call *call, const Lv *lv, const char *option, const char *tag)
{
    return lvm_change(call, berth->print(call, "change the tags of %s", lv->path),
                      WORDS("lvchange", option, tag, lv->path));
}

berth_status set_alias(berth_call *call, const struct berth_request *request)
{
    const char *tag = berth->print(call, TAG_ALIAS "%s", name_for_volume(call, request->alias));
    Group group = {0};
    Lv lv = {0};
    berth_status status = group_find_own(call, request->volume, &group, &lv);

    if (status != BERTH_DONE || lv_has_tag(&lv, tag))
        return status;

    Lv holder = group_find_tagged(call, &group, tag);
    const char *earlier = strstr(lv.tags, TAG_ALIAS);

    aliases_expect();
    if (holder.name != NULL)
        status = change_tag(call, &holder, "--deltag", tag);
    if (status == BERTH_DONE && earlier != NULL)
        status = change_tag(call, &lv, "--deltag",
                            berth->print(call, "%.*s", (int)strcspn(earlier, ","), earlier));
    return status == BERTH_DONE ? change_tag(call, &lv, "--addtag", tag) : status;
}
