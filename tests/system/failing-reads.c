/* SPDX-License-Identifier: MIT */
/*
 * Preloaded into berthd, it makes reading the journal fail FAILING_TIMES times. If FAILING is
 * "prepare", SQLite rejects the query that checks the pages. If it is "pread", reading journal.db
 * past its first page gives FAILING_ERRNO.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

enum { PAGE = 4096 };

typedef int (*Prepare)(sqlite3 *, const char *, int, sqlite3_stmt **, const char **);
typedef ssize_t (*Read)(int, void *, size_t, int64_t);

ssize_t pread(int fd, void *buffer, size_t size, long offset);
ssize_t pread64(int fd, void *buffer, size_t size, int64_t offset);

static int setting(const char *name)
{
    const char *text = getenv(name);

    return text != NULL ? (int)strtol(text, NULL, 10) : 0;
}

static bool is_due(const char *function)
{
    static int failures;
    const char *chosen = getenv("FAILING");

    return chosen != NULL && strcmp(chosen, function) == 0 && failures++ < setting("FAILING_TIMES");
}

static bool is_journal(int fd)
{
    char link[PATH_MAX];
    char path[PATH_MAX];

    return snprintf(link, sizeof link, "/proc/self/fd/%d", fd) > 0 &&
           realpath(link, path) != NULL && strcmp(strrchr(path, '/'), "/journal.db") == 0;
}

int sqlite3_prepare_v2(sqlite3 *db, const char *zSql, int nByte, sqlite3_stmt **ppStmt,
                       const char **pzTail)
{
    Prepare real = (Prepare)dlsym(RTLD_NEXT, "sqlite3_prepare_v2");
    bool fails = strstr(zSql, "quick_check") != NULL && is_due("prepare");

    return real(db, fails ? "SELECT unknown_function()" : zSql, nByte, ppStmt, pzTail);
}

ssize_t pread64(int fd, void *buffer, size_t size, int64_t offset)
{
    if (offset >= PAGE && is_journal(fd) && is_due("pread")) {
        errno = setting("FAILING_ERRNO");
        return -1;
    }
    return ((Read)dlsym(RTLD_NEXT, "pread64"))(fd, buffer, size, offset);
}

ssize_t pread(int fd, void *buffer, size_t size, long offset)
{
    return pread64(fd, buffer, size, offset);
}
