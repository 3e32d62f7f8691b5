/* SPDX-License-Identifier: MIT */
/* One request to change the objects, from the moment that its change is in the catalog. */
#pragma once

#include "cluster/cluster.h"

typedef enum Intent {
    INTENT_APPLY,
    INTENT_RELOAD,
    INTENT_DELETE,
    INTENT_RELEASE,
    INTENT_EDIT
} Intent;

typedef struct Admission {
    Task task;
    Daemon *daemon;
    Request *request;
    Intent intent;
    Manifest *manifest;
    Problems *problems;
    bool main_file; /* it is there */
    bool missed;    /* it is not, though one has been accepted */
    json_t *changes, *warnings;
    GPtrArray *goals;
    Proposal proposal;
} Admission;

/* Checks the change. If it is not to be made, this takes it back and answers. */
bool admission_vet(Admission *admission, Change *change);

/* Takes up a change that has been stored, and answers, at once or when its work is done. */
void admission_accept(Admission *admission, const Change *change);

/* Both, with the journal between them. */
void admission_conclude(Admission *admission, Change *change);
