/* SPDX-License-Identifier: MIT */
/* The faults in attaching and fencing. There is no device. */
#include "faulty.h"

#include <sys/utsname.h>

berth_status node_info(berth_call *call)
{
    berth->set_text(call, "initiator",
                    berth->print(call, "iqn.%d", has(RENAMES_NODE) ? getpid() : 0));
    return BERTH_DONE;
}

static const char *grant_of(berth_call *call, const struct berth_request *request)
{
    return berth->print(call, "%s %s", request->volume->tag,
                        has(IGNORES_NODE) ? "" : request->node);
}

static berth_status attach(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request)
{
    (void)self;
    return berth->write_record(call, grant_of(call, request), request->node);
}

static berth_status detach(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request)
{
    struct utsname machine;

    (void)self;
    if (has(DETACHES_ALL) && uname(&machine) == 0)
        return berth->write_record(
            call, berth->print(call, "%s %s", request->volume->tag, machine.nodename), NULL);
    return has(STAYS_ATTACHED) ? BERTH_DONE
                               : berth->write_record(call, grant_of(call, request), NULL);
}

static berth_status is_attached(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    const char *node = NULL;
    berth_status status = berth->read_record(call, grant_of(call, request), &node);

    (void)self;
    return status != BERTH_DONE || node != NULL ? status : BERTH_FAILED | BERTH_NOT_FOUND;
}

/* Nothing closes the loop device. */
static berth_status open_device(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    const char *script = "truncate -s 1M \"$0\" && losetup --find --nooverlap \"$0\"";
    const char *image = berth->print(call, "%s.img", path_of(request));
    const struct berth_command command = {
        .size = sizeof command,
        .arguments = (const char *const[]){"sh", "-c", script, image, NULL},
    };
    struct berth_output output = {.size = sizeof output};

    (void)self;
    return has(STAYS_OPEN) ? berth->run(call, &command, &output) : BERTH_DONE;
}

static const char *fence_of(berth_call *call, const struct berth_request *request)
{
    return berth->print(call, "fence %s", request->volume->tag);
}

static berth_status fence(const struct berth_attacher *self, berth_call *call,
                          const struct berth_request *request)
{
    uint64_t grant = berth->number(request->facts, BERTH_KEY_GRANT);
    bool lift = berth->number(request->facts, BERTH_KEY_UNFENCE) != 0;
    const char *record = NULL;

    (void)self;
    if (berth->read_record(call, fence_of(call, request), &record) != BERTH_DONE)
        return BERTH_TRY_AGAIN;

    uint64_t holder = record != NULL ? strtoull(record, NULL, 10) : 0;
    if (grant < holder && has(DENIAL_FREES) &&
        berth->write_record(call, fence_of(call, request), NULL) != BERTH_DONE)
        return BERTH_UNCERTAIN;
    if ((grant < holder && !has(ADMITS_EARLIER)) || (grant == holder && has(FENCES_ONCE)) ||
        (grant > holder && holder != 0 && has(REFUSES_LATER)))
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED, "it is reserved");
    return berth->write_record(call, fence_of(call, request),
                               lift && !has(KEEPS_FENCE) ? NULL
                                                         : berth->print(call, "%" PRIu64, grant));
}

static berth_status close_device(const struct berth_attacher *self, berth_call *call,
                                 const struct berth_request *request)
{
    (void)self;
    return has(FORGETS_FENCE) ? berth->write_record(call, fence_of(call, request), NULL)
                              : BERTH_DONE;
}

berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                          const struct berth_attacher **attacher)
{
    static const struct berth_attacher table = {
        .size = sizeof table,
        .attach = attach,
        .detach = detach,
        .is_attached = is_attached,
        .open_device = open_device,
        .fence = fence,
        .close_device = close_device,
    };

    (void)call;
    (void)volume;
    *attacher = &table;
    return BERTH_DONE;
}
