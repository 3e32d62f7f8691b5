/* SPDX-License-Identifier: MIT */
/*
 * Two drivers that keep every contract but the one that $FAULT breaks. In "faulty", a volume is a
 * folder in the pool, bound onto the target, and its size is only a record; $PARTS may add
 * "attacher" and "snapshots" to it. In "faulty-disk", a volume is an image on a loop device.
 */
#pragma once

#undef BERTH_HOST /* the linter defines it for all tests */
#include <berth/driver.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static inline bool is_fault(const char *name)
{
    const char *fault = getenv("FAULT");

    return fault != NULL && strcmp(fault, name) == 0;
}

#define has(fault) is_fault(#fault)

static inline const char *path_of(const struct berth_request *request)
{
    return berth->text(request->volume->params, "path");
}

static inline const char *in_pool(berth_call *call, const char *name)
{
    const char *pool = NULL;

    if (berth->open_pool(call, NULL, &(int32_t){0}, &pool) != BERTH_DONE)
        abort();
    return berth->print(call, "%s/%s", pool, name);
}

/* Runs a script with $1 and $2. `line`, if wanted, becomes the first line that it printed. */
static inline berth_status ask_shell(berth_call *call, const char *script, const char *first,
                                     const char *second, const char **line)
{
    const struct berth_command command = {
        .size = sizeof command,
        .arguments = (const char *const[]){"sh", "-ec", script, "sh", first, second, NULL},
    };
    struct berth_output output = {.size = sizeof output};
    berth_status status = berth->run(call, &command, &output);

    if (status == BERTH_DONE && output.exit_status != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "%s", output.errors);
    if (status == BERTH_DONE && line != NULL)
        *line = berth->print(call, "%.*s", (int)strcspn(output.output, "\n"), output.output);
    return status;
}

static inline berth_status shell(berth_call *call, const char *script, const char *first,
                                 const char *second)
{
    return ask_shell(call, script, first, second, NULL);
}

typedef berth_status Callback(berth_call *call, const struct berth_request *request);

/* mounter.c */
berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                         const struct berth_mounter **mounter);

/* attacher.c */
berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                          const struct berth_attacher **attacher);
berth_status node_info(berth_call *call);

/* storage.c */
Callback provision, delete_volume, empty, recycle, expand, modify, set_alias;

/* snapshots.c */
Callback create_snapshot, delete_snapshot, clone_snapshot, roll_back;
