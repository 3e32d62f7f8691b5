/* SPDX-License-Identifier: MIT */
/* Makes the claims that stand for CSI's volumes, whether persistent or inline. */
#pragma once

#include "front/csi/arguments.h"

/* A new claim with no size or class, as `apply` takes it. */
json_t *claim_draft(const char *name, const Needs *needs);

void claim_set_label(json_t *claim, const char *key, const char *value);

/* An inline volume lasts only as long as its one mount, whose path is in this label. */
#define LABEL_INLINE "inline_at"

/* That path, or NULL if the claim is persistent. */
const char *claim_inline_path(const json_t *claim);

/*
 * Waits until the new claim is ready, and gives it as `get` does; or fails the call. `*taken` tells
 * whether that was because the name is taken.
 */
json_t *claim_create(GrpcCall *call, json_t *draft, bool *taken);

/* The same for a repeated request: `present` must be what `draft` would have made. */
json_t *claim_confirm(GrpcCall *call, const json_t *draft, const json_t *present);
