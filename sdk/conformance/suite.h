/* SPDX-License-Identifier: MIT */
/*
 * The conformance suite. It plays the daemon's part, in a mount namespace and a state folder of its
 * own: run.c has the table of checks, subject.c keeps what the journal would, agent.c has the
 * driver in another process, and steps.c asks the kernel whether what the driver says is so.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "selection.h"

typedef struct Suite Suite;

/*
 * Receives each finding: { subject, contract, promise, result, message }, where the result is
 * "passed", "failed" or "skipped". The finding is only borrowed, and `data` is passed through.
 */
typedef void SuiteCallback(json_t *finding, void *data);

/* Makes a suite for the driver in `file`; NULL on failure. The process must have one thread. */
Suite *suite_new(const char *file, SuiteCallback *callback, void *data, GError **error);
void suite_free(Suite *suite);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Suite, suite_free)

/*
 * Loads the driver and the configuration. Returns { name, volumes, classes, errors, warnings },
 * which the suite owns; or NULL if the driver fails, which is reported as a finding. `limit_ms` is
 * the timeout of one call; 0 means the one that the daemon would use.
 */
const json_t *suite_read(Suite *suite, const char *config_file, uint64_t limit_ms);

/* Runs the checks, after suite_read(). False only if a signal cut the run short. */
bool suite_run(Suite *suite, const Selection *selection);
