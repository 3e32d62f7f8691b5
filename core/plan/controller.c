/* SPDX-License-Identifier: MIT */
#include "plan/controller.h"

#include "model/each.h"
#include "plan/ledger.h"

/* One pass over a copy of the record, in which each seat takes at most one step. */
typedef struct Pass {
    Attachment *next;
    const Outlook *outlook;
    Ruling *ruling;
} Pass;

static bool is_live(const Pass *pass, const char *id)
{
    return g_hash_table_contains(pass->outlook->live, id);
}

static bool has_waited(const Pass *pass, uint64_t waited, uint64_t needed)
{
    if (waited >= needed)
        return true;
    if (pass->ruling->wake_in == 0 || needed - waited < pass->ruling->wake_in)
        pass->ruling->wake_in = needed - waited;
    return false;
}

/* Whether a live node waits for what the seat has; with `fencing`, one that would fence. */
static bool is_contested(const Pass *pass, const Seat *seat, bool fencing)
{
    FOR_EACH(const Seat, other, pass->next->seats) {
        if (other != seat && other->wanted && (seat->exclusive || other->exclusive) &&
            is_live(pass, other->id) && (other->fences || !fencing))
            return true;
    }
    return false;
}

/* The record says "uncertain" before the call is made. */
static bool order_call(const Pass *pass, Seat *seat, SeatCall call)
{
    if (seat->spec == NULL) {
        seat->state = call == CALL_ATTACH ? STATE_DONE : STATE_NONE;
        return true;
    }
    if (seat->call != call)
        seat->failures = 0;
    if (seat->failures > 0 &&
        !has_waited(pass, pass->outlook->unchanged, back_off_ms(seat->failures - 1)))
        return false;
    seat->state = STATE_UNCERTAIN;
    seat->call = call;
    seat->crossed = false;
    seat->order = pass->next->revision;
    seat->epoch = pass->outlook->epoch;
    seat_set_text(&seat->caller,
                  seat->own_calls && is_live(pass, seat->id) ? seat->id : pass->outlook->self);
    return true;
}

static bool serve(const Pass *pass, Seat *seat)
{
    if (seat->reported)
        return false;
    /* A late call can leave two seats uncertain, which would wait for each other. */
    if (attachment_rival(pass->next, seat) != NULL)
        return !seat->in_use && seat->state != STATE_NONE && order_call(pass, seat, CALL_DETACH);
    if (seat->state != STATE_DONE && !order_call(pass, seat, CALL_ATTACH))
        return false;
    seat->unwanted_since = 0;
    seat->reported = seat->state == STATE_DONE;
    if (seat->reported && !seat->in_use)
        seat->grant = pass->next->revision;
    return true;
}

/* The seat is in use, as far as is known, by a node that holds no lease. */
static bool dispossess(const Pass *pass, Seat *seat)
{
    const Outlook *outlook = pass->outlook;
    uint64_t unwanted = outlook->now - MIN(seat->unwanted_since, outlook->now);
    bool harmless =
        g_hash_table_contains(outlook->retired, seat->id) || seat->purpose == PURPOSE_PROVISION;

    if (pass->ruling->absent != NULL ||
        (!harmless && (!is_contested(pass, seat, false) || !has_waited(pass, 0, outlook->grace))))
        return false;
    if (!harmless && !seat->ousted && seat->purpose == PURPOSE_USE &&
        attachment_fenced(pass->next) != 0 && is_contested(pass, seat, true))
        seat->ousted = true;
    else if (harmless ||
             (outlook->force_after != 0 && has_waited(pass, unwanted, outlook->force_after)))
        seat->in_use = seat->ousted = false;
    else
        return false;
    pass->ruling->absent = seat;
    return true;
}

/* "Attached" is withdrawn in one write, and "not in use" is trusted only in a later one. */
static bool let_go(const Pass *pass, Seat *seat)
{
    if (seat->reported || seat->unwanted_since == 0) {
        seat->reported = false;
        seat->unwanted_since = pass->outlook->now;
        return true;
    }
    if (seat->ousted && attachment_fenced(pass->next) > seat->grant) {
        seat->in_use = seat->ousted = false;
        return true;
    }
    if (seat->in_use && !is_live(pass, seat->id) && dispossess(pass, seat))
        return true;
    return (!seat->in_use || seat->ousted) && seat->state != STATE_NONE &&
           order_call(pass, seat, CALL_DETACH);
}

static bool revise(const Pass *pass, Seat *seat)
{
    if (seat->caller != NULL) {
        if (is_live(pass, seat->caller))
            return false;
        seat_set_text(&seat->caller, NULL);
        return true;
    }
    /* A node that is away cannot say that it no longer wants it; if it does, it says so again. */
    if (seat->wanted && !is_live(pass, seat->id) &&
        (!seat->in_use || is_contested(pass, seat, false) ||
         g_hash_table_contains(pass->outlook->retired, seat->id))) {
        seat->wanted = false;
        return true;
    }
    return seat->wanted && !seat->ousted ? serve(pass, seat) : let_go(pass, seat);
}

static bool is_spent(const Seat *seat)
{
    return !seat->wanted && !seat->in_use && seat->state == STATE_NONE;
}

Ruling controller_plan(const Attachment *attachment, const Outlook *outlook)
{
    g_autoptr(Attachment) next = attachment_copy(attachment);
    Ruling ruling = {0};
    const Pass pass = {next, outlook, &ruling};
    bool changed = false;

    for (guint i = 0; i < next->seats->len;) {
        Seat *seat = next->seats->pdata[i];

        changed = revise(&pass, seat) || changed;
        if (is_spent(seat) && seat != ruling.absent) {
            g_ptr_array_remove_index(next->seats, i);
            changed = true;
        } else {
            i++;
        }
    }
    ruling.next = changed ? g_steal_pointer(&next) : NULL;
    return ruling;
}
