/* SPDX-License-Identifier: MIT */
/* A binding: the record, under a volume's name, that a claim has it or has released it. */
#include "model/validate.h"

static const Field keys[] = {
    NAME_KEY,
    CHOICE_KEY("reclaim", reclaim, reclaim_names),
    KEY("claim", as.binding.claim, FIELD_NAME),
    ORIGIN_KEYS,
    INTERNAL_KEY("storage", storage, FIELD_TEXT),
    {0},
};

void change_release(Change *change, const Spec *bound, const Spec *volume, Reclaim reclaim)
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

    if (edit->after != NULL && edit->after->reclaim == RECLAIM_DELETE && volume != NULL &&
        spec_is_provisioned(volume))
        check_removal(checker, volume);
}

const KindInfo binding_kind = {
    .name = "binding",
    .plural = "bindings",
    .rank = 70,
    .shareable = true,
    .keys = keys,
    .check = check_binding,
};
