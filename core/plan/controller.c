/* SPDX-License-Identifier: MIT */
#include "plan/controller.h"

#include "base/each.h"
#include "plan/transitions.h"

/* One pass over a copy of the record, in which each seat takes at most one step. */
typedef struct Pass {
    AttachmentRecord *next;
    const ControllerInput *input;
    ControllerDecision *decision;
} Pass;

static bool is_live(const Pass *pass, const char *id)
{
    return g_hash_table_contains(pass->input->live, id);
}

static bool has_waited(const Pass *pass, uint64_t waited, uint64_t needed)
{
    if (waited >= needed)
        return true;
    if (pass->decision->wake_in == 0 || needed - waited < pass->decision->wake_in)
        pass->decision->wake_in = needed - waited;
    return false;
}

/* Whether a live node waits for what the seat has; with `fencing`, one that would fence. */
static bool is_contested(const Pass *pass, const NodeAttachment *attachment, bool fencing)
{
    FOR_EACH(const NodeAttachment, other, pass->next->attachments) {
        if (other != attachment && other->wanted && (attachment->exclusive || other->exclusive) &&
            is_live(pass, other->id) && (other->fences || !fencing))
            return true;
    }
    return false;
}

/* The record says "uncertain" before the call is made. */
static bool order_call(const Pass *pass, NodeAttachment *attachment, AttachmentCall call)
{
    if (attachment->spec == NULL) {
        attachment->state = call == CALL_ATTACH ? STATE_DONE : STATE_NONE;
        return true;
    }
    if (attachment->call != call)
        attachment->failures = 0;
    if (attachment->failures > 0 &&
        !has_waited(pass, pass->input->unchanged, back_off_ms(attachment->failures - 1)))
        return false;
    attachment->state = STATE_UNCERTAIN;
    attachment->call = call;
    attachment->raced = false;
    attachment->order = pass->next->revision;
    attachment->epoch = pass->input->epoch;
    attachment_set_text(&attachment->caller, attachment->own_calls && is_live(pass, attachment->id)
                                                 ? attachment->id
                                                 : pass->input->self);
    return true;
}

static bool serve(const Pass *pass, NodeAttachment *attachment)
{
    if (attachment->reported)
        return false;
    /* A late call can leave two seats uncertain, which would wait for each other. */
    if (record_rival(pass->next, attachment) != NULL)
        return !attachment->in_use && attachment->state != STATE_NONE &&
               order_call(pass, attachment, CALL_DETACH);
    if (attachment->state != STATE_DONE && !order_call(pass, attachment, CALL_ATTACH))
        return false;
    attachment->unwanted_since = 0;
    attachment->reported = attachment->state == STATE_DONE;
    if (attachment->reported && !attachment->in_use)
        attachment->grant = pass->next->revision;
    return true;
}

/* The seat is in use, as far as is known, by a node that holds no lease. */
static bool dispossess(const Pass *pass, NodeAttachment *attachment)
{
    const ControllerInput *input = pass->input;
    uint64_t unwanted = input->now - MIN(attachment->unwanted_since, input->now);
    bool harmless = g_hash_table_contains(input->retired, attachment->id) ||
                    attachment->purpose == PURPOSE_PROVISION;

    if (pass->decision->absent != NULL || (!harmless && (!is_contested(pass, attachment, false) ||
                                                         !has_waited(pass, 0, input->grace))))
        return false;
    if (!harmless && !attachment->preempted && attachment->purpose == PURPOSE_USE &&
        record_fenced(pass->next) != 0 && is_contested(pass, attachment, true))
        attachment->preempted = true;
    else if (harmless ||
             (input->force_after != 0 && has_waited(pass, unwanted, input->force_after)))
        attachment->in_use = attachment->preempted = false;
    else
        return false;
    pass->decision->absent = attachment;
    return true;
}

/* "Attached" is withdrawn in one write, and "not in use" is trusted only in a later one. */
static bool let_go(const Pass *pass, NodeAttachment *attachment)
{
    if (attachment->reported || attachment->unwanted_since == 0) {
        attachment->reported = false;
        attachment->unwanted_since = pass->input->now;
        return true;
    }
    if (attachment->preempted && record_fenced(pass->next) > attachment->grant) {
        attachment->in_use = attachment->preempted = false;
        return true;
    }
    if (attachment->in_use && !is_live(pass, attachment->id) && dispossess(pass, attachment))
        return true;
    return (!attachment->in_use || attachment->preempted) && attachment->state != STATE_NONE &&
           order_call(pass, attachment, CALL_DETACH);
}

static bool revise(const Pass *pass, NodeAttachment *attachment)
{
    if (attachment->caller != NULL) {
        if (is_live(pass, attachment->caller))
            return false;
        attachment_set_text(&attachment->caller, NULL);
        return true;
    }
    /* A node that is away cannot say that it no longer wants it; if it does, it says so again. */
    if (attachment->wanted && !is_live(pass, attachment->id) &&
        (!attachment->in_use || is_contested(pass, attachment, false) ||
         g_hash_table_contains(pass->input->retired, attachment->id))) {
        attachment->wanted = false;
        return true;
    }
    return attachment->wanted && !attachment->preempted ? serve(pass, attachment)
                                                        : let_go(pass, attachment);
}

static bool is_spent(const NodeAttachment *attachment)
{
    return !attachment->wanted && !attachment->in_use && attachment->state == STATE_NONE;
}

ControllerDecision controller_plan(const AttachmentRecord *record, const ControllerInput *input)
{
    g_autoptr(AttachmentRecord) next = record_copy(record);
    ControllerDecision decision = {0};
    const Pass pass = {next, input, &decision};
    bool changed = false;

    for (guint i = 0; i < next->attachments->len;) {
        NodeAttachment *attachment = next->attachments->pdata[i];

        changed = revise(&pass, attachment) || changed;
        if (is_spent(attachment) && attachment != decision.absent) {
            g_ptr_array_remove_index(next->attachments, i);
            changed = true;
        } else {
            i++;
        }
    }
    decision.next = changed ? g_steal_pointer(&next) : NULL;
    return decision;
}
