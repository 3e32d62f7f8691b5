/* SPDX-License-Identifier: MIT */
#include "daemon/commands.h"

#include "cluster/cluster.h"
#include "daemon/admit.h"
#include "daemon/drivers.h"
#include "daemon/engine.h"
#include "daemon/holders.h"
#include "daemon/queries.h"
#include "daemon/recover.h"
#include "daemon/waiters.h"
#include "model/each.h"
#include "model/text.h"
#include "plan/condition.h"

#include <string.h>

static uint64_t wait_ms(const Request *request)
{
    return json_is_integer(json_object_get(request->fields, "wait_ms"))
               ? get_number(request->fields, "wait_ms")
               : DEFAULT_WAIT_MS;
}

static void wait_until_gone(const World *world, GPtrArray *goals, const char *name)
{
    const Workload *workload = world_find_workload(world, name);

    goals_add(goals, GOAL_GONE, name);
    if (workload == NULL)
        return;
    FOR_EACH_LINK(const Slot, slot, &workload->slots)
        goals_add(goals, GOAL_LET_GO, slot->volume->name);
}

static void command_wait(Daemon *daemon, Request *request)
{
    g_autoptr(GPtrArray) goals = goals_new();
    g_auto(GStrv) names = json_to_strv(json_object_get(request->fields, "workloads"));
    json_t *scope = json_object_get(request->fields, "scope");
    bool gone = get_flag(request->fields, "gone");

    for (char **name = names; *name != NULL; name++) {
        if (gone)
            wait_until_gone(daemon->world, goals, *name);
        else
            goals_add(goals, GOAL_READY, *name);
    }
    if (!goals_from_json(goals, scope)) {
        request_fail(request, "invalid", "the scope is not one that berthd gave");
        return;
    }
    if (names[0] == NULL && !json_is_object(scope))
        goals_add(goals, GOAL_ALL, "");
    waiters_add(daemon, request, g_steal_pointer(&goals), wait_ms(request), true);
}

/* With `by_claim`, a claim's name will do. If there is none, this answers and gives NULL. */
static Volume *find_volume(const Daemon *daemon, Request *request, bool by_claim)
{
    const char *name = get_text(request->fields, "volume");
    const Spec *binding = catalog_binding_of(daemon->world->catalog, name);
    Volume *volume =
        world_find_volume(daemon->world, by_claim && binding != NULL ? binding->name : name);

    if (volume != NULL && volume_current(volume) != NULL)
        return volume;

    g_autofree char *hint = binding != NULL
                                ? g_strdup_printf("; that claim's volume is \"%s\"", binding->name)
                                : catalog_hint(daemon->world->catalog, KIND_VOLUME, name);
    request_fail(request, "not-found", "there is no volume \"%s\"%s", name, hint);
    return NULL;
}

static void command_retry(Daemon *daemon, Request *request)
{
    if (get_text(request->fields, "volume") == NULL) {
        cluster_retry(daemon, NULL);
        FOR_EACH_VALUE(Volume, volume, daemon->world->unsettled)
            volume_retry(daemon->world, volume);
    } else {
        Volume *volume = find_volume(daemon, request, true);

        if (volume == NULL)
            return;
        FOR_EACH_LINK(Slot, slot, &volume->slots)
            slot->was_stale = false;
        cluster_retry(daemon, volume->name);
        volume_retry(daemon->world, volume);
    }
    engine_wake(daemon);
    request_succeed(request);
}

/* Takes over `obstacle`; if that is NULL, the errand is begun. */
static void send_on_errand(Daemon *daemon, Request *request, Volume *volume, Errand errand,
                           char *obstacle)
{
    if (obstacle == NULL && volume_is_shared(volume))
        obstacle = g_strdup(cluster_trouble(daemon));
    if (obstacle == NULL && volume->errand != ERRAND_NONE)
        obstacle = g_strdup("it is being remounted or formatted already");
    if (obstacle != NULL) {
        request_fail(request, "refused", "cannot %s volume \"%s\": %s",
                     get_text(request->fields, "command"), volume->name, obstacle);
        g_free(obstacle);
        return;
    }

    GPtrArray *goals = goals_new();
    g_clear_pointer(&volume->errand_error, g_free);
    volume->errand = errand;
    volume_retry(daemon->world, volume);
    volume_changed(daemon->world, volume);
    goals_add(goals, GOAL_ERRAND, volume->name);
    goals_add(goals, GOAL_VOLUME, volume->name);
    goals_add_users(goals, volume);
    waiters_add(daemon, request, goals, wait_ms(request), false);
}

static char *remount_obstacle(const Volume *volume)
{
    FOR_EACH_LINK(const Slot, slot, &volume->slots) {
        const PathUse *source =
            slot->state != STATE_NONE ? path_holder(slot->had_at.node, true) : NULL;

        if (source != NULL)
            return g_strdup_printf("it is busy: volume \"%s\" is in use, and lives at %s",
                                   source->volume->name, source->node->path);
    }
    return NULL;
}

static void command_remount(Daemon *daemon, Request *request)
{
    Volume *volume = find_volume(daemon, request, true);

    if (volume != NULL)
        send_on_errand(daemon, request, volume,
                       volume_is_up(volume) ? ERRAND_CHECK_IDLE : ERRAND_NONE,
                       remount_obstacle(volume));
}

static bool is_protected(const World *world, const Volume *volume)
{
    const Spec *claim = catalog_claim_of(world->catalog, volume->name);

    return (volume->spec != NULL && volume->spec->protect) || (claim != NULL && claim->protect);
}

static const char *format_obstacle(const World *world, const Volume *volume)
{

    if (volume->held > 0 || volume->spec == NULL)
        return "it is mounted, and in use; remove its mounts first";
    if (is_protected(world, volume))
        return "it is protected; declare it without protect first";
    if (volume->spec->served_by == NULL || !spec_uses_core_mounter(volume->spec))
        return "Berth makes no filesystem on it";
    if (spec_is_read_only(volume->spec))
        return "it is read-only";
    if (volume_is_provisioning(volume) || volume_reclaim(volume) != RECLAIM_RETAIN)
        return "it is being provisioned or reclaimed";
    /* An order to erase must not lie in wait. */
    if (volume_blocker(volume) != NULL || volume_rival(volume) != NULL)
        return "its storage cannot be reached now; see `berthctl status`";
    return NULL;
}

static void command_format(Daemon *daemon, Request *request)
{
    Volume *volume = find_volume(daemon, request, false);

    if (volume != NULL)
        send_on_errand(daemon, request, volume, ERRAND_FORMAT,
                       g_strdup(format_obstacle(daemon->world, volume)));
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

static void command_forget(Daemon *daemon, Request *request)
{
    const char *name = get_text(request->fields, "volume");
    g_autoptr(GPtrArray) storages = storages_named(daemon->world, name);
    Volume *volume = world_find_volume(daemon->world, name);
    g_autoptr(GError) error = NULL;

    if (storages->len == 0 && find_volume(daemon, request, false) == NULL)
        return;
    if (volume != NULL && (volume->levels[LEVEL_STAGE] != STATE_NONE || volume->held > 0 ||
                           (volume->running != NULL && volume->running->kind == STEP_FORMAT))) {
        request_fail(request, "refused", "cannot forget volume \"%s\": it is in use", name);
        return;
    }
    if (volume != NULL && volume_is_shared(volume)) {
        request_fail(request, "refused",
                     "cannot forget volume \"%s\": what is known of it is the cluster's; delete it "
                     "and apply it again",
                     name);
        return;
    }
    if (volume != NULL && is_protected(daemon->world, volume)) {
        request_fail(
            request, "refused",
            "cannot forget volume \"%s\": it is protected; declare it without protect first", name);
        return;
    }
    FOR_EACH(Storage, storage, storages)
        world_forget(daemon->world, storage);
    if (volume != NULL)
        volume_retry(daemon->world, volume);
    event_log_add(daemon->events, "volume", name, "forgotten", false, "its history is forgotten");
    engine_wake(daemon);
    if (engine_commit(daemon, NULL, &error))
        request_succeed(request);
    else
        request_fail(request, "failed", "%s", error->message);
}

static void command_drain(Daemon *daemon, Request *request)
{
    World *world = daemon->world;
    bool undo = get_flag(request->fields, "undo");
    GPtrArray *goals = goals_new();

    if (undo == world->draining) {
        world_set_meta(world, "drained", undo ? "" : get_text(world->meta, "boot"));
        world_follow_drain(world);
        event_log_add(daemon->events, "node", world_node_name(world), "drain", false, "%s",
                      undo ? "network volumes may be mounted again"
                           : "network volumes are taken down");
    }
    if (!undo)
        goals_add(goals, GOAL_DRAINED, "");
    waiters_add(daemon, request, goals, wait_ms(request), false);
}

/* `umount PATH; berthctl delete claim NAME` must not find the claim still held. */
static void command_delete(Daemon *daemon, Request *request)
{
    holders_catch_up(daemon, request, admit_delete);
}

static void command_reload(Daemon *daemon, Request *request)
{
    holders_catch_up(daemon, request, admit_reload);
}

typedef struct Command {
    const char *name;
    void (*run)(Daemon *daemon, Request *request);
    const char *needs[2]; /* the strings that it cannot do without */
} Command;

static const Command commands[] = {
    {"apply", admit_apply, {NULL}},
    {"reload", command_reload, {NULL}},
    {"delete", command_delete, {NULL}},
    {"release", admit_release, {"volume"}},
    {"wait", command_wait, {NULL}},
    {"retry", command_retry, {NULL}},
    {"remount", command_remount, {"volume"}},
    {"format", command_format, {"volume"}},
    {"forget", command_forget, {"volume"}},
    {"drain", command_drain, {NULL}},
    {"recover", recover_command, {NULL}},
    {"out-of-service", cluster_retire_node, {"name"}},
    {"restart", drivers_restart, {"name"}},
    {"status", query_status, {NULL}},
    {"get", query_get, {"kind"}},
    {"describe", query_describe, {"kind", "name"}},
    {"path", query_path, {"workload", "mount"}},
    {"events", query_events, {NULL}},
    {"metrics", query_metrics, {NULL}},
    {"mount", holders_mount, {"name", "at"}},
};

static void run_command(Daemon *daemon, const Command *command, Request *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(command->needs); i++) {
        if (command->needs[i] != NULL && get_text(request->fields, command->needs[i]) == NULL) {
            request_fail(request, "invalid", "%s needs \"%s\"", command->name, command->needs[i]);
            return;
        }
    }
    if (!recover_refuses(daemon, request))
        command->run(daemon, request);
}

void commands_run(Daemon *daemon, Request *request)
{
    const char *name = get_text(request->fields, "command");

    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_strcmp0(commands[i].name, name) == 0) {
            run_command(daemon, &commands[i], request);
            return;
        }
    }
    request_fail(request, "invalid", "there is no command \"%.40s\"", name != NULL ? name : "");
}

static void on_request(WireHandler *handler, Envelope *envelope, const char *body, size_t length)
{
    Request *request = request_decode(envelope, body, length);

    if (request != NULL)
        commands_run(CONTAINER_OF(handler, Daemon, handler), request);
}

/* The engine's next turn drops what the client was waiting for. */
static void on_hang_up(WireHandler *handler)
{
    Daemon *daemon = CONTAINER_OF(handler, Daemon, handler);

    if (daemon->waiters.length > 0 || daemon->attempts.length > 0)
        engine_wake(daemon);
}

void commands_serve(Daemon *daemon)
{
    daemon->handler = (WireHandler){on_request, on_hang_up};
    wire_serve(daemon->control, &daemon->handler);
}
