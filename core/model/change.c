/* SPDX-License-Identifier: MIT */
#include "model/change.h"

#include "base/each.h"

#include <string.h>

static void edit_free(gpointer data)
{
    Edit *edit = data;

    spec_unref(edit->before);
    spec_unref(edit->after);
    g_free(edit);
}

Change *change_new(Catalog *catalog)
{
    Change *change = g_new(Change, 1);

    *change = (Change){catalog, g_ptr_array_new_with_free_func(edit_free), spec_array_new()};
    return change;
}

void change_free(Change *change)
{
    if (change == NULL)
        return;
    g_ptr_array_unref(change->edits);
    g_ptr_array_unref(change->kept);
    g_free(change);
}

void change_revert(const Change *change)
{
    for (guint i = change->edits->len; i > 0; i--) {
        const Edit *edit = change->edits->pdata[i - 1];

        if (edit->before != NULL)
            catalog_put(change->catalog, edit->before);
        else
            catalog_remove(change->catalog, edit->after->kind, edit->after->name);
    }
}

void change_undo(Change *change)
{
    change_revert(change);
    g_ptr_array_set_size(change->edits, 0);
}

static void record(Change *change, const Spec *before, const Spec *after)
{
    Edit *edit = g_new(Edit, 1);

    *edit = (Edit){spec_ref(before), spec_ref(after)};
    g_ptr_array_add(change->edits, edit);
}

void change_put(Change *change, const Spec *spec)
{
    const Spec *before = catalog_find(change->catalog, spec->kind, spec->name);

    if (before != NULL && spec_equal(before, spec)) {
        spec_move_to((Spec *)before, spec);
        return;
    }
    record(change, before, spec);
    catalog_put(change->catalog, spec);
}

void change_remove(Change *change, Kind kind, const char *name)
{
    const Spec *before = catalog_find(change->catalog, kind, name);

    if (before == NULL)
        return;
    record(change, before, NULL);
    catalog_remove(change->catalog, kind, before->name);
}

const Spec *edit_subject(const Edit *edit)
{
    return edit->after != NULL ? edit->after : edit->before;
}

static const char *where_to_change(Owner owner)
{
    static const char *const advice[] = {
        [OWNER_CONFIG] = "it belongs to the config files; change it there and reload",
        [OWNER_API] = "it belongs to the api; change it with `berthctl apply` or `delete`",
        [OWNER_DOCKER] = "it belongs to docker; change it through the container engine",
        [OWNER_CLUSTER] = "it belongs to the cluster; add --cluster",
    };

    return advice[owner];
}

static void copy_changeable_params(Spec *volume, const Spec *class)
{
    json_t *params = json_object();

    put_all(params, volume->params);
    for (char **name = class->changeable; name != NULL && *name != NULL; name++) {
        json_t *value = json_object_get(class->params, *name);

        if (value != NULL)
            put_json(params, *name, json_incref(value));
    }
    if (json_object_size(params) > 0)
        replace_json(&volume->params, json_incref(params));
    json_decref(params);
}

/* Brings a class's own volumes in line with it. */
static void propagate_class(Change *change, const Spec *class)
{
    g_autoptr(GPtrArray) volumes = spec_array_new();

    FOR_EACH(const Spec, member, catalog_lookup(change->catalog, INDEX_CLASS, class->name)) {
        if (spec_is_provisioned(member) && spec_is_shared(member) == spec_is_shared(class) &&
            g_strcmp0(member->served_by, class->served_by) == 0)
            g_ptr_array_add(volumes, spec_copy(member));
    }
    FOR_EACH(Spec, volume, volumes) {
        volume->reclaim = class->reclaim;
        g_strfreev(volume->mount_options);
        volume->mount_options = g_strdupv(class->mount_options);
        copy_changeable_params(volume, class);
        change_put(change, volume);
    }
}

/* Resizes a provisioned volume to its claim's size, even down, to take back a mistaken request. */
static void propagate_claim_size(Change *change, const Spec *before, const Spec *claim)
{
    const Spec *binding = catalog_binding_of(change->catalog, claim->name);
    const Spec *volume =
        binding == NULL ? NULL : catalog_find(change->catalog, KIND_VOLUME, binding->name);

    if (volume == NULL || volume->origin != ORIGIN_PROVISIONED || claim->size == 0)
        return;
    if (claim->size < volume->size && (before == NULL || before->size != volume->size))
        return;

    g_autoptr(Spec) resized = spec_copy(volume);
    resized->size = claim->size;
    change_put(change, resized);
}

/* Cancel the reclaim if a released volume stops naming its storage, which may get other data. */
static void cancel_stale_reclaim(Change *change, const char *name)
{
    const Spec *binding = catalog_find(change->catalog, KIND_BINDING, name);
    const Spec *volume = catalog_find(change->catalog, KIND_VOLUME, name);

    if (binding == NULL || binding->storage == NULL ||
        (volume != NULL && g_strcmp0(volume->storage, binding->storage) == 0))
        return;

    g_autoptr(Spec) spared = spec_new(KIND_BINDING, name);
    spared->owner = binding->owner;
    spared->reclaim = volume != NULL ? binding->reclaim : RECLAIM_RETAIN;
    change_put(change, spared);
}

static bool may_replace(Draft *draft, const Spec *present, Problems *problems)
{
    if (present == NULL || present->origin == ORIGIN_BUILT_IN)
        return true;
    if (spec_is_provisioned(present)) {
        draft_report(draft, problems, SEVERITY_REFUSAL, NULL, NULL,
                     "Berth has provisioned a volume of that name; choose another");
        return false;
    }
    if (present->owner != draft->spec->owner) {
        draft_report(draft, problems, SEVERITY_REFUSAL, NULL, NULL, "%s",
                     where_to_change(present->owner));
        return false;
    }
    /* While its driver is broken, an object stays as the driver last saw it. */
    return present->served_by == NULL || draft->spec->served_by != NULL || draft->broken ||
           g_strcmp0(present->type, draft->spec->type) != 0;
}

void change_merge(Change *change, const Manifest *manifest, Problems *problems)
{
    guint first = change->edits->len;

    FOR_EACH(Draft, draft, manifest->drafts) {
        const Spec *spec = draft->spec;
        const Spec *present = catalog_find(change->catalog, spec->kind, spec->name);

        if (spec->origin == ORIGIN_BUILT_IN && present != NULL && present->owner != OWNER_CONFIG)
            continue;
        if (may_replace(draft, present, problems))
            change_put(change, spec);
        if (spec->kind == KIND_CLAIM && present != NULL &&
            catalog_find(change->catalog, KIND_CLAIM, spec->name) == present)
            g_ptr_array_add(change->kept, spec_ref(present));
    }
    if (problems_fatal(problems) > 0)
        return;
    for (guint i = first, end = change->edits->len; i < end; i++) {
        const Edit *edit = change->edits->pdata[i];
        const Spec *spec = edit->after;

        if (spec->kind == KIND_CLASS)
            propagate_class(change, spec);
        else if (spec->kind == KIND_CLAIM)
            propagate_claim_size(change, edit->before, spec);
        else if (spec->kind == KIND_VOLUME)
            cancel_stale_reclaim(change, spec->name);
    }
}

/*
 * Removes an object that has left the files. A bound claim is orphaned instead, to keep its data.
 */
static void remove_or_orphan(Change *change, const Spec *spec)
{
    if (spec->kind != KIND_CLAIM || catalog_binding_of(change->catalog, spec->name) == NULL) {
        change_remove(change, spec->kind, spec->name);
        if (spec->kind == KIND_VOLUME)
            cancel_stale_reclaim(change, spec->name);
        return;
    }

    g_autoptr(Spec) orphan = spec_copy(spec);
    orphan->origin = ORIGIN_ORPHANED;
    spec_derive_shorthand(orphan, 0);
    change_put(change, orphan);
}

static bool is_listed(const Manifest *manifest, const Spec *spec)
{
    const Draft *draft = g_hash_table_lookup(
        manifest->names[spec->kind], spec->kind == KIND_NODE ? kind_names[KIND_NODE] : spec->name);

    return draft != NULL && strcmp(draft->spec->name, spec->name) == 0;
}

void change_replace(Change *change, const Manifest *manifest, Problems *problems)
{
    g_autoptr(GPtrArray) gone = spec_array_new();

    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        if (kind == KIND_BINDING)
            continue;
        FOR_EACH_VALUE(const Spec, spec, catalog_all(change->catalog, kind)) {
            if (spec->owner == manifest->owner && spec->origin == ORIGIN_DECLARED &&
                !is_listed(manifest, spec))
                g_ptr_array_add(gone, spec_ref(spec));
        }
    }
    g_ptr_array_sort(gone, spec_order);
    FOR_EACH(const Spec, spec, gone)
        remove_or_orphan(change, spec);
    change_merge(change, manifest, problems);
}

static void release(Change *change, const Spec *bound, const Spec *volume, Reclaim reclaim)
{
    g_autoptr(Spec) binding = spec_new(KIND_BINDING, bound->name);

    binding->owner = bound->owner;
    binding->reclaim = reclaim;
    binding->storage = volume != NULL ? g_strdup(volume->storage) : NULL;
    change_put(change, binding);
}

static const char *delete_claim(Change *change, const Spec *claim)
{
    const Spec *binding = catalog_binding_of(change->catalog, claim->name);

    if (binding != NULL) {
        const Spec *volume = catalog_find(change->catalog, KIND_VOLUME, binding->name);

        if (volume != NULL && volume->protect && volume->reclaim != RECLAIM_RETAIN)
            return "its volume is protected, and would be emptied; remove the volume's protect";
        /* A lost volume that comes back still holds this claim's data, so it is not free. */
        release(change, binding, volume, volume != NULL ? volume->reclaim : RECLAIM_RETAIN);
    }
    change_remove(change, KIND_CLAIM, claim->name);
    return NULL;
}

static const char *delete_volume(Change *change, const Spec *volume)
{
    if (spec_is_provisioned(volume)) {
        g_autoptr(Spec) to_delete = spec_copy(volume);

        to_delete->reclaim = RECLAIM_DELETE;
        change_put(change, to_delete);
        release(change, to_delete, to_delete, RECLAIM_DELETE);
        return NULL;
    }
    change_remove(change, KIND_BINDING, volume->name);
    change_remove(change, KIND_VOLUME, volume->name);
    return NULL;
}

/* Deletes the object and returns NULL, or returns why it cannot be deleted. */
static char *try_delete(Change *change, Owner owner, const Spec *spec)
{
    const Spec *binding =
        spec->kind == KIND_VOLUME ? catalog_find(change->catalog, KIND_BINDING, spec->name) : NULL;
    bool ownerless = spec->origin == ORIGIN_ORPHANED || spec->origin == ORIGIN_HOLDER ||
                     spec_is_provisioned(spec) || binding != NULL;

    if (binding != NULL && binding->claim != NULL)
        return g_strdup_printf("it is bound to claim \"%s\"; delete that first", binding->claim);
    if (spec->protect)
        return g_strdup("it is protected; declare it without protect first");
    if (spec->origin == ORIGIN_SHORTHAND)
        return g_strdup("it stands for an `at`; remove that from the volume or claim");
    if (spec->origin == ORIGIN_BUILT_IN)
        return g_strdup("it is built in");
    if (spec->owner != owner && (!ownerless || spec_is_shared(spec) || owner == OWNER_CLUSTER))
        return g_strdup(where_to_change(spec->owner));
    if (spec->kind == KIND_CLAIM)
        return g_strdup(delete_claim(change, spec));
    if (spec->kind == KIND_VOLUME)
        return g_strdup(delete_volume(change, spec));
    change_remove(change, spec->kind, spec->name);
    return NULL;
}

void change_delete(Change *change, Owner owner, Kind kind, const char *name, Problems *problems)
{
    g_autoptr(Spec) spec = spec_ref(catalog_find(change->catalog, kind, name));
    g_autofree char *refusal = spec != NULL ? try_delete(change, owner, spec) : NULL;

    if (refusal != NULL)
        problems_add(problems, SEVERITY_REFUSAL, (Place){0}, "cannot delete %s \"%s\": %s",
                     kind_names[kind], name, refusal);
}

static const char *action_of(const Edit *edit)
{
    if (edit->after == NULL)
        return "delete";
    if (edit->after->origin == ORIGIN_ORPHANED)
        return "orphan";
    return edit->before == NULL ? "create" : "update";
}

json_t *change_to_json(const Change *change)
{
    json_t *changes = json_array();

    FOR_EACH(const Edit, edit, change->edits) {
        const Spec *spec = edit_subject(edit);
        bool reclaims =
            spec->kind == KIND_BINDING && spec->claim == NULL &&
            (spec->storage != NULL || edit->before == NULL || edit->before->claim != NULL) &&
            catalog_find(change->catalog, KIND_BINDING, spec->name) == spec;
        bool built_in = spec->origin == ORIGIN_BUILT_IN &&
                        (edit->before == NULL || edit->before->origin == ORIGIN_BUILT_IN);

        bool offered = spec->kind == KIND_BINDING && edit->after == NULL && change->edits->len == 1;

        if ((spec->kind == KIND_BINDING && !reclaims && !offered) || spec_is_provisioned(spec) ||
            built_in)
            continue;

        json_t *entry = json_object();
        put_text(entry, "kind", kind_names[reclaims || offered ? KIND_VOLUME : spec->kind]);
        put_text(entry, "name", spec->name);
        put_text(entry, "action",
                 offered    ? "release"
                 : reclaims ? reclaim_names[spec->reclaim]
                            : action_of(edit));
        if (!reclaims && edit->before != NULL && edit->after != NULL)
            put_json(entry, "keys", spec_differences(edit->before, edit->after));
        if (reclaims && spec->reclaim != RECLAIM_RETAIN)
            put_flag(entry, "erases", true);
        push_json(changes, entry);
    }
    return changes;
}
