/* SPDX-License-Identifier: MIT */
/*
 * The conformance suite. It plays the daemon's part, in a mount namespace and a state folder of its
 * own: subject.c keeps what the journal would, agent.c has the driver in another process, and
 * steps.c asks the kernel whether what the driver says is so.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef struct Suite Suite;

/*
 * Hears each finding: { subject, contract, promise, result, message }, where the result is
 * "passed", "failed" or "skipped". `listener` is passed through.
 */
typedef void SuiteHear(json_t *finding, void *listener);

/* Moves this process, which must have one thread, into a new mount namespace. */
Suite *suite_new(const char *file, SuiteHear *hear, void *listener, GError **error);
void suite_free(Suite *suite);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Suite, suite_free)

/*
 * Has the driver read the configuration: { name, volumes, classes, errors, warnings }. NULL if the
 * driver fails at that, which is a finding. A `limit_ms` of 0 leaves a call the daemon's time.
 */
const json_t *suite_read(Suite *suite, const char *config_file, uint64_t limit_ms);

/* False if a signal has cut it short. */
bool suite_run(Suite *suite);
