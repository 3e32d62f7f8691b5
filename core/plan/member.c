/* SPDX-License-Identifier: MIT */
#include "plan/member.h"

#include "model/each.h"

#include <string.h>

static bool same_json(const json_t *left, const json_t *right)
{
    return left == right || json_equal(left, right);
}

static bool suits(const Seat *seat, const Seat *ask)
{
    return seat->purpose == ask->purpose && seat->exclusive == ask->exclusive &&
           seat->fences == ask->fences && same_json(seat->info, ask->info) &&
           same_json(json_object_get(seat->spec, "params"), json_object_get(ask->spec, "params"));
}

static bool holds(const Seat *seat)
{
    return seat != NULL && seat->in_use && !seat->ousted;
}

static bool has_kept(const Seat *seat, const Need *need)
{
    return holds(seat) && seat->grant == need->grant;
}

/* A seat that was lost, or asked for on other terms, is given up before another is asked for. */
static bool wants(const Seat *seat, const Need *need)
{
    return need->ask.wanted &&
           (need->up ? has_kept(seat, need) : seat == NULL || suits(seat, &need->ask));
}

Permit member_permit(const Attachment *attachment, const Need *need)
{
    const Seat *seat = attachment_find(attachment, need->ask.id, need->ask.volume);

    if (need->up)
        return has_kept(seat, need) ? PERMIT_GIVEN : PERMIT_LOST;
    return holds(seat) && seat->reported && wants(seat, need) ? PERMIT_GIVEN : PERMIT_NONE;
}

/* Where several nodes share the storage, none formats it, and the first one's row stands. */
bool member_is_ahead(const Attachment *attachment, const Need *need)
{
    const Seat *seat = attachment_find(attachment, need->ask.id, need->ask.volume);

    return has_kept(seat, need) && (seat->exclusive || attachment->storage == NULL) &&
           !same_json(attachment->storage, need->storage);
}

bool member_yields(const Attachment *attachment, const Attachment *next, const char *id)
{
    FOR_EACH(const Seat, seat, attachment->seats) {
        if (seat->in_use && strcmp(seat->id, id) == 0 &&
            (next == NULL || !holds(attachment_find(next, id, seat->volume))))
            return true;
    }
    return false;
}

Attachment *member_plan(const Attachment *attachment, const Need *need)
{
    const Seat *seat = attachment_find(attachment, need->ask.id, need->ask.volume);
    bool wanted = wants(seat, need);

    if (seat == NULL && !wanted)
        return NULL;

    g_autoptr(Attachment) next = attachment_copy(attachment);
    if (seat == NULL) {
        attachment_add(next, &need->ask);
        return g_steal_pointer(&next);
    }

    Seat *own = attachment_find(next, seat->id, seat->volume);
    bool ahead = member_is_ahead(attachment, need);
    if (ahead)
        replace_json(&next->storage, json_incref(need->storage));
    own->wanted = wanted;
    if (!need->up) {
        own->in_use = wanted && !seat->ousted && (seat->in_use || seat->reported);
        own->ousted = false;
    }
    if (need->retry)
        own->failures = 0;
    seat_set_text(&own->obstacle, own->in_use && !wanted ? need->ask.obstacle : NULL);
    if (seat->purpose != PURPOSE_USE)
        seat_set_text(&own->error, need->ask.error);
    return ahead || own->wanted != seat->wanted || own->in_use != seat->in_use ||
                   own->failures != seat->failures || g_strcmp0(own->error, seat->error) != 0 ||
                   g_strcmp0(own->obstacle, seat->obstacle) != 0
               ? g_steal_pointer(&next)
               : NULL;
}

static void remember(Attachment *attachment, json_t *changes)
{
    json_t *row = json_pack("{ss}", "format", "unseen");

    put_all(row, attachment->storage);
    put_json(row, "memory", memory_changed(json_object_get(row, "memory"), changes));
    replace_json(&attachment->storage, row);
}

/*
 * A node that lost its lease in the middle of a call may end it after later ones. What it may have
 * undone is uncertain again, and a seat that has gone is put back, to be detached once more.
 */
static Attachment *report_late_call(const Attachment *attachment, const Seat *then)
{
    const Seat *now = attachment_find(attachment, then->id, then->volume);
    bool attached = now != NULL && now->call == CALL_ATTACH;

    if (attached == (then->call == CALL_ATTACH) ||
        (now != NULL && (now->caller != NULL ? now->crossed : now->state == STATE_UNCERTAIN)))
        return NULL;

    Attachment *next = attachment_copy(attachment);
    if (now == NULL)
        attachment_add(next, &(Seat){.node = then->node,
                                     .id = then->id,
                                     .volume = then->volume,
                                     .exclusive = then->exclusive,
                                     .own_calls = then->own_calls});

    Seat *seat = attachment_find(next, then->id, then->volume);
    if (seat->spec == NULL) {
        replace_json(&seat->spec, json_incref(then->spec));
        replace_json(&seat->info, json_incref(then->info));
    }
    seat->crossed = seat->caller != NULL;
    seat->state = STATE_UNCERTAIN;
    seat->reported = false;
    return next;
}

Attachment *member_report_call(const Attachment *attachment, const char *caller,
                               const CallResult *result)
{
    const Seat *then = result->seat;
    const Seat *seat = attachment_find(attachment, then->id, then->volume);
    bool asked = result->asked;

    if (seat == NULL || seat->order != then->order)
        return asked ? NULL : report_late_call(attachment, then);
    if (g_strcmp0(seat->caller, asked ? NULL : caller) != 0 ||
        (asked && (result->error == NULL || seat->state != STATE_DONE)))
        return NULL;

    Attachment *next = attachment_copy(attachment);
    Seat *called = attachment_find(next, then->id, then->volume);
    if (result->remembered != NULL)
        remember(next, result->remembered);
    seat_set_text(&called->caller, NULL);
    seat_set_text(&called->error, result->error);
    called->failures = result->error != NULL && !asked ? seat->failures + 1 : 0;
    called->crossed = false;
    if (result->error != NULL || seat->crossed) {
        called->state = STATE_UNCERTAIN;
        called->reported = false;
    } else {
        called->state = seat->call == CALL_ATTACH ? STATE_DONE : STATE_NONE;
        replace_json(&called->facts, seat->call == CALL_ATTACH ? json_incref(result->facts) : NULL);
    }
    return next;
}
