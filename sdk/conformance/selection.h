/* SPDX-License-Identifier: MIT */
/* Which checks a run makes: all, or what --only and --skip leave. */
#pragma once

#include "base/json.h"
#include "contract.h"

typedef struct Selection {
    bool chosen[CONTRACT_COUNT];
    bool named; /* by --only, so a check that does not apply is reported as skipped */
} Selection;

/* `only` and `skip` are names with commas between them, or NULL. */
bool selection_parse(Selection *selection, const char *only, const char *skip, GError **error);

/* The chosen contracts, as a new array of { contract, promise, optional }. */
json_t *selection_to_json(const Selection *selection);
