/* SPDX-License-Identifier: MIT */
#include "model/spec.h"

#include <string.h>

const char *const kind_names[] = {"node",  "service", "driver",   "class", "volume",
                                  "claim", "binding", "workload", NULL};
const char *const kind_plurals[] = {"nodes",  "services", "drivers",   "classes", "volumes",
                                    "claims", "bindings", "workloads", NULL};
const char *const owner_names[] = {"config", "api", "docker", "cluster", NULL};
const char *const access_names[] = {"one-node", "one-workload", "many-readers", "many-nodes", NULL};
const char *const mode_names[] = {"filesystem", "block", NULL};
const char *const filesystem_names[] = {"ext4", "xfs", "btrfs", NULL};
const char *const format_policy_names[] = {"if-blank", "never", NULL};
const char *const reclaim_names[] = {"retain", "recycle", "delete", NULL};
const char *const group_policy_names[] = {"on-root-mismatch", "always", NULL};
const char *const origin_names[] = {"declared", "provisioning", "provisioned", "shorthand",
                                    "built-in", "orphaned",     "holder",      NULL};

Spec spec_defaults(Kind kind)
{
    return (Spec){
        .kind = kind,
        .reclaim = kind == KIND_CLASS ? RECLAIM_DELETE : RECLAIM_RETAIN,
        .gid = ID_UNSET,
        .fs_group = ID_UNSET,
        .root_uid = ID_UNSET,
        .root_gid = ID_UNSET,
        .root_mode = ID_UNSET,
    };
}

Spec *spec_new(Kind kind, const char *name)
{
    Spec *spec = g_atomic_rc_box_new(Spec);

    *spec = spec_defaults(kind);
    spec->name = g_strdup(name);
    return spec;
}

Spec *spec_ref(const Spec *spec)
{
    return spec == NULL ? NULL : g_atomic_rc_box_acquire((Spec *)spec);
}

static void spec_clear(gpointer data)
{
    Spec *spec = data;
    char *texts[] = {spec->name, spec->type,  spec->driver,    spec->class_name, spec->volume,
                     spec->at,   spec->claim, spec->served_by, spec->storage,    spec->node};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    json_decref(spec->params);
    json_decref(spec->groups);
    g_strfreev(spec->mount_options);
    g_strfreev(spec->sources);
    g_strfreev(spec->changeable);
    g_clear_pointer(&spec->mounts, g_ptr_array_unref);
    spec_unref(spec->shorthand);
}

void spec_unref(Spec *spec)
{
    if (spec != NULL)
        g_atomic_rc_box_release_full(spec, spec_clear);
}

GPtrArray *spec_array_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)spec_unref);
}

void spec_replace(Spec **place, const Spec *spec)
{
    Spec *old = *place;

    *place = spec_ref(spec);
    spec_unref(old);
}

static void mount_free(gpointer data)
{
    MountSpec *mount = data;

    g_free(mount->name);
    g_free(mount->volume);
    g_free(mount->claim);
    g_free(mount->at);
    g_free(mount->sub_path);
    g_free(mount);
}

MountSpec *spec_add_mount(Spec *workload)
{
    MountSpec *mount = g_new0(MountSpec, 1);

    if (workload->mounts == NULL)
        workload->mounts = g_ptr_array_new_full(1, mount_free);
    g_ptr_array_add(workload->mounts, mount);
    return mount;
}

const char *mount_source(const MountSpec *mount)
{
    return mount->volume != NULL ? mount->volume : mount->claim;
}

void spec_derive_shorthand(Spec *spec, unsigned line)
{
    g_clear_pointer(&spec->shorthand, spec_unref);
    if (spec->at == NULL || spec->origin == ORIGIN_ORPHANED)
        return;

    g_autofree char *name = g_strconcat(kind_names[spec->kind], ":", spec->name, NULL);
    Spec *workload = spec_new(KIND_WORKLOAD, name);
    MountSpec *mount = spec_add_mount(workload);

    workload->owner = spec->owner;
    workload->origin = ORIGIN_SHORTHAND;
    workload->place = spec->place;
    mount->name = g_strdup("data");
    mount->at = g_strdup(spec->at);
    mount->line = line;
    if (spec->kind == KIND_VOLUME)
        mount->volume = g_strdup(spec->name);
    else
        mount->claim = g_strdup(spec->name);
    spec->shorthand = workload;
}

void spec_move_to(Spec *spec, const Spec *twin)
{
    spec->place = twin->place;
    for (guint i = 0; spec->mounts != NULL && i < spec->mounts->len; i++)
        ((MountSpec *)spec->mounts->pdata[i])->line = ((MountSpec *)twin->mounts->pdata[i])->line;
    if (spec->shorthand != NULL)
        spec_move_to(spec->shorthand, twin->shorthand);
}

bool spec_has(const Spec *spec, Trait trait)
{
    return (spec->traits & trait) != 0;
}

bool spec_is_shared(const Spec *spec)
{
    return spec->owner == OWNER_CLUSTER;
}

bool spec_is_provisioned(const Spec *volume)
{
    return volume->origin == ORIGIN_PROVISIONING || volume->origin == ORIGIN_PROVISIONED;
}

bool spec_is_read_only(const Spec *volume)
{
    bool by_option = false;

    for (char **option = volume->mount_options; option != NULL && *option != NULL; option++)
        by_option = by_option || strcmp(*option, "ro") == 0;
    return volume->read_only || volume->access == ACCESS_MANY_READERS || by_option;
}

bool spec_source_is_default(const Spec *volume, const char *source)
{
    const char *name = NULL;
    const json_t *value = NULL;

    json_object_foreach(volume->params, name, value) {
        if (g_strcmp0(json_string_value(value), source) == 0)
            return false;
    }
    return true;
}

bool spec_uses_core_mounter(const Spec *volume)
{
    return !spec_has(volume, TRAIT_MOUNTER) && volume->mode == MODE_FILESYSTEM;
}

bool spec_stages_alike(const Spec *left, const Spec *right)
{
    if (left == right)
        return true;

    bool same_params = left->params == right->params || json_equal(left->params, right->params);
    bool same_options = left->mount_options == NULL || right->mount_options == NULL
                            ? left->mount_options == right->mount_options
                            : g_strv_equal((const char *const *)left->mount_options,
                                           (const char *const *)right->mount_options);
    return same_params && same_options && g_strcmp0(left->type, right->type) == 0 &&
           g_strcmp0(left->served_by, right->served_by) == 0 &&
           g_strcmp0(left->storage, right->storage) == 0 && left->mode == right->mode &&
           left->fs == right->fs && spec_is_read_only(left) == spec_is_read_only(right);
}

bool access_covers(Access offered, Access wanted)
{
    return offered == wanted || offered == ACCESS_MANY_NODES ||
           (offered == ACCESS_ONE_NODE && wanted == ACCESS_ONE_WORKLOAD);
}

int spec_order(gconstpointer left, gconstpointer right)
{
    const Spec *first = *(const Spec *const *)left;
    const Spec *second = *(const Spec *const *)right;

    if (first->kind != second->kind)
        return kind_info(first->kind)->rank < kind_info(second->kind)->rank ? -1 : 1;
    return strcmp(first->name, second->name);
}
