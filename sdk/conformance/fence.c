/* SPDX-License-Identifier: MIT */
/* One node plays a cluster's holders in turn, each with an open and a grant of its own. */
#include "checks.h"
#include "content.h"
#include "model/schema.h"
#include "steps.h"

#include <inttypes.h>

/* Below any real cluster's, so that its fence is never taken. */
enum { EARLIEST = 1, EARLIER = 2, LATER = 3 };

static bool reopen(Subject *subject, uint64_t grant, GError **error)
{
    if (subject->touched && !subject_down(subject, error))
        return false;
    subject->grant = grant;
    return steps_up(&subject, 1, LAYER_STAGE, error);
}

static bool was_refused(const Subject *subject, Reason reason)
{
    return get_number(subject->answer, "outcome") == OUTCOME_FAILED &&
           get_number(subject->answer, "reason") == reason;
}

static bool is_let_in(Subject *subject, const char *when, GError **error)
{
    if (subject_call(subject, OP_FENCE, error))
        return true;
    g_prefix_error(error, "with the grant %" PRIu64 " %s: ", subject->grant, when);
    return false;
}

static bool is_kept_out(Subject *subject, GError **error)
{
    g_autoptr(GError) refusal = NULL;

    if (subject_call(subject, OP_FENCE, &refusal))
        return error_set(error, REASON_OTHER,
                         "fence is done with the grant %" PRIu64 ", though a larger one has fenced",
                         subject->grant);
    if (was_refused(subject, REASON_DENIED))
        return true;
    g_propagate_prefixed_error(error, g_steal_pointer(&refusal),
                               "an earlier grant must get BERTH_FAILED | BERTH_DENIED: ");
    return false;
}

static bool can_write(Subject *subject, GError **error)
{
    return subject_up(subject, error) &&
           (content_obstacle(subject) != NULL ||
            (content_write(subject, error) && content_erase(subject, error)));
}

bool fence_lift(Subject *subject, GError **error)
{
    if (!reopen(subject, LATER, error))
        return false;
    subject->unfence = true;
    subject->fenced = !is_let_in(subject, "and " BERTH_KEY_UNFENCE, error);
    subject->unfence = false;
    return !subject->fenced;
}

static bool fence_first(Subject *subject, GError **error)
{
    g_autoptr(GError) refusal = NULL;

    if (!reopen(subject, EARLIER, error))
        return false;
    subject->fenced = true;
    if (is_let_in(subject, "on free storage", &refusal))
        return true;
    subject->fenced = get_number(subject->answer, "outcome") != OUTCOME_FAILED;
    if (was_refused(subject, REASON_UNSUPPORTED)) {
        g_autofree char *why = g_strdup(get_text(subject->answer, "error"));

        return subject_down(subject, error) && contract_skip(error, why);
    }
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

bool check_fence(Subject *subject, GError **error)
{
    if (spec_is_read_only(subject->spec) || subject->spec->access == ACCESS_MANY_NODES)
        return contract_skip(error, "only a volume with one writer is fenced");

    bool kept = fence_first(subject, error) && is_let_in(subject, "a second time", error) &&
                reopen(subject, LATER, error) && is_let_in(subject, "after a smaller one", error) &&
                can_write(subject, error) && is_let_in(subject, "while in use", error);
    /* Neither a close nor a new process may forget who came last. */
    if (kept)
        agent_stop(&subject->bench->agent);
    kept = kept && reopen(subject, EARLIER, error) && is_kept_out(subject, error) &&
           fence_lift(subject, error) && reopen(subject, EARLIEST, error);
    subject->fenced = subject->fenced || kept;
    kept = kept && is_let_in(subject, "after " BERTH_KEY_UNFENCE, error) &&
           fence_lift(subject, error) && subject_down(subject, error);
    subject->grant = 0;
    return kept;
}
