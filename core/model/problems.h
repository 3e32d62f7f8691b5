/* SPDX-License-Identifier: MIT */
/* What is wrong with a configuration or a request, collected so that all is reported at once. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Anything but a warning stops the change. */
typedef enum Severity {
    SEVERITY_WARNING,
    SEVERITY_REFUSAL, /* well formed, but not allowed in the present state */
    SEVERITY_ERROR,
    SEVERITY_COUNT
} Severity;

/* Where something was written. `line` is 0 if it is unknown. */
typedef struct Place {
    const char *file; /* interned; NULL if it came from no file */
    unsigned line;
} Place;

/* One finding, and where it was made. */
typedef struct Problem {
    Severity severity;
    Place place;
    char *message;
} Problem;

/* All the findings about one configuration or request. */
typedef struct Problems {
    GPtrArray *all; /* of Problem; the first PROBLEM_LIMIT of each severity */
    unsigned counts[SEVERITY_COUNT];
    Severity last; /* of the problem that was added last */
    Reason reason; /* of the first refusal or error that was given one */
} Problems;

enum { PROBLEM_LIMIT = 200 };

Problems *problems_new(void);
Problems *problems_copy(const Problems *problems);
void problems_free(Problems *problems);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Problems, problems_free)

/* Adds a problem; past PROBLEM_LIMIT, it is only counted. */
void problems_add(Problems *problems, Severity severity, Place place, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Adds a copy of each of `more`. */
void problems_add_all(Problems *problems, const Problems *more);

/* Gives the problem that was added last a reason, which a program can act on. */
void problems_give_reason(Problems *problems, Reason reason);

/* The reason for refusing them all. An error that was given none counts as invalid input. */
Reason problems_reason(const Problems *problems);

/* The number of refusals and errors. */
unsigned problems_fatal(const Problems *problems);

/* False once further problems would only be counted, so that the caller can skip costly hints. */
bool problems_wanted(const Problems *problems, Severity severity);

/* Lines like `FILE:4: claim "db": ...`, in the order of the files: the warnings, or the rest. */
json_t *problems_to_json(Problems *problems, bool warnings);
