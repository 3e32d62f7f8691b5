/* SPDX-License-Identifier: MIT */
#include "model/growth.h"

#include "base/units.h"
#include "model/feasible.h"

enum { DEFAULT_ABOVE_PERCENT = 80, DEFAULT_BY_PERCENT = 25 };

/* A filesystem leaves unused an addition that is too small for a group of its blocks. */
#define LEAST_STEP (16 * MIB)

const Field growth_keys[] = {
    FIELD(Growth, "above", above, FIELD_AMOUNT),
    FIELD(Growth, "by", by, FIELD_AMOUNT),
    FIELD(Growth, "up_to", up_to, FIELD_SIZE),
    {0},
};

/* Whether the value is absent, or a percentage that a volume can pass. */
static bool is_threshold(const json_t *value)
{
    Amount amount = {0};

    return value == NULL ||
           (value_amount(value, &amount, NULL) && amount.percent > 0 && amount.percent < 100);
}

void growth_read(const Reader *reader)
{
    const Spec *spec = reader->draft->spec;
    Growth *growth = spec->grow;
    json_t *group = json_object_get(reader->draft->node, "grow");
    unsigned errors = problems_fatal(reader->problems);

    *growth = (Growth){.above.percent = DEFAULT_ABOVE_PERCENT, .by.percent = DEFAULT_BY_PERCENT};
    if (!is_threshold(json_object_get(group, "above")))
        READER_REPORT(reader, group, "above", "grow: above must be from \"1%%\" to \"99%%\"");
    else
        reader_read_keys(reader, group, growth_keys, (Record *)growth, "grow: ");
    if (problems_fatal(reader->problems) > errors)
        return;
    if (growth->up_to == 0)
        READER_REPORT(reader, group, NULL, "grow needs a limit; add up_to = \"100GiB\";");
    else if (growth->up_to <= spec->size && !reader->journal)
        draft_report(reader->draft, reader->problems, SEVERITY_WARNING, group, "up_to",
                     "grow: up_to is no more than its size, so it will not grow");
}

const Growth *growth_of(const Catalog *catalog, const Spec *volume)
{
    const Spec *claim = catalog_claim_of(catalog, volume->name);

    if (claim == NULL || claim->origin == ORIGIN_ORPHANED)
        return NULL;
    if (claim->grow != NULL || !spec_is_provisioned(volume))
        return claim->grow;

    const Spec *class = catalog_find(catalog, KIND_CLASS, volume->class_name);
    return class != NULL ? class->grow : NULL;
}

const char *why_never_grows(const Spec *storage, Mode mode)
{
    if (mode == MODE_BLOCK)
        return "nothing tells how full a volume in block mode is";
    if (!spec_has(storage, TRAIT_ENFORCES_SIZE))
        return "its driver enforces no size";
    if (!spec_has(storage, TRAIT_EXPAND))
        return "its driver cannot expand volumes";
    return spec_is_read_only(storage) ? "it is read-only" : NULL;
}

static double share(uint64_t part, uint64_t whole)
{
    return whole != 0 ? (double)part / (double)whole : 0;
}

double growth_fullness(const Spec *volume, const Usage *usage)
{
    double space = share(usage->used, usage->used + usage->available);

    return spec_uses_core_mounter(volume) ? MAX(space, share(usage->inodes_used, usage->inodes))
                                          : space;
}

static uint64_t round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

uint64_t growth_target(const Growth *growth, const Spec *volume, uint64_t size, double fullness)
{
    double above = (double)growth->above.percent / 100;

    if (fullness <= above || size >= growth->up_to)
        return size;

    /* As many steps are taken at once as bring it back to its threshold. */
    double room = (double)(growth->up_to - size);
    double by = (double)growth->by.bytes + (double)size * (double)growth->by.percent / 100;
    uint64_t step = MAX(round_up((uint64_t)MIN(by, room), MIB), LEAST_STEP);
    uint64_t lacking = (uint64_t)MIN((double)size * (fullness / above - 1), room);
    uint64_t target = size + MAX(round_up(lacking, step), step);

    if (spec_uses_core_mounter(volume))
        target = MAX(target, filesystem_least_growth(volume->fs));
    return MIN(target, growth->up_to);
}

void change_resize(Change *change, const Spec *spec, uint64_t size)
{
    g_autoptr(Spec) resized = spec_copy(spec);
    uint64_t declared = spec->resized ? spec->declared_size : spec->size;
    guint count = change->edits->len;

    resized->size = size;
    resized->resized = size > declared && !spec_is_provisioned(spec);
    resized->declared_size = resized->resized ? declared : 0;
    change_put(change, resized);
    if (change->edits->len > count)
        kind_info(spec->kind)->propagate(change, change->edits->pdata[count]);
}

void spec_keep_resize(Spec *declared, const Spec *present)
{
    if (!present->resized || declared->size < present->declared_size ||
        declared->size > present->size || g_strcmp0(declared->storage, present->storage) != 0)
        return;
    declared->size = present->size;
    declared->resized = true;
    declared->declared_size = present->declared_size;
}

void check_can_grow(const Checker *checker, const Spec *spec, const Spec *storage)
{
    const char *why = spec->grow != NULL && storage != NULL && storage->served_by != NULL
                          ? why_never_grows(storage, spec->mode)
                          : NULL;

    if (why != NULL)
        check_report(checker, SEVERITY_WARNING, spec, NULL, "grow will have no effect: %s", why);
}
