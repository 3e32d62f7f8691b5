/* SPDX-License-Identifier: MIT */
/* The commands, declared once: parsing, help and completion follow from the table. */
#pragma once

#include "base/error.h"
#include "ctl/invocation.h"

/* The last entry has a NULL name. */
extern const Command all_commands[];

const Command *command_find(const char *name, GError **error);

/* The usage line, such as "berthctl path WORKLOAD MOUNT". The caller frees it. */
char *command_usage(const Command *command);

/* check.c */
ExitStatus run_check(const Invocation *invocation);

/* change.c */
ExitStatus run_plan(const Invocation *invocation);
ExitStatus run_apply(const Invocation *invocation);
ExitStatus run_delete(const Invocation *invocation);
ExitStatus run_reload(const Invocation *invocation);

/* workload.c */
ExitStatus run_wait(const Invocation *invocation);
ExitStatus run_path(const Invocation *invocation);

/* volume.c */
ExitStatus run_remount(const Invocation *invocation);
ExitStatus run_retry(const Invocation *invocation);
ExitStatus run_release(const Invocation *invocation);
ExitStatus run_format(const Invocation *invocation);
ExitStatus run_forget(const Invocation *invocation);
ExitStatus run_drain(const Invocation *invocation);

/* Each in the file of its name. */
ExitStatus run_status(const Invocation *invocation);
ExitStatus run_get(const Invocation *invocation);
ExitStatus run_describe(const Invocation *invocation);
ExitStatus run_events(const Invocation *invocation);
ExitStatus run_metrics(const Invocation *invocation);
ExitStatus run_recover(const Invocation *invocation);
ExitStatus run_node(const Invocation *invocation);
ExitStatus run_driver(const Invocation *invocation);
ExitStatus run_help(const Invocation *invocation);
