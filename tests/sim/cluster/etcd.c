/* SPDX-License-Identifier: MIT */
/* It keeps every revision, so that a node's view is a number. */
#include "fleet.h"

uint64_t etcd_revision(const Fleet *fleet)
{
    return fleet->history->len - 1;
}

const Keys *etcd_at(const Fleet *fleet, uint64_t revision)
{
    return &g_array_index(fleet->history, Keys, revision);
}

const Keys *etcd_now(const Fleet *fleet)
{
    return etcd_at(fleet, etcd_revision(fleet));
}

Keys *etcd_advance(Fleet *fleet)
{
    Keys next = *etcd_now(fleet);

    g_array_append_val(fleet->history, next);
    return &g_array_index(fleet->history, Keys, etcd_revision(fleet));
}

void txn_free(gpointer txn)
{
    record_free(((Txn *)txn)->next);
    g_free(txn);
}

Txn *etcd_send(Fleet *fleet, int node, Txn txn)
{
    Txn *sent = g_memdup(&txn, sizeof txn);

    sent->node = node;
    sent->view = fleet->nodes[node].view;
    sent->lease = fleet->nodes[node].lease;
    sent->seen = node_record(fleet, node, txn.volume)->revision;
    g_ptr_array_add(fleet->txns, sent);
    return sent;
}

static bool guards_hold(const Fleet *fleet, const Txn *txn)
{
    const Keys *then = etcd_at(fleet, txn->view);
    const Keys *now = etcd_now(fleet);

    if (then->live[txn->node] != now->live[txn->node] ||
        ((txn->as_controller || txn->kind == TXN_ELECT) && then->epoch != now->epoch))
        return false;
    if (txn->kind == TXN_RECLAIMED)
        return then->wished_at == now->wished_at;
    if (txn->kind == TXN_DROP_NOTICE)
        return then->notices[txn->node][txn->volume] == now->notices[txn->node][txn->volume];
    return txn->kind != TXN_RECORD ||
           (txn->seen == now->records[txn->volume]->revision &&
            (txn->absent == NOBODY || then->joined_at[txn->absent] == now->joined_at[txn->absent]));
}

/* Now and then by way of JSON, which is too slow for every write. */
static const AttachmentRecord *store(Fleet *fleet, Txn *txn)
{
    AttachmentRecord *record = record_copy(txn->next);
    bool through_json = fleet_chance(fleet, 10);

    record->revision =
        record->attachments->len > 0 || record->storage != NULL ? etcd_revision(fleet) : 0;
    if (through_json || fleet->verbose) {
        g_autoptr(json_t) value = record_to_json(record);
        g_autofree char *text = fleet->verbose ? json_to_text(value) : NULL;
        g_autoptr(AttachmentRecord) written = through_json ? record : NULL;

        fleet_log(fleet, "%s writes %s: %s", fleet->nodes[txn->node].name,
                  fleet->luns[txn->volume].name, text);
        record = through_json ? record_from_json(value, record->revision) : record;
        REQUIRE(fleet, record != NULL, "a record cannot be read back");
    }
    g_ptr_array_add(fleet->records, record);
    fleet->writes++;
    return record;
}

static void note_force(Fleet *fleet, const Txn *txn)
{
    const Keys *now = etcd_now(fleet);

    if (txn->absent == NOBODY)
        return;

    const NodeAttachment *attachment =
        record_find(txn->next, fleet->nodes[txn->absent].name, fleet->luns[txn->volume].name);
    if (fleet->force_after != 0 && !attachment->in_use && !now->retired[txn->absent])
        fleet->luns[txn->volume].forced = true;
}

static void notify(const Fleet *fleet, Keys *keys, int volume)
{
    FOR_EACH(const NodeAttachment, attachment, keys->records[volume]->attachments) {
        keys->notices[attachment->id[0] - 'a'][volume] = etcd_revision(fleet);
        if (attachment->caller != NULL && keys->live[attachment->caller[0] - 'a'] != 0)
            keys->notices[attachment->caller[0] - 'a'][volume] = etcd_revision(fleet);
    }
}

void etcd_decide(Fleet *fleet, Txn *txn)
{
    txn->decided = true;
    txn->held = guards_hold(fleet, txn);
    txn->shown_at = txn->held ? etcd_revision(fleet) + 1 : txn->view + 1;
    if (!txn->held && txn->kind == TXN_RECORD) {
        Keys *keys = etcd_advance(fleet);

        keys->notices[txn->node][txn->volume] = etcd_revision(fleet);
        fleet->stale += etcd_at(fleet, txn->view)->records[txn->volume]->revision != txn->seen;
    }
    if (!txn->held)
        return;

    Keys *keys = etcd_advance(fleet);
    switch (txn->kind) {
    case TXN_JOIN:
        fleet_log(fleet, "%s joins", fleet->nodes[txn->node].name);
        keys->live[txn->node] = keys->joined_at[txn->node] = txn->shown_at;
        keys->leases[txn->node] = txn->lease;
        keys->retired[txn->node] = false;
        break;
    case TXN_ELECT:
        fleet_log(fleet, "%s is the controller", fleet->nodes[txn->node].name);
        keys->controller = txn->node;
        keys->epoch = txn->shown_at;
        keys->controller_lease = txn->lease;
        break;
    case TXN_RECORD:
        note_force(fleet, txn);
        notify(fleet, keys, txn->volume);
        keys->records[txn->volume] = store(fleet, txn);
        notify(fleet, keys, txn->volume);
        break;
    case TXN_DROP_NOTICE:
        keys->notices[txn->node][txn->volume] = 0;
        break;
    case TXN_RECLAIMED:
        fleet_log(fleet, "%s is reclaimed", fleet->luns[txn->volume].name);
        keys->wishes[txn->volume].doomed = false;
        keys->wished_at = txn->shown_at;
        break;
    }
}

/* The node is not told. */
void etcd_expire(Fleet *fleet, int node)
{
    Keys *keys = etcd_advance(fleet);

    fleet_log(fleet, "the lease of %s runs out", fleet->nodes[node].name);
    keys->live[node] = keys->leases[node] = 0;
    fleet->nodes[node].lapsed_at = etcd_revision(fleet);
    if (keys->controller == node) {
        keys->controller = NOBODY;
        keys->epoch = keys->controller_lease = 0;
    }
}
