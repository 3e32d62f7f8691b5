/* SPDX-License-Identifier: MIT */
/* Runs other programs, with no shell, a clean environment and a deadline. */
#pragma once

#include "base/error.h"
#include "mount/watch.h"

#include <sys/types.h>

enum { PROGRAM_MAX_INHERITED = 3 };

/* What to run. Only `arguments` is required; it and `environment` end with NULL. */
typedef struct Program {
    const char *const *arguments;
    const char *file;               /* to run; if NULL, the first argument is looked up */
    const char *const *environment; /* added to PATH and LC_ALL */
    bool whole_environment;         /* instead, inherit our environment and standard error */
    const char *input;              /* its standard input; may be NULL */
    int keep_fd;                    /* if above 0, it inherits this descriptor, and so its locks */
    const int *inherited; /* instead, up to PROGRAM_MAX_INHERITED that become its 3, 4 and 5 */
    size_t inherited_count;
    int64_t deadline; /* monotonic microseconds, besides the watch's; 0 for none */
} Program;

/* A program's exit status, standard output and standard error, each cut off at 1 MiB. */
typedef struct Output {
    bool started;
    int status;
    char *output, *errors;
} Output;

void output_clear(Output *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, output_clear)

/* True if it exited, whatever its status. At the deadline it is killed, with its children. */
bool program_run(const Program *program, const Watch *watch, Output *output, GError **error);

/* Runs the program, and fails with the end of its output unless it exits with 0. */
bool program_check(const Program *program, const Watch *watch, GError **error);

/* Sets "NAME exited with 8: its last lines" and returns false. */
bool program_report_failure(const Program *program, const Output *output, GError **error);

/* The file that would be run for that name, which the caller frees; NULL if there is none. */
char *program_find(const char *name, GError **error);

/* Starts a program in a new session, with its output going to `log`. Returns a pidfd, or -1. */
int program_start(const Program *program, int log, pid_t *pid, GError **error);

/*
 * The path of one of Berth's own programs in libexec, which the caller frees. It is first looked
 * for near the running program, so that a build tree and a relocated installation use their own.
 */
char *program_helper(const char *name);
