/* SPDX-License-Identifier: MIT */
/* The paths at which volumes are published. berthd has a holder workload for each. */
#pragma once

#include "front/csi/plugin.h"

typedef struct Target {
    char *path;   /* with the links above its last component resolved */
    char *holder; /* the workload's name */
} Target;

/* False, with no failure of a call, if `given` is not an absolute path without "..". */
bool target_resolve(const char *given, Target *target);

void target_clear(Target *target);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)

/* Whether the claim or volume is, or may be, mounted at the target. */
bool target_shows(const Target *target, const json_t *source);

/* Fails the call with NOT_FOUND unless it is so at `path`, or that is a node of its device. */
bool check_published(GrpcCall *call, const json_t *source, const char *path);
