/* SPDX-License-Identifier: MIT */
/*
 * A driver whose tables are shorter than the host's or, with -DLONGER, longer. What the host must
 * not use aborts: callbacks past a short table's size, and those that a long one has added.
 */
#undef BERTH_HOST
#include <berth/driver.h>

#include <stdlib.h>

#define POISON(type, member) ((__typeof__(((struct type *)0)->member))abort)

#ifdef LONGER
#define NAME "longer"
#define SIZE(object, type, first_missing) sizeof(object)
#define IF_KNOWN(type, member) NULL
#else
#define NAME "shorter"
#define SIZE(object, type, first_missing) offsetof(struct type, first_missing)
#define IF_KNOWN(type, member) POISON(type, member)
#endif

/* The array's stride is this struct's size, not that of the host's struct berth_param. */
typedef struct Param {
    uint32_t size, type;
    uint64_t flags;
    const char *name, *fallback;
#ifdef LONGER
    const char *help, *choices, *added[3];
#endif
} Param;

static const Param volume_params[] = {
    {.size = sizeof(Param), .type = BERTH_TEXT, .name = "first", .fallback = "one"},
    {.size = sizeof(Param), .type = BERTH_SIZE, .name = "second", .fallback = "2KiB"},
    {0},
};

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    (void)self;
    berth->set_text(call, "first", berth->text(request->volume->params, "first"));
    berth->set_number(call, "second", berth->number(request->volume->params, "second"));
    return BERTH_DONE;
}

static berth_status attach(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request)
{
    (void)self;
    berth->set_text(call, "node", request->node);
    return BERTH_DONE;
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct {
        struct berth_mounter known;
        void (*added)(void);
    } table = {
        {
            .size = SIZE(table, berth_mounter, tear_down),
            .attributes = BERTH_MOUNTER_EXISTING_PATH,
            .set_up = set_up,
            .tear_down = IF_KNOWN(berth_mounter, tear_down),
            .destroy = IF_KNOWN(berth_mounter, destroy),
        },
        abort,
    };

    (void)call;
    (void)volume;
    *mounter = &table.known;
    return BERTH_DONE;
}

static berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    static const struct {
        struct berth_attacher known;
        void (*added)(void);
    } table = {
        {
            .size = SIZE(table, berth_attacher, detach),
            .attach = attach,
            .detach = IF_KNOWN(berth_attacher, detach),
            .destroy = IF_KNOWN(berth_attacher, destroy),
        },
        abort,
    };

    (void)call;
    (void)volume;
    *attacher = &table.known;
    return BERTH_DONE;
}

static const struct {
    struct berth_driver known;
    void (*added[4])(void);
} driver = {
    {
        .size = SIZE(driver, berth_driver, provision),
        .name = NAME,
        .volume_params = (const struct berth_param *)volume_params,
        .new_mounter = new_mounter,
        .new_attacher = new_attacher,
        .provision = IF_KNOWN(berth_driver, provision),
        .node_info = IF_KNOWN(berth_driver, node_info),
        .notify = IF_KNOWN(berth_driver, notify),
        .create_snapshot = IF_KNOWN(berth_driver, create_snapshot),
    },
    {abort, abort, abort, abort},
};

BERTH_DRIVER(driver.known)
