/* SPDX-License-Identifier: MIT */
#include "plan/controller.h"

#include "base/each.h"
#include "base/text.h"
#include "plan/transitions.h"

/*
 * One pass over a copy of the record. Each node attachment takes at most one step, and the
 * functions that take one return whether they changed it.
 */
typedef struct Pass {
    AttachmentRecord *next;
    const ControllerInput *input;
    ControllerDecision *decision;
} Pass;

static bool is_live(const Pass *pass, const char *id)
{
    return g_hash_table_contains(pass->input->live, id);
}

/* If the wait is not over, this also asks to be woken when it is. */
static bool has_waited(const Pass *pass, uint64_t waited, uint64_t needed)
{
    if (waited >= needed)
        return true;
    if (pass->decision->wake_in == 0 || needed - waited < pass->decision->wake_in)
        pass->decision->wake_in = needed - waited;
    return false;
}

/* Whether a live node waits for this attachment to end; with `fencing`, one that would fence. */
static bool is_contested(const Pass *pass, const NodeAttachment *attachment, bool fencing)
{
    FOR_EACH(const NodeAttachment, other, pass->next->attachments) {
        if (other != attachment && other->wanted && (attachment->exclusive || other->exclusive) &&
            is_live(pass, other->id) && (other->fences || !fencing))
            return true;
    }
    return false;
}

/* Orders a driver call, unless it is backing off. The record says "uncertain" before the call. */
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
    text_set(&attachment->caller, attachment->own_calls && is_live(pass, attachment->id)
                                      ? attachment->id
                                      : pass->input->self);
    return true;
}

static bool reconcile_attach(const Pass *pass, NodeAttachment *attachment)
{
    const char *taken_by =
        attachment->reported || attachment->in_use ? NULL : pass->input->taken_by;

    if (g_strcmp0(attachment->taken_by, taken_by) != 0) {
        text_set(&attachment->taken_by, taken_by);
        return true;
    }
    if (attachment->reported || taken_by != NULL)
        return false;
    /* Detach first: a late call can leave two attachments uncertain, each blocking the other. */
    if (record_rival(pass->next, attachment) != NULL)
        return !attachment->in_use && attachment->state != STATE_NONE &&
               order_call(pass, attachment, CALL_DETACH);
    if (attachment->state != STATE_DONE && !order_call(pass, attachment, CALL_ATTACH))
        return false;
    attachment->unwanted_since = 0;
    attachment->reported = attachment->state == STATE_DONE;
    if (attachment->reported && !attachment->in_use)
        attachment->grant = pass->input->base + pass->next->revision;
    return true;
}

/*
 * Takes the storage from a node that holds no lease but may still be using it: by preemption if the
 * next node will fence, else by force. A pass does so to one node at most.
 */
static bool preempt_or_force(const Pass *pass, NodeAttachment *attachment)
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

/*
 * `reported` is cleared in one write, and `in_use` is trusted to be false only in a later one, so
 * that a node cannot start to use the storage while it is being detached.
 */
static bool reconcile_detach(const Pass *pass, NodeAttachment *attachment)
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
    if (attachment->in_use && !is_live(pass, attachment->id) && preempt_or_force(pass, attachment))
        return true;
    return (!attachment->in_use || attachment->preempted) && attachment->state != STATE_NONE &&
           order_call(pass, attachment, CALL_DETACH);
}

static bool reconcile(const Pass *pass, NodeAttachment *attachment)
{
    if (attachment->caller != NULL) {
        if (is_live(pass, attachment->caller))
            return false;
        text_set(&attachment->caller, NULL);
        return true;
    }
    /*
     * An absent node cannot withdraw its request, so do that for it. It asks again on its return.
     */
    if (attachment->wanted && !is_live(pass, attachment->id) &&
        (!attachment->in_use || is_contested(pass, attachment, false) ||
         g_hash_table_contains(pass->input->retired, attachment->id))) {
        attachment->wanted = false;
        return true;
    }
    return attachment->wanted && !attachment->preempted ? reconcile_attach(pass, attachment)
                                                        : reconcile_detach(pass, attachment);
}

static bool is_unused(const NodeAttachment *attachment)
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

        changed = reconcile(&pass, attachment) || changed;
        if (is_unused(attachment) && attachment != decision.absent) {
            g_ptr_array_remove_index(next->attachments, i);
            changed = true;
        } else {
            i++;
        }
    }
    decision.next = changed ? g_steal_pointer(&next) : NULL;
    return decision;
}
