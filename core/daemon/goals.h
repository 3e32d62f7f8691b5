/* SPDX-License-Identifier: MIT */
/* What a client can wait for. */
#pragma once

#include "daemon/daemon.h"

typedef enum GoalKind {
    GOAL_OPERATION, /* a volume's remount or format has ended */
    GOAL_READY,     /* a workload is ready */
    GOAL_GONE,      /* a workload is wholly unmounted */
    GOAL_WORKLOAD,  /* one or the other, as it is declared or not */
    GOAL_CLAIM,     /* a claim is bound, and its volume as desired */
    GOAL_VOLUME,    /* a volume is as desired, its mounts apart */
    GOAL_LET_GO,    /* a volume is down, unless others want it */
    GOAL_ALL,
    GOAL_MEASURED,  /* a volume's usage is fresh */
    GOAL_VERIFIED,  /* no mount is being checked */
    GOAL_DRAINED,   /* all that needs the network is down */
    GOAL_REFRESHED, /* the applied objects have been shown to their drivers after a reload */
    GOAL_KIND_COUNT
} GoalKind;

typedef struct Goal {
    GoalKind kind;
    char name[];
} Goal;

/* An array of Goal, which it owns. */
GPtrArray *goals_new(void);
void goals_add(GPtrArray *goals, GoalKind kind, const char *name);

/* All that an object's change sets off. Call it before the change is adopted, and again after. */
void goals_add_object(GPtrArray *goals, const World *world, const Spec *spec);
void goals_add_users(GPtrArray *goals, const Volume *volume);

/* All that earlier changes to this owner's objects have left undone. */
void goals_add_unfinished(GPtrArray *goals, const World *world, Owner owner);

/* What an earlier delete of this object may have left: its `at`, and the volume made for it. */
void goals_add_remains(GPtrArray *goals, const World *world, const Spec *deleted);

/* The goals as the protocol's `scope`, and back. */
json_t *goals_to_json(const GPtrArray *goals);
bool goals_from_json(GPtrArray *goals, json_t *scope);

/* With `error` set, the goal will never be met. */
bool goal_is_met(const Daemon *daemon, const Goal *goal, GError **error);

/* Adds a line for each thing that the goal is waiting for. */
void goal_explain(const Daemon *daemon, const Goal *goal, GPtrArray *lines);

/* Whether nothing is left to do, or to wait for. */
bool daemon_has_converged(const Daemon *daemon);
