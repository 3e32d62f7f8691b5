/* SPDX-License-Identifier: MIT */
#include "inquiry.h"

#include "plugin/host.h"

#include <string.h>

static struct berth_driver original;

static berth_status ask(const struct berth_attacher *self, berth_call *call,
                        const struct berth_request *request)
{
    const struct berth_attacher *given = NULL;
    struct berth_attacher attacher;
    berth_status status = original.new_attacher(call, request->volume, &given);

    (void)self;
    if (status != BERTH_DONE)
        return status;
    if (given == NULL)
        return host_table.fail(call, BERTH_FAILED, "the driver gave no attacher");
    COPY_TABLE(&attacher, given);
    status = attacher.is_attached != NULL ? attacher.is_attached(given, call, request)
                                          : BERTH_FAILED | BERTH_UNSUPPORTED;
    if (attacher.destroy != NULL)
        attacher.destroy(given);
    return status;
}

static berth_status new_stand_in(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    static const struct berth_attacher stand_in = {.size = sizeof stand_in, .attach = ask};

    (void)call;
    (void)volume;
    *attacher = &stand_in;
    return BERTH_DONE;
}

bool inquiry_run(Call *call)
{
    original = call->driver->table;
    call->driver->table.new_attacher = new_stand_in;

    bool done = call_run_here(call);
    call->driver->table = original;
    return done;
}
