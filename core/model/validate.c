/* SPDX-License-Identifier: MIT */
#include "model/validate.h"

#include "base/each.h"
#include "base/text.h"
#include "model/feasible.h"
#include "model/nesting.h"
#include "model/sharing.h"

#include <string.h>

typedef struct Checker {
    const Catalog *catalog;
    const Surroundings *surroundings;
    Problems *problems;
    Severity impossible; /* of what can never work: a warning if it was accepted before */
} Checker;

static const char *const system_folders[] = {"/proc", "/sys",  "/dev", "/etc",   "/usr",
                                             "/bin",  "/sbin", "/lib", "/lib64", NULL};
static const char *const kernel_folders[] = {"/proc", "/sys", NULL};

static char *describe(const Spec *spec, const MountSpec *mount)
{
    if (spec->origin == ORIGIN_SHORTHAND) {
        const char *colon = strchr(spec->name, ':');

        return g_strdup_printf("%.*s \"%s\"", (int)(colon - spec->name), spec->name, colon + 1);
    }
    if (mount != NULL)
        return g_strdup_printf("workload \"%s\": mount \"%s\"", spec->name, mount->name);
    return g_strdup_printf("%s \"%s\"", kind_names[spec->kind], spec->name);
}

G_GNUC_PRINTF(5, 6)
static void report(const Checker *checker, Severity severity, const Spec *spec,
                   const MountSpec *mount, const char *format, ...)
{
    g_autofree char *subject = describe(spec, mount);
    Place place = {spec->place.file, mount != NULL ? mount->line : spec->place.line};
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    problems_add(checker->problems, severity, place, "%s: %s", subject, message);
}

static const Spec *find_declared(const Catalog *catalog, Kind kind, const char *name)
{
    const Spec *spec = catalog_find(catalog, kind, name);

    return spec != NULL && spec->origin != ORIGIN_ORPHANED ? spec : NULL;
}

static void check_reference(const Checker *checker, const Spec *spec, const MountSpec *mount,
                            Kind kind, const char *name)
{
    Severity severity = checker->surroundings->dangling;
    Kind other = kind == KIND_VOLUME ? KIND_CLAIM : KIND_VOLUME;
    g_autofree char *hint = NULL;

    if (checker->surroundings->incomplete || find_declared(checker->catalog, kind, name) != NULL)
        return;
    if (kind != KIND_CLASS && mount != NULL && find_declared(checker->catalog, other, name) != NULL)
        hint = g_strdup_printf("; write %s = \"%s\"", kind_names[other], name);
    else if (problems_wanted(checker->problems, severity))
        hint = catalog_hint(checker->catalog, kind, name);
    report(checker, severity, spec, mount, "there is no %s \"%s\"%s%s", kind_names[kind], name,
           severity == SEVERITY_WARNING ? " in this file" : "", hint != NULL ? hint : "");
}

static const char *find_hidden(const char *at, const char *const *folders)
{
    while (folders != NULL && *folders != NULL && !path_within(*folders, at))
        folders++;
    return folders != NULL ? *folders : NULL;
}

static const char *find_enclosing(const char *at, const char *const *folders)
{
    while (folders != NULL && *folders != NULL && !path_within(at, *folders))
        folders++;
    return folders != NULL ? *folders : NULL;
}

static void check_target_is_safe(const Checker *checker, const Spec *spec, const MountSpec *mount)
{
    const Surroundings *around = checker->surroundings;
    const char *at = mount->at;
    const char *system = strcmp(at, "/") == 0 ? at : find_hidden(at, system_folders);
    const char *own = find_hidden(at, around->own_folders);
    const char *within = find_enclosing(at, around->own_folders);

    if (own == NULL)
        own = find_hidden(at, around->needed_folders);
    if (within == NULL)
        within = find_enclosing(at, kernel_folders);
    if (system != NULL || own != NULL)
        report(checker, SEVERITY_ERROR, spec, mount,
               "at = \"%s\" would hide %s%s; choose a folder of its own, such as one in /srv", at,
               system != NULL ? "" : "Berth's folder ", system != NULL ? system : own);
    else if (within != NULL)
        report(checker, SEVERITY_ERROR, spec, mount,
               "at = \"%s\" is within %s, which is not for mounts; choose a folder elsewhere", at,
               within);
}

static const char *node_of(const Checker *checker, const Spec *workload)
{
    return workload->node != NULL ? workload->node : checker->surroundings->node;
}

/* Of two mounts at one path, the later one is reported. */
static void check_target_is_free(const Checker *checker, const Spec *spec, const MountSpec *mount)
{
    FOR_EACH(const Spec, other, catalog_lookup(checker->catalog, INDEX_TARGET, mount->at)) {
        FOR_EACH(const MountSpec, rival, other->mounts) {
            if (rival == mount)
                return;
            if (g_strcmp0(rival->at, mount->at) != 0 ||
                g_strcmp0(node_of(checker, other), node_of(checker, spec)) != 0)
                continue;

            g_autofree char *who = describe(other, rival);
            g_autofree char *where =
                other->place.file != NULL
                    ? g_strdup_printf(" (%s:%u)", other->place.file, rival->line)
                    : g_strdup("");
            report(checker, SEVERITY_ERROR, spec, mount,
                   "%s is already the path of %s%s; give each mount its own", mount->at, who,
                   where);
            return;
        }
    }
}

/* What must hold between a mount and the volume or claim that it names. */
static void check_use(const Checker *checker, const Spec *spec, const MountSpec *mount)
{
    const Spec *volume = catalog_volume_for(checker->catalog, mount);
    const Spec *source =
        volume != NULL ? volume : catalog_find(checker->catalog, KIND_CLAIM, mount->claim);
    const Spec *binding = catalog_find(checker->catalog, KIND_BINDING, mount->volume);

    if (binding != NULL && binding->claim != NULL)
        report(checker, SEVERITY_REFUSAL, spec, mount,
               "volume \"%s\" is bound, and is reached only through claim = \"%s\"", mount->volume,
               binding->claim);
    else if (binding != NULL && binding->reclaim != RECLAIM_RETAIN)
        report(checker, SEVERITY_REFUSAL, spec, mount, "volume \"%s\" is being reclaimed",
               mount->volume);
    if (source == NULL || source->mode != MODE_BLOCK)
        return;
    if (mount->sub_path != NULL)
        report(checker, SEVERITY_ERROR, spec, mount,
               "sub_path needs a filesystem, but \"%s\" has mode = \"block\"", mount_source(mount));
    if (mount->read_only && !spec_is_read_only(source))
        report(checker, SEVERITY_ERROR, spec, mount,
               "a read-only mount does not stop writes to a device; make \"%s\" itself read-only, "
               "with read_only = true or access = \"many-readers\"",
               mount_source(mount));
}

/* Only the first few users are compared, which keeps a widely shared volume cheap to check. */
static void check_group(const Checker *checker, const Spec *workload, const MountSpec *mount)
{
    const GPtrArray *users = catalog_lookup(checker->catalog, INDEX_USERS, mount_source(mount));

    for (guint i = 0; users != NULL && i < MIN(users->len, 32); i++) {
        const Spec *other = users->pdata[i];

        if (other->fs_group != ID_UNSET && other->fs_group != workload->fs_group) {
            report(checker, SEVERITY_WARNING, workload, mount,
                   "workload \"%s\" has another fs_group on \"%s\", and all its files go to the "
                   "group of the last to mount it",
                   other->name, mount_source(mount));
            return;
        }
    }
}

static void check_nesting(const Checker *checker, const Spec *workload, const MountSpec *mount)
{
    const char *path = nesting_find_cycle(checker->catalog, mount, NULL);

    if (path != NULL)
        report(checker, checker->impossible, workload, mount,
               "at = \"%s\" would hide %s, which this mount itself needs; move one of them",
               mount->at, path);
}

static void check_workload(const Checker *checker, const Spec *workload)
{
    FOR_EACH(const MountSpec, mount, workload->mounts) {
        check_reference(checker, workload, mount, mount->volume != NULL ? KIND_VOLUME : KIND_CLAIM,
                        mount_source(mount));
        check_use(checker, workload, mount);
        if (workload->fs_group != ID_UNSET && !mount->read_only)
            check_group(checker, workload, mount);
        if (mount->at == NULL)
            continue;
        check_target_is_safe(checker, workload, mount);
        check_target_is_free(checker, workload, mount);
        check_nesting(checker, workload, mount);
    }
}

static bool class_has_volumes(const Catalog *catalog, const char *name)
{
    FOR_EACH(const Spec, member, catalog_lookup(catalog, INDEX_CLASS, name)) {
        if (member->kind == KIND_VOLUME)
            return true;
    }
    return false;
}

static void check_bound_claim(const Checker *checker, const Spec *before, const Spec *claim)
{
    const Spec *binding = catalog_binding_of(checker->catalog, claim->name);
    const Spec *volume =
        binding == NULL ? NULL : catalog_find(checker->catalog, KIND_VOLUME, binding->name);
    const char *key = NULL;

    if (binding == NULL || (volume != NULL && volume->origin == ORIGIN_PROVISIONING))
        return;
    if (claim->volume != NULL && strcmp(claim->volume, binding->name) != 0)
        key = "volume";
    else if (claim->class_name != NULL && volume != NULL &&
             g_strcmp0(claim->class_name, volume->class_name) != 0)
        key = "class";
    else if (before->mode != claim->mode)
        key = "mode";
    else if (volume != NULL && before->access != claim->access &&
             !access_covers(volume->access, claim->access))
        key = "access";
    if (key != NULL)
        report(checker, SEVERITY_REFUSAL, claim, NULL,
               "it is bound to volume \"%s\", so its %s cannot change; for new storage, declare a "
               "claim of another name",
               binding->name, key);
}

/* The claim's volume, unless that is still to be made. */
static const Spec *find_storage(const Catalog *catalog, const Spec *claim)
{
    const Spec *binding = catalog_binding_of(catalog, claim->name);
    const Spec *volume = binding != NULL ? catalog_find(catalog, KIND_VOLUME, binding->name) : NULL;

    return volume != NULL && volume->origin != ORIGIN_PROVISIONING ? volume : NULL;
}

static void check_can_bind(const Checker *checker, const Spec *claim)
{
    const Catalog *catalog = checker->catalog;
    const Spec *class = catalog_find(catalog, KIND_CLASS, claim_class(claim));
    Severity severity = checker->impossible;

    if (claim->volume != NULL || checker->surroundings->incomplete ||
        find_storage(catalog, claim) != NULL)
        return;
    /* Where only one file is checked, another may replace the built-in class. */
    if (class != NULL && class->origin == ORIGIN_BUILT_IN)
        severity = MIN(severity, checker->surroundings->dangling);

    g_autofree char *why = why_cannot_bind(catalog, claim);
    /* A claim may wait for a volume that is declared later, so this is only a warning. */
    if (why == NULL && class != NULL && class->served_by != NULL) {
        why = why_cannot_provision(claim, class);
        severity = SEVERITY_WARNING;
        if (why != NULL && class_has_volumes(catalog, class->name))
            return;
    }
    if (why != NULL)
        report(checker, severity, claim, NULL, "%s", why);
}

static void check_growth(const Checker *checker, const Spec *spec, const Spec *volume,
                         uint64_t from, uint64_t to)
{
    g_autofree char *why = why_cannot_grow(volume, from, to);

    if (why != NULL)
        report(checker, SEVERITY_ERROR, spec, NULL, "%s", why);
}

static void check_claim(const Checker *checker, const Spec *before, const Spec *claim)
{
    if (claim->volume != NULL && catalog_binding_of(checker->catalog, claim->name) == NULL)
        check_reference(checker, claim, NULL, KIND_VOLUME, claim->volume);
    if (claim->class_name != NULL && strcmp(claim->class_name, DEFAULT_CLASS) != 0 &&
        catalog_find(checker->catalog, KIND_CLASS, claim->class_name) == NULL &&
        !class_has_volumes(checker->catalog, claim->class_name))
        check_reference(checker, claim, NULL, KIND_CLASS, claim->class_name);
    if (before != NULL)
        check_bound_claim(checker, before, claim);
    check_can_bind(checker, claim);

    /* A provisioned volume follows its claim, and is checked by itself. */
    const Spec *volume = find_storage(checker->catalog, claim);
    if (before != NULL && volume != NULL && !spec_is_provisioned(volume))
        check_growth(checker, claim, volume, MAX(before->size, volume->size), claim->size);
}

/* The claim is unchanged and was accepted before, so whatever is found here is a warning. */
static void check_kept_claim(const Checker *checker, const Spec *claim)
{
    check_can_bind(checker, claim);
    FOR_EACH(const MountSpec, mount, claim->shorthand != NULL ? claim->shorthand->mounts : NULL)
        check_nesting(checker, claim->shorthand, mount);
}

static void check_volume_size(const Checker *checker, const Spec *before, const Spec *volume)
{
    const Spec *claim = catalog_claim_of(checker->catalog, volume->name);
    bool provisioned = spec_is_provisioned(volume);

    if (before != NULL && before->fs == volume->fs &&
        g_strcmp0(before->storage, volume->storage) == 0) {
        check_growth(checker, provisioned && claim != NULL ? claim : volume, volume, before->size,
                     volume->size);
        return;
    }

    /* This is only a warning, since the storage may already hold a filesystem from other tools. */
    bool may_format = !provisioned && volume->served_by != NULL && spec_uses_core_mounter(volume) &&
                      volume->format != FORMAT_NEVER && !spec_is_read_only(volume);
    g_autofree char *why =
        may_format && volume->fs != FS_EXT4 ? why_too_small(volume->fs, volume->size) : NULL;
    if (why != NULL)
        report(checker, SEVERITY_WARNING, volume, NULL, "it cannot be formatted: %s", why);
}

static void check_volume(const Checker *checker, const Spec *before, const Spec *volume)
{
    const GPtrArray *same = spec_has(volume, TRAIT_UNIQUE)
                                ? catalog_lookup(checker->catalog, INDEX_STORAGE, volume->storage)
                                : NULL;

    if (same != NULL && same->pdata[0] != volume)
        report(checker, SEVERITY_ERROR, volume, NULL,
               "it is the same device as volume \"%s\" (%s); declare it once, and mount it as "
               "often as you like",
               ((const Spec *)same->pdata[0])->name, strchr(volume->storage, ':') + 1);
    check_volume_size(checker, before, volume);
}

/* The mounts that this change left alone must still suit a volume that it changed. */
static void check_users(const Checker *checker, const Spec *spec, GHashTable *edited)
{
    FOR_EACH(const Spec, user, catalog_lookup(checker->catalog, INDEX_USERS, spec->name)) {
        if (user->kind == KIND_WORKLOAD && g_hash_table_add(edited, (gpointer)user))
            check_workload(checker, user);
    }
}

static bool refers_to(const Spec *user, const Spec *gone)
{
    if (user->kind == KIND_CLAIM)
        return user->origin != ORIGIN_ORPHANED && gone->kind != KIND_CLAIM;
    FOR_EACH(const MountSpec, mount, user->mounts) {
        if (g_strcmp0(gone->kind == KIND_VOLUME ? mount->volume : mount->claim, gone->name) == 0)
            return true;
    }
    return false;
}

static void check_removal(const Checker *checker, const Spec *gone, GHashTable *edited)
{
    Index index = gone->kind == KIND_CLASS ? INDEX_CLASS : INDEX_USERS;
    g_autoptr(GPtrArray) users = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const Spec *first = NULL;

    if (checker->surroundings->incomplete)
        return;
    FOR_EACH(const Spec, user, catalog_lookup(checker->catalog, index, gone->name)) {
        if (refers_to(user, gone) && !g_hash_table_contains(edited, user) &&
            g_hash_table_add(seen, (gpointer)user)) {
            g_ptr_array_add(users, describe(user, NULL));
            first = first != NULL ? first : user;
        }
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
                 kind_names[gone->kind], gone->name, list);
}

static void check_edit(const Checker *checker, const Edit *edit, GHashTable *edited)
{
    const Spec *spec = edit_subject(edit);
    Kind sibling = spec->kind == KIND_VOLUME ? KIND_CLAIM : KIND_VOLUME;

    if (spec->kind == KIND_BINDING && edit->after != NULL && spec->reclaim == RECLAIM_DELETE) {
        const Spec *to_delete = catalog_find(checker->catalog, KIND_VOLUME, spec->name);

        if (to_delete != NULL && spec_is_provisioned(to_delete))
            check_removal(checker, to_delete, edited);
    }
    if (spec->kind == KIND_WORKLOAD && edit->after != NULL)
        check_workload(checker, spec);
    if (spec->kind != KIND_CLASS && spec->kind != KIND_VOLUME && spec->kind != KIND_CLAIM)
        return;
    if (edit->after == NULL || spec->origin == ORIGIN_ORPHANED) {
        if (find_declared(checker->catalog, spec->kind, spec->name) == NULL)
            check_removal(checker, spec, edited);
        return;
    }
    if (spec->kind == KIND_CLASS)
        return;
    if (catalog_find(checker->catalog, sibling, spec->name) != NULL)
        report(checker, SEVERITY_ERROR, spec, NULL,
               "a %s has that name, and volumes and claims share one set of names; rename one",
               kind_names[sibling]);
    if (spec->kind == KIND_CLAIM)
        check_claim(checker, edit->before, spec);
    else
        check_volume(checker, edit->before, spec);
    check_users(checker, spec, edited);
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
    const Checker strict = {change->catalog, surroundings, problems, SEVERITY_ERROR};
    const Checker lenient = {change->catalog, surroundings, problems, SEVERITY_WARNING};
    g_autoptr(GHashTable) edited = g_hash_table_new(NULL, NULL);

    FOR_EACH(const Edit, edit, change->edits) {
        if (edit->after != NULL && edit->after->kind == KIND_WORKLOAD)
            g_hash_table_add(edited, edit->after);
    }
    FOR_EACH(const Edit, edit, change->edits)
        check_edit(is_users_edit(edit) ? &strict : &lenient, edit, edited);
    FOR_EACH(const Spec, claim, change->kept)
        check_kept_claim(&lenient, claim);
    sharing_validate(change, surroundings, problems);
}
