/* SPDX-License-Identifier: MIT */
/* Runs other programs, with no shell, a clean environment and a deadline. */
#pragma once

#include "base/error.h"
#include "mount/watch.h"

#include <sys/types.h>

typedef struct Program {
    const char *const *arguments;
    const char *file;               /* to run; if NULL, the first argument is looked up */
    const char *const *environment; /* added to PATH and LC_ALL */
    bool whole_environment;         /* or else it gets ours, and our standard error */
    const char *input;
    int keep_fd;      /* if above 0, it inherits this descriptor, and so its locks */
    int64_t deadline; /* if not 0, one earlier than the watch's */
} Program;

typedef struct Output {
    bool started;
    int status;
    char *output, *errors;
} Output;

void output_clear(Output *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, output_clear)

/* True if it exited, whatever its status. At the deadline it is killed, with its children. */
bool program_run(const Program *program, const Watch *watch, Output *output, GError **error);

/* Fails, with the program's last words, unless it exits with 0. */
bool program_check(const Program *program, const Watch *watch, GError **error);

/* Sets "NAME exited with 8: its last lines" and returns false. */
bool program_complain(const Program *program, const Output *output, GError **error);

/* Starts a program in a session of its own, writing to `log`. Gives a pidfd; -1 on failure. */
int program_start(const Program *program, int log, pid_t *pid, GError **error);
