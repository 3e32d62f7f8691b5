/* SPDX-License-Identifier: MIT */
#include "plan/member.h"

#include "base/each.h"
#include "base/text.h"

#include <string.h>

static bool same_json(const json_t *left, const json_t *right)
{
    return left == right || json_equal(left, right);
}

static bool matches_request(const NodeAttachment *attachment, const NodeAttachment *ask)
{
    return attachment->purpose == ask->purpose && attachment->exclusive == ask->exclusive &&
           attachment->fences == ask->fences && same_json(attachment->info, ask->info) &&
           same_json(json_object_get(attachment->spec, "params"),
                     json_object_get(ask->spec, "params"));
}

static bool holds(const NodeAttachment *attachment)
{
    return attachment != NULL && attachment->in_use && !attachment->preempted;
}

static bool holds_same_grant(const NodeAttachment *attachment, const Need *need)
{
    return holds(attachment) && attachment->grant == need->grant;
}

static bool is_void(const NodeAttachment *attachment, const Need *need)
{
    return attachment->grant != 0 && attachment->grant <= need->base;
}

/* An attachment that was lost, is void, or was asked for on other terms, is given up before a new
 * request. */
static bool wants(const NodeAttachment *attachment, const Need *need)
{
    if (need->up)
        return need->ask.wanted && holds_same_grant(attachment, need);
    return need->ask.wanted && (attachment == NULL || (matches_request(attachment, &need->ask) &&
                                                       !is_void(attachment, need)));
}

Permit member_permit(const AttachmentRecord *record, const Need *need)
{
    const NodeAttachment *attachment = record_find(record, need->ask.id, need->ask.volume);

    if (need->up)
        return holds_same_grant(attachment, need) ? PERMIT_GIVEN : PERMIT_LOST;
    return holds(attachment) && attachment->reported && wants(attachment, need) ? PERMIT_GIVEN
                                                                                : PERMIT_NONE;
}

/* Where several nodes share the storage none formats it, so the first node's row is kept. */
bool member_is_ahead(const AttachmentRecord *record, const Need *need)
{
    const NodeAttachment *attachment = record_find(record, need->ask.id, need->ask.volume);

    return holds_same_grant(attachment, need) && (need->up || !is_void(attachment, need)) &&
           (attachment->exclusive || record->storage == NULL) &&
           !same_json(record->storage, need->storage);
}

bool member_yields(const AttachmentRecord *record, const AttachmentRecord *next, const char *id)
{
    FOR_EACH(const NodeAttachment, attachment, record->attachments) {
        if (attachment->in_use && strcmp(attachment->id, id) == 0 &&
            (next == NULL || !holds(record_find(next, id, attachment->volume))))
            return true;
    }
    return false;
}

AttachmentRecord *member_plan(const AttachmentRecord *record, const Need *need)
{
    const NodeAttachment *attachment = record_find(record, need->ask.id, need->ask.volume);
    bool wanted = wants(attachment, need);

    if (attachment == NULL && !wanted)
        return NULL;

    g_autoptr(AttachmentRecord) next = record_copy(record);
    if (attachment == NULL) {
        record_add(next, &need->ask);
        return g_steal_pointer(&next);
    }

    NodeAttachment *own = record_find(next, attachment->id, attachment->volume);
    bool ahead = member_is_ahead(record, need);
    if (ahead)
        replace_json(&next->storage, json_incref(need->storage));
    own->wanted = wanted;
    if (!need->up) {
        own->in_use =
            wanted && !attachment->preempted && (attachment->in_use || attachment->reported);
        own->preempted = false;
    }
    if (need->retry)
        own->failures = 0;
    text_set(&own->obstacle, own->in_use && !wanted ? need->ask.obstacle : NULL);
    if (attachment->purpose != PURPOSE_USE)
        text_set(&own->error, need->ask.error);
    return ahead || own->wanted != attachment->wanted || own->in_use != attachment->in_use ||
                   own->failures != attachment->failures ||
                   g_strcmp0(own->error, attachment->error) != 0 ||
                   g_strcmp0(own->obstacle, attachment->obstacle) != 0
               ? g_steal_pointer(&next)
               : NULL;
}

static void update_memory(AttachmentRecord *record, json_t *changes)
{
    json_t *row = json_pack("{ss}", "format", "unseen");

    put_all(row, record->storage);
    put_json(row, "memory", memory_changed(json_object_get(row, "memory"), changes));
    replace_json(&record->storage, row);
}

/*
 * A node that lost its lease during a call may finish that call after later ones. What it may have
 * undone becomes uncertain again, and a removed attachment is put back to be detached once more.
 */
static AttachmentRecord *report_late_call(const AttachmentRecord *record,
                                          const NodeAttachment *then)
{
    const NodeAttachment *now = record_find(record, then->id, then->volume);
    bool attached = now != NULL && now->call == CALL_ATTACH;

    if (attached == (then->call == CALL_ATTACH) ||
        (now != NULL && (now->caller != NULL ? now->raced : now->state == STATE_UNCERTAIN)))
        return NULL;

    AttachmentRecord *next = record_copy(record);
    if (now == NULL)
        record_add(next, &(NodeAttachment){.node = then->node,
                                           .id = then->id,
                                           .volume = then->volume,
                                           .exclusive = then->exclusive,
                                           .own_calls = then->own_calls});

    NodeAttachment *attachment = record_find(next, then->id, then->volume);
    if (attachment->spec == NULL) {
        replace_json(&attachment->spec, json_incref(then->spec));
        replace_json(&attachment->info, json_incref(then->info));
    }
    attachment->raced = attachment->caller != NULL;
    attachment->state = STATE_UNCERTAIN;
    attachment->reported = false;
    return next;
}

AttachmentRecord *member_report_call(const AttachmentRecord *record, const char *caller,
                                     const CallResult *result)
{
    const NodeAttachment *then = result->attachment;
    const NodeAttachment *attachment = record_find(record, then->id, then->volume);
    bool asked = result->asked;

    if (attachment == NULL || attachment->order != then->order)
        return asked ? NULL : report_late_call(record, then);
    if (g_strcmp0(attachment->caller, asked ? NULL : caller) != 0 ||
        (asked && (result->error == NULL || attachment->state != STATE_DONE)))
        return NULL;

    AttachmentRecord *next = record_copy(record);
    NodeAttachment *called = record_find(next, then->id, then->volume);
    if (result->remembered != NULL)
        update_memory(next, result->remembered);
    text_set(&called->caller, NULL);
    text_set(&called->error, result->error);
    called->failures = result->error != NULL && !asked ? attachment->failures + 1 : 0;
    called->raced = false;
    if (result->error != NULL || attachment->raced) {
        called->state = STATE_UNCERTAIN;
        called->reported = false;
    } else {
        called->state = attachment->call == CALL_ATTACH ? STATE_DONE : STATE_NONE;
        replace_json(&called->facts,
                     attachment->call == CALL_ATTACH ? json_incref(result->facts) : NULL);
    }
    return next;
}
