/* SPDX-License-Identifier: MIT */
/*
 * A volume group's logical volumes, and the names and tags that Berth gives to its own. All that
 * it must know after a reinstall is in those. The strings belong to the call.
 */
#pragma once

#include <berth/driver.h>

#include <stdbool.h>

#define TAG_VOLUME "berth.volume"     /* provision or clone_snapshot made it */
#define TAG_INTERNAL "berth.internal" /* a snapshot, or the extents for a volume's growth */
#define TAG_UNZEROED "berth.unzeroed" /* it may still hold its last owner's data */
#define TAG_FROM "berth.from="        /* with the id of the snapshot that it is a clone of */
#define TAG_ALIAS "berth.alias="      /* with the name under which provision also finds it */

/* What lvs says of a logical volume. */
typedef struct Lv {
    const char *name; /* NULL if there is no such volume */
    const char *path; /* "VG/LV" */
    uint64_t bytes;
    const char *attributes; /* lv_attr */
    const char *layout;     /* such as "linear" or "thin,sparse" */
    const char *pool;       /* NULL unless it is thin */
    const char *tags;       /* separated by commas */
} Lv;

/* The group as it was when it was listed. */
typedef struct Group {
    const char *name;
    const char *rows;
} Group;

/* The params of a volume; a class has the first. */
const char *vg_of(const struct berth_volume *volume);
const char *lv_of(const struct berth_volume *volume);

/* "VG/LV". */
const char *lv_path(berth_call *call, const char *vg, const char *lv);

/* Whether LVM takes the text as a name, and not as an option or a path. */
bool name_is_valid(const char *name);

/* The logical volume for one of Berth's names: that name itself, unless LVM would refuse it. */
const char *name_for_volume(berth_call *call, const char *name);

/* The name of an internal volume. It has a plus sign, as none of Berth's names can. */
const char *name_for_internal(berth_call *call, const char *kind, const char *name);

berth_status group_list(berth_call *call, const char *vg, Group *group);

Lv group_find(berth_call *call, const Group *group, const char *name);
Lv group_find_tagged(berth_call *call, const Group *group, const char *tag);

/* What provision reports for that name: the volume that it is an alias of, or else its own. */
Lv group_find_provisioned(berth_call *call, const Group *group, const char *name);

/* Lists the volume's group, and finds the volume. It must be there, and be Berth's to use. */
berth_status group_find_own(berth_call *call, const struct berth_volume *volume, Group *group,
                            Lv *lv);

bool lv_has_tag(const Lv *lv, const char *tag);

/* Fails unless it has the tag. */
berth_status lv_check_tag(berth_call *call, const Lv *lv, const char *tag);

berth_status lv_activate(berth_call *call, const char *path);

/* Lets I/O go on if an lvm that was killed has left the volume suspended, and so frozen. */
berth_status lv_resume(berth_call *call, const char *vg, const char *lv);

/* Removes it, but nothing that depends on it. One that is not there is no error. */
berth_status lv_remove(berth_call *call, const Lv *lv);

/* Gives the results of provision and clone_snapshot. */
void lv_report(berth_call *call, const char *vg, const char *lv, uint64_t bytes, bool existed);
