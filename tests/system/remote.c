/* SPDX-License-Identifier: MIT */
/*
 * A network driver whose disk is a local device. Its server is a folder: attach fails while that
 * holds a file "down", and waits while it holds a file "slow".
 */
#include <berth/driver.h>

#include <unistd.h>

static int server_is(berth_call *call, const struct berth_request *request, const char *state)
{
    const char *server = berth->text(request->volume->params, "server");

    return access(berth->print(call, "%s/%s", server, state), F_OK) == 0;
}

static berth_status attach(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request)
{
    (void)self;
    while (server_is(call, request, "slow"))
        usleep(10000);
    return server_is(call, request, "down")
               ? berth->fail(call, BERTH_FAILED, "the server does not answer")
               : BERTH_DONE;
}

static berth_status open_device(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    (void)self;
    berth->set_text(call, BERTH_KEY_DEVICE, berth->text(request->volume->params, "device"));
    return BERTH_DONE;
}

static berth_status let_go(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request)
{
    (void)self;
    (void)call;
    (void)request;
    return BERTH_DONE;
}

static berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    static const struct berth_attacher table = {.size = sizeof table,
                                                .attach = attach,
                                                .detach = let_go,
                                                .open_device = open_device,
                                                .close_device = let_go};

    (void)call;
    (void)volume;
    *attacher = &table;
    return BERTH_DONE;
}

static const struct berth_param params[] = {
    BERTH_PARAM("server", BERTH_PATH, BERTH_REQUIRED, NULL, "the folder that stands for it"),
    BERTH_PARAM("device", BERTH_PATH, BERTH_REQUIRED, NULL, "what to hand out"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .flags = BERTH_DRIVER_NETWORK,
    .name = "remote",
    .version = "1",
    .volume_params = params,
    .new_attacher = new_attacher,
};

BERTH_DRIVER(driver)
