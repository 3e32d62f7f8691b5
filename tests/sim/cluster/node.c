/* SPDX-License-Identifier: MIT */
/* What core/cluster does around the planners, with a view that may be of any age. */
#include "fleet.h"

#include <string.h>

enum { GRACE_MS = 5000 };

static const Keys *view_of(const Fleet *fleet, int node)
{
    return etcd_at(fleet, fleet->nodes[node].view);
}

const AttachmentRecord *node_record(const Fleet *fleet, int node, int volume)
{
    const Keys *view = view_of(fleet, node);

    return (fleet->nodes[node].at_rest ? etcd_at(fleet, view->notices[node][volume]) : view)
        ->records[volume];
}

/* No clock tells it that its lease has run out: safety must not depend on one. */
bool node_is_online(const Fleet *fleet, int node)
{
    uint64_t lease = fleet->nodes[node].lease;

    return lease != 0 && view_of(fleet, node)->leases[node] == lease;
}

static bool controls(const Fleet *fleet, int node)
{
    return node_is_online(fleet, node) && view_of(fleet, node)->controller == node &&
           view_of(fleet, node)->controller_lease == fleet->nodes[node].lease &&
           !fleet->nodes[node].at_rest;
}

static void drop_call(Part *part)
{
    g_clear_pointer(&part->called, record_free);
    part->progress = PROGRESS_NONE;
}

static bool take_answer(Fleet *fleet, const Node *node, Txn **place)
{
    if (*place == NULL || !(*place)->decided || node->view < (*place)->shown_at)
        return false;
    g_ptr_array_remove(fleet->txns, g_steal_pointer(place));
    return true;
}

bool node_catch_up(Fleet *fleet, int index, uint64_t revision)
{
    Node *node = &fleet->nodes[index];
    const Keys *before = view_of(fleet, index);
    bool was_online = node_is_online(fleet, index);
    bool happened = revision > node->view;

    if (node->lease == 0)
        return false;
    node->view = MAX(node->view, revision);
    happened = take_answer(fleet, node, &node->operation) || happened;
    for (int volume = 0; volume < VOLUMES; volume++) {
        Part *part = &node->parts[volume];
        bool told = part->write != NULL && part->write->reporting && part->write->held;

        if (before->records[volume] != view_of(fleet, index)->records[volume])
            part->changed_at = fleet->now;
        if (!take_answer(fleet, node, &part->write))
            continue;
        happened = true;
        if (told)
            drop_call(part);
    }
    if (!was_online && node_is_online(fleet, index))
        node->online_since = fleet->now;
    if (was_online && !node_is_online(fleet, index))
        node_disconnect(fleet, index);
    return happened;
}

bool node_connect(Fleet *fleet, int index)
{
    Node *node = &fleet->nodes[index];

    if (node->operation != NULL || node_is_online(fleet, index))
        return false;
    if (node->lease == 0) {
        node->lease = ++fleet->last_lease;
        (void)node_catch_up(fleet, index, etcd_revision(fleet)); /* it reads its keys */
    }
    node->operation = etcd_send(fleet, index, (Txn){.kind = TXN_JOIN});
    return true;
}

/* What it has sent may still arrive. */
void node_disconnect(Fleet *fleet, int index)
{
    Node *node = &fleet->nodes[index];

    node->lease = 0;
    node->operation = NULL;
    for (int volume = 0; volume < VOLUMES; volume++)
        node->parts[volume].write = NULL;
}

bool node_elect(Fleet *fleet, int index, bool impatient)
{
    int controller = view_of(fleet, index)->controller;

    if (fleet->nodes[index].operation != NULL || !node_is_online(fleet, index) ||
        controls(fleet, index) || (controller != NOBODY && controller != index && !impatient))
        return false;
    fleet->nodes[index].at_rest = false;
    fleet->nodes[index].operation = etcd_send(fleet, index, (Txn){.kind = TXN_ELECT});
    return true;
}

static bool is_up(const Part *part)
{
    return part->height != HEIGHT_DOWN || part->work != WORK_NONE || part->erased;
}

static Need need_of(Fleet *fleet, int index, int volume)
{
    Node *node = &fleet->nodes[index];
    const Part *part = &node->parts[volume];
    const Wish *wish = &view_of(fleet, index)->wishes[volume];
    const Wish *terms = is_up(part) ? &part->terms : wish;
    bool uses = !wish->doomed;

    return (Need){
        .ask.node = node->name,
        .ask.id = node->name,
        .ask.volume = fleet->luns[volume].name,
        .ask.purpose = uses ? PURPOSE_USE : PURPOSE_RECLAIM,
        .ask.exclusive = !uses || terms->exclusive,
        .ask.fences = uses && terms->exclusive && !terms->read_only,
        .ask.own_calls = node->own_calls,
        .ask.spec = uses && fleet->luns[volume].has_calls ? fleet->spec : NULL,
        .ask.wanted = uses ? wish->wanted[index] : controls(fleet, index),
        .up = is_up(part),
        .grant = part->grant,
        .storage = part->grant != 0 ? part->row : NULL,
    };
}

static void begin_call(Part *part, const AttachmentRecord *record, const NodeAttachment *attachment,
                       bool asked)
{
    part->progress = PROGRESS_BEGUN;
    part->called = record_copy(record);
    part->result =
        (CallResult){record_find(part->called, attachment->id, attachment->volume), .asked = asked};
}

void node_verify(Fleet *fleet, int node, int volume)
{
    const AttachmentRecord *record = node_record(fleet, node, volume);
    Part *part = &fleet->nodes[node].parts[volume];

    if (record->attachments->len == 0 || part->progress != PROGRESS_NONE ||
        !node_is_online(fleet, node))
        return;

    const NodeAttachment *attachment =
        record->attachments->pdata[fleet_pick(fleet, record->attachments->len)];
    if (attachment->spec != NULL && attachment->state == STATE_DONE && attachment->wanted)
        begin_call(part, record, attachment, true);
}

static void mark(GHashTable *ids, char *id, bool member)
{
    if (member)
        g_hash_table_add(ids, id);
    else
        g_hash_table_remove(ids, id);
}

static ControllerInput input_of(Fleet *fleet, int index, int volume)
{
    const Node *node = &fleet->nodes[index];
    const Keys *view = view_of(fleet, index);

    for (int other = 0; other < NODES; other++) {
        mark(fleet->live, fleet->nodes[other].name, view->live[other] != 0);
        mark(fleet->retired, fleet->nodes[other].name, view->retired[other]);
    }
    return (ControllerInput){
        .live = fleet->live,
        .retired = fleet->retired,
        .self = node->name,
        .epoch = view->epoch,
        .now = (uint64_t)fleet->now,
        .unchanged = (uint64_t)(fleet->now - node->parts[volume].changed_at),
        .grace = (uint64_t)(GRACE_MS - MIN(fleet->now - node->online_since, GRACE_MS)),
        .force_after = fleet->force_after,
    };
}

/* The controller writes a call's result together with its own next step. Takes over `next`. */
static Txn *report_call(Fleet *fleet, int index, int volume, AttachmentRecord *next)
{
    ControllerInput input = input_of(fleet, index, volume);
    Txn txn = {TXN_RECORD, .volume = volume, .reporting = true, .absent = NOBODY, .next = next};

    input.unchanged = 0;

    const ControllerDecision decision =
        controls(fleet, index) ? controller_plan(next, &input) : (ControllerDecision){0};
    txn.as_controller = decision.next != NULL && decision.absent == NULL;
    txn.next = txn.as_controller ? decision.next : next;
    record_free(txn.as_controller ? next : decision.next);
    return etcd_send(fleet, index, txn);
}

static bool tend_calls(Fleet *fleet, int index, int volume)
{
    Node *node = &fleet->nodes[index];
    Part *part = &node->parts[volume];
    const AttachmentRecord *record = node_record(fleet, index, volume);

    if (part->progress == PROGRESS_ENDED) {
        AttachmentRecord *next = member_report_call(record, node->name, &part->result);

        if (next != NULL)
            part->write = report_call(fleet, index, volume, next);
        else
            drop_call(part);
        return true;
    }
    FOR_EACH(const NodeAttachment, attachment,
             part->progress == PROGRESS_NONE ? record->attachments : NULL) {
        if (g_strcmp0(attachment->caller, node->name) == 0) {
            begin_call(part, record, attachment, false);
            return true;
        }
    }
    return false;
}

static bool rule(Fleet *fleet, int index, int volume)
{
    const ControllerInput input = input_of(fleet, index, volume);
    const ControllerDecision decision = controller_plan(node_record(fleet, index, volume), &input);
    int64_t due = fleet->now + (int64_t)decision.wake_in;

    if (decision.wake_in != 0 && (fleet->wake_at == 0 || due < fleet->wake_at))
        fleet->wake_at = due;
    if (decision.next == NULL)
        return false;
    fleet->nodes[index].parts[volume].write =
        etcd_send(fleet, index,
                  (Txn){TXN_RECORD, .volume = volume, .as_controller = true,
                        .absent = decision.absent != NULL ? decision.absent->id[0] - 'a' : NOBODY,
                        .next = decision.next});
    return true;
}

static bool drop_notice(Fleet *fleet, int index, int volume)
{
    Node *node = &fleet->nodes[index];

    if (view_of(fleet, index)->notices[index][volume] == 0 || node->parts[volume].called != NULL)
        return false;
    FOR_EACH(const NodeAttachment, attachment, node_record(fleet, index, volume)->attachments) {
        if (strcmp(attachment->id, node->name) == 0 ||
            g_strcmp0(attachment->caller, node->name) == 0)
            return false;
    }
    node->parts[volume].write = etcd_send(fleet, index, (Txn){TXN_DROP_NOTICE, .volume = volume});
    return true;
}

bool node_write(Fleet *fleet, int index, int volume)
{
    Part *part = &fleet->nodes[index].parts[volume];

    if (part->write != NULL || !node_is_online(fleet, index))
        return false;

    const Need need = need_of(fleet, index, volume);
    AttachmentRecord *next = member_plan(node_record(fleet, index, volume), &need);
    if (next != NULL)
        part->write = etcd_send(
            fleet, index, (Txn){TXN_RECORD, .volume = volume, .absent = NOBODY, .next = next});
    return next != NULL || tend_calls(fleet, index, volume) ||
           (controls(fleet, index) && rule(fleet, index, volume)) ||
           drop_notice(fleet, index, volume);
}

static Permit permit_of(const Fleet *fleet, int index, int volume, const Need *need)
{
    const AttachmentRecord *record = node_record(fleet, index, volume);
    const Txn *write = fleet->nodes[index].parts[volume].write;

    if (!node_is_online(fleet, index) ||
        (!need->up && write != NULL && member_yields(record, write->next, need->ask.id)))
        return PERMIT_NONE;
    return member_permit(record, need);
}

static void take_up(Part *part, const AttachmentRecord *record, const Need *need, const Wish *wish)
{
    const NodeAttachment *attachment = record_find(record, need->ask.id, need->ask.volume);

    if (part->grant != attachment->grant)
        replace_json(&part->row, json_incref(record->storage));
    part->grant = attachment->grant;
    part->terms = *wish;
}

/* The disk always reads as blank, so only its row keeps it from being formatted twice. */
static void begin_work(Part *part)
{
    const char *format = get_text(part->row, "format");
    bool formats =
        part->terms.exclusive && !part->terms.read_only && g_strcmp0(format, "made") != 0;

    part->parked = true;
    if (part->height == HEIGHT_DOWN)
        part->work = WORK_ERASE;
    else if (part->height == HEIGHT_TAKEN)
        part->work = WORK_OPEN;
    else
        part->work = formats ? WORK_FORMAT : WORK_MOUNT;
}

static bool tell_erased(Fleet *fleet, int index, int volume, Permit permit, bool ahead)
{
    Node *node = &fleet->nodes[index];

    if (!view_of(fleet, index)->wishes[volume].doomed || permit == PERMIT_LOST ||
        (node_is_online(fleet, index) && !controls(fleet, index))) {
        node->parts[volume].erased = false;
        return true;
    }
    if (permit != PERMIT_GIVEN || ahead || node->operation != NULL)
        return false;
    node->operation =
        etcd_send(fleet, index, (Txn){TXN_RECLAIMED, .volume = volume, .as_controller = true});
    return true;
}

static bool is_outdated(const Part *part, const Wish *wish)
{
    return part->terms.exclusive != wish->exclusive || part->terms.read_only != wish->read_only;
}

bool node_step(Fleet *fleet, int index, int volume)
{
    Part *part = &fleet->nodes[index].parts[volume];
    const Keys *view = view_of(fleet, index);
    const Wish *wish = &view->wishes[volume];
    const Need need = need_of(fleet, index, volume);
    Permit permit = permit_of(fleet, index, volume, &need);
    bool ahead = member_is_ahead(node_record(fleet, index, volume), &need);

    if (part->work != WORK_NONE && !part->parked)
        return storage_work(fleet, index, volume);
    if (part->work != WORK_NONE) {
        if (permit != PERMIT_GIVEN || (part->work == WORK_ERASE && !wish->doomed))
            part->work = WORK_NONE;
        part->parked = ahead && part->work != WORK_NONE;
        return !part->parked;
    }
    if (part->erased)
        return tell_erased(fleet, index, volume, permit, ahead);
    if (part->height != HEIGHT_DOWN &&
        (!wish->wanted[index] || permit == PERMIT_LOST || is_outdated(part, wish))) {
        /* It may be busy. */
        if (!fleet_chance(fleet, 2 * fleet->fault_percent))
            part->height--;
        fleet_log(fleet, "%s has %s down to %d", need.ask.id, need.ask.volume, part->height);
        return true;
    }
    if (permit != PERMIT_GIVEN || !need.ask.wanted || part->height == HEIGHT_MOUNTED)
        return false;
    if (part->height == HEIGHT_DOWN)
        take_up(part, node_record(fleet, index, volume), &need, wish);
    if (part->height == HEIGHT_DOWN && !wish->doomed)
        part->height = HEIGHT_TAKEN;
    else
        begin_work(part);
    return true;
}

void node_crash(Fleet *fleet, int index, bool reboot)
{
    Node *node = &fleet->nodes[index];

    fleet_log(fleet, "%s %s", node->name, reboot ? "is switched off" : "crashes");
    node_disconnect(fleet, index);
    node->off = node->off || reboot;
    node->paused = false;
    for (int volume = 0; volume < VOLUMES; volume++) {
        Part *part = &node->parts[volume];

        if (part->progress == PROGRESS_ENDED && fleet->luns[volume].raced)
            fleet->luns[volume].untold[part->result.attachment->id[0] - 'a'] = true;
        drop_call(part);
        part->work = WORK_NONE;
        part->erased = false;
        part->height = reboot ? MIN(part->height, HEIGHT_TAKEN) : part->height;
        part->grant = part->height != HEIGHT_DOWN ? part->grant : 0;
    }
}
