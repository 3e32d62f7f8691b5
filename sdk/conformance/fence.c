/* SPDX-License-Identifier: MIT */
/* The check of fencing. One node acts as several in turn, each with its own open and grant. */
#include "checks.h"
#include "content.h"
#include "model/schema.h"
#include "steps.h"

#include <inttypes.h>

/* These grants are below any real cluster's, so the suite never takes over a real fence. */
enum { EARLIEST = 1, EARLIER = 2, LATER = 3 };

static bool reopen(Subject *subject, uint64_t grant, GError **error)
{
    if (subject->touched && !subject_down(subject, error))
        return false;
    subject->grant = grant;
    return steps_up(&subject, 1, LAYER_STAGE, error);
}

static bool expect_fence_accepted(Subject *subject, const char *when, GError **error)
{
    if (subject_call(subject, OP_FENCE, error))
        return true;
    g_prefix_error(error, "with the grant %" PRIu64 " %s: ", subject->grant, when);
    return false;
}

static bool expect_fence_denied(Subject *subject, GError **error)
{
    g_autoptr(GError) refusal = NULL;

    if (subject_call(subject, OP_FENCE, &refusal))
        return error_set(error, REASON_OTHER,
                         "fence is done with the grant %" PRIu64 ", though a larger one has fenced",
                         subject->grant);
    if (subject_was_refused(subject, REASON_DENIED))
        return true;
    g_propagate_prefixed_error(error, g_steal_pointer(&refusal),
                               "an earlier grant must get BERTH_FAILED | BERTH_DENIED: ");
    return false;
}

static bool can_write(Subject *subject, GError **error)
{
    return subject_up(subject, error) && content_write_if_able(subject, error) &&
           content_erase(subject, error);
}

bool fence_lift(Subject *subject, GError **error)
{
    if (!reopen(subject, LATER, error))
        return false;
    subject->unfence = true;
    subject->fenced = !expect_fence_accepted(subject, "and " BERTH_KEY_UNFENCE, error);
    subject->unfence = false;
    return !subject->fenced;
}

static bool fence_first(Subject *subject, GError **error)
{
    g_autoptr(GError) refusal = NULL;

    if (!reopen(subject, EARLIER, error))
        return false;
    subject->fenced = true;
    if (expect_fence_accepted(subject, "on free storage", &refusal))
        return true;
    subject->fenced = get_number(subject->answer, "outcome") != OUTCOME_FAILED;
    if (subject_was_refused(subject, REASON_UNSUPPORTED)) {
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

    bool passed =
        fence_first(subject, error) && expect_fence_accepted(subject, "a second time", error) &&
        reopen(subject, LATER, error) &&
        expect_fence_accepted(subject, "after a smaller one", error) && can_write(subject, error) &&
        expect_fence_accepted(subject, "while in use", error);
    /* The storage must remember the largest grant across a close and a new driver process. */
    if (passed)
        agent_stop(&subject->bench->agent);
    passed = passed && reopen(subject, EARLIER, error) && expect_fence_denied(subject, error) &&
             (expect_fence_denied(subject, error) || error_prefix(error, "after a denial: ")) &&
             fence_lift(subject, error) && reopen(subject, EARLIEST, error);
    subject->fenced = subject->fenced || passed;
    passed = passed && expect_fence_accepted(subject, "after " BERTH_KEY_UNFENCE, error) &&
             fence_lift(subject, error) && subject_down(subject, error);
    subject->grant = 0;
    return passed;
}
