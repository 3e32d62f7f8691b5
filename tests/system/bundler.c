/* SPDX-License-Identifier: MIT */
/*
 * A driver that exports functions and data of the same names as SQLite's and Jansson's, as a static
 * copy of either does. Its set_up fails with a message that tells which it has reached.
 */
#include <berth/driver.h>

#include <stdlib.h>
#include <string.h>

const char *sqlite3_libversion(void);
const char *jansson_version_str(void);

const char sqlite3_version[] = "own-data";

const char *sqlite3_libversion(void)
{
    return "own-call";
}

const char *jansson_version_str(void)
{
    return "own-pointer";
}

static const char *(*volatile const version_of_jansson)(void) = jansson_version_str;
static const char *volatile inside_version = sqlite3_version + 4;

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    /* The C library allocates this, so free must be the process's too. */
    char *copy = strdup(sqlite3_libversion());
    berth_status status = berth->fail(call, BERTH_FAILED, "it has %s, %s and own-%s", copy,
                                      version_of_jansson(), inside_version);

    (void)self;
    (void)request;
    free(copy);
    return status;
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter table = {.size = sizeof table, .set_up = set_up};

    (void)call;
    (void)volume;
    *mounter = &table;
    return BERTH_DONE;
}

static const struct berth_driver driver = {
    .size = sizeof driver, .name = "bundler", .new_mounter = new_mounter};

BERTH_DRIVER(driver)
