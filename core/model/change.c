/* SPDX-License-Identifier: MIT */
#include "model/change.h"

#include "base/dump.h"
#include "base/each.h"
#include "model/growth.h"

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

    *change = (Change){catalog, g_ptr_array_new_with_free_func(edit_free), spec_array_new(), false};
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

static const char *const where_to_change[] = {
    [OWNER_CONFIG] = "it belongs to the config files; change it there and reload",
    [OWNER_API] = "it belongs to the api; change it with `berthctl apply` or `delete`",
    [OWNER_DOCKER] = "it belongs to docker; change it through the container engine",
    [OWNER_CLUSTER] = "it belongs to the cluster; add --cluster",
    [OWNER_CSI] = "it belongs to csi; change it through the orchestrator",
};

static bool may_replace(Draft *draft, const Spec *present, Problems *problems)
{
    if (present == NULL || present->origin == ORIGIN_BUILT_IN)
        return true;
    if (spec_is_provisioned(present)) {
        draft_report(draft, problems, SEVERITY_REFUSAL, NULL, NULL,
                     "Berth has provisioned a volume of that name; choose another");
        problems_give_reason(problems, REASON_EXISTS);
        return false;
    }
    if (present->owner != draft->spec->owner) {
        draft_report(draft, problems, SEVERITY_REFUSAL, NULL, NULL, "%s",
                     where_to_change[present->owner]);
        problems_give_reason(problems, REASON_DENIED);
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
        if (present != NULL)
            spec_keep_resize(draft->spec, present);
        if (may_replace(draft, present, problems))
            change_put(change, spec);
        if (kind_info(spec->kind)->check_kept != NULL && present != NULL &&
            catalog_find(change->catalog, spec->kind, spec->name) == present)
            g_ptr_array_add(change->kept, spec_ref(present));
    }
    if (problems_fatal(problems) > 0)
        return;
    for (guint i = first, end = change->edits->len; i < end; i++) {
        const Edit *edit = change->edits->pdata[i];
        const KindInfo *kind = kind_info(edit->after->kind);

        if (kind->propagate != NULL)
            kind->propagate(change, edit);
    }
}

void change_replace(Change *change, const Manifest *manifest, Problems *problems)
{
    g_autoptr(GPtrArray) gone = spec_array_new();

    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        if (kind_info(kind)->sections == NULL)
            continue;
        FOR_EACH_VALUE(const Spec, spec, catalog_all(change->catalog, kind)) {
            if (spec->owner == manifest->owner && spec->origin == ORIGIN_DECLARED &&
                !manifest_has(manifest, spec))
                g_ptr_array_add(gone, spec_ref(spec));
        }
    }
    g_ptr_array_sort(gone, spec_order);
    FOR_EACH(const Spec, spec, gone) {
        if (kind_info(spec->kind)->withdraw != NULL)
            kind_info(spec->kind)->withdraw(change, spec);
        else
            change_remove(change, spec->kind, spec->name);
    }
    change_merge(change, manifest, problems);
}

/* Deletes the object and returns NULL, or returns why it cannot be deleted. */
static char *try_delete(Change *change, Owner owner, const Spec *spec)
{
    const Spec *binding =
        spec->kind == KIND_VOLUME ? catalog_find(change->catalog, KIND_BINDING, spec->name) : NULL;
    bool ownerless = spec->origin == ORIGIN_ORPHANED || spec->origin == ORIGIN_HOLDER ||
                     spec_is_provisioned(spec) || binding != NULL;

    if (owner == OWNER_CSI && spec->owner != OWNER_CSI)
        return g_strdup("it was not made through CSI, so CSI cannot delete it");
    if (binding != NULL && as_binding(binding)->claim != NULL)
        return g_strdup_printf("it is bound to claim \"%s\"; delete that first",
                               as_binding(binding)->claim);
    if (spec->protect && spec->owner == OWNER_DOCKER)
        return g_strdup_printf("it is protected; `berthctl unprotect %s` ends that", spec->name);
    if (spec->protect)
        return g_strdup("it is protected; declare it without protect first");
    if (spec->origin == ORIGIN_SHORTHAND)
        return g_strdup("it stands for an `at`; remove that from the volume or claim");
    if (spec->origin == ORIGIN_BUILT_IN)
        return g_strdup("it is built in");
    if (spec->owner != owner && (!ownerless || spec_is_shared(spec) || owner == OWNER_CLUSTER))
        return g_strdup(where_to_change[spec->owner]);
    if (kind_info(spec->kind)->delete != NULL)
        return g_strdup(kind_info(spec->kind)->delete (change, spec));
    change_remove(change, spec->kind, spec->name);
    return NULL;
}

static bool is_bound(const Catalog *catalog, const Spec *spec)
{
    return spec->kind == KIND_VOLUME && catalog_claim_of(catalog, spec->name) != NULL;
}

void change_delete(Change *change, Owner owner, Kind kind, const char *name, Problems *problems)
{
    g_autoptr(Spec) spec = spec_ref(catalog_find(change->catalog, kind, name));
    g_autofree char *refusal = spec != NULL ? try_delete(change, owner, spec) : NULL;

    if (refusal != NULL) {
        problems_add(problems, SEVERITY_REFUSAL, (Place){0}, "cannot delete %s \"%s\": %s",
                     kind_name(kind), name, refusal);
        problems_give_reason(problems,
                             is_bound(change->catalog, spec) ? REASON_IN_USE : REASON_DENIED);
    }
}

static const char *action_of(const Edit *edit)
{
    if (edit->after == NULL)
        return "delete";
    if (edit->after->origin == ORIGIN_ORPHANED)
        return "orphan";
    return edit->before == NULL ? "create" : "update";
}

static void entry_free(gpointer data)
{
    ChangeEntry *entry = data;

    g_free(entry->name);
    json_decref(entry->keys);
    json_decref(entry->params);
    g_free(entry);
}

ChangeEntry *change_list_entry(GPtrArray *changes, Kind kind, const char *name, const char *action)
{
    ChangeEntry *entry = g_new(ChangeEntry, 1);

    *entry = (ChangeEntry){.kind = kind, .name = g_strdup(name), .action = action};
    g_ptr_array_add(changes, entry);
    return entry;
}

/* An upgrade of a driver is no change of the objects that it serves. */
static bool only_traits_differ(const Edit *edit)
{
    if (edit->before == NULL || edit->after == NULL || edit->before->traits == edit->after->traits)
        return false;

    g_autoptr(Spec) upgraded = spec_copy(edit->before);
    upgraded->traits = edit->after->traits;
    return spec_equal(upgraded, edit->after);
}

GPtrArray *change_list(const Change *change)
{
    GPtrArray *changes = g_ptr_array_new_with_free_func(entry_free);

    FOR_EACH(const Edit, edit, change->edits) {
        const Spec *spec = edit_subject(edit);
        bool built_in = spec->origin == ORIGIN_BUILT_IN &&
                        (edit->before == NULL || edit->before->origin == ORIGIN_BUILT_IN);

        if (kind_info(spec->kind)->list_edit != NULL) {
            kind_info(spec->kind)->list_edit(changes, change, edit);
        } else if (!spec_is_provisioned(spec) && !built_in && !only_traits_differ(edit)) {
            ChangeEntry *entry =
                change_list_entry(changes, spec->kind, spec->name, action_of(edit));

            if (edit->before != NULL && edit->after != NULL)
                entry->keys = spec_differences(edit->before, edit->after);
            entry->erases =
                edit->after == NULL && spec->kind == KIND_VOLUME && spec_has(spec, TRAIT_IN_MEMORY);
        }
    }
    return changes;
}

static void dump_entry(const ChangeEntry *entry, GString *out)
{
    g_string_append_c(out, '{');
    dump_text_member(out, "kind", kind_name(entry->kind));
    dump_text_member(out, "name", entry->name);
    dump_text_member(out, "action", entry->action);
    dump_json_member(out, "keys", entry->keys);
    dump_json_member(out, "erases", entry->erases ? json_true() : NULL);
    dump_json_member(out, "params", entry->params);
    g_string_append_c(out, '}');
}

void change_list_dump(const GPtrArray *changes, GString *out)
{
    g_string_append_c(out, '[');
    for (guint i = 0; i < changes->len; i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        dump_entry(changes->pdata[i], out);
    }
    g_string_append_c(out, ']');
}
