/* SPDX-License-Identifier: MIT */
/*
 * The events of one isolated driver. Pub/sub may drop messages, so they are numbered, and a driver
 * that is new or has missed one is sent a reset, which has the whole state. The caller locks.
 */
#pragma once

#include "plugin/wire/link.h"

/* What the driver's volumes are, and how much of that its process has been told. */
typedef struct Feed {
    GHashTable *up;  /* the volumes that are staged */
    json_t *context; /* sent with each event; NULL before the first */
    uint64_t number; /* of the last event */

    uint64_t subscriber; /* the connection that has been sent all since a reset; or 0 */
    uint64_t syncs;      /* how many the link had answered at the last look */
    uint64_t marked;     /* the number at that look */
    uint64_t due;        /* and at the one before, so the driver has had time to see it */
    uint64_t confirmed;
} Feed;

void feed_init(Feed *feed);
void feed_clear(Feed *feed);

/* Forgets what the last process was told. */
void feed_restart(Feed *feed);

/* Notes OP_NOTIFY_UP or OP_NOTIFY_DOWN, and publishes it if there is a link. */
void feed_note(Feed *feed, const Call *call, Link *link);

/* Sends a reset if one is needed. True while events are unconfirmed: then call it again soon. */
bool feed_repair(Feed *feed, Link *link);
