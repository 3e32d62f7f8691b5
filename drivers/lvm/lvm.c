/* SPDX-License-Identifier: MIT */
/* lvm: a logical volume, thick or thin. Berth itself formats and mounts it. */
#include "../lib/bundled.h"
#include "../lib/callbacks.h"
#include "activation.h"
#include "group.h"
#include "pools.h"
#include "storage.h"

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    static const char *const keys[] = {"vg", "lv", "thin_pool"};

    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        const char *name = berth->text(volume->params, keys[i]);

        if (name != NULL && !name_is_valid(name))
            return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                               "%s must be a name as `lvs` shows it, of letters, digits and "
                               "\"+_.-\", with no path or leading hyphen; not \"%s\"",
                               keys[i], name);
    }
    return BERTH_DONE;
}

static berth_status volume_id(berth_call *call, const struct berth_volume *volume)
{
    berth->set_text(call, BERTH_KEY_ID, lv_path(call, vg_of(volume), lv_of(volume)));
    return BERTH_DONE;
}

static const struct berth_param settings[] = {
    BERTH_RECYCLE_SETTINGS("60s"),
    BERTH_PARAMS_END,
};

static const struct berth_param class_params[] = {
    BERTH_PARAM("vg", BERTH_TEXT, BERTH_REQUIRED, NULL, "the volume group that holds the volumes"),
    BERTH_PARAM("thin_pool", BERTH_TEXT, 0, NULL,
                "a thin pool in that group; without it, volumes are thick"),
    BERTH_PARAMS_END,
};

static const struct berth_param volume_params[] = {
    BERTH_PARAM("vg", BERTH_TEXT, BERTH_REQUIRED, NULL, "the volume group"),
    BERTH_PARAM("lv", BERTH_TEXT, BERTH_REQUIRED, NULL, "the logical volume"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .flags = BERTH_DRIVER_ATOMIC_SNAPSHOTS | BERTH_DRIVER_YIELDS,
    .access = BERTH_ONE_NODE | BERTH_ONE_WORKLOAD | BERTH_MANY_READERS,
    .name = "lvm",
    .version = PACKAGE_VERSION,
    .summary = "a logical volume, thick or thin",
    .settings = settings,
    .class_params = class_params,
    .volume_params = volume_params,
    .can_support = can_support,
    .volume_id = volume_id,
    .new_attacher = new_attacher,
    .provision = provision,
    .delete_volume = delete_volume,
    .recycle = recycle,
    .expand = expand,
    .check_health = check_health,
    SNAPSHOT_CALLBACKS,
    .pool_usage = pool_usage,
};

BERTH_DRIVER(driver)
