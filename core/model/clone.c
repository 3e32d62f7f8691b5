/* SPDX-License-Identifier: MIT */
/* Finds and checks the sources of clones. */
#include "model/clone.h"

#include "base/each.h"
#include "base/text.h"
#include "model/encryption.h"
#include "model/snapshot.h"

#include <string.h>

bool clone_is_pending(const Catalog *catalog, const Spec *claim)
{
    const Spec *volume = catalog_volume_of(catalog, claim->name);

    if (as_claim(claim)->from == NULL)
        return false;
    if (volume == NULL)
        return catalog_binding_of(catalog, claim->name) == NULL;
    return volume->origin == ORIGIN_PROVISIONING || as_volume(volume)->from != NULL;
}

const Spec *clone_source(const Catalog *catalog, const char *from)
{
    const Spec *snapshot = snapshot_find_ready(catalog, from);
    const Spec *volume = catalog_volume_of(catalog, from);

    if (snapshot != NULL)
        return as_snapshot(snapshot)->taken_of;
    return volume != NULL ? volume : catalog_find(catalog, KIND_VOLUME, from);
}

const char *clone_class(const Catalog *catalog, const Spec *claim)
{
    const Spec *source = clone_source(catalog, as_claim(claim)->from);

    if (claim->class_name == NULL && source != NULL &&
        catalog_find(catalog, KIND_CLASS, source->class_name) != NULL)
        return source->class_name;
    return claim_class(claim);
}

const char *clone_key_file(const Catalog *catalog, const Spec *claim, const Spec *class)
{
    const Spec *snapshot = snapshot_find_ready(catalog, as_claim(claim)->from);
    const Spec *source = clone_source(catalog, as_claim(claim)->from);

    if (key_file_wanted(claim, class) != NULL || source == NULL ||
        (class != NULL && spec_has(class, TRAIT_MOUNTER)) ||
        (claim->class_name != NULL && g_strcmp0(claim->class_name, source->class_name) != 0))
        return key_file_wanted(claim, class);
    return snapshot != NULL ? key_file_of_snapshot(catalog, snapshot) : key_file_of(source);
}

void clones_take_mode(const Manifest *manifest, const Catalog *catalog)
{
    FOR_EACH(Draft, draft, manifest->drafts) {
        const Spec *source = clone_source(catalog, as_claim(draft->spec)->from);

        if (source != NULL && json_object_get(draft->node, "mode") == NULL)
            draft->spec->mode = source->mode;
    }
}

bool clone_needs_source(const Catalog *catalog, const Spec *spec)
{
    if (spec->kind == KIND_CLAIM)
        return spec->origin != ORIGIN_ORPHANED && clone_is_pending(catalog, spec);

    /* A released volume is filled no further, unless it is temporary and never had a claim. */
    const Spec *binding = catalog_find(catalog, KIND_BINDING, spec->name);
    const Spec *claim = catalog_claim_of(catalog, spec->name);
    if (claim != NULL)
        return claim->origin != ORIGIN_ORPHANED;
    return binding == NULL || (as_volume(spec)->temporary && binding->reclaim != RECLAIM_DELETE);
}

const Spec *clone_find_reader(const Catalog *catalog, const char *source)
{
    FOR_EACH(const Spec, reader, catalog_lookup(catalog, INDEX_FROM, source)) {
        if (clone_needs_source(catalog, reader))
            return reader;
    }
    return NULL;
}

void check_not_copied(const Checker *checker, const Spec *volume)
{
    const Spec *reader = clone_find_reader(checker->catalog, volume->name);

    if (reader != NULL) {
        check_report(checker, SEVERITY_REFUSAL, volume, NULL,
                     "it cannot be emptied until %s \"%s\" has been copied from it",
                     kind_name(reader->kind), reader->name);
        problems_give_reason(checker->problems, REASON_IN_USE);
    }
}

/*
 * A source that is absent must not make the configuration invalid: a reinstalled machine has no
 * snapshots, and its other volumes must still come up. So there, the object only waits.
 */
static Severity severity_of_absence(const Checker *checker, const Spec *spec)
{
    return spec->owner == OWNER_CONFIG ? SEVERITY_WARNING : checker->surroundings->dangling;
}

const Spec *check_snapshot_reference(const Checker *checker, const Spec *spec,
                                     const MountSpec *mount, const char *name)
{
    const Spec *ready = snapshot_find_ready(checker->catalog, name);
    const Spec *found = catalog_find(checker->catalog, KIND_SNAPSHOT, name);
    Severity severity = severity_of_absence(checker, spec);

    if (ready != NULL || checker->surroundings->offline)
        return ready;
    if (found != NULL && !as_snapshot(found)->temporary) {
        check_report(checker, severity, spec, mount, "snapshot \"%s\" is not ready, but %s", name,
                     snapshot_state_names[as_snapshot(found)->state]);
    } else if (problems_wanted(checker->problems, severity)) {
        g_autofree char *hint = catalog_hint(checker->catalog, KIND_SNAPSHOT, name);

        check_report(checker, severity, spec, mount, "there is no snapshot \"%s\"%s", name,
                     hint[0] != '\0' ? hint : "; `berthctl get snapshots` lists them");
        problems_give_reason(checker->problems, REASON_NOT_FOUND);
    }
    return NULL;
}

static void check_folder(const Checker *checker, const Spec *claim, const char *from)
{
    if (claim->mode == MODE_BLOCK)
        check_report(checker, SEVERITY_ERROR, claim, NULL,
                     "a folder cannot be copied to a claim with mode = \"block\"");
    if (claim->at != NULL && path_within(from, claim->at))
        check_report(checker, SEVERITY_ERROR, claim, NULL,
                     "at = \"%s\" would hide from = \"%s\"; move the folder aside first", claim->at,
                     from);
    for (const char *const *own = checker->surroundings->own_folders; own != NULL && *own != NULL;
         own++) {
        if (path_within(from, *own) || path_within(*own, from)) {
            check_report(checker, SEVERITY_ERROR, claim, NULL,
                         "from = \"%s\" overlaps Berth's folder %s; name a claim, a volume or "
                         "another folder",
                         from, *own);
            return;
        }
    }
}

/* Whether the chain of pending claims that this one waits for leads back to it. */
static bool waits_for_itself(const Catalog *catalog, const Spec *claim)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const Spec *next = claim;

    while (next != NULL && clone_is_pending(catalog, next) &&
           g_hash_table_add(seen, (gpointer)next))
        next = catalog_find(catalog, KIND_CLAIM, as_claim(next)->from);
    return next == claim;
}

static void check_named_source(const Checker *checker, const Spec *claim, const char *from)
{
    const Catalog *catalog = checker->catalog;
    Severity severity = severity_of_absence(checker, claim);

    if (waits_for_itself(catalog, claim)) {
        check_report(checker, SEVERITY_ERROR, claim, NULL,
                     "from = \"%s\" would make it a copy of itself", from);
    } else if (catalog_find(catalog, KIND_CLAIM, from) == NULL &&
               catalog_find(catalog, KIND_VOLUME, from) == NULL &&
               !checker->surroundings->incomplete && problems_wanted(checker->problems, severity)) {
        g_autofree char *hint = catalog_hint(catalog, KIND_CLAIM, from);

        check_report(checker, severity, claim, NULL, "there is no claim or volume \"%s\" to copy%s",
                     from, hint);
        problems_give_reason(checker->problems, REASON_NOT_FOUND);
    }
}

void check_clone(const Checker *checker, const Spec *claim)
{
    const char *from = as_claim(claim)->from;
    const Spec *source = clone_source(checker->catalog, from);

    if (as_claim(claim)->volume != NULL)
        check_report(checker, SEVERITY_ERROR, claim, NULL,
                     "it has both from and volume, but a copy always gets a new volume; keep one");
    if (from[0] == '/')
        check_folder(checker, claim, from);
    else if (strchr(from, '@') != NULL)
        (void)check_snapshot_reference(checker, claim, NULL, from); /* `source` is its volume */
    else
        check_named_source(checker, claim, from);
    const char *class = clone_class(checker->catalog, claim);
    if (key_file_of(source) != NULL &&
        clone_key_file(checker->catalog, claim,
                       catalog_find(checker->catalog, KIND_CLASS, class)) == NULL)
        check_report(checker, SEVERITY_WARNING, claim, NULL,
                     "\"%s\" is encrypted, but its copy in class \"%s\" is in the clear", from,
                     class);
    if (source != NULL && spec_is_shared(source))
        check_report(checker, SEVERITY_ERROR, claim, NULL,
                     "\"%s\" is the cluster's, and only this node's own volumes can be copied",
                     from);
    else if (source != NULL && source->mode != claim->mode)
        check_report(checker, SEVERITY_ERROR, claim, NULL,
                     "\"%s\" has mode = \"%s\"; give the claim the same", from,
                     mode_names[source->mode]);
}
