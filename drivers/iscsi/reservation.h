/* SPDX-License-Identifier: MIT */
/* SCSI-3 persistent reservations. Each command goes through one path, whose disk must exist. */
#pragma once

#include "path.h"

enum { MOST_KEYS = 512, REGISTRANTS_WRITE = 5 /* the type "write exclusive, registrants only" */ };

/* The target's answer to a command that a reservation or a registration does not allow. */
#define CONFLICT (BERTH_FAILED | BERTH_DENIED)

typedef struct Reservation {
    uint64_t holder; /* its key; 0 also where all registrants hold it */
    uint8_t type;    /* 0 if there is none */
} Reservation;

typedef struct Keys {
    uint64_t each[MOST_KEYS]; /* one for each registered path, of every initiator */
    uint32_t count;
} Keys;

/* The values are the service actions of PERSISTENT RESERVE OUT. */
typedef enum Action {
    ACTION_CHANGE_KEY = 0, /* from `own` to `other`, or to none if that is 0 */
    ACTION_RESERVE = 1,
    ACTION_CLEAR = 3,
    ACTION_PREEMPT = 4,
    ACTION_PREEMPT_AND_ABORT = 5,
    ACTION_REGISTER = 6, /* as `other`, whatever key the path had */
} Action;

/* Where the target has no such command, these give BERTH_FAILED | BERTH_UNSUPPORTED. */
berth_status reservation_read(berth_call *call, const Path *path, Reservation *reservation);
berth_status reservation_read_keys(berth_call *call, const Path *path, Keys *keys);

/* `own` is the key that the path is registered with. The result outlasts the target's restart. */
berth_status reservation_act(berth_call *call, const Path *path, Action action, uint64_t own,
                             uint64_t other);
