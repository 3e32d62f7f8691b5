/* SPDX-License-Identifier: MIT */
/* What the files of api/ share: the server's state, and the function behind each command. */
#pragma once

#include "api/server.h"
#include "cluster/cluster.h"
#include "engine/confirm.h"
#include "engine/monitor.h"

struct Server {
    const EngineSetup *setup;
    ServerHooks *hooks;
    Engine *engine;
    const World *world;         /* the engine's */
    const EngineStatus *status; /* likewise */
    EngineHooks engine_hooks;
    Monitor *monitor;
    Confirmation *confirmation;
    Cluster *cluster; /* NULL if the node is in none */

    Listener *control, *subscribers; /* the control and events sockets */
    WireHandler handler;
    GQueue waiters; /* of Waiter */
    struct Schedules *schedules;
    struct Meters *meters;
    struct Growers *growers;

    GQueue reloads;         /* of Request; the first is under way */
    json_t *config_errors;  /* why the last reload was refused, or NULL */
    json_t *service_errors; /* from a front end's group to why it failed to start */
};

/* Carries out a request, and takes it over. */
typedef void Handler(Server *server, Request *request);

/* The rows of commands.c name these. */
Handler admit_apply, admit_reload, admit_delete, admit_release;         /* admit.c */
Handler command_retry, command_remount, command_format, command_forget; /* operations.c */
Handler command_adopt;                                                  /* likewise */
Handler command_drain, command_recover;                                 /* node.c */
Handler command_procedure;                                              /* procedures.c */
Handler command_restart;                                                /* drivers.c */
Handler command_resize, command_grow;                                   /* resize.c */
Handler command_trim;                                                   /* trim.c */
Handler command_evacuate, command_out_of_service, command_remove_node;  /* cluster-nodes.c */
Handler command_resume;                                                 /* likewise */
Handler command_upgrade;                                                /* upgrade.c */
Handler command_wait;                                                   /* wait.c */
Handler query_get, query_describe, query_path, query_events;            /* queries.c */
Handler query_status;                                                   /* status.c */
Handler query_ls;                                                       /* overview.c */
Handler query_metrics;                                                  /* metrics.c */
Handler command_mount, command_hold, command_unhold;                    /* holds.c */
Handler command_create, command_remove, command_unprotect;              /* create.c */
Handler query_offers, query_offer;                                      /* offers.c */

/* commands.c: checks a request against its command's row, and calls the handler. */
void commands_dispatch(Server *server, Request *request);

/* server.c: called after the first reading of the configuration, accepted or not. */
void server_loaded(Server *server);

/* server.c: opens the sockets to the configuration's `read_group`, or closes them to it. */
void server_admit_readers(Server *server);

/* admit.c: checks a change that was just made to the catalog, keeps or undoes it, and answers. */
void admit_change(Server *server, Request *request, Change *change);

/* The same with no request. A refusal sets `error`. */
bool admit_own_change(Server *server, Change *change, GError **error);

/*
 * forwarding.c: passes the request to the cluster's controller, if that is possible and worth
 * while. `otherwise` gets it if the controller does not carry it out.
 */
bool forward_request(Server *server, Request *request, Handler *otherwise);

/* At the controller, carries out the requests that have come. Call it in each turn. */
void serve_forwarded(Server *server);

/* widening.c: calls `next` once this node has the cluster's objects that the request may be about.
 */
void widen_for(Server *server, Request *request, bool query, Handler *next);

/* Keeps the whole view while such a request waits. Call it in each turn. */
void widen_for_waiters(const Server *server);

/* holds.c: calls `next` once the holds that umount(8) has ended are removed, or after 1 s. */
void holds_catch_up(Server *server, Request *request, Handler *next);

/* Removes the holds that no client was ever told of. Called at start. */
void holds_drop_uncounted(Server *server);

/* offers.c: the claim or volume of that name, if containers may use it. The catalog owns it. */
const Spec *offer_find(const Catalog *catalog, const char *name, GError **error);

/* queries.c: takes over the objects' views, and gives them as a new array, in the order of names.
 */
json_t *views_by_name(const Server *server, GPtrArray *views);

/* fstab.c: adds a finding of `status` for each line of fstab that mounts where Berth does. */
void fstab_find_conflicts(const World *world, GPtrArray *problems);

/* drivers.c: a new array of the drivers, loaded or failed, as clients see them. */
json_t *drivers_view(const Server *server);

/* status.c: prints the result of `status` for --once, and gives the exit status. */
ExitStatus status_report(const Server *server);
