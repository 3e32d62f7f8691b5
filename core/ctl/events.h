/* SPDX-License-Identifier: MIT */
/* The event log, as lines. */
#pragma once

#include "ctl/invocation.h"
#include "ctl/output.h"

/* Prints the event's number, time, level, subject and message on one line. */
void event_print(const json_t *event);

/* Prints `KIND "NAME": MESSAGE`, for an event or for a problem or note of `status`. */
void finding_print(const json_t *finding, Tone tone);

/* Warns if the result of an `events` request lacks some that were asked for. */
void events_warn_of_loss(const json_t *result);

/* Prints each event once and in order. Returns only on a failure, or when the output is closed. */
ExitStatus follow_events(const Invocation *invocation);
