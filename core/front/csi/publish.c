/* SPDX-License-Identifier: MIT */
/*
 * NodePublishVolume and NodeUnpublishVolume, also of inline volumes. berthd stages a volume for its
 * first mount and unstages it after its last, so the plugin offers no staging of its own.
 */
#include "base/text.h"
#include "front/csi/claims.h"
#include "front/csi/control.h"
#include "front/csi/locks.h"
#include "front/csi/responses.h"
#include "front/csi/target.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ACCESS_MODE(name) CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__MODE__##name

/* Whoever may write a Pod chooses these, so they reach no further than a class. */
static const char *const inline_keys[] = {"class", "size", NULL};

static bool read_target(GrpcCall *call, const char *path, Target *target)
{
    return require(call, "target_path", path) &&
           (target_resolve(path, target) ||
            grpc_fail(call, GRPC_INVALID_ARGUMENT,
                      "target_path must be an absolute path with no \"..\", not %s", path));
}

/* One flag may be several options, as for mount(8). Quotes keep an SELinux context whole. */
static void add_options(json_t *options, const char *flag)
{
    g_auto(GStrv) parts = g_strsplit(flag, ",", strchr(flag, '"') != NULL ? 1 : -1);

    for (char **option = parts; *option != NULL; option++)
        push_json(options, text_to_json(*option));
}

static bool read_mount_volume(GrpcCall *call, const Csi__V1__VolumeCapability__MountVolume *given,
                              json_t *order)
{
    json_t *options = json_array();
    guint64 group = 0;

    for (size_t i = 0; i < given->n_mount_flags; i++)
        add_options(options, given->mount_flags[i]);
    put_json(order, "mount_options", options);
    if (given->volume_mount_group[0] == '\0')
        return true;
    if (!g_ascii_string_to_unsigned(given->volume_mount_group, 10, 0, UINT32_MAX, &group, NULL))
        return grpc_fail(call, GRPC_INVALID_ARGUMENT,
                         "volume_mount_group must be a group's number, not \"%.40s\"",
                         given->volume_mount_group);
    put_number(order, "fs_group", group);
    return true;
}

/* The `mount` request, or NULL. */
static json_t *read_order(GrpcCall *call, const char *name, const Target *target)
{
    const Csi__V1__NodePublishVolumeRequest *request = grpc_request(call);
    const Csi__V1__VolumeCapability *capability = request->volume_capability;
    g_autoptr(json_t) order = request_new("mount");

    put_text(order, "owner", OWNER);
    put_text(order, "name", name);
    put_text(order, "at", target->path);
    put_flag(order, "read_only",
             request->readonly ||
                 capability->access_mode->mode == ACCESS_MODE(SINGLE_NODE_READER_ONLY) ||
                 capability->access_mode->mode == ACCESS_MODE(MULTI_NODE_READER_ONLY));
    if (capability->access_type_case == CSI__V1__VOLUME_CAPABILITY__ACCESS_TYPE_MOUNT &&
        !read_mount_volume(call, capability->mount, order))
        return NULL;
    return g_steal_pointer(&order);
}

static bool check_source(GrpcCall *call, const json_t *source, const Needs *needs,
                         const Target *target)
{
    g_autofree char *why = why_unsuitable(source, needs);
    const json_t *holders = json_object_get(source, "holders");
    bool is_repeat = target_shows(target, source);

    if (why != NULL)
        return grpc_fail(call, is_repeat ? GRPC_ALREADY_EXISTS : GRPC_FAILED_PRECONDITION, "%s",
                         why);
    if (strcmp(needs->access, "one-workload") == 0 && !is_repeat && json_array_size(holders) > 0)
        return grpc_fail(call, GRPC_FAILED_PRECONDITION,
                         "\"%s\" is to have a single writer, and workload \"%s\" has it",
                         get_text(source, "name"), json_string_value(json_array_get(holders, 0)));
    return true;
}

static bool send_order(GrpcCall *call, json_t *order)
{
    g_autoptr(json_t) reply = control_call(call, order);

    return check_reply(call, reply);
}

static bool read_inline_keys(GrpcCall *call, json_t *context, json_t *draft)
{
    const char *space = get_text(context, KUBERNETES_PREFIX "pod.namespace");
    const char *pod = get_text(context, KUBERNETES_PREFIX "pod.name");
    g_autofree char *both =
        space != NULL && pod != NULL ? g_strconcat(space, "/", pod, NULL) : NULL;
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach(context, key, value) {
        if (name_index(inline_keys, key) >= 0)
            put_json(draft, key, json_incref(value));
        else if (!g_str_has_prefix(key, KUBERNETES_PREFIX))
            return grpc_fail(call, GRPC_INVALID_ARGUMENT,
                             "an inline volume takes class and size, but not \"%.40s\"", key);
    }
    if (both != NULL)
        claim_set_label(draft, "pod", both);
    return true;
}

/* kubelet does not unpublish what has failed for good, so a new claim would be left for ever. */
static void discard_claim(GrpcCall *call, const char *name)
{
    g_autoptr(json_t) request = delete_request("claim", name);
    g_autoptr(json_t) reply = control_call_to_the_end(call, request);

    if (!get_flag(reply, "ok"))
        g_printerr("berth-csi: claim \"%s\" of an inline volume that failed may be left\n", name);
}

static bool publish_inline(GrpcCall *call, json_t *order, const Needs *needs, json_t *context)
{
    const char *name = get_text(order, "name");
    g_autoptr(json_t) draft = claim_draft(name, needs);
    g_autoptr(json_t) present = NULL;
    bool taken = false;

    claim_set_label(draft, LABEL_INLINE, get_text(order, "at"));
    if (!read_inline_keys(call, context, draft) || !control_find(call, "claim", name, &present))
        return false;

    g_autoptr(json_t) claim =
        present != NULL ? claim_confirm(call, draft, present) : claim_create(call, draft, &taken);
    if (claim == NULL)
        return false;
    if (send_order(call, order))
        return true;
    if (present == NULL)
        discard_claim(call, name);
    return false;
}

static bool publish_persistent(GrpcCall *call, json_t *order, const Needs *needs,
                               const Target *target)
{
    const Csi__V1__NodePublishVolumeRequest *request = grpc_request(call);
    g_autoptr(json_t) source = find_source(call, request->volume_id);

    return source != NULL && check_source(call, source, needs, target) && send_order(call, order);
}

bool publish_volume(GrpcCall *call)
{
    const Csi__V1__NodePublishVolumeRequest *request = grpc_request(call);
    g_auto(Target) target = {0};
    Needs needs = {0};

    if (!require(call, "volume_id", request->volume_id) ||
        !read_target(call, request->target_path, &target) ||
        !read_capabilities(call, &request->volume_capability, 1, &needs))
        return false;

    g_autofree char *name = usable_name(request->volume_id, NAME_LIMIT);
    g_autoptr(json_t) context = MAP_OF(request, volume_context);
    g_autoptr(json_t) order = read_order(call, name, &target);
    g_autoptr(NameLock) lock = order != NULL ? name_lock(call, "volume", name) : NULL;
    if (lock == NULL)
        return false;

    bool done = field_is(context, KUBERNETES_PREFIX "ephemeral", "true")
                    ? publish_inline(call, order, &needs, context)
                    : publish_persistent(call, order, &needs, &target);
    return done && reply_empty(call, &csi__v1__node_publish_volume_response__descriptor);
}

static bool delete_object(GrpcCall *call, const char *kind, const char *name)
{
    g_autoptr(json_t) request = delete_request(kind, name);

    return send_order(call, request);
}

static bool is_mount_point(const char *path)
{
    struct statx found;

    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, 0,
                 &found) == 0 &&
           (found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

/* A workload that is being removed no longer tells which claim it was for. */
static bool is_holder_of(const json_t *workload, const char *name)
{
    const json_t *mount = json_array_get(json_object_get(workload, "mounts"), 0);

    return field_is(workload, "state", "removing") || field_is(mount, "claim", name) ||
           field_is(mount, "volume", name);
}

/* berthd removes only a mount point that it made. One that is not empty is right to stay. */
static void remove_if_empty(const char *path)
{
    struct stat found;

    if (rmdir(path) < 0 && lstat(path, &found) == 0 && S_ISREG(found.st_mode) && found.st_size == 0)
        (void)unlink(path);
}

static bool unmount(GrpcCall *call, const char *name, const Target *target)
{
    g_autoptr(json_t) workload = NULL;

    if (!control_find(call, "workload", target->holder, &workload))
        return false;
    /* After a success, kubelet may remove all that is at the path. */
    if (workload == NULL)
        return !is_mount_point(target->path) ||
               grpc_fail(call, GRPC_FAILED_PRECONDITION,
                         "%s has a mount that was not made through CSI; it is left alone",
                         target->path);
    if (!is_holder_of(workload, name))
        return true;
    /* The wait also ends on a failure of the volume, such as its growth, once the mount is gone. */
    if (!delete_object(call, "workload", target->holder) &&
        (!control_find(call, "workload", target->holder, &workload) || workload != NULL))
        return false;
    remove_if_empty(target->path);
    return true;
}

bool unpublish_volume(GrpcCall *call)
{
    const Csi__V1__NodeUnpublishVolumeRequest *request = grpc_request(call);
    g_auto(Target) target = {0};
    g_autoptr(json_t) claim = NULL;

    if (!require(call, "volume_id", request->volume_id) ||
        !read_target(call, request->target_path, &target))
        return false;

    g_autofree char *name = usable_name(request->volume_id, NAME_LIMIT);
    g_autoptr(NameLock) lock = name_lock(call, "volume", name);
    if (lock == NULL || !unmount(call, name, &target) || !control_find(call, "claim", name, &claim))
        return false;
    if (g_strcmp0(claim_inline_path(claim), target.path) == 0 &&
        !delete_object(call, "claim", name))
        return false;
    return reply_empty(call, &csi__v1__node_unpublish_volume_response__descriptor);
}
