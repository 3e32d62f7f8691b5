/* SPDX-License-Identifier: MIT */
/* One request, from its arrival to its reply. Whichever function replies also frees it. */
#pragma once

#include "api/wire.h"

#include "model/spec.h"

/* A part of the daemon that makes a request. Embed it. */
typedef struct Asker Asker;
struct Asker {
    /* Called once, perhaps at once. `reply` is borrowed, and NULL if it was dropped undone. */
    void (*answered)(Asker *asker, const json_t *reply);
    bool (*has_left)(const Asker *asker); /* whoever it asks for; may be NULL */
};

typedef struct Request {
    Envelope *envelope; /* NULL for one of the daemon's own */
    Asker *asker;       /* who hears the reply to that; may be NULL */
    Owner owner;        /* of what it applies or deletes; OWNER_API unless set */
    json_t *fields;
    json_t *reply;
} Request;

/* Takes over both. */
Request *request_new(Envelope *envelope, json_t *fields);

/* Answers a malformed request itself, and then gives NULL. */
Request *request_decode(Envelope *envelope, const char *body, size_t length);

/* A field that is null or false asks for nothing, and counts as absent. */
bool request_has(const Request *request, const char *field);

/* Its `wait_ms`, or the default. */
uint64_t request_wait_ms(const Request *request);

/* Adds to the reply. Both take over the value. */
void request_set(Request *request, const char *key, json_t *value);
void request_warn(Request *request, json_t *line);

void request_succeed(Request *request);

/* Takes over `errors`, a list of lines. */
void request_fail_with(Request *request, const char *code, json_t *errors);
void request_fail(Request *request, const char *code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Without a reply. */
void request_free(Request *request);

/* False once a client has hung up. */
bool request_is_awaited(const Request *request);
