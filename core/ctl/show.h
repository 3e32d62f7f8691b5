/* SPDX-License-Identifier: MIT */
/* The fields of the daemon's objects, in words. */
#pragma once

#include "ctl/output.h"

/* Formats the field `key` of `object`. The caller frees it; NULL means nothing to show. */
typedef char *Show(const json_t *object, const char *key);

/* Any value: "yes", "a, b", "path=/srv kind=any". */
Show show_value;

/* "yes", or nothing. */
Show show_if_set;

/* The size, and the real one if that differs. */
Show show_size;

/* A number of bytes. Unlike a size that was never asked for, 0 is a fact here. */
Show show_bytes;
/* The key `grow`: "by 25% above 80%, up to 100GiB". */
Show show_growth;
/* Milliseconds from now: "in 4s". */
Show show_delay;

/* The step under way, with its progress. */
Show show_step;

/* The colour of a state or an action. */
Tone tone_of(const char *word);
