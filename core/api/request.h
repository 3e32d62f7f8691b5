/* SPDX-License-Identifier: MIT */
/* One request, from its arrival to its reply. Whichever function replies also frees it. */
#pragma once

#include "api/wire.h"

#include "model/spec.h"

/* Receives the reply to a request made inside the daemon, as by a front end. Embed it. */
typedef struct Asker Asker;
struct Asker {
    /* Called once, perhaps at once. `reply` is borrowed, or NULL if dropped with no outcome. */
    void (*answered)(Asker *asker, const json_t *reply);
    bool (*has_left)(const Asker *asker); /* whether its client is gone; may be NULL */
};

typedef struct Request {
    Envelope *envelope;           /* NULL for a request made inside the daemon */
    Asker *asker;                 /* receives the reply to such a request; may be NULL */
    Owner owner;                  /* of what it applies or deletes; OWNER_API unless set */
    SnapshotOwner snapshot_owner; /* of the snapshots that it takes */
    Reason reason;                /* set it before failing; without one, the code gives it */
    bool whole_view;              /* it needs all of a cluster's objects, for as long as it lasts */
    bool stale; /* it is answered before the checks that it waited for have ended */
    json_t *fields;
    json_t *reply;
    char *result_text; /* the reply's "result" as JSON text, unless `reply` has one; may be NULL */
} Request;

/* Takes over both arguments. `envelope` may be NULL. */
Request *request_from(Envelope *envelope, json_t *fields);

/* Parses a request from the socket. If it is malformed, replies with the error and returns NULL. */
Request *request_decode(Envelope *envelope, const char *body, size_t length);

/* A field that is null or false asks for nothing, and counts as absent. */
bool request_has(const Request *request, const char *field);

/* Its `wait_ms`, or the default. */
uint64_t request_wait_ms(const Request *request);

/* Adds to the reply. Both take over the value. */
void request_set(Request *request, const char *key, json_t *value);
void request_warn(Request *request, json_t *line);

/* Sets the reply's "result" from JSON text, which it takes over. That takes a tenth of the memory.
 */
void request_set_result_text(Request *request, char *text);

/* These send the reply and free the request. `code` is an error code of the protocol. */
void request_succeed(Request *request);
/* Succeeds with that result, which it takes over. */
void request_answer(Request *request, json_t *result);
/* Sends a copy of another daemon's reply. */
void request_relay(Request *request, json_t *reply);
/* Fails with the error's message: as "not-found" if that is its reason, and else as "refused". */
void request_refuse(Request *request, const GError *error);

/* Takes over `errors`, a list of lines. */
void request_fail_with(Request *request, const char *code, json_t *errors);
void request_fail(Request *request, const char *code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Frees the request without replying on the socket. Its asker, if any, is still called. */
void request_free(Request *request);

/* False once a client has hung up. */
bool request_is_awaited(const Request *request);

/* A failed reply's errors, in one line. The caller frees it. */
char *reply_errors(const json_t *reply);
