/* SPDX-License-Identifier: MIT */
/* A class: how to provision new volumes. Those that it has made follow some of its keys. */
#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "model/claim-params.h"
#include "model/encryption.h"
#include "model/growth.h"
#include "model/schedule.h"
#include "model/selinux.h"
#include "model/validate.h"

static const Field keys[] = {
    NAME_KEY,
    DRIVER_KEYS,
    KEY("claim_params", as.class.claim_params, FIELD_GROUP),
    KEY("size", size, FIELD_SIZE),
    CHOICE_KEY("fs", fs, filesystem_names),
    KEY("mount_options", mount_options, FIELD_OPTIONS),
    CHOICE_KEY("reclaim", reclaim, reclaim_names),
    KEY("gid", gid, FIELD_ID),
    ROOT_KEYS,
    SCHEDULE_KEY,
    GROWTH_KEY,
    KEY("max_size", as.class.max_size, FIELD_SIZE),
    KEY("max_total", as.class.max_total, FIELD_SIZE),
    ENCRYPTION_KEY,
    SELINUX_KEY,
    ORIGIN_KEYS,
    INTERNAL_KEY("served_by", served_by, FIELD_INTERNED),
    INTERNAL_KEY("sources", sources, FIELD_TEXTS),
    INTERNAL_KEY("changeable", as.class.changeable, FIELD_TEXTS),
    INTERNAL_KEY("defaults", as.class.defaults, FIELD_GROUP),
    INTERNAL_KEY("claim_rules", as.class.claim_rules, FIELD_GROUP),
    INTERNAL_KEY("traits", traits, FIELD_ID),
    INTERNAL_KEY("allowed_access", as.class.allowed_access, FIELD_ID),
    {0},
};

static void set_defaults(Spec *class)
{
    class->reclaim = RECLAIM_DELETE;
}

Spec *built_in_class(void)
{
    Spec *class = spec_new(KIND_CLASS, DEFAULT_CLASS);

    class->origin = ORIGIN_BUILT_IN;
    class->type = g_intern_static_string("loop-block");
    class->size = GIB;
    return class;
}

/* A claim's own key and context come first. A volume keeps the key of a claim that is gone. */
static void copy_key_and_context(const Catalog *catalog, Spec *volume, const Edit *edit)
{
    const Spec *claim = catalog_claim_of(catalog, volume->name);

    if (claim != NULL || g_strcmp0(key_file_of(volume), key_file_of(edit->before)) == 0)
        encryption_follow(volume, key_file_wanted(claim, edit->after));
    text_set(&volume->selinux_context, selinux_context_wanted(claim, edit->after));
}

/* Brings a class's own volumes in line with it. */
static void propagate_class(Change *change, const Edit *edit)
{
    const Spec *class = edit->after;
    g_autoptr(GPtrArray) volumes = spec_array_new();

    FOR_EACH(const Spec, member, catalog_lookup(change->catalog, INDEX_CLASS, class->name)) {
        if (class_followed_by(change->catalog, member) != NULL)
            g_ptr_array_add(volumes, spec_copy(member));
    }
    FOR_EACH(Spec, volume, volumes) {
        volume->reclaim = class->reclaim;
        g_strfreev(volume->mount_options);
        volume->mount_options = g_strdupv(class->mount_options);
        copy_key_and_context(change->catalog, volume, edit);
        params_follow(volume, class, catalog_claim_of(change->catalog, volume->name), edit->before);
        change_put(change, volume);
    }
}

static void check_default_size(const Checker *checker, const Spec *class)
{
    uint64_t limit = as_class(class)->max_size;

    if (limit != 0 && class->size > limit)
        check_report(checker, SEVERITY_WARNING, class, NULL,
                     "its size is more than its max_size, so a claim without a size is refused");
}

static void check_class(const Checker *checker, const Edit *edit)
{
    if (!check_stays(checker, edit))
        return;
    check_default_size(checker, edit->after);
    check_claims_of_class(checker, edit->before, edit->after);
    check_can_grow(checker, edit->after, edit->after);
    check_encryption(checker, edit);
}

const KindInfo class_kind = {
    .name = "class",
    .plural = "classes",
    .rank = 40,
    .applicable = true,
    .deletable = true,
    .shareable = true,
    .sections = (const char *const[]){"classes", NULL},
    .keys = keys,
    .set_defaults = set_defaults,
    .read = reader_require_type,
    .propagate = propagate_class,
    .check = check_class,
};
