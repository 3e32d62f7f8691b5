/* SPDX-License-Identifier: MIT */
/* The waiter that waits for goals, and the `wait` command. */
#include "api/waiters.h"

#include "base/each.h"
#include "base/text.h"
#include "plan/explain.h"

enum { LINES_SHOWN = 50 };

typedef struct GoalWaiter {
    Waiter base;
    GPtrArray *goals;
    guint met;     /* the goals before this one have been seen met, so a turn costs little */
    uint64_t mark; /* from monitor_scan_now, or 0 */
    Handler *answer;
    Withdraw *withdraw;
} GoalWaiter;

static Withdrawal withdraw_work(const GoalWaiter *waiter)
{
    return waiter->withdraw != NULL ? waiter->withdraw(waiter->base.server, waiter->base.request)
                                    : (Withdrawal){0};
}

static bool pass_met_goals(GoalWaiter *waiter, GError **error)
{
    while (waiter->met < waiter->goals->len &&
           goal_is_met(waiter->base.server, waiter->goals->pdata[waiter->met], error))
        waiter->met++;
    return waiter->met == waiter->goals->len;
}

/* A goal met in an earlier turn may no longer be, so all are checked again before success. */
static bool is_done(GoalWaiter *waiter, GError **error)
{
    bool from_start = waiter->met == 0;

    if (!pass_met_goals(waiter, error))
        return false;
    if (from_start || waiter->answer != NULL)
        return true;
    waiter->met = 0;
    return pass_met_goals(waiter, error);
}

static void time_out(GoalWaiter *waiter)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    json_t *errors = json_array();
    const char *previous = "";
    size_t count = 0;

    FOR_EACH(const Goal, goal, waiter->goals) {
        if (!goal_is_met(waiter->base.server, goal, NULL))
            goal_explain(waiter->base.server, goal, lines);
    }
    if (lines->len == 0)
        g_ptr_array_add(lines, g_strdup("berthd is still reading its configuration or the mounts"));
    g_ptr_array_sort(lines, text_order);
    FOR_EACH(const char, line, lines) {
        if (strcmp(line, previous) != 0 && count++ < LINES_SHOWN)
            push_json(errors, text_to_json(line));
        previous = line;
    }
    if (count > LINES_SHOWN)
        push_json(errors, json_sprintf("and %zu more", count - LINES_SHOWN));

    Withdrawal withdrawal = withdraw_work(waiter);
    if (withdrawal.outcome != NULL)
        push_json(errors, text_to_json(withdrawal.outcome));
    request_set(waiter->base.request, "remaining", json_integer((json_int_t)count));
    request_set(waiter->base.request, "scope",
                withdrawal.cancelled ? NULL : goals_to_json(waiter->goals));
    request_fail_with(waiter->base.request, "timeout", errors);
}

/*
 * Deletes a claim that the request has just created, and says whether it did. If a try may have
 * left storage behind, the claim stays: that could be adopted storage, with data from before.
 */
static bool take_back_claim(Server *server, const Request *request, const char *name)
{
    const World *world = server->world;
    const Spec *claim = catalog_find(world->catalog, KIND_CLAIM, name);
    const Volume *volume = world_volume_of_claim(world, name);
    g_autoptr(Change) change = engine_begin_change(server->engine);
    g_autoptr(Problems) problems = problems_new();

    if (claim == NULL || spec_is_shared(claim) || claim_phase(world, claim) != CLAIM_PENDING ||
        (volume != NULL && !volume_is_untried_draft(volume)))
        return false;
    change_delete(change, request->owner, KIND_CLAIM, name, problems);
    return problems_fatal(problems) == 0 && admit_own_change(server, change, NULL);
}

/* Answers a request with `fail_fast` if a step that it waits for has failed, and says if it did. */
static bool fail_fast(const GoalWaiter *waiter)
{
    Server *server = waiter->base.server;
    Request *request = waiter->base.request;

    FOR_EACH(const Goal, goal, request_has(request, "fail_fast") ? waiter->goals : NULL) {
        const Failure *failure = goal_failure(server, goal);
        g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

        if (failure == NULL || goal_is_met(server, goal, NULL))
            continue;
        request->reason = failure->reason;
        goal_explain(server, goal, lines);

        g_autofree char *cause = g_strdup(lines->len > 0 ? lines->pdata[0] : failure->message);
        if (goal->kind == GOAL_CLAIM && request_has(request, "create") &&
            take_back_claim(server, request, goal->name))
            request_set(request, "taken_back", json_string(goal->name));
        request_fail(request, "failed", "%s", cause);
        return true;
    }
    return false;
}

static bool advance(Waiter *base)
{
    GoalWaiter *waiter = CONTAINER_OF(base, GoalWaiter, base);
    g_autoptr(GError) error = NULL;
    bool scanned = monitor_has_seen(base->server->monitor, waiter->mark);
    bool done = (scanned || base->expired) && is_done(waiter, &error);

    if (!request_is_awaited(base->request)) {
        (void)withdraw_work(waiter); /* nobody is left to tell */
        request_free(base->request);
    } else if (waiter->answer != NULL && (done || base->expired)) {
        base->request->stale = !done || !scanned;
        waiter->answer(base->server, base->request);
    } else if (done) {
        request_succeed(base->request);
    } else if (error != NULL) {
        base->request->reason = error_reason(error);
        request_fail(base->request,
                     error_reason(error) == REASON_NOT_FOUND ? "not-found" : "failed", "%s",
                     error->message);
    } else if (base->expired) {
        time_out(waiter);
    } else {
        return fail_fast(waiter);
    }
    return true;
}

static void goal_waiter_free(Waiter *base)
{
    g_autofree GoalWaiter *waiter = CONTAINER_OF(base, GoalWaiter, base);

    g_ptr_array_unref(waiter->goals);
}

static void add(Server *server, Request *request, GoalWaiter given, uint64_t wait_ms)
{
    GoalWaiter *waiter = g_memdup(&given, sizeof given);

    waiter->base = (Waiter){.advance = advance, .free = goal_waiter_free};
    waiters_add(server, &waiter->base, request, wait_ms);
}

void wait_for_goals(Server *server, Request *request, GPtrArray *goals, uint64_t wait_ms,
                    bool fresh)
{
    uint64_t mark = fresh ? monitor_scan_now(server->monitor) : 0;

    add(server, request, (GoalWaiter){.goals = goals, .mark = mark}, wait_ms);
}

void wait_or_withdraw(Server *server, Request *request, GPtrArray *goals, Withdraw *withdraw)
{
    add(server, request, (GoalWaiter){.goals = goals, .withdraw = withdraw},
        request_wait_ms(request));
}

void wait_then_answer(Server *server, Request *request, GPtrArray *goals, uint64_t wait_ms,
                      Handler *answer)
{
    uint64_t mark = monitor_scan_now(server->monitor);

    add(server, request, (GoalWaiter){.goals = goals, .mark = mark, .answer = answer}, wait_ms);
}

void wait_without_scan(Server *server, Request *request, GPtrArray *goals, uint64_t wait_ms,
                       Handler *answer)
{
    add(server, request, (GoalWaiter){.goals = goals, .answer = answer}, wait_ms);
}

static void wait_until_gone(const World *world, GPtrArray *goals, const char *name)
{
    const Workload *workload = world_find_workload(world, name);

    goals_add(goals, GOAL_GONE, name);
    if (workload == NULL)
        return;
    FOR_EACH_LINK(const Mount, mount, &workload->mounts)
        goals_add(goals, GOAL_TORN_DOWN, mount->volume->name);
}

void command_wait(Server *server, Request *request)
{
    g_autoptr(GPtrArray) goals = goals_new();
    g_auto(GStrv) names = json_to_strv(json_object_get(request->fields, "workloads"));
    g_auto(GStrv) claims = json_to_strv(json_object_get(request->fields, "claims"));
    json_t *scope = json_object_get(request->fields, "scope");
    bool gone = get_flag(request->fields, "gone");

    if (gone && !request_has(request, "workloads")) {
        request_fail(request, "invalid", "wait needs \"workloads\" with \"gone\"");
        return;
    }
    for (char **name = names; *name != NULL; name++) {
        if (gone)
            wait_until_gone(server->world, goals, *name);
        else
            goals_add(goals, GOAL_READY, *name);
    }
    for (char **name = claims; *name != NULL; name++) {
        if (catalog_find(server->world->catalog, KIND_CLAIM, *name) == NULL) {
            request_fail(request, "not-found", "there is no claim \"%s\"", *name);
            return;
        }
        goals_add(goals, GOAL_CLAIM, *name);
    }
    if (!goals_from_json(goals, scope)) {
        request_fail(request, "invalid", "the scope is not one that berthd gave");
        return;
    }
    if (names[0] == NULL && claims[0] == NULL && !json_is_object(scope))
        goals_add(goals, GOAL_ALL, "");
    wait_for_goals(server, request, g_steal_pointer(&goals), request_wait_ms(request), true);
}
