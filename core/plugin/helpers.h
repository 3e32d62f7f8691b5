/* SPDX-License-Identifier: MIT */
/* Starts, watches and stops drivers' helpers. Each runs under a keeper: see keeper/main.c. */
#pragma once

#include "plugin/call.h"
#include "plugin/helper-files.h"

/* helper-start.c: the host's services. <berth/driver.h> has their contracts. */
berth_status service_start_helper(Call *call, const struct berth_command *command,
                                  const char *target);
berth_status service_run_helper(Call *call, const struct berth_helper *given);

/* helpers.c */
berth_status service_stop_helper(Call *call, const char *name);

/* The callback whose success ends a helper that this call starts; NULL if the call's end does. */
const char *helpers_ended_by(const Call *call);

/* Unmounts what the helper has mounted, ends it, and removes its files. A busy mount is an error.
 */
berth_status helpers_stop(Call *call, Helper *helper);

/* Waits until the helper has ended, or if `or_ready`, until it is ready. */
bool helpers_await(const Call *call, Helper *helper, bool or_ready, GError **error);

/* How the helper has ended, with its last words and without the volume's secrets. For g_free. */
char *helpers_describe_end(Call *call, const Helper *helper);

/* After a call that `began` then, stops the helpers that it ends. Returns the call's new status. */
berth_status helpers_after_call(Call *call, int64_t began, berth_status status);

/* What the exit of a helper means for the volume's health. Sets `message`, unless it is healthy. */
Health helpers_check(Call *call, char **message);

/* Whether the helper that mounted `target` has ended, so that the mount is dead. */
bool helpers_abandoned(const Call *call, const char *target);

/* Whether a helper serves the volume's mount, and would be stopped with it. */
bool helpers_serve_mount(const char *state_dir, const char *volume);
