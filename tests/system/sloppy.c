/* SPDX-License-Identifier: MIT */
/* A driver of folders that makes the mistake which a volume's name ends in. */
#include <berth/driver.h>

#include <limits.h>
#include <string.h>

#ifndef ROOT
#define ROOT "/srv"
#endif
#ifndef SOURCE
#define SOURCE BERTH_SOURCE
#endif

static int is_named(const struct berth_request *request, const char *mistake)
{
    const char *dash = strchr(request->volume->name, '-');

    return dash != NULL && strcmp(dash + 1, mistake) == 0;
}

static int descend(const volatile char *above, int depth)
{
    volatile char frame[512] = {above[0]};

    return depth == INT_MAX ? 0 : descend(frame, depth + 1) + frame[0];
}

static berth_status provision(berth_call *call, const struct berth_request *request)
{
    if (is_named(request, "number"))
        berth->set_number(call, "label", 7);
    else if (is_named(request, "bytes"))
        berth->set_text(call, "label", "caf\xe9");
    else if (!is_named(request, "missing"))
        berth->set_text(call, "label", "two\nlines");
    if (is_named(request, "relative"))
        berth->set_text(call, "root", "data");
    if (is_named(request, "choice"))
        berth->set_text(call, "tier", "tin");
    if (is_named(request, "size"))
        berth->set_text(call, BERTH_KEY_BYTES, "1GiB");
    else
        berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes);
    if (is_named(request, "memory"))
        berth->remember(call, "caf\xe9", "yes");
    return BERTH_DONE;
}

static berth_status expand(berth_call *call, const struct berth_request *request)
{
    berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes / 2);
    return BERTH_DONE;
}

static berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    (void)call;
    (void)request;
    return BERTH_DONE;
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    (void)self;
    if (is_named(request, "overflow"))
        berth->set_number(call, "depth", (uint64_t)descend("", 0));
    if (is_named(request, "key"))
        berth->set_text(call, "caf\xe9", "yes");
    berth->set_text(call, BERTH_KEY_PATH, berth->text(request->volume->params, "root"));
    return BERTH_DONE;
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter table = {
        .size = sizeof table, .attributes = BERTH_MOUNTER_EXISTING_PATH, .set_up = set_up};

    (void)call;
    (void)volume;
    *mounter = &table;
    return BERTH_DONE;
}

static const struct berth_param params[] = {
    BERTH_PARAM("label", BERTH_TEXT, BERTH_REQUIRED, NULL, "any text"),
    BERTH_PARAM("root", BERTH_PATH, SOURCE, ROOT, "the folder to hand out"),
    BERTH_PARAM_CHOICE("tier", "gold|silver", 0, "gold", "has no effect"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .name = "sloppy",
    .volume_params = params,
    .new_mounter = new_mounter,
    .provision = provision,
    .expand = expand,
    .delete_volume = delete_volume,
};

BERTH_DRIVER(driver)
