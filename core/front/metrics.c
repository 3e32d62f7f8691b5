/* SPDX-License-Identifier: MIT */
/* GET /metrics, for Prometheus. */
#include "front/http.h"

#include <string.h>

/* The port has no authentication, so connections are limited and idle ones are closed. */
enum { CONNECTION_LIMIT = 32, IDLE_SECONDS = 10 };

static void refuse(Exchange *exchange, HttpStatus status, const char *why)
{
    g_autofree char *line = g_strconcat(why, "\n", NULL);

    http_reply(exchange, status, "text/plain; charset=utf-8", line);
}

static void answer(Exchange *exchange, const json_t *reply)
{
    const char *text = get_text(json_object_get(reply, "result"), "text");

    if (text != NULL)
        http_reply(exchange, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text);
    else
        refuse(exchange, HTTP_ERROR, "berthd is stopping, or has too many requests");
}

static void serve(Exchange *exchange)
{
    if (strcmp(exchange->path, "/metrics") != 0)
        refuse(exchange, HTTP_NOT_FOUND, "the metrics are at /metrics");
    else if (strcmp(exchange->method, "GET") != 0 && strcmp(exchange->method, "HEAD") != 0)
        refuse(exchange, HTTP_BAD_METHOD, "use GET");
    else
        http_ask(exchange, "metrics", json_object(), answer);
}

const HttpService metrics_endpoint = {serve, refuse, CONNECTION_LIMIT, IDLE_SECONDS};
