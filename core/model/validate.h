/* SPDX-License-Identifier: MIT */
/* The checks that concern more than one object. They look only at what a change touched. */
#pragma once

#include "model/change.h"

typedef struct Surroundings {
    const char *const *own_folders;    /* no mount may hide these, or lie within them */
    const char *const *needed_folders; /* no mount may hide these */
    const char *node;                  /* this one; NULL if it is not known */
    Severity dangling;                 /* of a reference to nothing */
    bool incomplete;                   /* objects may be missing, so references are not checked */
    bool deleting;                     /* a removal that others refer to is refused, not wrong */
} Surroundings;

void validate_change(const Change *change, const Surroundings *surroundings, Problems *problems);
