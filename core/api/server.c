/* SPDX-License-Identifier: MIT */
/* The server's life, and its part in each turn of the engine. */

#include "api/growers.h"
#include "api/meters.h"
#include "api/schedules.h"
#include "api/waiters.h"
#include "engine/drivers.h"
#include "engine/recover.h"
#include "model/service.h"

#include <sys/resource.h>

static Server *server_of(EngineHooks *hooks)
{
    return CONTAINER_OF(hooks, Server, engine_hooks);
}

static void before_plan(EngineHooks *hooks)
{
    Server *server = server_of(hooks);

    server->cluster = cluster_configure(server->cluster, server->engine);
    cluster_review(server->cluster);
}

static bool defers_step(EngineHooks *hooks, Step *step)
{
    return cluster_takes_step(server_of(hooks)->cluster, step);
}

static void after_launch(EngineHooks *hooks)
{
    widen_for_waiters(server_of(hooks));
    cluster_act(server_of(hooks)->cluster);
    serve_forwarded(server_of(hooks));
}

static void publish_events(Server *server)
{
    EventLog *log = engine_events(server->engine);

    for (json_t *batch = NULL;
         wire_has_peers(server->subscribers) && (batch = event_log_take_new(log)) != NULL;
         json_decref(batch)) {
        put_number(batch, "version", PROTOCOL_VERSION);
        g_autofree char *body = json_to_text(batch);
        wire_publish(server->subscribers, body);
    }
    event_log_flush(log);
}

static void after_turn(EngineHooks *hooks)
{
    Server *server = server_of(hooks);

    publish_events(server);
    if (!server->status->stopping)
        waiters_check(server);
    schedules_review(server->schedules);
    growers_review(server->growers);
}

static void on_idle(EngineHooks *hooks)
{
    Server *server = server_of(hooks);
    const EngineStatus *status = server->status;

    if (status->stopping && pool_is_idle(server->setup->pool))
        server->hooks->finished(server->hooks, EXIT_DONE, true);
    else if (server->setup->once && status->started && !status->stopping &&
             status->refreshing == 0 && !cluster_is_busy(server->cluster) &&
             status->running == status->overdue)
        server->hooks->finished(server->hooks, status_report(server), false);
}

static void on_request(WireHandler *handler, Envelope *envelope, const char *body, size_t length)
{
    Request *request = request_decode(envelope, body, length);

    if (request != NULL)
        commands_dispatch(CONTAINER_OF(handler, Server, handler), request);
}

static void on_hang_up(WireHandler *handler)
{
    server_note_hang_up(CONTAINER_OF(handler, Server, handler));
}

Server *server_new(const EngineSetup *setup, ServerHooks *hooks)
{
    Server *server = g_new(Server, 1);

    *server = (Server){
        .setup = setup,
        .hooks = hooks,
        .engine = engine_new(setup, &server->engine_hooks),
        .engine_hooks = {before_plan, defers_step, after_launch, after_turn, on_idle},
        .handler = {on_request, on_hang_up},
        .service_errors = json_object(),
    };
    server->status = engine_status(server->engine);
    server->schedules = schedules_new(server);
    server->meters = meters_new(server->engine);
    server->growers = growers_new(server);
    drivers_listen(server->engine);
    return server;
}

static Listener *listen_on(const Server *server, const char *name, WireRole role, GError **error)
{
    g_autofree char *path = g_build_filename(server->setup->run_dir, name, NULL);

    return wire_listen(path, role, error);
}

/*
 * Only one thread can read the journal, so it gets a core to itself, and the workers that read the
 * rest share the others. Without the right to a higher priority, the start merely takes longer.
 */
static bool load_journal(Server *server, GError **error)
{
    enum { PRECEDENCE = 15 };
    int usual = getpriority(PRIO_PROCESS, 0); /* on Linux, of this thread; it cannot fail */
    bool raised = setpriority(PRIO_PROCESS, 0, usual - PRECEDENCE) == 0;
    bool loaded = engine_load(server->engine, error);

    if (raised)
        (void)setpriority(PRIO_PROCESS, 0, usual); /* lowering it is always allowed */
    return loaded;
}

bool server_start(Server *server, GError **error)
{
    /* Workers read the configuration and the mount table while this thread reads the journal. */
    server_reload(server);
    server->monitor = monitor_new(server->engine, error);
    if (server->monitor == NULL)
        return false;
    server->confirmation = confirmation_begin(server->engine);
    if (!load_journal(server, error) ||
        (server->control = listen_on(server, CONTROL_SOCKET, WIRE_REP, error)) == NULL ||
        (server->subscribers = listen_on(server, EVENTS_SOCKET, WIRE_PUB, error)) == NULL)
        return false;
    server->world = engine_world(server->engine);
    engine_log(server->engine, "node", world_node_name(server->world), "started", false,
               "berthd " PACKAGE_VERSION " has started");
    return true;
}

static bool has_objects(const World *world)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        if (g_hash_table_size(catalog_all(world->catalog, kind)) > 0)
            return true;
    }
    return false;
}

void server_admit_readers(Server *server)
{
    const Spec *control = catalog_find(server->world->catalog, KIND_SERVICE, SERVICE_CONTROL);
    gid_t group =
        control != NULL ? (gid_t)get_number(as_service(control)->settings, "read_group") : NO_GROUP;
    Listener *const listeners[] = {server->control, server->subscribers};

    server_note_service(server, SERVICE_CONTROL, NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(listeners); i++) {
        g_autoptr(GError) error = NULL;

        if (listeners[i] != NULL && !wire_admit_readers(listeners[i], group, &error))
            server_note_service(server, SERVICE_CONTROL, NULL, error->message);
    }
}

void server_loaded(Server *server)
{
    g_autofree char *notice = engine_damage_notice(server->engine);

    if (notice != NULL) {
        engine_log(server->engine, "journal", "", "damaged", true, "%s", notice);
    } else if (server->config_errors != NULL && !has_objects(server->world)) {
        engine_log(server->engine, "config", "", "refused", true,
                   "there is no earlier configuration to fall back on, so berthd stops");
        server->hooks->finished(server->hooks, EXIT_USAGE, true);
        return;
    }
    engine_start(server->engine);
    confirmation_apply(server->confirmation);
    server_admit_readers(server);
    wire_serve(server->control, &server->handler);
    holds_drop_uncounted(server);
    if (server->config_errors != NULL)
        server->hooks->configured(server->hooks, NULL); /* as last accepted */
    wire_serve(server->subscribers, NULL);
}

void server_stop(Server *server)
{
    engine_log(server->engine, "node", world_node_name(server->world), "stopping", false,
               "berthd is stopping; the mounts stay");
    engine_stop(server->engine);
    meters_stop(server->meters);
}

void server_close(Server *server)
{
    publish_events(server);
    g_clear_pointer(&server->cluster, cluster_free);
    waiters_drop_all(server);
    g_clear_pointer(&server->control, wire_close);
    g_clear_pointer(&server->subscribers, wire_close);
    engine_close(server->engine);
}

void server_free(Server *server)
{
    drivers_stop_listening();
    schedules_free(server->schedules);
    growers_free(server->growers);
    meters_free(server->meters);
    confirmation_free(server->confirmation);
    monitor_free(server->monitor);
    engine_free(server->engine);
    json_decref(server->config_errors);
    json_decref(server->service_errors);
    g_free(server);
}

ServerState server_state(const Server *server)
{
    const Request *reload = server->reloads.head != NULL ? server->reloads.head->data : NULL;

    if (server->status->stopping)
        return SERVER_STOPPING;
    if (!server->status->started)
        return SERVER_STARTING;
    if (reload != NULL && !request_has(reload, "dry_run"))
        return SERVER_RELOADING;
    return server->config_errors != NULL ? SERVER_REFUSED : SERVER_READY;
}

void server_reload(Server *server)
{
    Request *request = request_from(NULL, json_pack("{ss}", "command", "reload"));

    widen_for(server, request, false, admit_reload);
}

void server_note_hang_up(Server *server)
{
    if (server->waiters.length > 0)
        engine_wake(server->engine);
}

bool server_repair(Server *server, GError **error)
{
    return wire_repair(server->control, error) && wire_repair(server->subscribers, error);
}

void server_warn(Server *server, const char *message)
{
    engine_log(server->engine, "node", world_node_name(server->world), "failed", true, "%s",
               message);
}

const char *server_service_setting(const Server *server, const char *group, const char *key)
{
    const Spec *spec = catalog_find(server->world->catalog, KIND_SERVICE, group);

    return spec != NULL ? get_text(as_service(spec)->settings, key) : NULL;
}

void server_note_service(Server *server, const char *group, const char *address, const char *error)
{
    put_text(server->service_errors, group, error);
    if (error != NULL)
        engine_log(server->engine, "service", group, "failed", true, "%s", error);
    else if (address != NULL)
        engine_log(server->engine, "service", group, "started", false, "listening on %s", address);
}
