/* SPDX-License-Identifier: MIT */
/* The driver "faulty-disk", with the faults that take a device. */
#include "faulty.h"

static berth_status make_image(berth_call *call, const struct berth_request *request)
{
    const char *image = in_pool(call, request->volume->name);
    bool existed = access(image, F_OK) == 0;
    uint64_t bytes = request->volume->bytes / (has(TOO_SMALL) ? 2 : 1);

    berth->set_text(call, "path", image);
    berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes);
    berth->set_number(call, BERTH_KEY_EXISTED, existed);
    if (existed && !has(PROVISION_TRUNCATES))
        return BERTH_DONE;
    return shell(call, "truncate -s $2 $1", image, berth->print(call, "%" PRIu64, bytes));
}

static berth_status remove_image(berth_call *call, const struct berth_request *request)
{
    if ((request->volume->flags & BERTH_VOLUME_PROVISIONED) == 0)
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED, "it was not provisioned");

    berth_status status = berth->open_pool(call, NULL, &(int32_t){0}, &(const char *){NULL});
    return status == BERTH_DONE ? shell(call, "rm -f $1", path_of(request), "") : status;
}

static berth_status wipe_image(berth_call *call, const struct berth_request *request)
{
    return shell(call, "size=$(stat -c %s $1); fallocate -p -l $((size - $2)) $1", path_of(request),
                 has(WIPES_ONLY_START) ? "4096" : "0");
}

static berth_status open_device(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    bool read_only = (request->volume->flags & BERTH_VOLUME_READ_ONLY) != 0 && !has(OPENS_WRITABLE);
    const char *device = "";

    (void)self;
    if (access(path_of(request), F_OK) < 0 && !has(OPEN_REMAKES))
        return berth->fail(call, BERTH_FAILED | (has(HIDES_REASON) ? 0 : BERTH_NOT_FOUND),
                           "it is gone");

    berth_status status =
        ask_shell(call, "[ -e $1 ] || truncate -s 16M $1; losetup --show -fL $2 $1",
                  path_of(request), read_only ? "-r" : "", &device);
    berth->set_text(call, BERTH_KEY_DEVICE, device);
    berth->set_text(call, BERTH_KEY_IDENTITY, has(SHARES_IDENTITY) ? "same" : path_of(request));
    berth->set_number(call, BERTH_KEY_ZEROED, has(ALWAYS_ZEROED));
    return status;
}

/* Even by a stale name it closes only a device of its own pool, since the machine has others. */
static berth_status close_device(const struct berth_attacher *self, berth_call *call,
                                 const struct berth_request *request)
{
    const char *device = berth->text(request->facts, BERTH_KEY_DEVICE);

    (void)self;
    if (has(CLOSES_BY_NAME) && device != NULL)
        return shell(call, "case $(losetup -nO BACK-FILE $2) in $1*) losetup -d $2;; esac",
                     in_pool(call, ""), device);
    return shell(call, "[ ! -e $1 ] || losetup -nO NAME -j $1 | xargs -r losetup -d",
                 path_of(request), "");
}

static berth_status new_disk(berth_call *call, const struct berth_volume *volume,
                             const struct berth_attacher **attacher)
{
    static const struct berth_attacher table = {
        .size = sizeof table, .open_device = open_device, .close_device = close_device};

    (void)call;
    (void)volume;
    *attacher = &table;
    return BERTH_DONE;
}

static const struct berth_param volume_params[] = {
    BERTH_PARAM("path", BERTH_PATH, BERTH_REQUIRED | BERTH_SOURCE, NULL, "the image"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .name = "faulty-disk",
    .version = "1",
    .volume_params = volume_params,
    .new_attacher = new_disk,
    .provision = make_image,
    .delete_volume = remove_image,
    .recycle = wipe_image,
};

BERTH_DRIVER(driver)
