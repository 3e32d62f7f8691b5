/* SPDX-License-Identifier: MIT */
/*
 * An optional library, loaded when it is first needed. Linked, libcurl, libmicrohttpd and
 * libsystemd would add 13 ms and 6.5 MiB to the daemon and to each process that it starts.
 *
 *     #define FUNCTIONS(X) X(sd_notify) X(sd_watchdog_enabled)
 *     LIBRARY(systemd, FUNCTIONS);
 *
 * After LIBRARY_LOAD(systemd, "libsystemd.so.0", error), systemd.sd_notify has its header's type.
 */
#pragma once

#include "base/error.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names */
#define LIBRARY_MEMBER(function) __typeof__(function) *function;
#define LIBRARY_NAME(function) #function,
#define LIBRARY(table, FUNCTIONS)                                                                  \
    static struct {                                                                                \
        FUNCTIONS(LIBRARY_MEMBER)                                                                  \
    } table;                                                                                       \
    static const char *const table##_names[] = {FUNCTIONS(LIBRARY_NAME) NULL}
#define LIBRARY_LOAD(table, file, error)                                                           \
    library_load(file, table##_names, (LibraryTable *)&table, error)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A struct of one function pointer for each name. */
typedef struct LibraryTable LibraryTable;

/* Fills `table` with the functions in `names`. May be called again; nothing is ever unloaded. */
bool library_load(const char *file, const char *const *names, LibraryTable *table, GError **error);
