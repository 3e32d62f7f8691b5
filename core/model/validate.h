/* SPDX-License-Identifier: MIT */
/* The checks that concern more than one object. They look only at what a change touched. */
#pragma once

#include "model/change.h"

/* What the checks need to know besides the catalog. */
typedef struct Surroundings {
    const char *const *own_folders;    /* no mount may hide these, or lie within them */
    const char *const *needed_folders; /* no mount may hide these */
    const char *node;                  /* this node's name; NULL if it is not known */
    Severity dangling;                 /* of a reference to nothing */
    bool incomplete;                   /* objects may be missing, so references are not checked */
    bool deleting;                     /* removing what is in use is a refusal, not an error */
} Surroundings;

/* Adds what is wrong with the change to `problems`. Its edits must still be in force. */
void validate_change(const Change *change, const Surroundings *surroundings, Problems *problems);
