/* SPDX-License-Identifier: MIT */
#include "model/validate.h"

#include "base/each.h"
#include "base/text.h"
#include "model/clone.h"
#include "model/limits.h"
#include "model/sharing.h"

#include <string.h>

char *check_subject(const Spec *spec, const MountSpec *mount)
{
    if (spec->origin == ORIGIN_SHORTHAND) {
        const char *colon = strchr(spec->name, ':');

        return g_strdup_printf("%.*s \"%s\"", (int)(colon - spec->name), spec->name, colon + 1);
    }
    if (mount != NULL)
        return g_strdup_printf("workload \"%s\": mount \"%s\"", spec->name, mount->name);
    return g_strdup_printf("%s \"%s\"", kind_name(spec->kind), spec->name);
}

void check_report(const Checker *checker, Severity severity, const Spec *spec,
                  const MountSpec *mount, const char *format, ...)
{
    g_autofree char *subject = check_subject(spec, mount);
    Place place = {spec->place.file, mount != NULL ? mount->line : spec->place.line};
    g_autofree char *message = FORMAT_ARGUMENTS(format);

    problems_add(checker->problems, severity, place, "%s: %s", subject, message);
}

static const Spec *find_declared(const Catalog *catalog, Kind kind, const char *name)
{
    const Spec *spec = catalog_find(catalog, kind, name);

    return spec != NULL && spec->origin != ORIGIN_ORPHANED && !as_volume(spec)->temporary ? spec
                                                                                          : NULL;
}

void check_reference(const Checker *checker, const Spec *spec, const MountSpec *mount, Kind kind,
                     const char *name)
{
    Severity severity = checker->surroundings->dangling;
    Kind other = kind == KIND_VOLUME ? KIND_CLAIM : KIND_VOLUME;
    g_autofree char *hint = NULL;

    if (checker->surroundings->incomplete || find_declared(checker->catalog, kind, name) != NULL)
        return;
    if (kind != KIND_CLASS && mount != NULL && find_declared(checker->catalog, other, name) != NULL)
        hint = g_strdup_printf("; write %s = \"%s\"", kind_name(other), name);
    else if (problems_wanted(checker->problems, severity))
        hint = catalog_hint(checker->catalog, kind, name);
    check_report(checker, severity, spec, mount, "there is no %s \"%s\"%s%s", kind_name(kind), name,
                 severity == SEVERITY_WARNING ? " in this file" : "", hint != NULL ? hint : "");
    problems_give_reason(checker->problems, REASON_NOT_FOUND);
}

static bool refers_to(const Spec *user, const Spec *gone)
{
    if (user->kind == KIND_CLAIM)
        return user->origin != ORIGIN_ORPHANED && gone->kind != KIND_CLAIM;
    FOR_EACH(const MountSpec, mount, as_workload(user)->mounts) {
        if (mount_source_kind(mount) == gone->kind && strcmp(mount_source(mount), gone->name) == 0)
            return true;
    }
    return false;
}

static char *describe_reader(const Catalog *catalog, const Spec *reader)
{
    const Spec *claim =
        reader->kind == KIND_CLAIM ? reader : catalog_claim_of(catalog, reader->name);

    if (claim == NULL)
        return g_strdup("a mount, an export or a copy that has not ended");
    return g_strdup_printf("claim \"%s\", which is still to be copied from it", claim->name);
}

void check_removal(const Checker *checker, const Spec *gone)
{
    Index index = gone->kind == KIND_CLASS ? INDEX_CLASS : INDEX_USERS;
    g_autoptr(GPtrArray) users = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const Spec *first = NULL;

    if (checker->surroundings->incomplete)
        return;
    FOR_EACH(const Spec, user, catalog_lookup(checker->catalog, index, gone->name)) {
        if (refers_to(user, gone) &&
            (gone->kind == KIND_SNAPSHOT || !g_hash_table_contains(checker->edited, user)) &&
            g_hash_table_add(seen, (gpointer)user)) {
            g_ptr_array_add(users, check_subject(user, NULL));
            first = first != NULL ? first : user;
        }
    }
    const Spec *reader =
        gone->kind != KIND_CLASS ? clone_find_reader(checker->catalog, gone->name) : NULL;
    /* A throw-away clone is named only where no mount explains it. */
    if (reader != NULL && (first == NULL || !as_volume(reader)->temporary)) {
        g_ptr_array_add(users, describe_reader(checker->catalog, reader));
        first = first != NULL ? first : reader;
    }
    if (first == NULL)
        return;

    g_ptr_array_sort(users, text_order);
    g_autofree char *list = text_list(users, 10);
    bool deleting = checker->surroundings->deleting;
    problems_add(checker->problems, deleting ? SEVERITY_REFUSAL : SEVERITY_ERROR,
                 deleting ? (Place){0} : first->place,
                 deleting ? "cannot delete %s \"%s\": it is used by %s"
                          : "there is no %s \"%s\" any more, but it is used by %s",
                 kind_name(gone->kind), gone->name, list);
    problems_give_reason(checker->problems, REASON_IN_USE);
}

bool check_stays(const Checker *checker, const Edit *edit)
{
    const Spec *spec = edit_subject(edit);

    if (edit->after != NULL && spec->origin != ORIGIN_ORPHANED)
        return true;
    if (find_declared(checker->catalog, spec->kind, spec->name) == NULL)
        check_removal(checker, spec);
    return false;
}

void check_name_is_free(const Checker *checker, const Spec *spec, Kind sibling)
{
    if (catalog_find(checker->catalog, sibling, spec->name) != NULL) {
        check_report(
            checker, SEVERITY_ERROR, spec, NULL,
            "a %s has that name, and volumes and claims share one set of names; rename one",
            kind_name(sibling));
        problems_give_reason(checker->problems, REASON_EXISTS);
    }
}

/* False for an edit that changes only what a driver says of the object, as after an upgrade. */
static bool is_users_edit(const Edit *edit)
{
    if (edit->before == NULL || edit->after == NULL)
        return true;

    g_autoptr(json_t) keys = spec_differences(edit->before, edit->after);
    return json_array_size(keys) > 0;
}

void validate_change(const Change *change, const Surroundings *surroundings, Problems *problems)
{
    g_autoptr(GHashTable) edited = g_hash_table_new(NULL, NULL);
    const Checker strict = {change->catalog, surroundings, problems, edited, SEVERITY_ERROR};
    const Checker lenient = {change->catalog, surroundings, problems, edited, SEVERITY_WARNING};

    FOR_EACH(const Edit, edit, change->edits) {
        if (edit->after != NULL && edit->after->kind == KIND_WORKLOAD)
            g_hash_table_add(edited, edit->after);
    }
    FOR_EACH(const Edit, edit, change->edits) {
        const KindInfo *kind = kind_info(edit_subject(edit)->kind);

        if (kind->check != NULL)
            kind->check(is_users_edit(edit) ? &strict : &lenient, edit);
    }
    FOR_EACH(const Spec, spec, change->kept)
        kind_info(spec->kind)->check_kept(&lenient, spec);
    limits_validate(change, problems);
    sharing_validate(change, surroundings, problems);
}
