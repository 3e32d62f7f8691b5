/* SPDX-License-Identifier: MIT */
/*
 * What every driver ever built relies on: each constant's value, and each member's offset and type.
 * If this file stops compiling, the header is wrong. The only edits that it takes are a line for
 * a new constant or a new last member, and the size of the struct that grew.
 */
#include <berth/driver.h>

#include <string.h>

/* So many bytes of integers, and so many pointers. */
#define AT(bytes, pointers) ((bytes) + (pointers) * sizeof(void *))
/* Some 32-bit machines pad before a 64-bit integer, and at the end of a struct that has one. */
#define PADDED(offset)                                                                             \
    (((offset) + _Alignof(uint64_t) - 1) / _Alignof(uint64_t) * _Alignof(uint64_t))

#define SAME_TYPE(one, other) __builtin_types_compatible_p(one, other)
#define CONSTANT(name, value) _Static_assert((name) == (value), #name " has changed")
#define SIZE(tag, bytes) _Static_assert(sizeof(struct tag) == (bytes), #tag " has another size")
#define MEMBER(tag, member, offset, type)                                                          \
    _Static_assert(offsetof(struct tag, member) == (offset), #tag "." #member " has moved");       \
    _Static_assert(SAME_TYPE(__typeof__(((struct tag *)0)->member), type),                         \
                   #tag "." #member " has another type")

_Static_assert(SAME_TYPE(berth_status, uint32_t), "berth_status has another type");
_Static_assert(SAME_TYPE(berth_driver_entry,
                         const struct berth_driver *(*)(const struct berth_host *)),
               "the entry point has another type");

CONSTANT(BERTH_OUTCOME(0xffffffffU), 0xff);
CONSTANT(BERTH_REASON(0xffffffffU), 0xff00);
CONSTANT(BERTH_DONE, 0);
CONSTANT(BERTH_FAILED, 1);
CONSTANT(BERTH_TRY_AGAIN, 2);
CONSTANT(BERTH_UNCERTAIN, 3);
CONSTANT(BERTH_NOT_FOUND, 0x100);
CONSTANT(BERTH_EXISTS, 0x200);
CONSTANT(BERTH_IN_USE, 0x300);
CONSTANT(BERTH_NO_SPACE, 0x400);
CONSTANT(BERTH_DENIED, 0x500);
CONSTANT(BERTH_UNSUPPORTED, 0x600);
CONSTANT(BERTH_INVALID, 0x700);
CONSTANT(BERTH_TEXT, 1);
CONSTANT(BERTH_NUMBER, 2);
CONSTANT(BERTH_FLAG, 3);
CONSTANT(BERTH_SIZE, 4);
CONSTANT(BERTH_DURATION, 5);
CONSTANT(BERTH_PATH, 6);
CONSTANT(BERTH_LIST, 7);
CONSTANT(BERTH_CHOICE, 8);
CONSTANT(BERTH_SECRET_FILE, 9);
CONSTANT(BERTH_REQUIRED, 0x1);
CONSTANT(BERTH_CHANGEABLE, 0x2);
CONSTANT(BERTH_SOURCE, 0x4);
CONSTANT(BERTH_ONE_NODE, 0x1);
CONSTANT(BERTH_ONE_WORKLOAD, 0x2);
CONSTANT(BERTH_MANY_READERS, 0x4);
CONSTANT(BERTH_MANY_NODES, 0x8);
CONSTANT(BERTH_VOLUME_READ_ONLY, 0x1);
CONSTANT(BERTH_VOLUME_BLOCK, 0x2);
CONSTANT(BERTH_VOLUME_PROVISIONED, 0x4);
CONSTANT(BERTH_VOLUME_CLASS, 0x8);
CONSTANT(BERTH_UNSET, 0xffffffff);
CONSTANT(BERTH_MOUNTER_READ_ONLY, 0x1);
CONSTANT(BERTH_MOUNTER_MANAGED, 0x2);
CONSTANT(BERTH_MOUNTER_SELINUX, 0x4);
CONSTANT(BERTH_MOUNTER_EXISTING_PATH, 0x8);
CONSTANT(BERTH_POOL_THIN, 0x1);
CONSTANT(BERTH_HEALTHY, 0);
CONSTANT(BERTH_DEGRADED, 1);
CONSTANT(BERTH_UNREACHABLE, 2);
CONSTANT(BERTH_STALE, 3);
CONSTANT(BERTH_MISSING, 4);
CONSTANT(BERTH_EVENT_RESET, 0);
CONSTANT(BERTH_EVENT_UP, 1);
CONSTANT(BERTH_EVENT_DOWN, 2);
CONSTANT(BERTH_THREADS_SERIAL, 0);
CONSTANT(BERTH_THREADS_PARALLEL, 1);
CONSTANT(BERTH_THREADS_PROCESS, 2);
CONSTANT(BERTH_DRIVER_EPHEMERAL, 0x1);
CONSTANT(BERTH_DRIVER_NETWORK, 0x2);
CONSTANT(BERTH_DRIVER_MOUNT_OPTIONS, 0x4);
CONSTANT(BERTH_DRIVER_ENFORCES_SIZE, 0x8);
CONSTANT(BERTH_LOG_ERROR, 0);
CONSTANT(BERTH_LOG_WARNING, 1);
CONSTANT(BERTH_LOG_INFO, 2);
CONSTANT(BERTH_LOG_DEBUG, 3);
CONSTANT(BERTH_UNMOUNT_DEAD, 0x1);
CONSTANT(BERTH_VOLUME_TEMPORARY, 0x10);
CONSTANT(BERTH_SNAPSHOT_ATOMIC, 1);
CONSTANT(BERTH_SNAPSHOT_FREEZES, 2);
CONSTANT(BERTH_DRIVER_ATOMIC_SNAPSHOTS, 0x10);
CONSTANT(BERTH_DRIVER_FREEZES, 0x20);
CONSTANT(BERTH_COPY_ATOMIC, 1);
CONSTANT(BERTH_COPY_NO_SYNC, 2);
CONSTANT(BERTH_COPY_UNSHARED, 4);
CONSTANT(BERTH_READY_STARTED, 0);
CONSTANT(BERTH_READY_MOUNT, 1);
CONSTANT(BERTH_READY_FUSE, 2);
CONSTANT(BERTH_READY_FILE, 3);
CONSTANT(BERTH_READY_SOCKET, 4);
CONSTANT(BERTH_READY_OUTPUT, 5);
CONSTANT(BERTH_HELPER_OPTIONAL, 1);
CONSTANT(BERTH_HELPER_READ_ONLY, 2);
CONSTANT(BERTH_MAP, 10);
CONSTANT(BERTH_MODIFIABLE, 0x8);
CONSTANT(BERTH_DRIVER_FORMATS, 0x40);
CONSTANT(BERTH_DRIVER_BLOCK, 0x80);
CONSTANT(BERTH_DRIVER_YIELDS, 0x100);
CONSTANT(BERTH_LIMITS_SIZE, 0x20);

MEMBER(berth_param, size, AT(0, 0), uint32_t);
MEMBER(berth_param, type, AT(4, 0), uint32_t);
MEMBER(berth_param, flags, AT(8, 0), uint64_t);
MEMBER(berth_param, name, AT(16, 0), const char *);
MEMBER(berth_param, fallback, AT(16, 1), const char *);
MEMBER(berth_param, help, AT(16, 2), const char *);
MEMBER(berth_param, choices, AT(16, 3), const char *);
SIZE(berth_param, PADDED(AT(16, 4)));

MEMBER(berth_volume, size, AT(0, 0), uint32_t);
MEMBER(berth_volume, access, AT(4, 0), uint32_t);
MEMBER(berth_volume, flags, AT(8, 0), uint64_t);
MEMBER(berth_volume, bytes, AT(16, 0), uint64_t);
MEMBER(berth_volume, name, AT(24, 0), const char *);
MEMBER(berth_volume, type, AT(24, 1), const char *);
MEMBER(berth_volume, params, AT(24, 2), const berth_values *);
MEMBER(berth_volume, memory, AT(24, 3), const berth_values *);
MEMBER(berth_volume, mount_options, AT(24, 4), const char *);
MEMBER(berth_volume, tag, AT(24, 5), const char *);
MEMBER(berth_volume, root_uid, AT(24, 6), uint32_t);
MEMBER(berth_volume, root_gid, AT(28, 6), uint32_t);
MEMBER(berth_volume, root_mode, AT(32, 6), uint32_t);
MEMBER(berth_volume, reserved, AT(36, 6), uint32_t);
MEMBER(berth_volume, fs, AT(40, 6), const char *);
SIZE(berth_volume, PADDED(AT(40, 7)));

MEMBER(berth_request, size, AT(0, 0), uint32_t);
MEMBER(berth_request, reserved, AT(4, 0), uint32_t);
MEMBER(berth_request, volume, AT(8, 0), const struct berth_volume *);
MEMBER(berth_request, facts, AT(8, 1), const berth_values *);
MEMBER(berth_request, node, AT(8, 2), const char *);
MEMBER(berth_request, epoch, PADDED(AT(8, 3)), uint64_t);
MEMBER(berth_request, target, PADDED(AT(8, 3)) + AT(8, 0), const char *);
MEMBER(berth_request, snapshot, PADDED(AT(8, 3)) + AT(8, 1), const struct berth_snapshot *);
MEMBER(berth_request, alias, PADDED(AT(8, 3)) + AT(8, 2), const char *);
SIZE(berth_request, PADDED(PADDED(AT(8, 3)) + AT(8, 3)));

MEMBER(berth_snapshot, size, AT(0, 0), uint32_t);
MEMBER(berth_snapshot, flags, AT(4, 0), uint32_t);
MEMBER(berth_snapshot, id, AT(8, 0), const char *);
MEMBER(berth_snapshot, source, AT(8, 1), const struct berth_volume *);
MEMBER(berth_snapshot, facts, AT(8, 2), const berth_values *);
SIZE(berth_snapshot, AT(8, 3));

MEMBER(berth_estimate, size, AT(0, 0), uint32_t);
MEMBER(berth_estimate, flags, AT(4, 0), uint32_t);
MEMBER(berth_estimate, duration_ms, AT(8, 0), uint64_t);
MEMBER(berth_estimate, used, AT(16, 0), uint64_t);
MEMBER(berth_estimate, needed, AT(24, 0), uint64_t);
SIZE(berth_estimate, AT(32, 0));

MEMBER(berth_pool, size, AT(0, 0), uint32_t);
MEMBER(berth_pool, flags, AT(4, 0), uint32_t);
MEMBER(berth_pool, capacity, AT(8, 0), uint64_t);
MEMBER(berth_pool, used, AT(16, 0), uint64_t);
MEMBER(berth_pool, available, AT(24, 0), uint64_t);
MEMBER(berth_pool, metadata_capacity, AT(32, 0), uint64_t);
MEMBER(berth_pool, metadata_used, AT(40, 0), uint64_t);
SIZE(berth_pool, AT(48, 0));

MEMBER(berth_mounter, size, AT(0, 0), uint32_t);
MEMBER(berth_mounter, attributes, AT(4, 0), uint32_t);
MEMBER(berth_mounter, set_up, AT(8, 0),
       berth_status (*)(const struct berth_mounter *, berth_call *, const struct berth_request *));
MEMBER(berth_mounter, tear_down, AT(8, 1),
       berth_status (*)(const struct berth_mounter *, berth_call *, const struct berth_request *));
MEMBER(berth_mounter, destroy, AT(8, 2), void (*)(const struct berth_mounter *));
SIZE(berth_mounter, AT(8, 3));

MEMBER(berth_attacher, size, AT(0, 0), uint32_t);
MEMBER(berth_attacher, reserved, AT(4, 0), uint32_t);
MEMBER(berth_attacher, attach, AT(8, 0),
       berth_status (*)(const struct berth_attacher *, berth_call *, const struct berth_request *));
MEMBER(berth_attacher, detach, AT(8, 1),
       berth_status (*)(const struct berth_attacher *, berth_call *, const struct berth_request *));
MEMBER(berth_attacher, is_attached, AT(8, 2),
       berth_status (*)(const struct berth_attacher *, berth_call *, const struct berth_request *));
MEMBER(berth_attacher, open_device, AT(8, 3),
       berth_status (*)(const struct berth_attacher *, berth_call *, const struct berth_request *));
MEMBER(berth_attacher, refresh_device, AT(8, 4),
       berth_status (*)(const struct berth_attacher *, berth_call *, const struct berth_request *));
MEMBER(berth_attacher, fence, AT(8, 5),
       berth_status (*)(const struct berth_attacher *, berth_call *, const struct berth_request *));
MEMBER(berth_attacher, close_device, AT(8, 6),
       berth_status (*)(const struct berth_attacher *, berth_call *, const struct berth_request *));
MEMBER(berth_attacher, destroy, AT(8, 7), void (*)(const struct berth_attacher *));
SIZE(berth_attacher, AT(8, 8));

MEMBER(berth_usage, size, AT(0, 0), uint32_t);
MEMBER(berth_usage, reserved, AT(4, 0), uint32_t);
MEMBER(berth_usage, capacity, AT(8, 0), uint64_t);
MEMBER(berth_usage, used, AT(16, 0), uint64_t);
MEMBER(berth_usage, available, AT(24, 0), uint64_t);
MEMBER(berth_usage, inodes, AT(32, 0), uint64_t);
MEMBER(berth_usage, inodes_used, AT(40, 0), uint64_t);
SIZE(berth_usage, PADDED(AT(48, 0)));

MEMBER(berth_event, size, AT(0, 0), uint32_t);
MEMBER(berth_event, type, AT(4, 0), uint32_t);
MEMBER(berth_event, number, AT(8, 0), uint64_t);
MEMBER(berth_event, volume, AT(16, 0), const char *);
SIZE(berth_event, PADDED(AT(16, 1)));

MEMBER(berth_driver, size, AT(0, 0), uint32_t);
MEMBER(berth_driver, threads, AT(4, 0), uint32_t);
MEMBER(berth_driver, features, AT(8, 0), uint64_t);
MEMBER(berth_driver, flags, AT(16, 0), uint64_t);
MEMBER(berth_driver, access, AT(24, 0), uint64_t);
MEMBER(berth_driver, name, AT(32, 0), const char *);
MEMBER(berth_driver, version, AT(32, 1), const char *);
MEMBER(berth_driver, summary, AT(32, 2), const char *);
MEMBER(berth_driver, types, AT(32, 3), const char *const *);
MEMBER(berth_driver, settings, AT(32, 4), const struct berth_param *);
MEMBER(berth_driver, class_params, AT(32, 5), const struct berth_param *);
MEMBER(berth_driver, volume_params, AT(32, 6), const struct berth_param *);
MEMBER(berth_driver, init, AT(32, 7), berth_status (*)(berth_call *));
MEMBER(berth_driver, can_support, AT(32, 8),
       berth_status (*)(berth_call *, const struct berth_volume *));
MEMBER(berth_driver, volume_id, AT(32, 9),
       berth_status (*)(berth_call *, const struct berth_volume *));
MEMBER(berth_driver, new_mounter, AT(32, 10),
       berth_status (*)(berth_call *, const struct berth_volume *, const struct berth_mounter **));
MEMBER(berth_driver, new_attacher, AT(32, 11),
       berth_status (*)(berth_call *, const struct berth_volume *, const struct berth_attacher **));
MEMBER(berth_driver, provision, AT(32, 12),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, delete_volume, AT(32, 13),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, recycle, AT(32, 14),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, expand, AT(32, 15),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, node_info, AT(32, 16), berth_status (*)(berth_call *));
MEMBER(berth_driver, usage, AT(32, 17),
       berth_status (*)(berth_call *, const struct berth_request *, struct berth_usage *));
MEMBER(berth_driver, check_health, AT(32, 18),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, notify, AT(32, 19), void (*)(berth_call *, const struct berth_event *));
MEMBER(berth_driver, estimate_snapshot, AT(32, 20),
       berth_status (*)(berth_call *, const struct berth_request *, struct berth_estimate *));
MEMBER(berth_driver, create_snapshot, AT(32, 21),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, finish_snapshot, AT(32, 22),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, delete_snapshot, AT(32, 23),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, clone_snapshot, AT(32, 24),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, roll_back, AT(32, 25),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, set_alias, AT(32, 26),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, pool_usage, AT(32, 27),
       berth_status (*)(berth_call *, const struct berth_request *, struct berth_pool *));
MEMBER(berth_driver, modify, AT(32, 28),
       berth_status (*)(berth_call *, const struct berth_request *));
MEMBER(berth_driver, identify_node, AT(32, 29),
       berth_status (*)(berth_call *, const struct berth_request *));
SIZE(berth_driver, PADDED(AT(32, 30)));

MEMBER(berth_command, size, AT(0, 0), uint32_t);
MEMBER(berth_command, timeout_ms, AT(4, 0), uint32_t);
MEMBER(berth_command, arguments, AT(8, 0), const char *const *);
MEMBER(berth_command, environment, AT(8, 1), const char *const *);
MEMBER(berth_command, input, AT(8, 2), const char *);
SIZE(berth_command, AT(8, 3));

MEMBER(berth_output, size, AT(0, 0), uint32_t);
MEMBER(berth_output, exit_status, AT(4, 0), int32_t);
MEMBER(berth_output, output, AT(8, 0), const char *);
MEMBER(berth_output, errors, AT(8, 1), const char *);
SIZE(berth_output, AT(8, 2));

MEMBER(berth_helper, size, AT(0, 0), uint32_t);
MEMBER(berth_helper, ready, AT(4, 0), uint32_t);
MEMBER(berth_helper, name, AT(8, 0), const char *);
MEMBER(berth_helper, command, AT(8, 1), const struct berth_command *);
MEMBER(berth_helper, sign, AT(8, 2), const char *);
MEMBER(berth_helper, user, AT(8, 3), const char *);
MEMBER(berth_helper, stop_ms, AT(8, 4), uint32_t);
MEMBER(berth_helper, flags, AT(12, 4), uint32_t);
SIZE(berth_helper, AT(16, 4));

MEMBER(berth_host, size, AT(0, 0), uint32_t);
MEMBER(berth_host, reserved, AT(4, 0), uint32_t);
MEMBER(berth_host, features, AT(8, 0), uint64_t);
MEMBER(berth_host, time_left_ms, AT(16, 0), uint64_t (*)(const berth_call *));
MEMBER(berth_host, cancelled, AT(16, 1), uint32_t (*)(const berth_call *));
MEMBER(berth_host, log, AT(16, 2), void (*)(berth_call *, uint32_t, const char *, ...));
MEMBER(berth_host, progress, AT(16, 3), void (*)(berth_call *, uint64_t, uint64_t));
MEMBER(berth_host, fail, AT(16, 4),
       berth_status (*)(berth_call *, berth_status, const char *, ...));
MEMBER(berth_host, fail_errno, AT(16, 5),
       berth_status (*)(berth_call *, int32_t, const char *, ...));
MEMBER(berth_host, print, AT(16, 6), const char *(*)(berth_call *, const char *, ...));
MEMBER(berth_host, settings, AT(16, 7), const berth_values *(*)(const berth_call *));
MEMBER(berth_host, text, AT(16, 8), const char *(*)(const berth_values *, const char *));
MEMBER(berth_host, number, AT(16, 9), uint64_t (*)(const berth_values *, const char *));
MEMBER(berth_host, item, AT(16, 10), const char *(*)(const berth_values *, const char *, uint32_t));
MEMBER(berth_host, secret, AT(16, 11),
       berth_status (*)(berth_call *, const berth_values *, const char *, const char **));
MEMBER(berth_host, set_text, AT(16, 12), void (*)(berth_call *, const char *, const char *));
MEMBER(berth_host, set_number, AT(16, 13), void (*)(berth_call *, const char *, uint64_t));
MEMBER(berth_host, add_item, AT(16, 14), void (*)(berth_call *, const char *, const char *));
MEMBER(berth_host, health, AT(16, 15), void (*)(berth_call *, uint32_t, const char *, ...));
MEMBER(berth_host, remember, AT(16, 16), void (*)(berth_call *, const char *, const char *));
MEMBER(berth_host, run, AT(16, 17),
       berth_status (*)(berth_call *, const struct berth_command *, struct berth_output *));
MEMBER(berth_host, start_helper, AT(16, 18),
       berth_status (*)(berth_call *, const struct berth_command *, const char *));
MEMBER(berth_host, mount, AT(16, 19),
       berth_status (*)(berth_call *, const char *, const char *, const char *, const char *));
MEMBER(berth_host, unmount, AT(16, 20), berth_status (*)(berth_call *, const char *, uint32_t));
MEMBER(berth_host, is_mounted, AT(16, 21),
       berth_status (*)(berth_call *, const char *, uint32_t *));
MEMBER(berth_host, open_pool, AT(16, 22),
       berth_status (*)(berth_call *, const char *, int32_t *, const char **));
MEMBER(berth_host, empty_tree, AT(16, 23), berth_status (*)(berth_call *, int32_t));
MEMBER(berth_host, remove_tree, AT(16, 24), berth_status (*)(berth_call *, int32_t, const char *));
MEMBER(berth_host, read_record, AT(16, 25),
       berth_status (*)(berth_call *, const char *, const char **));
MEMBER(berth_host, write_record, AT(16, 26),
       berth_status (*)(berth_call *, const char *, const char *));
MEMBER(berth_host, lock, AT(16, 27), berth_status (*)(berth_call *, const char *));
MEMBER(berth_host, reconcile, AT(16, 28), void (*)(const char *));
MEMBER(berth_host, copy, AT(16, 29), berth_status (*)(berth_call *, int32_t, int32_t, uint32_t));
MEMBER(berth_host, estimate_copy, AT(16, 30),
       berth_status (*)(berth_call *, int32_t, int32_t, struct berth_estimate *));
MEMBER(berth_host, map, AT(16, 31), const berth_values *(*)(const berth_values *, const char *));
MEMBER(berth_host, key, AT(16, 32), const char *(*)(const berth_values *, uint32_t));
MEMBER(berth_host, set_entry, AT(16, 33),
       void (*)(berth_call *, const char *, const char *, const char *));
MEMBER(berth_host, secret_map, AT(16, 34),
       berth_status (*)(berth_call *, const berth_values *, const char *, const berth_values **));
MEMBER(berth_host, run_helper, AT(16, 35),
       berth_status (*)(berth_call *, const struct berth_helper *));
MEMBER(berth_host, stop_helper, AT(16, 36), berth_status (*)(berth_call *, const char *));
SIZE(berth_host, PADDED(AT(16, 37)));

/* C11 cannot compare texts at compile time. */
int main(void)
{
    static const char *const keys[][2] = {
        {BERTH_KEY_ID, "berth.id"},           {BERTH_SCRATCH_SUFFIX, "+scratch"},
        {BERTH_KEY_DEVICE, "berth.device"},   {BERTH_KEY_IDENTITY, "berth.identity"},
        {BERTH_KEY_PATH, "berth.path"},       {BERTH_KEY_BYTES, "berth.bytes"},
        {BERTH_KEY_EXISTED, "berth.existed"}, {BERTH_KEY_POOL, "berth.pool"},
        {BERTH_KEY_ZEROED, "berth.zeroed"},   {BERTH_KEY_USED, "berth.used"},
        {BERTH_KEY_GRANT, "berth.grant"},     {BERTH_KEY_UNFENCE, "berth.unfence"},
    };

    for (size_t i = 0; i < sizeof keys / sizeof keys[0]; i++) {
        if (strcmp(keys[i][0], keys[i][1]) != 0)
            return 1;
    }
    return 0;
}
