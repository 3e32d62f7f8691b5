/* SPDX-License-Identifier: MIT */
#include "plugin/wire/structs.h"

#include "model/spec.h"

#include <berth/driver.h>

/* Each list of names is in the order of the header's constants. */
static const char *const thread_models[] = {"serial", "parallel", "process", NULL};
static const char *const driver_flags[] = {
    "ephemeral", "network", "mount-options", "enforces-size", "atomic-snapshots",
    "freezes",   "formats", "block",         "yields",        NULL};
static const char *const param_types[] = {"unknown", "text",        "number", "flag",
                                          "size",    "duration",    "path",   "list",
                                          "choice",  "secret-file", "map",    NULL};
static const char *const param_flags[] = {"required", "changeable",  "source", "modifiable",
                                          "or-tag",   "limits-size", NULL};
static const char *const volume_flags[] = {"read-only", "block",     "provisioned",
                                           "class",     "temporary", NULL};
static const char *const snapshot_flags[] = {"atomic", "freezes", NULL};
static const char *const pool_flags[] = {"thin", NULL};
static const char *const mounter_attributes[] = {"read-only", "managed", "selinux", "existing-path",
                                                 NULL};

static const Member driver_members[] = {
    MEMBER(struct berth_driver, name, MEMBER_TEXT, .required = true),
    MEMBER(struct berth_driver, version, MEMBER_TEXT),
    MEMBER(struct berth_driver, summary, MEMBER_TEXT),
    MEMBER(struct berth_driver, types, MEMBER_TEXTS),
    MEMBER(struct berth_driver, threads, MEMBER_CHOICE, .names = thread_models),
    MEMBER(struct berth_driver, flags, MEMBER_BITS, .names = driver_flags),
    MEMBER(struct berth_driver, access, MEMBER_BITS, .names = access_names),
    {0},
};
const Layout driver_layout = {sizeof(struct berth_driver), driver_members};

static const Member param_members[] = {
    MEMBER(struct berth_param, name, MEMBER_TEXT, .required = true),
    MEMBER(struct berth_param, type, MEMBER_CHOICE, .names = param_types, .required = true),
    MEMBER(struct berth_param, flags, MEMBER_BITS, .names = param_flags),
    MEMBER_AS("default", struct berth_param, fallback, MEMBER_TEXT),
    MEMBER(struct berth_param, help, MEMBER_TEXT),
    MEMBER(struct berth_param, choices, MEMBER_TEXT),
    {0},
};
const Layout param_layout = {sizeof(struct berth_param), param_members};

static const Member volume_members[] = {
    MEMBER(struct berth_volume, name, MEMBER_TEXT),
    MEMBER(struct berth_volume, type, MEMBER_TEXT),
    MEMBER(struct berth_volume, access, MEMBER_BIT, .names = access_names),
    MEMBER(struct berth_volume, flags, MEMBER_BITS, .names = volume_flags),
    MEMBER(struct berth_volume, bytes, MEMBER_NUMBER),
    MEMBER(struct berth_volume, params, MEMBER_VALUES),
    MEMBER(struct berth_volume, memory, MEMBER_VALUES),
    MEMBER(struct berth_volume, mount_options, MEMBER_TEXT),
    MEMBER(struct berth_volume, tag, MEMBER_TEXT),
    MEMBER(struct berth_volume, root_uid, MEMBER_NUMBER_OR_UNSET),
    MEMBER(struct berth_volume, root_gid, MEMBER_NUMBER_OR_UNSET),
    MEMBER(struct berth_volume, root_mode, MEMBER_NUMBER_OR_UNSET),
    MEMBER(struct berth_volume, fs, MEMBER_TEXT),
    {0},
};
static const Layout volume_layout = {sizeof(struct berth_volume), volume_members};

static const Member snapshot_members[] = {
    MEMBER(struct berth_snapshot, id, MEMBER_TEXT),
    MEMBER(struct berth_snapshot, flags, MEMBER_BITS, .names = snapshot_flags),
    MEMBER(struct berth_snapshot, source, MEMBER_STRUCT, .layout = &volume_layout),
    MEMBER(struct berth_snapshot, facts, MEMBER_VALUES),
    {0},
};
static const Layout snapshot_layout = {sizeof(struct berth_snapshot), snapshot_members};

static const Member request_members[] = {
    MEMBER(struct berth_request, volume, MEMBER_STRUCT, .layout = &volume_layout),
    MEMBER(struct berth_request, facts, MEMBER_VALUES),
    MEMBER(struct berth_request, node, MEMBER_TEXT),
    MEMBER(struct berth_request, epoch, MEMBER_NUMBER),
    MEMBER(struct berth_request, target, MEMBER_TEXT),
    MEMBER(struct berth_request, snapshot, MEMBER_STRUCT, .layout = &snapshot_layout),
    MEMBER(struct berth_request, alias, MEMBER_TEXT),
    {0},
};
const Layout request_layout = {sizeof(struct berth_request), request_members};

static const Member mounter_members[] = {
    MEMBER(struct berth_mounter, attributes, MEMBER_BITS, .names = mounter_attributes),
    {0},
};
const Layout mounter_layout = {sizeof(struct berth_mounter), mounter_members};

static const Member usage_members[] = {
    MEMBER(struct berth_usage, capacity, MEMBER_NUMBER),
    MEMBER(struct berth_usage, used, MEMBER_NUMBER),
    MEMBER(struct berth_usage, available, MEMBER_NUMBER),
    MEMBER(struct berth_usage, inodes, MEMBER_NUMBER),
    MEMBER(struct berth_usage, inodes_used, MEMBER_NUMBER),
    {0},
};
const Layout usage_layout = {sizeof(struct berth_usage), usage_members};

static const Member estimate_members[] = {
    MEMBER(struct berth_estimate, flags, MEMBER_BITS, .names = snapshot_flags),
    MEMBER(struct berth_estimate, duration_ms, MEMBER_NUMBER),
    MEMBER(struct berth_estimate, used, MEMBER_NUMBER),
    MEMBER(struct berth_estimate, needed, MEMBER_NUMBER),
    {0},
};
const Layout estimate_layout = {sizeof(struct berth_estimate), estimate_members};

static const Member pool_members[] = {
    MEMBER(struct berth_pool, flags, MEMBER_BITS, .names = pool_flags),
    MEMBER(struct berth_pool, capacity, MEMBER_NUMBER),
    MEMBER(struct berth_pool, used, MEMBER_NUMBER),
    MEMBER(struct berth_pool, available, MEMBER_NUMBER),
    MEMBER(struct berth_pool, metadata_capacity, MEMBER_NUMBER),
    MEMBER(struct berth_pool, metadata_used, MEMBER_NUMBER),
    {0},
};
const Layout pool_layout = {sizeof(struct berth_pool), pool_members};
