/* SPDX-License-Identifier: MIT */
/* An HTTP server on the main loop. It has no thread, and no timer while no client is connected. */
#pragma once

#include "api/server.h"

typedef enum HttpStatus {
    HTTP_OK = 200,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_TOO_LARGE = 413,
    HTTP_ERROR = 500,
} HttpStatus;

/* One request, which has arrived whole. It lasts until http_reply or http_hang_up. */
typedef struct Exchange {
    Server *api;
    char *method, *path;
    GString *body;
    pid_t peer; /* 0 unless it is on a unix socket, and in a process namespace that berthd sees */
} Exchange;

/* What a server does with requests. `serve` and `refuse` must end the exchange, now or later. */
typedef struct HttpService {
    void (*serve)(Exchange *exchange);
    void (*refuse)(Exchange *exchange, HttpStatus status, const char *why);
    unsigned connection_limit;
    unsigned idle_seconds; /* after which a connection is closed; 0 for never */
} HttpService;

typedef struct HttpServer HttpServer;

/* Takes over the listening socket. A unix one serves only root and the daemon's own user. */
HttpServer *http_start(Server *api, int socket, const HttpService *service, GError **error);

/* Frees the server. Exchanges still being served behave as if their clients had hung up. */
void http_stop(HttpServer *server);

/* Ends the exchange with a response. `type` is the Content-Type; `body` is copied. */
void http_reply(Exchange *exchange, HttpStatus status, const char *type, const char *body);

/* Ends the exchange by closing its connection, with no answer. */
void http_hang_up(Exchange *exchange);

/* Receives the daemon's reply, or NULL if the request was dropped. Must end the exchange. */
typedef void (*HttpAnswer)(Exchange *exchange, const json_t *reply);

/* Sends the server a command, and takes over its fields. It is dropped if the client leaves. */
void http_ask(Exchange *exchange, const char *command, json_t *fields, HttpAnswer answer);

/* The front ends: Docker's volume plugin protocol, which Podman speaks too, and GET /metrics. */
extern const HttpService docker_plugin, metrics_endpoint;
