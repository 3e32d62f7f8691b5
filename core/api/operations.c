/* SPDX-License-Identifier: MIT */
/* The commands that act on one volume: retry, remount, adopt, format and forget. */

#include "api/waiters.h"
#include "base/each.h"
#include "cluster/views.h"
#include "engine/views.h"
#include "engine/volumes.h"
#include "plan/operation.h"

/*
 * With `by_claim`, a claim's name is accepted too. If not found, fails the request and gives NULL.
 */
static const Volume *find_volume(const Server *server, Request *request, bool by_claim)
{
    const char *name = get_text(request->fields, "volume");
    const Spec *binding = catalog_binding_of(server->world->catalog, name);
    const Volume *volume =
        world_find_volume(server->world, by_claim && binding != NULL ? binding->name : name);

    if (volume_is_listed(volume))
        return volume;

    g_autofree char *hint = binding != NULL
                                ? g_strdup_printf("; that claim's volume is \"%s\"", binding->name)
                                : catalog_hint(server->world->catalog, KIND_VOLUME, name);
    request_fail(request, "not-found", "there is no volume \"%s\"%s", name, hint);
    return NULL;
}

static void refuse(Request *request, const char *obstacle)
{
    request_fail(request, "refused", "cannot %s volume \"%s\": %s",
                 get_text(request->fields, "command"), get_text(request->fields, "volume"),
                 obstacle);
}

void command_retry(Server *server, Request *request)
{
    const Volume *volume = NULL;

    if (!request_has(request, "volume"))
        engine_retry_all(server->engine, NULL);
    else if ((volume = find_volume(server, request, true)) != NULL)
        engine_retry(server->engine, volume, true);
    else
        return;
    cluster_retry(server->cluster, volume != NULL ? volume->name : NULL);
    request_succeed(request);
}

static Reason reason_for_refusal(const World *world, const Volume *volume, Operation operation)
{
    bool erases = operation == OPERATION_FORMAT;

    if (erases && desired_is_protected(world, volume->name))
        return REASON_DENIED;
    if (volume->operation != OPERATION_NONE || volume->procedure != NULL ||
        (erases && volume->held > 0))
        return REASON_IN_USE;
    return REASON_OTHER;
}

/* Starts the operation and waits for its end, or refuses the request. `withdraw` may be NULL. */
static void run_operation(Server *server, Request *request, const Volume *volume,
                          Operation operation, Withdraw *withdraw)
{
    g_autofree char *obstacle =
        operation_refusal(server->world, volume, operation, cluster_trouble(server->cluster));

    if (obstacle != NULL) {
        request->reason = reason_for_refusal(server->world, volume, operation);
        refuse(request, obstacle);
    } else if (!waiters_refuse(server, request)) {
        GPtrArray *goals = goals_new();

        engine_start_operation(server->engine, volume, operation);
        goals_add(goals, GOAL_OPERATION, volume->name);
        goals_add(goals, GOAL_VOLUME, volume->name);
        /* Its other workloads may wait for a mount that is still to be adopted. */
        if (operation != OPERATION_ADOPT)
            goals_add_users(goals, volume);
        wait_or_withdraw(server, request, goals, withdraw);
    }
}

void command_remount(Server *server, Request *request)
{
    const Volume *volume = find_volume(server, request, true);

    if (volume == NULL)
        return;

    const char *user = server->cluster != NULL && volume_is_shared(volume) && !volume_is_up(volume)
                           ? cluster_other_user(server->cluster, volume->name)
                           : NULL;
    if (user != NULL) {
        g_autofree char *why = g_strdup_printf("node \"%s\" has it; run this there", user);

        refuse(request, why);
        return;
    }
    if (volume_is_up(volume) && volume->active != NULL &&
        spec_has(volume->active, TRAIT_IN_MEMORY) && !request_has(request, "erase")) {
        request->reason = REASON_DENIED;
        refuse(request, "its files last only while it is mounted, so that would erase them; "
                        "`berthctl export --live` copies them, and --yes confirms the remount");
        return;
    }
    run_operation(server, request, volume, OPERATION_REMOUNT, NULL);
}

void command_adopt(Server *server, Request *request)
{
    const Volume *volume = find_volume(server, request, true);

    if (volume != NULL)
        run_operation(server, request, volume, OPERATION_ADOPT, NULL);
}

/* A format that stayed queued could erase the volume long after the admin gave up. */
static Withdrawal withdraw_format(Server *server, const Request *request)
{
    const Volume *volume = world_find_volume(server->world, get_text(request->fields, "volume"));

    if (volume == NULL || volume->operation_error != NULL)
        return (Withdrawal){.cancelled = true};
    if (volume->operation != OPERATION_FORMAT)
        return (Withdrawal){.outcome = "the volume has been erased and formatted"};
    if (desired_format_has_begun(volume))
        return (Withdrawal){.outcome = "the format has begun, and goes on"};
    engine_cancel_format(server->engine, volume);
    return (Withdrawal){.outcome = "the format is called off, and nothing was erased",
                        .cancelled = true};
}

void command_format(Server *server, Request *request)
{
    const Volume *volume = find_volume(server, request, false);

    if (volume != NULL)
        run_operation(server, request, volume, OPERATION_FORMAT, withdraw_format);
}

/* Also finds what is remembered of a volume that has left the files. */
static GPtrArray *storages_named(const World *world, const char *name)
{
    GPtrArray *found = g_ptr_array_new();

    FOR_EACH_VALUE(Storage, storage, world->storages) {
        if (g_strcmp0(storage->volume, name) == 0)
            g_ptr_array_add(found, storage);
    }
    return found;
}

static const char *forget_obstacle(const World *world, const Volume *volume)
{
    if (volume->layers[LAYER_STAGE] != STATE_NONE || volume->held > 0 ||
        volume->procedure != NULL || volume_chore(volume) != CHORE_NONE ||
        volume->layers[LAYER_UNLOCK] != STATE_NONE ||
        (volume->running != NULL &&
         (volume->running->kind == STEP_FORMAT || volume->running->kind == STEP_ENCRYPT)))
        return "it is in use";
    if (volume_is_shared(volume))
        return "what is known of it is the cluster's; delete it and apply it again";
    if (desired_is_protected(world, volume->name))
        return "it is protected; declare it without protect first";
    return NULL;
}

void command_forget(Server *server, Request *request)
{
    const char *name = get_text(request->fields, "volume");
    g_autoptr(GPtrArray) storages = storages_named(server->world, name);
    const Volume *volume = world_find_volume(server->world, name);
    const char *obstacle = volume != NULL ? forget_obstacle(server->world, volume) : NULL;
    g_autoptr(GError) error = NULL;

    if (storages->len == 0 && find_volume(server, request, false) == NULL)
        return;
    if (obstacle != NULL) {
        bool barred = volume_is_shared(volume) || desired_is_protected(server->world, volume->name);

        request->reason = barred ? REASON_DENIED : REASON_IN_USE;
        refuse(request, obstacle);
        return;
    }
    if (!engine_forget(server->engine, storages, &error)) {
        request->reason = error_reason(error);
        request_fail(request, "failed", "%s; nothing was forgotten", error->message);
        return;
    }
    if (volume != NULL)
        engine_retry(server->engine, volume, false);
    engine_log(server->engine, "volume", name, "forgotten", false, "its history is forgotten");
    request_succeed(request);
}
