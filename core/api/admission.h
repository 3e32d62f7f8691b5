/* SPDX-License-Identifier: MIT */
/* Admission's second half: validating a change that is in the catalog, storing it, and replying. */
#pragma once

#include "api/meters.h"
#include "api/private.h"

/* The kind of request. INTENT_EDIT is a change that the daemon built itself. */
typedef enum Intent {
    INTENT_APPLY,
    INTENT_RELOAD,
    INTENT_DELETE,
    INTENT_RELEASE,
    INTENT_EDIT
} Intent;

typedef struct Admission Admission;

/* Makes the edits of a command, or adds a problem. For a cluster it may be called again. */
typedef void Editor(Admission *admission, Change *change);

/* One request to change objects, from parsing to reply. */
struct Admission {
    Task task;
    Server *server;
    Request *request;
    Intent intent;
    Manifest *manifest;
    ManifestHook hook;
    Problems *problems;
    bool main_file;     /* the main configuration file exists */
    bool missed;        /* it does not, although one was accepted earlier */
    GPtrArray *changes; /* of ChangeEntry, for the reply and the event log */
    json_t *warnings;   /* likewise */
    GPtrArray *goals;   /* what `wait_ms` waits for */
    Proposal proposal;  /* used only for the cluster's objects */
    Editor *edit;       /* for INTENT_EDIT, unless the change is made already */
    json_t *details;    /* more members for the result; may be NULL */
    MeterWait pools;    /* for the figures behind its warnings */
};

/*
 * admit.c: has `edit` make a change, in the cluster if that is the request's owner, and answers.
 * It warns of the pool of `claim`, which may be NULL.
 */
void admit_edit(Server *server, Request *request, const Spec *claim, Editor *edit);

/* checks.c: adds the problems that only the present state shows. The change must be in force. */
void check_against_state(const Admission *admission, const Change *change);

/* checks.c: the size that the volume has, on whichever node; 0 if that is not known. */
uint64_t server_actual_size(const Server *server, const Volume *volume);

/* Validates the change. False if it is refused or a dry run: it is then undone and answered. */
bool admission_validate(Admission *admission, Change *change);

/* Logs a change that is stored, and replies: at once, or with `wait_ms` when its work is done. */
void admission_accept(Admission *admission, const Change *change);

/*
 * Validates the change, commits it to the journal, and accepts it. Always disposes of the request.
 */
void admission_commit(Admission *admission, Change *change);
