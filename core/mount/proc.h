/* SPDX-License-Identifier: MIT */
/* Reading /proc and /sys. Functions that return an int return 0 or an errno. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Adds a folder's names, except those that start with a dot, to `names`, which must free them. */
int proc_list(const char *path, GPtrArray *names);

/* The caller frees `*text` and `*target`. A file's final newline is dropped. */
int proc_read_file(const char *path, char **text);
int proc_read_link(const char *path, char **target);

/* Whether an error means that the process, descriptor or device has gone since it was listed. */
bool proc_is_gone(int code);

/* One thread of a process. Threads can have their own descriptors, folders and namespace. */
typedef struct Thread {
    int id;
    const char *folder;  /* /proc/ID */
    const char *process; /* for a message: "process 12 (sleep)" */
} Thread;

/* The text for Thread.process, which the caller frees. */
char *proc_describe(const char *process_id, bool *is_kernel_thread);

/* Whether the thread is gone or exiting. It then holds no files, and read errors are normal. */
bool thread_has_ended(const Thread *thread);

/* Whether the kernel forbids the caller to follow one of a thread's links. */
bool proc_link_is_denied(const char *link);

/* Whether the caller has CAP_SYS_PTRACE, which it takes to look at other users' processes. */
bool proc_may_trace(void);

/* The caller's child processes, as a new array of pid_t. Those that cannot be read are left out. */
GArray *proc_children(void);
