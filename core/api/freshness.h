/* SPDX-License-Identifier: MIT */
/*
 * What a query has checked before it is answered. Each query_after_ function takes over the
 * request, and calls `answer` once the checks are done, or have taken too long.
 */
#pragma once

#include "api/private.h"

/* Whether the node has so many mounts that checking them all would keep a client waiting. */
bool node_is_large(const World *world);

/* Compares all mounts with the mount table, and has each volume measured that much. */
void query_after_checking_all(Server *server, Request *request, Measure measure, Handler *answer);

/* The same for one volume, which may be NULL. On a large node it is only measured. */
void query_after_checking_volume(Server *server, Request *request, const Volume *volume,
                                 Measure measure, Handler *answer);

/* Compares the mounts of one workload, which may be NULL, with the kernel's. */
void query_after_checking_workload(Server *server, Request *request, const Workload *workload,
                                   Handler *answer);
