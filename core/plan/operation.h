/* SPDX-License-Identifier: MIT */
/* Operations: what an admin's command asks of one volume. A volume has one at a time. */
#pragma once

#include "plan/state.h"

/* What is true of every operation of one kind. */
typedef struct OperationType {
    const char *name;
    char *(*obstacle)(const World *world, const Volume *volume); /* why it cannot start, or NULL */
    Operation first;     /* another operation that it begins as, if any */
    bool needs_device;   /* the volume is opened for it, even without mounts, but not staged */
    bool tears_down;     /* the volume is taken down for it, even with mounts */
    bool ends_when_down; /* nothing is left for it to do once the volume is down */
} OperationType;

extern const OperationType operation_types[OPERATION_COUNT];

/*
 * Why the operation cannot start now, for g_free; or NULL. `trouble` is what keeps the cluster
 * from serving its volumes, or NULL.
 */
char *operation_refusal(const World *world, const Volume *volume, Operation operation,
                        const char *trouble);

/* Starts an operation that has no obstacle. It is over once `volume->operation` is none again. */
void operation_start(World *world, Volume *volume, Operation operation);

/* Ends the operation with that error. The caller then wakes the volume and its mounts. */
void operation_abandon(Volume *volume, const char *error);

/* Calls off a format, with an error that gives `cause` and says whether data was lost. */
void operation_withdraw(World *world, Volume *volume, const char *cause);
