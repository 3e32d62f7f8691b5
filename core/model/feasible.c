/* SPDX-License-Identifier: MIT */
#include "model/feasible.h"

#include "base/each.h"
#include "base/units.h"
#include "model/claim-params.h"
#include "model/clone.h"
#include "model/nesting.h"

typedef struct SizeLimits {
    uint64_t make; /* the least that mkfs takes */
    uint64_t grow; /* the least that the kernel resizes to */
} SizeLimits;

static const SizeLimits limits[] = {
    [FS_EXT4] = {MIB, 0},
    [FS_XFS] = {300 * MIB, 0},
    [FS_BTRFS] = {109 * MIB, 256 * MIB},
    [FS_AUTO] = {0, 0},
};

uint64_t filesystem_least_size(Filesystem fs)
{
    return limits[fs].make;
}

uint64_t filesystem_least_growth(Filesystem fs)
{
    return limits[fs].grow;
}

char *why_too_small(Filesystem fs, uint64_t size)
{
    if (size == 0 || size >= limits[fs].make)
        return NULL;

    g_autofree char *needed = size_format(limits[fs].make);
    g_autofree char *given = size_format(size);
    return g_strdup_printf("%s needs at least %s, but its size is %s; raise that, or choose "
                           "another fs",
                           filesystem_names[fs], needed, given);
}

char *why_cannot_grow(const Spec *volume, uint64_t from, uint64_t to)
{
    const SizeLimits *least = &limits[volume->fs];

    /* Below the least size of mkfs there is no filesystem yet. */
    if (!spec_uses_core_mounter(volume) || from < least->make || to <= from || to >= least->grow)
        return NULL;

    g_autofree char *needed = size_format(least->grow);
    g_autofree char *asked = size_format(to);
    return g_strdup_printf("%s cannot grow to %s, as the kernel resizes it to no less than %s; ask "
                           "for that much, or keep its size",
                           filesystem_names[volume->fs], asked, needed);
}

static bool makes_devices(const Spec *class)
{
    return spec_has(class, TRAIT_ATTACHER) && !spec_has(class, TRAIT_MOUNTER);
}

char *why_cannot_provision(const Spec *claim, const Spec *class)
{
    bool formats = makes_devices(class) && claim->mode != MODE_BLOCK;

    if (spec_is_shared(class) != spec_is_shared(claim))
        return g_strdup_printf("class \"%s\" is %s, unlike the claim", class->name,
                               spec_is_shared(class) ? "the cluster's" : "this node's own");
    if (class->served_by == NULL)
        return g_strdup_printf("class \"%s\" has no working driver of type \"%s\"; see `berthctl "
                               "get drivers`",
                               class->name, class->type);
    if ((as_class(class)->allowed_access & (1U << claim->access)) == 0)
        return g_strdup_printf("the %s driver of class \"%s\" does not allow access \"%s\"",
                               class->served_by, class->name, access_names[claim->access]);
    if (claim->mode == MODE_BLOCK && !makes_devices(class) && !spec_has(class, TRAIT_BLOCK))
        return g_strdup_printf("class \"%s\" makes no devices, which mode \"block\" needs",
                               class->name);
    if (claim->encryption != NULL && !makes_devices(class))
        return g_strdup_printf("class \"%s\" makes no devices, which encryption needs",
                               class->name);
    if (claim->access == ACCESS_MANY_NODES &&
        (claim->encryption != NULL || class->encryption != NULL))
        return g_strdup("an encrypted device cannot have access \"many-nodes\"");
    if (formats && claim->access == ACCESS_MANY_NODES)
        return g_strdup("on a device, access \"many-nodes\" needs mode \"block\"");
    if (formats && claim->access == ACCESS_MANY_READERS && as_claim(claim)->from == NULL)
        return g_strdup("a new device must be formatted, which access \"many-readers\" forbids");
    return why_params_refused(claim, class);
}

char *why_cannot_mount(const Catalog *catalog, const Spec *claim, const Spec *volume)
{
    FOR_EACH(const Spec, user, catalog_lookup(catalog, INDEX_USERS, claim->name)) {
        FOR_EACH(const MountSpec, mount, as_workload(user)->mounts) {
            const char *path = mount->at != NULL && g_strcmp0(mount->claim, claim->name) == 0
                                   ? nesting_find_cycle(catalog, mount, volume)
                                   : NULL;

            if (path != NULL)
                return g_strdup_printf("needs %s, which at = \"%s\" would hide", path, mount->at);
        }
    }
    return NULL;
}

char *why_cannot_bind(const Catalog *catalog, const Spec *claim)
{
    const Spec *class = catalog_find(catalog, KIND_CLASS, clone_class(catalog, claim));
    const Spec *source = clone_source(catalog, as_claim(claim)->from);
    /* A copy never takes a free volume. */
    const GPtrArray *members = as_claim(claim)->from == NULL
                                   ? catalog_lookup(catalog, INDEX_CLASS, claim_class(claim))
                                   : NULL;
    g_autofree char *hidden = NULL;

    FOR_EACH(const Spec, volume, members) {
        if (volume->kind != KIND_VOLUME || catalog_claim_of(catalog, volume->name) != NULL)
            continue;

        g_autofree char *why = why_cannot_mount(catalog, claim, volume);
        if (why == NULL)
            return NULL;
        g_free(hidden);
        hidden = g_strdup_printf("the free volume \"%s\" of its class %s; move one of them",
                                 volume->name, why);
    }
    if (class == NULL)
        return g_steal_pointer(&hidden);
    if (!makes_devices(class) || claim->mode == MODE_BLOCK)
        return NULL;

    uint64_t usual = source != NULL && source->size != 0 ? source->size : class->size;
    return why_too_small(claim_fs(claim, class), claim->size != 0 ? claim->size : usual);
}
