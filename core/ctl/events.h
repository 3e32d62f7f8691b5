/* SPDX-License-Identifier: MIT */
/* The event log, as lines. */
#pragma once

#include "ctl/output.h"

void event_print(const json_t *event);

/* `KIND "NAME": MESSAGE`, the end of an event's line; status reports in the same form. */
void finding_print(const json_t *finding, Tone tone);

/* Warns if the result of an `events` request lacks some that were asked for. */
void events_warn_of_loss(const json_t *result);
