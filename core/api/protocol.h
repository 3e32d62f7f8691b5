/* SPDX-License-Identifier: MIT */
/* What client and daemon agree on. docs/protocol.md describes the messages. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/socket.h>

#define CONTROL_SOCKET "control.sock"
#define EVENTS_SOCKET "events.sock"

/* The daemon holds an open file description lock on this file, in the run folder. */
#define DAEMON_LOCK "berthd.lock"

enum { PROTOCOL_VERSION = 1, MESSAGE_LIMIT = 80 << 20, DEFAULT_WAIT_MS = 120000 };

/* Over 30 years, and still safe to turn into microseconds. */
#define LONGEST_WAIT_MS (UINT64_C(1) << 40U)

/* Room for the ancillary data that passes one descriptor with a request. */
typedef union DescriptorMessage {
    size_t alignment;
    char room[CMSG_SPACE(sizeof(int))];
} DescriptorMessage;

/* The workload that `mount` makes for a normalised path, for g_free: /srv/db has mount:srv:db. */
static inline char *mount_holder_name(const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);

    return g_strconcat("mount", g_strdelimit(escaped, "/", ':'), NULL);
}

/* The exit statuses of berthd and berthctl. */
typedef enum ExitStatus {
    EXIT_DONE = 0,
    EXIT_FAILED = 1, /* failed, refused or timed out */
    EXIT_USAGE = 2,  /* bad usage or bad configuration */
    EXIT_NO_DAEMON = 3,
} ExitStatus;
