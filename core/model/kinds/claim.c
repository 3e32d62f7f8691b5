/* SPDX-License-Identifier: MIT */
/* A claim: a request for a volume, which outlasts the workloads that use it. */
#include "base/each.h"
#include "base/text.h"
#include "model/claim-params.h"
#include "model/clone.h"
#include "model/encryption.h"
#include "model/feasible.h"
#include "model/growth.h"
#include "model/limits.h"
#include "model/schedule.h"
#include "model/selinux.h"
#include "model/snapshot.h"

#include <string.h>

static const Field keys[] = {
    NAME_KEY,
    KEY("size", size, FIELD_SIZE),
    KEY("class", class_name, FIELD_NAME),
    KEY("params", params, FIELD_PACKED),
    KEY("volume", as.claim.volume, FIELD_NAME),
    CHOICE_KEY("access", access, access_names),
    CHOICE_KEY("mode", mode, mode_names),
    KEY("protect", protect, FIELD_FLAG),
    KEY("at", at, FIELD_PATH),
    ROOT_KEYS,
    KEY("from", as.claim.from, FIELD_SOURCE),
    KEY("fs", as.claim.fs, FIELD_NAME),
    KEY("labels", as.claim.labels, FIELD_GROUP),
    SCHEDULE_KEY,
    GROWTH_KEY,
    RESIZED_KEYS,
    KEY("old_key_file", as.claim.old_key_file, FIELD_PATH),
    ENCRYPTION_KEY,
    SELINUX_KEY,
    ORIGIN_KEYS,
    {0},
};

const char *claim_class(const Spec *claim)
{
    return claim->class_name != NULL || as_claim(claim)->volume != NULL ? claim->class_name
                                                                        : DEFAULT_CLASS;
}

Filesystem claim_fs(const Spec *claim, const Spec *class)
{
    int own = name_index(filesystem_names, as_claim(claim)->fs);

    return own >= 0 ? (Filesystem)own : class->fs;
}

static void read_claim(const Reader *reader)
{
    const ClaimSpec *claim = as_claim(reader->draft->spec);
    int fs = name_index(filesystem_names, claim->fs);
    g_autoptr(GError) error = NULL;
    const char *key = NULL;
    const char *text = NULL;
    json_t *value = NULL;

    if (claim->fs != NULL && (fs < 0 || fs > FS_BTRFS))
        READER_REPORT(reader, NULL, "fs", "fs must be ext4, xfs or btrfs, not \"%s\"", claim->fs);
    json_object_foreach(claim->labels, key, value) {
        if (error == NULL && !value_text(value, &text, &error))
            READER_REPORT(reader, NULL, "labels", "the label \"%.40s\" %s", key, error->message);
    }
}

/* Resizes a provisioned volume to its claim's size, even down, to take back a mistaken request. */
static void propagate_claim_size(Change *change, const Edit *edit)
{
    const Spec *claim = edit->after;
    const Spec *volume = catalog_volume_of(change->catalog, claim->name);

    if (volume == NULL || volume->origin != ORIGIN_PROVISIONED || claim->size == 0)
        return;
    if (claim->size < volume->size && (edit->before == NULL || edit->before->size != volume->size))
        return;

    g_autoptr(Spec) resized = spec_copy(volume);
    resized->size = claim->size;
    change_put(change, resized);
}

static void propagate_key_and_context(Change *change, const Edit *edit)
{
    const Spec *claim = edit->after;
    const Spec *volume = catalog_volume_of(change->catalog, claim->name);

    if (volume == NULL || !spec_is_provisioned(volume) || edit->before == NULL)
        return;

    const Spec *class = catalog_find(change->catalog, KIND_CLASS, volume->class_name);
    g_autoptr(Spec) edited = spec_copy(volume);
    if (g_strcmp0(key_file_of(claim), key_file_of(edit->before)) != 0)
        encryption_follow(edited, key_file_wanted(claim, class));
    if (g_strcmp0(claim->selinux_context, edit->before->selinux_context) != 0)
        text_set(&edited->selinux_context, selinux_context_wanted(claim, class));
    if (!spec_equal(edited, volume))
        change_put(change, edited);
}

static void propagate_claim(Change *change, const Edit *edit)
{
    propagate_claim_size(change, edit);
    propagate_key_and_context(change, edit);
    params_change_claim(change, catalog_volume_of(change->catalog, edit->after->name), edit->before,
                        edit->after);
}

/* A bound claim that leaves the files is orphaned and not removed, so that it keeps its data. */
static void withdraw_claim(Change *change, const Spec *claim)
{
    if (catalog_binding_of(change->catalog, claim->name) == NULL) {
        change_remove(change, KIND_CLAIM, claim->name);
        return;
    }

    g_autoptr(Spec) orphan = spec_copy(claim);
    orphan->origin = ORIGIN_ORPHANED;
    spec_derive_shorthand(orphan, 0);
    change_put(change, orphan);
}

static const char *delete_claim(Change *change, const Spec *claim)
{
    const Spec *binding = catalog_binding_of(change->catalog, claim->name);

    if (binding != NULL) {
        g_autofree char *volume_name = g_strdup(binding->name);
        const Spec *volume = catalog_find(change->catalog, KIND_VOLUME, binding->name);

        if (volume != NULL && volume->protect && volume->reclaim != RECLAIM_RETAIN)
            return "its volume is protected, and would be emptied; remove the volume's protect";
        /* If the volume is missing, retain it, so that no other claim gets its data if it returns.
         */
        change_mark_released(change, binding, volume,
                             volume != NULL ? volume->reclaim : RECLAIM_RETAIN);
        snapshots_end_life(change, volume_name);
        /* The next claim must not inherit this one's params. */
        if (volume != NULL && volume->reclaim != RECLAIM_DELETE)
            params_change_claim(change, volume, claim, NULL);
    }
    change_remove(change, KIND_CLAIM, claim->name);
    return NULL;
}

static bool class_has_volumes(const Catalog *catalog, const char *name)
{
    FOR_EACH(const Spec, member, catalog_lookup(catalog, INDEX_CLASS, name)) {
        if (member->kind == KIND_VOLUME)
            return true;
    }
    return false;
}

/* The class of a claim in the files may change: it then waits for `berthctl move`. */
static void check_new_class(const Checker *checker, const Spec *claim, const Spec *volume)
{
    if (spec_is_shared(claim) || as_claim(claim)->volume != NULL)
        check_report(checker, SEVERITY_REFUSAL, claim, NULL,
                     "it is bound to volume \"%s\", so its class cannot change; for new storage, "
                     "declare a claim of another name",
                     volume->name);
    else if (claim->owner != OWNER_CONFIG)
        check_report(checker, SEVERITY_REFUSAL, claim, NULL,
                     "it is bound to volume \"%s\", so its class cannot change; `berthctl move %s "
                     "--class %s` copies it there",
                     volume->name, claim->name, claim->class_name);
}

static void check_bound_claim(const Checker *checker, const Spec *before, const Spec *claim)
{
    const Spec *binding = catalog_binding_of(checker->catalog, claim->name);
    const Spec *volume = catalog_volume_of(checker->catalog, claim->name);
    const char *key = NULL;

    if (binding == NULL || (volume != NULL && volume->origin == ORIGIN_PROVISIONING))
        return;
    if (as_claim(claim)->volume != NULL && strcmp(as_claim(claim)->volume, binding->name) != 0)
        key = "volume";

    else if (before->mode != claim->mode)
        key = "mode";
    else if (volume != NULL && spec_uses_core_mounter(volume) &&
             g_strcmp0(as_claim(before)->fs, as_claim(claim)->fs) != 0 &&
             claim_fs(claim, volume) != volume->fs)
        key = "fs";
    else if (volume != NULL && before->access != claim->access &&
             !access_covers(volume->access, claim->access))
        key = "access";
    if (key != NULL)
        check_report(
            checker, SEVERITY_REFUSAL, claim, NULL,
            "it is bound to volume \"%s\", so its %s cannot change; for new storage, declare a "
            "claim of another name",
            binding->name, key);
    else if (claim->class_name != NULL && volume != NULL &&
             g_strcmp0(claim->class_name, volume->class_name) != 0)
        check_new_class(checker, claim, volume);
}

/* The claim's volume, unless that is still to be made. */
static const Spec *find_storage(const Catalog *catalog, const Spec *claim)
{
    const Spec *volume = catalog_volume_of(catalog, claim->name);

    return volume != NULL && volume->origin != ORIGIN_PROVISIONING ? volume : NULL;
}

static void check_can_bind(const Checker *checker, const Spec *claim)
{
    const Catalog *catalog = checker->catalog;
    const Spec *class = catalog_find(catalog, KIND_CLASS, clone_class(catalog, claim));
    Severity severity = checker->impossible;

    if (as_claim(claim)->volume != NULL || checker->surroundings->incomplete ||
        find_storage(catalog, claim) != NULL)
        return;
    /* Where only one file is checked, another may replace the built-in class. */
    if (class != NULL && class->origin == ORIGIN_BUILT_IN && severity == SEVERITY_ERROR)
        severity = checker->surroundings->dangling;

    g_autofree char *why = why_cannot_bind(catalog, claim);
    Reason reason = why != NULL && class != NULL ? REASON_OUT_OF_RANGE : REASON_UNSUPPORTED;
    /* A claim may wait for a volume that is declared later, so this is only a warning. */
    if (why == NULL && class != NULL && class->served_by != NULL) {
        why = why_cannot_provision(claim, class);
        severity = SEVERITY_WARNING;
        if (why != NULL && as_claim(claim)->from == NULL && class_has_volumes(catalog, class->name))
            return;
    }
    if (why != NULL) {
        check_report(checker, severity, claim, NULL, "%s", why);
        problems_give_reason(checker->problems, reason);
    }
}

static void check_claim(const Checker *checker, const Edit *edit)
{
    const Spec *before = edit->before;
    const Spec *claim = edit->after;

    if (!check_stays(checker, edit))
        return;
    check_name_is_free(checker, claim, KIND_VOLUME);
    if (as_claim(claim)->volume != NULL &&
        catalog_binding_of(checker->catalog, claim->name) == NULL)
        check_reference(checker, claim, NULL, KIND_VOLUME, as_claim(claim)->volume);
    if (claim->class_name != NULL && strcmp(claim->class_name, DEFAULT_CLASS) != 0 &&
        catalog_find(checker->catalog, KIND_CLASS, claim->class_name) == NULL &&
        !class_has_volumes(checker->catalog, claim->class_name))
        check_reference(checker, claim, NULL, KIND_CLASS, claim->class_name);
    if (before != NULL)
        check_bound_claim(checker, before, claim);
    if (clone_is_pending(checker->catalog, claim))
        check_clone(checker, claim);
    if (check_claim_params(checker, before, claim))
        check_can_bind(checker, claim);

    /* A provisioned volume follows its claim, and is checked by itself. */
    const Spec *volume = find_storage(checker->catalog, claim);
    if (before != NULL && volume != NULL && !spec_is_provisioned(volume))
        check_growth(checker, claim, volume, MAX(before->size, volume->size), claim->size);
    check_can_grow(checker, claim,
                   volume != NULL ? volume : class_of_claim(checker->catalog, claim));
    check_users(checker, claim);
}

/* The claim is unchanged and was accepted before, so whatever is found here is a warning. */
static void check_kept_claim(const Checker *checker, const Spec *claim)
{
    check_can_bind(checker, claim);
    FOR_EACH(const MountSpec, mount,
             claim->shorthand != NULL ? as_workload(claim->shorthand)->mounts : NULL)
        check_nesting(checker, claim->shorthand, mount);
}

const KindInfo claim_kind = {
    .name = "claim",
    .plural = "claims",
    .rank = 60,
    .applicable = true,
    .deletable = true,
    .shareable = true,
    .sections = (const char *const[]){"claims", NULL},
    .keys = keys,
    .read = read_claim,
    .propagate = propagate_claim,
    .withdraw = withdraw_claim,
    .delete = delete_claim,
    .check = check_claim,
    .check_kept = check_kept_claim,
};
