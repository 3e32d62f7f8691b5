/* SPDX-License-Identifier: MIT */
/*
 * LVM hands out extents with whatever their last owner left in them. So a thick volume is tagged
 * as unzeroed until it has been zeroed, and grows only onto extents that were zeroed beforehand. A
 * thin pool zeroes its chunks by itself, unless it was told not to.
 */
#include "storage.h"

#include "activation.h"
#include "aliases.h"
#include "disks.h"
#include "erase.h"
#include "group.h"
#include "pools.h"
#include "tool.h"

#include <inttypes.h>
#include <string.h>

enum { SECTOR = 512 };

static berth_status uncertain_unless_done(berth_status status)
{
    return status == BERTH_DONE ? status : BERTH_UNCERTAIN | BERTH_REASON(status);
}

/* lvm takes whole sectors, and itself rounds up to whole extents. */
static const char *size_text(berth_call *call, uint64_t bytes)
{
    return berth->print(call, "%" PRIu64 "s", bytes / SECTOR + (bytes % SECTOR != 0));
}

/* lvm's own zeroing, of the first 4 KiB, would only take time. */
static berth_status create_thick(berth_call *call, const char *vg, const char *name, uint64_t bytes,
                                 const char *tag)
{
    return lvm_change(call, berth->print(call, "make %s/%s", vg, name),
                      WORDS("lvcreate", "--yes", "--type", "linear", "--name", name, "--size",
                            size_text(call, bytes), "--zero", "n", "--wipesignatures", "n",
                            "--activate", "y", "--addtag", tag, "--addtag", TAG_UNZEROED, vg));
}

static berth_status create(berth_call *call, const struct berth_volume *class, const Group *group,
                           const char *name)
{
    const char *pool = berth->text(class->params, "thin_pool");

    if (class->bytes == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "a logical volume needs a size; give the claim or its class one");
    if (pool == NULL)
        return create_thick(call, group->name, name, class->bytes, TAG_VOLUME);

    berth_status status = thin_pool_check_zeroing(call, group, pool);

    if (status == BERTH_DONE)
        status = thin_pool_check_room(call, group->name, pool);
    if (status != BERTH_DONE)
        return status;
    return lvm_change(call, berth->print(call, "make %s/%s", group->name, name),
                      WORDS("lvcreate", "--yes", "--type", "thin", "--name", name, "--virtualsize",
                            size_text(call, class->bytes), "--thinpool", pool, "--wipesignatures",
                            "n", "--activate", "y", "--addtag", TAG_VOLUME, group->name));
}

/* Finishes a volume that is new and active. */
static berth_status finish(berth_call *call, const char *vg, const char *name, bool unzeroed)
{
    const char *path = lv_path(call, vg, name);
    Mapping mapping = {0};
    berth_status status = mapper_require(call, vg, name, &mapping);

    if (status == BERTH_DONE && unzeroed)
        status = erase(call, vg, path, &mapping);
    if (status == BERTH_DONE && unzeroed)
        status = lvm_change(call, berth->print(call, "mark %s as zeroed", path),
                            WORDS("lvchange", "--deltag", TAG_UNZEROED, path));
    if (status == BERTH_DONE)
        status = activation_note_new(call, path, &mapping);
    if (status == BERTH_DONE)
        lv_report(call, vg, name, mapper_bytes(call, &mapping), false);
    return uncertain_unless_done(status);
}

static bool is_thick(const struct berth_volume *class)
{
    return berth->text(class->params, "thin_pool") == NULL;
}

/* If this fails, the group is listed after all, which tells why, and finds what was made. */
static bool create_unlisted(berth_call *call, const struct berth_volume *class, const char *name)
{
    const char *vg = vg_of(class);
    Mapping mapping = {0};

    return is_thick(class) && class->bytes != 0 && aliases_are_none(vg, NULL) &&
           disks_check_not_lent(call, vg) == BERTH_DONE &&
           create_thick(call, vg, name, class->bytes, TAG_VOLUME) == BERTH_DONE &&
           mapper_require(call, vg, name, &mapping) == BERTH_DONE && aliases_are_none(vg, &mapping);
}

/* Reports a volume that is there, and removes what create_unlisted may have made in its stead. */
static berth_status reuse(berth_call *call, const Group *group, const Lv *lv, const char *name)
{
    Lv stray = group_find(call, group, name);
    berth_status status = lv_check_tag(call, lv, TAG_VOLUME);

    lv_report(call, group->name, lv->name, lv->bytes, true);
    return status == BERTH_DONE && lv_has_tag(&stray, TAG_UNZEROED) ? lv_remove(call, &stray)
                                                                    : status;
}

static berth_status provision_listed(berth_call *call, const struct berth_volume *class,
                                     const Group *group, const char *name)
{
    const char *vg = group->name;
    Lv lv = group_find_provisioned(call, group, name);
    Mapping mapping = {0};

    if (lv.name != NULL && !lv_has_tag(&lv, TAG_UNZEROED))
        return reuse(call, group, &lv, name);

    berth_status status = disks_check_not_lent(call, vg);

    if (status == BERTH_DONE)
        status = lv.name != NULL ? lv_activate(call, lv.path) : create(call, class, group, name);
    if (status != BERTH_DONE)
        return status;
    if (strstr(group->rows, TAG_ALIAS) == NULL &&
        mapper_require(call, vg, name, &mapping) == BERTH_DONE)
        aliases_note_none(vg, &mapping);
    if (lv.name != NULL)
        return finish(call, vg, lv.name, true);
    return finish(call, vg, name, is_thick(class));
}

berth_status provision(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *class = request->volume;
    const char *name = name_for_volume(call, class->name);
    Group group = {0};

    if (create_unlisted(call, class, name))
        return finish(call, vg_of(class), name, true);

    berth_status status = group_list(call, vg_of(class), &group);

    return status == BERTH_DONE ? provision_listed(call, class, &group, name) : status;
}

static const char *spare_name(berth_call *call, const char *lv)
{
    return name_for_internal(call, "growth", lv);
}

/* Removes what an interrupted growth has left. */
static berth_status remove_spare(berth_call *call, const Group *group, const char *lv)
{
    Lv spare = group_find(call, group, spare_name(call, lv));

    return lv_has_tag(&spare, TAG_INTERNAL) ? lv_remove(call, &spare) : BERTH_DONE;
}

/*
 * Zeroes `bytes` of free extents, through a spare volume, and gives their places. The volume's
 * users see its new size at once, so zeroing it afterwards could erase what they write.
 */
static berth_status zero_extents(berth_call *call, const char *vg, const char *name, uint64_t bytes,
                                 const char **ranges)
{
    const Lv spare = {.name = name, .path = lv_path(call, vg, name), .attributes = "-"};
    Mapping mapping = {0};
    berth_status status = create_thick(call, vg, name, bytes, TAG_INTERNAL);

    if (status != BERTH_DONE)
        return status;
    status = mapper_require(call, vg, name, &mapping);
    if (status == BERTH_DONE)
        status = erase(call, vg, spare.path, &mapping);
    if (status == BERTH_DONE)
        status = lvm_report(call, "lvs", vg, spare.path, "seg_pe_ranges", ranges);
    return uncertain_unless_done(status == BERTH_DONE ? lv_remove(call, &spare) : status);
}

static berth_status extend(berth_call *call, const Group *group, const Lv *lv, uint64_t bytes)
{
    const char *ranges = "";
    Words words = {0};

    if (lv->pool == NULL && strcmp(lv->layout, "linear") != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is %s, and Berth grows only linear and thin volumes; run `lvextend "
                           "--size %s %s`, and Berth will grow its filesystem",
                           lv->path, lv->layout, size_text(call, bytes), lv->path);

    berth_status status = disks_check_not_lent(call, group->name);

    if (status == BERTH_DONE && lv->pool == NULL)
        status =
            zero_extents(call, group->name, spare_name(call, lv->name), bytes - lv->bytes, &ranges);
    if (BERTH_REASON(status) == BERTH_NO_SPACE)
        return berth->fail(call, status,
                           "the volume group \"%s\" has too little free space to grow %s; `vgs` "
                           "shows how much, and `vgextend` adds a disk",
                           group->name, lv->path);
    if (status != BERTH_DONE)
        return status;
    words_add(&words, WORDS("lvextend", "--size", size_text(call, bytes), lv->path));
    words_add_each(call, &words, NULL, ranges, " \n");
    return lvm_change(call, berth->print(call, "grow %s", lv->path), words.list);
}

berth_status expand(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    Group group = {0};
    Lv lv = {0};
    berth_status status = group_find_own(call, volume, &group, &lv);

    if (status == BERTH_DONE)
        status = lv_resume(call, group.name, lv.name);
    if (status == BERTH_DONE)
        status = remove_spare(call, &group, lv.name);
    if (status == BERTH_DONE && lv.bytes < volume->bytes) {
        status = extend(call, &group, &lv, volume->bytes);
        if (status == BERTH_DONE)
            status = uncertain_unless_done(group_find_own(call, volume, &group, &lv));
    }
    berth->set_number(call, BERTH_KEY_BYTES, lv.bytes);
    return status;
}

berth_status recycle(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    Mapping mapping = {0};
    Group group = {0};
    Lv lv = {0};
    berth_status status = group_find_own(call, volume, &group, &lv);

    if (status == BERTH_DONE && lv.pool != NULL)
        status = thin_pool_check_zeroing(call, &group, lv.pool);
    if (status == BERTH_DONE)
        status = disks_check_not_lent(call, group.name);
    if (status == BERTH_DONE)
        status = activation_borrow(call, volume, &mapping);
    if (status == BERTH_DONE)
        status = erase(call, group.name, lv.path, &mapping);
    return status == BERTH_DONE ? uncertain_unless_done(activation_end(call, volume)) : status;
}

berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    Group group = {0};

    if ((volume->flags & BERTH_VOLUME_PROVISIONED) == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "%s/%s was not provisioned, so it is never deleted", vg_of(volume),
                           lv_of(volume));

    berth_status status = group_list(call, vg_of(volume), &group);

    if (status != BERTH_DONE)
        return status;

    Lv lv = group_find(call, &group, lv_of(volume));

    if (lv.name != NULL)
        status = lv_check_tag(call, &lv, TAG_VOLUME);
    if (status == BERTH_DONE)
        status = remove_spare(call, &group, lv_of(volume));
    if (status == BERTH_DONE)
        status = lv_remove(call, &lv);
    return status == BERTH_DONE ? activation_forget(call, lv.path) : status;
}
