/* SPDX-License-Identifier: MIT */
/* The commands about a whole node: drain and recover. */
#include "api/waiters.h"

#include "base/text.h"
#include "engine/recover.h"
#include "engine/volumes.h"

void command_drain(Server *server, Request *request)
{
    bool undo = request_has(request, "undo");
    GPtrArray *goals = goals_new();

    engine_drain(server->engine, !undo);
    if (!undo)
        goals_add(goals, GOAL_DRAINED, "");
    wait_for_goals(server, request, goals, request_wait_ms(request), false);
}

static json_t *lines_to_json(GPtrArray *lines)
{
    g_ptr_array_sort(lines, text_order);
    g_ptr_array_add(lines, NULL);
    return strv_to_json((const char *const *)lines->pdata);
}

void command_recover(Server *server, Request *request)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) obstacles = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    bool damaged = engine_is_damaged(server->engine);

    if (damaged && (server->config_errors != NULL || server->reloads.length > 0))
        request_fail(request, "refused",
                     "cannot recover before the configuration has loaded; see `berthctl status`, "
                     "and then run `berthctl reload`");
    else if (!damaged || engine_recover(server->engine, notes, obstacles, &error))
        request_answer(request,
                       json_pack("{sbso}", "changed", damaged, "notes", lines_to_json(notes)));
    else if (error != NULL)
        request_fail(request, "failed", "%s; nothing is recovered", error->message);
    else
        request_fail_with(request, "refused", lines_to_json(obstacles));
}
