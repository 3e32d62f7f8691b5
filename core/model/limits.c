/* SPDX-License-Identifier: MIT */
#include "model/limits.h"

#include "base/each.h"
#include "base/units.h"
#include "model/clone.h"
#include "model/snapshot.h"

uint64_t promised_to_volume(const Catalog *catalog, const Spec *volume)
{
    const Spec *claim = catalog_claim_of(catalog, volume->name);

    return MAX(volume->size, claim != NULL ? claim->size : 0);
}

uint64_t promised_to_claim(const Catalog *catalog, const Spec *claim)
{
    const Spec *named = catalog_find(catalog, KIND_VOLUME, as_claim(claim)->volume);

    if (named != NULL || claim->size != 0)
        return MAX(claim->size, named != NULL ? named->size : 0);

    const char *from = as_claim(claim)->from;
    const Spec *snapshot = from != NULL ? snapshot_find_ready(catalog, from) : NULL;
    const Spec *source = snapshot != NULL ? snapshot : clone_source(catalog, from);
    const Spec *class = class_of_claim(catalog, claim);

    if (source != NULL && source->size != 0)
        return source->size;
    return class != NULL ? class->size : 0;
}

const Spec *class_of_claim(const Catalog *catalog, const Spec *claim)
{
    const Spec *volume = catalog_volume_of(catalog, claim->name);

    if (volume == NULL)
        volume = catalog_find(catalog, KIND_VOLUME, as_claim(claim)->volume);
    else if (volume->origin == ORIGIN_PROVISIONING && as_claim(claim)->volume == NULL)
        volume = NULL; /* a draft follows its claim to another class */
    return catalog_find(catalog, KIND_CLASS,
                        volume != NULL ? volume->class_name : clone_class(catalog, claim));
}

bool class_has_limits(const Spec *class)
{
    return class != NULL && (as_class(class)->max_size != 0 || as_class(class)->max_total != 0);
}

static bool volume_counts(const Catalog *catalog, const Spec *volume)
{
    const Spec *binding = catalog_find(catalog, KIND_BINDING, volume->name);

    return binding != NULL && (as_binding(binding)->claim != NULL ||
                               (spec_is_provisioned(volume) && binding->reclaim == RECLAIM_RETAIN));
}

uint64_t class_total(const Catalog *catalog, const Spec *class)
{
    uint64_t total = 0;

    FOR_EACH(const Spec, member, catalog_lookup(catalog, INDEX_CLASS, class->name)) {
        if (member->kind == KIND_VOLUME && volume_counts(catalog, member))
            total = size_add(total, promised_to_volume(catalog, member));
    }
    return total;
}

/* The same with the claims that are still to be bound. */
static uint64_t class_total_ahead(const Catalog *catalog, const Spec *class)
{
    uint64_t total = class_total(catalog, class);

    FOR_EACH_VALUE(const Spec, claim, catalog_all(catalog, KIND_CLAIM)) {
        if (catalog_binding_of(catalog, claim->name) != NULL ||
            class_of_claim(catalog, claim) != class)
            continue;

        /* A claim that is being renamed takes over a volume that is counted already. */
        const Spec *named = catalog_find(catalog, KIND_VOLUME, as_claim(claim)->volume);
        uint64_t counted = named != NULL && volume_counts(catalog, named) ? named->size : 0;
        total = size_add(total, promised_to_claim(catalog, claim) - counted);
    }
    return total;
}

static char *why_too_large(const Spec *class, uint64_t size)
{
    uint64_t limit = as_class(class)->max_size;

    if (size == 0)
        return g_strdup_printf("class \"%s\" limits the sizes of its claims, so give it a size",
                               class->name);
    if (limit == 0 || size <= limit)
        return NULL;

    g_autofree char *most = size_format(limit);
    g_autofree char *asked = size_format(size);
    return g_strdup_printf("%s is more than the max_size of class \"%s\", which is %s; ask for "
                           "less, or raise that",
                           asked, class->name, most);
}

static char *why_too_many(const Spec *class, uint64_t total)
{
    uint64_t limit = as_class(class)->max_total;

    if (limit == 0 || total <= limit)
        return NULL;

    g_autofree char *most = size_format(limit);
    g_autofree char *sum = size_format(total);
    return g_strdup_printf("class \"%s\" would have %s in all, which is more than its max_total of "
                           "%s; ask for less, raise that, or delete a claim or released volume",
                           class->name, sum, most);
}

char *why_over_limit(const Spec *class, uint64_t size, uint64_t total)
{
    char *why = class_has_limits(class) ? why_too_large(class, size) : NULL;

    return why != NULL ? why : why_too_many(class, total);
}

/* What an edit asks of a class. */
typedef struct Demand {
    const Spec *class; /* NULL if it asks for nothing more than before */
    uint64_t size;
} Demand;

static Demand demand_of_claim(const Catalog *catalog, const Spec *before, const Spec *claim)
{
    const Spec *class = class_of_claim(catalog, claim);
    const Spec *volume = catalog_volume_of(catalog, claim->name);
    const Spec *named = catalog_find(catalog, KIND_VOLUME, as_claim(claim)->volume);
    bool grows = before == NULL || claim->size > before->size;

    if (!class_has_limits(class))
        return (Demand){0};
    if (volume != NULL && volume->origin != ORIGIN_PROVISIONING)
        return (Demand){grows && claim->size >= volume->size ? class : NULL, claim->size};
    if (named != NULL && volume_counts(catalog, named))
        return (Demand){grows && claim->size > named->size ? class : NULL, claim->size};
    if (grows || class_of_claim(catalog, before) != class)
        return (Demand){class, promised_to_claim(catalog, claim)};
    return (Demand){0};
}

static Demand demand_of(const Catalog *catalog, const Edit *edit)
{
    const Spec *spec = edit->after;

    if (spec != NULL && spec->kind == KIND_CLAIM && spec->origin != ORIGIN_ORPHANED)
        return demand_of_claim(catalog, edit->before, spec);
    if (spec == NULL || spec->kind != KIND_VOLUME || edit->before == NULL ||
        spec->size <= edit->before->size || !spec_is_provisioned(spec))
        return (Demand){0};

    /* A volume that only follows its claim is reported with that. */
    const Spec *claim = catalog_claim_of(catalog, spec->name);
    const Spec *class = catalog_find(catalog, KIND_CLASS, spec->class_name);
    bool follows = claim != NULL && claim->size >= spec->size;
    return (Demand){!follows && class_has_limits(class) ? class : NULL, spec->size};
}

/* A claim that turns to another class or volume keeps its draft if that is being made already. */
static Demand demand_on_draft(const Catalog *catalog, const Edit *edit)
{
    const Spec *claim = edit->after != NULL && edit->after->kind == KIND_CLAIM ? edit->after : NULL;
    const Spec *draft = claim != NULL ? catalog_volume_of(catalog, claim->name) : NULL;

    if (draft == NULL || draft->origin != ORIGIN_PROVISIONING || claim->size <= draft->size)
        return (Demand){0};

    const Spec *class = catalog_find(catalog, KIND_CLASS, draft->class_name);
    bool has_left = class != class_of_claim(catalog, claim) || as_claim(claim)->volume != NULL;
    return (Demand){has_left && class_has_limits(class) ? class : NULL, claim->size};
}

/* Takes over `why`, and does nothing if it is NULL. */
static void refuse(const Catalog *catalog, const Spec *spec, char *why, Reason reason,
                   Problems *problems)
{
    const Spec *claim = spec->kind == KIND_VOLUME ? catalog_claim_of(catalog, spec->name) : NULL;
    const Spec *subject = claim != NULL ? claim : spec;

    if (why == NULL)
        return;
    problems_add(problems, SEVERITY_REFUSAL, subject->place, "%s \"%s\": %s",
                 kind_name(subject->kind), subject->name, why);
    problems_give_reason(problems, reason);
    g_free(why);
}

static void warn_of_lowered_total(const Catalog *catalog, const Spec *class, Problems *problems)
{
    uint64_t total = as_class(class)->max_total != 0 ? class_total_ahead(catalog, class) : 0;
    g_autofree char *sum = size_format(total);

    if (total > as_class(class)->max_total)
        problems_add(problems, SEVERITY_WARNING, class->place,
                     "class \"%s\": it has %s already, which is more than its max_total; what is "
                     "there stays, but nothing can be added or grow",
                     class->name, sum);
}

/* `summed` has the classes whose total has been checked, which is done once. */
static void check_demand(const Catalog *catalog, const Spec *spec, Demand demand,
                         GHashTable *summed, Problems *problems)
{
    if (demand.class == NULL)
        return;

    char *why = why_too_large(demand.class, demand.size);
    if (why != NULL)
        refuse(catalog, spec, why, REASON_OUT_OF_RANGE, problems);
    else if (g_hash_table_add(summed, (gpointer)demand.class))
        refuse(catalog, spec, why_too_many(demand.class, class_total_ahead(catalog, demand.class)),
               REASON_NO_SPACE, problems);
}

void limits_validate(const Change *change, Problems *problems)
{
    const Catalog *catalog = change->catalog;
    g_autoptr(GHashTable) summed = g_hash_table_new(NULL, NULL);

    /* Go backwards, so that a total is blamed on the last claim that adds to it. */
    for (guint i = change->edits->len; i-- > 0;) {
        const Edit *edit = change->edits->pdata[i];

        check_demand(catalog, edit->after, demand_of(catalog, edit), summed, problems);
        check_demand(catalog, edit->after, demand_on_draft(catalog, edit), summed, problems);
    }
    FOR_EACH(const Edit, edit, change->edits) {
        if (edit->after != NULL && edit->after->kind == KIND_CLASS &&
            !g_hash_table_contains(summed, edit->after))
            warn_of_lowered_total(catalog, edit->after, problems);
    }
}
