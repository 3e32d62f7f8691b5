/* SPDX-License-Identifier: MIT */
#include "model/spec.h"

#include "base/each.h"
#include "base/packed.h"

#include <stdatomic.h>

#include <string.h>

const char *const owner_names[] = {"config", "api", "docker", "cluster", "csi", NULL};
const char *const access_names[] = {"one-node", "one-workload", "many-readers", "many-nodes", NULL};
const char *const mode_names[] = {"filesystem", "block", NULL};
const char *const filesystem_names[] = {"ext4", "xfs", "btrfs", "auto", NULL};
const char *const format_policy_names[] = {"if-blank", "never", NULL};
const char *const reclaim_names[] = {"retain", "recycle", "delete", NULL};
const char *const group_policy_names[] = {"on-root-mismatch", "always", NULL};
const char *const origin_names[] = {"declared", "provisioning", "provisioned", "shorthand",
                                    "built-in", "orphaned",     "holder",      NULL};

/* GLib's counted boxes would add 32 bytes to each of many thousands. */
typedef struct CountedSpec {
    atomic_uint references;
    Spec spec;
} CountedSpec;

static CountedSpec *counted(const Spec *spec)
{
    return (CountedSpec *)(void *)((char *)spec - offsetof(CountedSpec, spec));
}

/* The new Spec has one reference, and shares the members of `contents`. */
static Spec *spec_allocate(const Spec *contents)
{
    CountedSpec *block = g_new(CountedSpec, 1);

    atomic_init(&block->references, 1);
    block->spec = *contents;
    return &block->spec;
}

static Spec spec_defaults(Kind kind)
{
    Spec spec = {.kind = kind,
                 .gid = ID_UNSET,
                 .root_uid = ID_UNSET,
                 .root_gid = ID_UNSET,
                 .root_mode = ID_UNSET};

    if (kind_info(kind)->set_defaults != NULL)
        kind_info(kind)->set_defaults(&spec);
    return spec;
}

Spec *spec_new(Kind kind, const char *name)
{
    Spec spec = spec_defaults(kind);

    spec.name = g_strdup(name);
    return spec_allocate(&spec);
}

Spec *spec_ref(const Spec *spec)
{
    if (spec != NULL)
        counted(spec)->references++;
    return (Spec *)spec;
}

Spec *spec_copy(const Spec *spec)
{
    Spec *copy = spec_allocate(spec);

    fields_duplicate(kind_info(spec->kind)->keys, (Record *)copy);
    copy->shorthand = spec->shorthand != NULL ? spec_copy(spec->shorthand) : NULL;
    return copy;
}

void spec_unref(Spec *spec)
{
    if (spec == NULL || --counted(spec)->references > 0)
        return;
    fields_clear(kind_info(spec->kind)->keys, (Record *)spec);
    spec_unref(spec->shorthand);
    g_free(counted(spec));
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

void spec_move_to(Spec *spec, const Spec *twin)
{
    const GPtrArray *mounts = as_workload(spec)->mounts;
    guint index = 0;

    spec->place = twin->place;
    FOR_EACH(const MountSpec, mount, mounts != NULL ? as_workload(twin)->mounts : NULL)
        ((MountSpec *)mounts->pdata[index++])->line = mount->line;
    if (spec->shorthand != NULL)
        spec_move_to(spec->shorthand, twin->shorthand);
}

void spec_dump(const Spec *spec, GString *out)
{
    const Spec defaults = spec_defaults(spec->kind);

    fields_dump(kind_info(spec->kind)->keys, (const Record *)spec, (const Record *)&defaults, out);
}

bool spec_equal(const Spec *left, const Spec *right)
{
    return left->kind == right->kind &&
           fields_equal(kind_info(left->kind)->keys, (const Record *)left, (const Record *)right);
}

json_t *spec_differences(const Spec *left, const Spec *right)
{
    json_t *names = json_array();

    FOR_EACH_FIELD(key, kind_info(left->kind)->keys) {
        if (!key->internal && !field_equal(key, (const Record *)left, (const Record *)right))
            push_json(names, json_string(key->name));
    }
    return names;
}

json_t *spec_params(const Spec *spec)
{
    return packed_open(spec->params);
}

void spec_set_params(Spec *spec, const json_t *params)
{
    packed_set(&spec->params, params);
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
    return as_volume(volume)->read_only || volume->access == ACCESS_MANY_READERS ||
           (volume->mount_options != NULL &&
            g_strv_contains((const char *const *)volume->mount_options, "ro"));
}

bool spec_source_is_default(const Spec *volume, const char *source)
{
    g_autoptr(json_t) params = spec_params(volume);
    const char *name = NULL;
    const json_t *value = NULL;

    json_object_foreach(params, name, value) {
        if (g_strcmp0(json_string_value(value), source) == 0)
            return false;
    }
    return true;
}

bool spec_uses_core_mounter(const Spec *volume)
{
    return !spec_has(volume, TRAIT_MOUNTER) && volume->mode == MODE_FILESYSTEM;
}

bool spec_can_modify(const Spec *volume, const char *param)
{
    const char *const *names = (const char *const *)as_volume(volume)->modifiable;

    return names != NULL && g_strv_contains(names, param);
}

/* The params of `spec`, less those that the driver of `volume` can modify. */
static json_t *without_modifiable(const Spec *spec, const Spec *volume)
{
    g_autoptr(json_t) params = spec_params(spec);

    for (char **name = as_volume(volume)->modifiable; name != NULL && *name != NULL; name++)
        (void)json_object_del(params, *name); /* it fails only if there is no such param */
    return json_object_size(params) > 0 ? g_steal_pointer(&params) : NULL;
}

json_t *spec_fixed_params(const Spec *volume)
{
    return without_modifiable(volume, volume);
}

uint32_t traits_in_mode(uint32_t traits, Mode mode)
{
    bool raw = mode == MODE_BLOCK && (traits & TRAIT_BLOCK) != 0;

    return raw ? traits & ~(uint32_t)(TRAIT_MOUNTER | TRAIT_NAMES_FS) : traits;
}

bool spec_stages_alike(const Spec *left, const Spec *right)
{
    if (left == right)
        return true;

    g_autoptr(json_t) left_params = without_modifiable(left, right);
    g_autoptr(json_t) right_params = spec_fixed_params(right);
    bool same_params = left_params == right_params || json_equal(left_params, right_params);
    bool same_options = left->mount_options == NULL || right->mount_options == NULL
                            ? left->mount_options == right->mount_options
                            : g_strv_equal((const char *const *)left->mount_options,
                                           (const char *const *)right->mount_options);
    return same_params && same_options && g_strcmp0(left->type, right->type) == 0 &&
           g_strcmp0(left->served_by, right->served_by) == 0 &&
           g_strcmp0(left->storage, right->storage) == 0 && left->mode == right->mode &&
           (left->encryption != NULL) == (right->encryption != NULL) &&
           g_strcmp0(left->selinux_context, right->selinux_context) == 0 && left->fs == right->fs &&
           spec_is_read_only(left) == spec_is_read_only(right);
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
