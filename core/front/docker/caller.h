/* SPDX-License-Identifier: MIT */
/*
 * Identifies the calling container engine. The protocol does not name it, so the executable at the
 * other end of the socket is used.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* What is known of an engine. */
typedef struct Caller {
    const char *name;   /* interned: "docker", "podman", or another program's file name */
    bool identified;    /* false if berthd cannot see its process */
    bool prunes_listed; /* its prune removes volumes that it has only seen in List */
    bool falls_back;    /* when Get fails, it makes an empty local volume of that name */
} Caller;

/* Identifies the process at the other end of the socket. */
Caller caller_identify(pid_t pid);
