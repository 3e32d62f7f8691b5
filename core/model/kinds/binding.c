/* SPDX-License-Identifier: MIT */
/* A binding: the record, under a volume's name, that a claim has it or has released it. */
#include "model/clone.h"

static const Field keys[] = {
    NAME_KEY,
    CHOICE_KEY("reclaim", reclaim, reclaim_names),
    KEY("claim", as.binding.claim, FIELD_NAME),
    ORIGIN_KEYS,
    INTERNAL_KEY("storage", storage, FIELD_TEXT),
    {0},
};

void change_mark_released(Change *change, const Spec *bound, const Spec *volume, Reclaim reclaim)
{
    g_autoptr(Spec) binding = spec_new(KIND_BINDING, bound->name);

    binding->owner = bound->owner;
    binding->reclaim = reclaim;
    binding->storage = volume != NULL ? g_strdup(volume->storage) : NULL;
    change_put(change, binding);
}

/* A volume that is due to be deleted must have no users left. */
static void check_binding(const Checker *checker, const Edit *edit)
{
    const Spec *volume = catalog_find(checker->catalog, KIND_VOLUME, edit_subject(edit)->name);

    if (edit->after == NULL || volume == NULL)
        return;
    if (edit->after->reclaim == RECLAIM_DELETE && spec_is_provisioned(volume))
        check_removal(checker, volume);
    else if (edit->after->reclaim == RECLAIM_RECYCLE)
        check_not_copied(checker, volume);
}

/* Users never see a binding, so its edit is shown as what becomes of the volume. */
static void list_binding(GPtrArray *changes, const Change *change, const Edit *edit)
{
    const Spec *binding = edit_subject(edit);
    bool reclaims = as_binding(binding)->claim == NULL &&
                    (binding->storage != NULL || edit->before == NULL ||
                     as_binding(edit->before)->claim != NULL) &&
                    catalog_find(change->catalog, KIND_BINDING, binding->name) == binding;

    if (edit->after == NULL && change->edits->len == 1)
        change_list_entry(changes, KIND_VOLUME, binding->name, "release");
    if (!reclaims)
        return;

    change_list_entry(changes, KIND_VOLUME, binding->name, reclaim_names[binding->reclaim])
        ->erases = binding->reclaim != RECLAIM_RETAIN;
}

const KindInfo binding_kind = {
    .name = "binding",
    .plural = "bindings",
    .rank = 70,
    .shareable = true,
    .keys = keys,
    .list_edit = list_binding,
    .check = check_binding,
};
