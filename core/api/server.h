/* SPDX-License-Identifier: MIT */
/*
 * The server: it carries out the commands of docs/protocol.md, for the control socket and for the
 * front ends alike. It owns the engine, and this node's part in a cluster.
 */
#pragma once

#include "api/protocol.h"
#include "api/request.h"

typedef struct Server Server;
struct EngineSetup;

/* What the process is told; embed it. */
typedef struct ServerHooks ServerHooks;
struct ServerHooks {
    /* A configuration is in force. `request` is the reload that brought it, and may be NULL. */
    void (*configured)(ServerHooks *hooks, Request *request);
    /* The process is to end. With `at_once` it has nothing to wind down. */
    void (*finished)(ServerHooks *hooks, ExitStatus status, bool at_once);
};

/* How far the server is, for a service manager. */
typedef enum ServerState {
    SERVER_STARTING,
    SERVER_READY,
    SERVER_REFUSED, /* ready, but on the configuration before the one that it refused */
    SERVER_RELOADING,
    SERVER_STOPPING,
} ServerState;

/* Both arguments must outlive the server. */
Server *server_new(const struct EngineSetup *setup, ServerHooks *hooks);

/* Opens the journal and the sockets, and starts to read the configuration. */
bool server_start(Server *server, GError **error);

/* Starts no more steps. The hook `finished` is called once the running ones have ended. */
void server_stop(Server *server);

/* Drops all requests, and closes the sockets and the journal. server_free needs an idle pool. */
void server_close(Server *server);
void server_free(Server *server);

ServerState server_state(const Server *server);

/* Carries out a front end's request, which may name an internal command. Takes over the request. */
void server_submit(Server *server, Request *request);

/* Reads the configuration again, with no client to answer. */
void server_reload(Server *server);

/* Call it when a request's client has left, so that what it waited for is dropped. */
void server_note_hang_up(Server *server);

/* Makes the sockets again if they have been removed. */
bool server_repair(Server *server, GError **error);

/* Logs a warning about the node. */
void server_warn(Server *server, const char *message);

/* A key of the configuration's group `docker` or `metrics`. NULL if the front end is to be off. */
const char *server_service_setting(const Server *server, const char *group, const char *key);

/* Records that a front end listens on `address`, has failed with `error`, or with neither is off.
 */
void server_note_service(Server *server, const char *group, const char *address, const char *error);
