/* SPDX-License-Identifier: MIT */
/* What a client can wait for. */
#pragma once

#include "api/private.h"

typedef enum GoalKind {
    GOAL_OPERATION, /* a volume's remount or format has ended */
    GOAL_READY,     /* a workload is ready */
    GOAL_GONE,      /* a workload is wholly unmounted */
    GOAL_WORKLOAD,  /* a workload is ready if declared, and gone if not */
    GOAL_CLAIM,     /* a claim is bound, and its volume as desired */
    GOAL_VOLUME,    /* a volume is as desired, ignoring its mounts */
    GOAL_TORN_DOWN, /* a volume is down, unless others want it */
    GOAL_ALL,       /* the whole node has converged */
    GOAL_MEASURED,  /* a volume's usage is fresh */
    GOAL_VERIFIED,  /* no mount is being checked */
    GOAL_DRAINED,   /* all that needs the network is down */
    GOAL_REFRESHED, /* the applied objects have been shown to their drivers after a reload */
    GOAL_KIND_COUNT
} GoalKind;

/* One condition. `name` is its object's, or "" if it is about the whole node. */
typedef struct Goal {
    GoalKind kind;
    char name[];
} Goal;

/* An array of Goal, which it owns. */
GPtrArray *goals_new(void);
void goals_add(GPtrArray *goals, GoalKind kind, const char *name);

/* Adds the goals that a change to `spec` implies. Call it before adopting the change, and after. */
void goals_add_object(GPtrArray *goals, const World *world, const Spec *spec);
/* Adds a goal for each workload that mounts `volume`, which may be NULL. */
void goals_add_users(GPtrArray *goals, const Volume *volume);

/* Adds goals for the work still left from earlier changes to this owner's objects. */
void goals_add_unfinished(GPtrArray *goals, const World *world, Owner owner);

/* Adds goals for what an earlier delete may have left: the `at` mount, the provisioned volume. */
void goals_add_remains(GPtrArray *goals, const World *world, const Spec *deleted);

/* Convert goals to the protocol's `scope`, and back. False means that the scope is malformed. */
json_t *goals_to_json(const GPtrArray *goals);
bool goals_from_json(GPtrArray *goals, json_t *scope);

/* If it returns false and sets `error`, the goal will never be met. */
bool goal_is_met(const Server *server, const Goal *goal, GError **error);

/* The failure since the last retry that keeps an unmet goal from being met; or NULL. */
const Failure *goal_failure(const Server *server, const Goal *goal);

/* Adds a line for each thing that the goal is waiting for. */
void goal_explain(const Server *server, const Goal *goal, GPtrArray *lines);

/* Whether nothing is left to do, or to wait for. */
bool server_has_converged(const Server *server);
