/* SPDX-License-Identifier: MIT */
#include "group.h"

#include "../lib/hash.h"
#include "mapper.h"
#include "tool.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+_.-"

/* A device's name has 127 bytes for the group's name and the volume's, and doubles each hyphen. */
enum { NAME_LIMIT = 127, ROOM_FOR_VOLUME = 80, KEPT_LETTERS = 24 };

const char *vg_of(const struct berth_volume *volume)
{
    return berth->text(volume->params, "vg");
}

const char *lv_of(const struct berth_volume *volume)
{
    return berth->text(volume->params, "lv");
}

const char *lv_path(berth_call *call, const char *vg, const char *lv)
{
    return berth->print(call, "%s/%s", vg, lv);
}

bool name_is_valid(const char *name)
{
    size_t length = strspn(name, NAME_LETTERS);

    return length > 0 && length <= NAME_LIMIT && name[length] == '\0' && name[0] != '-' &&
           strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* lvm(8) lists the names that it keeps for its hidden volumes. */
static bool is_reserved(const char *name)
{
    static const char *const parts[] = {"_cdata",  "_cmeta",  "_corig",  "_cpool", "_cvol",
                                        "_imeta",  "_iorig",  "_mimage", "_mlog",  "_pmspare",
                                        "_rmeta",  "_rimage", "_tdata",  "_tmeta", "_vdata",
                                        "_wcorig", "_vorigin"};

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (strstr(name, parts[i]) != NULL)
            return true;
    }
    return starts_with(name, "snapshot") || starts_with(name, "pvmove");
}

const char *name_for_volume(berth_call *call, const char *name)
{
    char start[KEPT_LETTERS + 1] = "";
    size_t room = 0;

    for (size_t i = 0; name[i] != '\0'; i++) {
        room += name[i] == '-' ? 2 : 1;
        if (i < KEPT_LETTERS)
            start[i] = (char)(name[i] != '_' && strchr(NAME_LETTERS, name[i]) ? name[i] : '.');
    }
    if (name_is_valid(name) && !is_reserved(name) && room <= ROOM_FOR_VOLUME)
        return name;
    return berth->print(call, "+%s+%016" PRIx64, start, hash_text(name));
}

const char *name_for_internal(berth_call *call, const char *kind, const char *name)
{
    return name_for_volume(call, berth->print(call, "berth+%s+%s", kind, name));
}

berth_status group_list(berth_call *call, const char *vg, Group *group)
{
    group->name = vg;
    return lvm_report(call, "lvs", vg, vg, "lv_name,lv_size,lv_attr,lv_layout,pool_lv,lv_tags",
                      &group->rows);
}

static Lv read_row(berth_call *call, const Group *group, const char **rows)
{
    Lv lv = {.name = report_field(call, rows)};

    lv.path = lv_path(call, group->name, lv.name);
    lv.bytes = strtoull(report_field(call, rows), NULL, 10);
    lv.attributes = report_field(call, rows);
    lv.layout = report_field(call, rows);
    lv.pool = report_field(call, rows);
    lv.tags = report_field(call, rows);
    /* A cached volume has a pool too, of another kind. */
    if (!starts_with(lv.layout, "thin") || lv.pool[0] == '\0')
        lv.pool = NULL;
    return lv;
}

Lv group_find(berth_call *call, const Group *group, const char *name)
{
    for (const char *rows = group->rows; *rows != '\0';) {
        Lv lv = read_row(call, group, &rows);

        if (strcmp(lv.name, name) == 0)
            return lv;
    }
    return (Lv){.path = lv_path(call, group->name, name), .tags = ""};
}

Lv group_find_tagged(berth_call *call, const Group *group, const char *tag)
{
    for (const char *rows = group->rows; *rows != '\0';) {
        Lv lv = read_row(call, group, &rows);

        if (lv_has_tag(&lv, tag))
            return lv;
    }
    return (Lv){.tags = ""};
}

Lv group_find_provisioned(berth_call *call, const Group *group, const char *name)
{
    Lv lv = group_find_tagged(call, group, berth->print(call, TAG_ALIAS "%s", name));

    return lv.name != NULL ? lv : group_find(call, group, name);
}

berth_status group_find_own(berth_call *call, const struct berth_volume *volume, Group *group,
                            Lv *lv)
{
    berth_status status = group_list(call, vg_of(volume), group);

    if (status != BERTH_DONE)
        return status;
    *lv = group_find(call, group, lv_of(volume));
    if (lv->name == NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND,
                           "the logical volume %s does not exist", lv->path);
    if (strstr(lv->layout, "pool") != NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "%s is a pool, not a volume; name it as a class's thin_pool", lv->path);
    if (lv_has_tag(lv, TAG_INTERNAL) || lv_has_tag(lv, TAG_UNZEROED))
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "%s is one of Berth's snapshots or unfinished volumes, and cannot be "
                           "used as a volume",
                           lv->path);
    return (volume->flags & BERTH_VOLUME_PROVISIONED) != 0 ? lv_check_tag(call, lv, TAG_VOLUME)
                                                           : BERTH_DONE;
}

bool lv_has_tag(const Lv *lv, const char *tag)
{
    for (const char *rest = lv->tags; *rest != '\0'; rest += strspn(rest, ",")) {
        size_t length = strcspn(rest, ",");

        if (length == strlen(tag) && starts_with(rest, tag))
            return true;
        rest += length;
    }
    return false;
}

berth_status lv_check_tag(berth_call *call, const Lv *lv, const char *tag)
{
    if (lv_has_tag(lv, tag))
        return BERTH_DONE;
    return berth->fail(call, BERTH_FAILED | BERTH_EXISTS,
                       "the logical volume %s lacks the tag %s, so it is not Berth's, and is left "
                       "alone; rename it, or declare it as a volume",
                       lv->path, tag);
}

berth_status lv_activate(berth_call *call, const char *path)
{
    return lvm_change(call, berth->print(call, "activate %s", path),
                      WORDS("lvchange", "--activate", "y", "--ignoreactivationskip", path));
}

berth_status lv_resume(berth_call *call, const char *vg, const char *lv)
{
    const char *path = lv_path(call, vg, lv);
    Mapping mapping = {0};
    berth_status status = mapper_find(call, vg, lv, NULL, &mapping);

    if (status != BERTH_DONE || !mapping.suspended)
        return status;
    return lvm_change(call, berth->print(call, "resume %s", path),
                      WORDS("lvchange", "--refresh", path));
}

berth_status lv_remove(berth_call *call, const Lv *lv)
{
    if (lv->name == NULL)
        return BERTH_DONE;
    /* lvremove would take the snapshots that `lvcreate --snapshot --size` has made with it. */
    if (lv->attributes[0] == 'o' || lv->attributes[0] == 'O')
        return berth->fail(call, BERTH_FAILED | BERTH_IN_USE,
                           "%s has snapshots that Berth did not take, which would be lost with it; "
                           "`lvs` shows them, and `lvremove` removes them",
                           lv->path);
    return lvm_change(call, berth->print(call, "remove %s", lv->path),
                      WORDS("lvremove", "--yes", lv->path));
}

void lv_report(berth_call *call, const char *vg, const char *lv, uint64_t bytes, bool existed)
{
    berth->set_text(call, "vg", vg);
    berth->set_text(call, "lv", lv);
    berth->set_number(call, BERTH_KEY_BYTES, bytes);
    berth->set_number(call, BERTH_KEY_EXISTED, existed);
}
