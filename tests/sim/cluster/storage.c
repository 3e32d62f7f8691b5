/* SPDX-License-Identifier: MIT */
/* The storage obeys every call, whatever its epoch, and refuses only what a fence shuts out. */
#include "fleet.h"

static bool is_admitted(const Fleet *fleet, int node, int volume)
{
    const Lun *lun = &fleet->luns[volume];

    return !lun->has_calls || lun->attached[node];
}

static bool is_fenced(const Fleet *fleet, int node, int volume)
{
    return fleet->nodes[node].parts[volume].grant < fleet->luns[volume].fence;
}

static bool has_open(const Fleet *fleet, int node, int volume)
{
    return fleet->nodes[node].parts[volume].height >= HEIGHT_OPEN;
}

/* Being detached is no excuse: the node may be attached again, with all that it has cached. */
static bool can_write(const Fleet *fleet, int node, int volume)
{
    return has_open(fleet, node, volume) && !fleet->nodes[node].parts[volume].terms.read_only &&
           !is_fenced(fleet, node, volume);
}

/* Its lease has run out since it was given the volume, and the storage can shut it out. */
static bool may_be_preempted(const Fleet *fleet, int node, int volume)
{
    return fleet->luns[volume].fence != 0 &&
           fleet->nodes[node].lapsed_at > fleet->nodes[node].parts[volume].grant;
}

static void take_effect(Fleet *fleet, int caller, int volume, const NodeAttachment *attachment)
{
    const NodeAttachment *now =
        record_find(etcd_now(fleet)->records[volume], attachment->id, attachment->volume);
    int node = attachment->id[0] - 'a';
    Lun *lun = &fleet->luns[volume];
    bool late = now == NULL || now->order != attachment->order || now->caller == NULL;

    fleet_log(fleet, "%s %s %s for %s%s", fleet->nodes[caller].name,
              attachment->call == CALL_ATTACH ? "attaches" : "detaches", lun->name, attachment->id,
              late ? ", late" : "");
    REQUIRE(fleet, !late || fleet->nodes[caller].lapsed_at > attachment->order,
            "a call was taken from a node that kept its lease");
    REQUIRE(fleet,
            late || attachment->call == CALL_ATTACH || !has_open(fleet, node, volume) ||
                lun->forced || may_be_preempted(fleet, node, volume),
            "detached while in use");
    lun->raced = lun->raced || late;
    lun->attached[node] = attachment->call == CALL_ATTACH;
    fleet->calls++;
}

bool storage_call(Fleet *fleet, int node, int volume)
{
    Part *part = &fleet->nodes[node].parts[volume];

    if (part->progress != PROGRESS_BEGUN)
        return false;

    const NodeAttachment *attachment = part->result.attachment;
    bool fails = fleet_chance(fleet, fleet->fault_percent);
    part->progress = PROGRESS_ENDED;
    if (part->result.asked) {
        part->result.error =
            fleet->luns[volume].attached[attachment->id[0] - 'a'] ? NULL : "detached";
        return true;
    }
    part->result.error = fails ? "it failed" : NULL;
    if (!fails || fleet_chance(fleet, 50))
        take_effect(fleet, node, volume, attachment);
    return true;
}

static void edit_row(Part *part, const char *key, json_t *value)
{
    json_t *row = json_object();

    put_all(row, part->row);
    put_json(row, key, value);
    replace_json(&part->row, row);
}

static void open_device(Fleet *fleet, int node, int volume)
{
    Part *part = &fleet->nodes[node].parts[volume];
    Lun *lun = &fleet->luns[volume];

    if (lun->can_fence && part->terms.exclusive && !part->terms.read_only) {
        if (is_fenced(fleet, node, volume))
            return;
        for (int other = 0; other < NODES; other++)
            fleet->fencings += other != node && can_write(fleet, other, volume) ? 1 : 0;
        lun->fence = part->grant;
        edit_row(part, "memory",
                 json_pack("{so}", KEY_FENCED, json_sprintf("%" G_GUINT64_FORMAT, part->grant)));
    }
    part->height = HEIGHT_OPEN;
}

static void erase(Fleet *fleet, int node, int volume)
{
    Part *part = &fleet->nodes[node].parts[volume];
    Lun *lun = &fleet->luns[volume];

    for (int other = 0; other < NODES; other++)
        REQUIRE(fleet,
                lun->forced || !has_open(fleet, other, volume) || is_fenced(fleet, other, volume),
                "reclaimed while in use");
    lun->has_data = false;
    edit_row(part, "format", json_string("unseen"));
    part->erased = true;
}

bool storage_work(Fleet *fleet, int node, int volume)
{
    static const char *const names[] = {"rests on", "opens", "formats", "mounts", "erases"};
    Part *part = &fleet->nodes[node].parts[volume];
    Lun *lun = &fleet->luns[volume];
    Work work = part->work;
    bool writes = part->terms.exclusive && !part->terms.read_only;

    part->work = WORK_NONE;
    if (fleet_chance(fleet, fleet->fault_percent))
        return true;
    if (work != WORK_ERASE && !is_admitted(fleet, node, volume)) {
        REQUIRE(fleet, lun->raced || lun->forced || may_be_preempted(fleet, node, volume),
                "used before it is attached");
        return true;
    }
    if (work != WORK_ERASE && writes && is_fenced(fleet, node, volume))
        return true;
    fleet_log(fleet, "%s %s %s", fleet->nodes[node].name, names[work], lun->name);
    if (work == WORK_OPEN) {
        open_device(fleet, node, volume);
    } else if (work == WORK_FORMAT) {
        REQUIRE(fleet, !lun->has_data || lun->forced, "formatted over its data");
        edit_row(part, "format", json_string("made"));
    } else if (work == WORK_MOUNT) {
        part->height = HEIGHT_MOUNTED;
        lun->has_data = lun->has_data || writes;
    } else {
        erase(fleet, node, volume);
    }
    return true;
}

static void check_pair(const Fleet *fleet, int volume, int node, int other)
{
    const Lun *lun = &fleet->luns[volume];
    const AttachmentRecord *record = etcd_now(fleet)->records[volume];
    const Part *part = &fleet->nodes[node].parts[volume];

    if (lun->attached[node] && lun->attached[other] && !lun->raced) {
        const NodeAttachment *attachment = record_find(record, fleet->nodes[node].name, lun->name);

        REQUIRE(fleet, attachment != NULL && !attachment->exclusive, "attached to two nodes");
    }
    /* A node that has been fenced harms only itself, whatever it has open. */
    if (!lun->forced && can_write(fleet, node, volume) && has_open(fleet, other, volume) &&
        !is_fenced(fleet, other, volume))
        REQUIRE(fleet, !part->terms.exclusive && !fleet->nodes[other].parts[volume].terms.exclusive,
                "one node can write what another has open");
}

void storage_check(const Fleet *fleet)
{
    for (int volume = 0; volume < VOLUMES; volume++) {
        for (int node = 0; node < NODES; node++) {
            for (int step = 1; step < NODES; step++)
                check_pair(fleet, volume, node, (node + step) % NODES);
        }
    }
}
