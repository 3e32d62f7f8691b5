/* SPDX-License-Identifier: MIT */
/* A workload: a named set of mounts. An `at` on a volume or claim makes one too. */
#include "base/each.h"
#include "base/text.h"
#include "model/clone.h"
#include "model/idmap.h"
#include "model/nesting.h"
#include "model/options.h"
#include "model/validate.h"

#include <string.h>

static const Field mount_keys[] = {
    FIELD(MountSpec, "name", name, FIELD_NAME),
    FIELD(MountSpec, "volume", volume, FIELD_NAME),
    FIELD(MountSpec, "claim", claim, FIELD_NAME),
    FIELD(MountSpec, "snapshot", snapshot, FIELD_SNAPSHOT),
    FIELD(MountSpec, "at", at, FIELD_PATH),
    FIELD(MountSpec, "read_only", read_only, FIELD_FLAG),
    FIELD(MountSpec, "sub_path", sub_path, FIELD_RELATIVE_PATH),
    FIELD(MountSpec, "mount_options", mount_options, FIELD_OPTIONS),
    FIELD(MountSpec, "idmap", idmap, FIELD_TEXT),
    {0},
};

static const Field keys[] = {
    NAME_KEY,
    KEY("mounts", as.workload.mounts, FIELD_LIST, .members = mount_keys,
        .item_size = sizeof(MountSpec)),
    KEY("node", as.workload.node, FIELD_NAME),
    KEY("fs_group", as.workload.fs_group, FIELD_ID),
    CHOICE_KEY("fs_group_policy", as.workload.fs_group_policy, group_policy_names),
    KEY("groups", as.workload.groups, FIELD_IDS),
    ORIGIN_KEYS,
    INTERNAL_KEY("holds", as.workload.holds, FIELD_ID),
    {0},
};

static const char *const system_folders[] = {"/proc", "/sys",  "/dev", "/etc",   "/usr",
                                             "/bin",  "/sbin", "/lib", "/lib64", NULL};
static const char *const kernel_folders[] = {"/proc", "/sys", NULL};

static void set_defaults(Spec *workload)
{
    workload->as.workload.fs_group = ID_UNSET;
}

static void mount_free(gpointer mount)
{
    fields_clear(mount_keys, mount);
    g_free(mount);
}

MountSpec *spec_add_mount(Spec *workload)
{
    MountSpec *mount = g_new0(MountSpec, 1);

    if (as_workload(workload)->mounts == NULL)
        workload->as.workload.mounts = g_ptr_array_new_full(1, mount_free);
    g_ptr_array_add(as_workload(workload)->mounts, mount);
    return mount;
}

const char *mount_source(const MountSpec *mount)
{
    if (mount->snapshot != NULL)
        return mount->snapshot;
    return mount->volume != NULL ? mount->volume : mount->claim;
}

Kind mount_source_kind(const MountSpec *mount)
{
    if (mount->snapshot != NULL)
        return KIND_SNAPSHOT;
    return mount->volume != NULL ? KIND_VOLUME : KIND_CLAIM;
}

/* A holder's name has a colon, so that no user can take it. */
static bool is_holder_name(const char *name)
{
    return strchr(name, '/') == NULL && strchr(name, ':') != NULL;
}

void spec_derive_shorthand(Spec *spec, unsigned line)
{
    g_clear_pointer(&spec->shorthand, spec_unref);
    if (spec->at == NULL || spec->origin == ORIGIN_ORPHANED)
        return;

    g_autofree char *name = g_strconcat(kind_name(spec->kind), ":", spec->name, NULL);
    Spec *workload = spec_new(KIND_WORKLOAD, name);
    MountSpec *mount = spec_add_mount(workload);

    workload->owner = spec->owner;
    workload->origin = ORIGIN_SHORTHAND;
    workload->place = spec->place;
    mount->name = g_strdup("data");
    mount->at = g_strdup(spec->at);
    mount->line = line;
    if (spec->kind == KIND_VOLUME)
        mount->volume = g_strdup(spec->name);
    else
        mount->claim = g_strdup(spec->name);
    spec->shorthand = workload;
}

static void read_mount_options(const Reader *reader, json_t *group, MountSpec *mount,
                               const char *prefix)
{
    for (char **option = mount->mount_options; option != NULL && *option != NULL; option++) {
        if (name_index(bind_option_names, *option) < 0)
            READER_REPORT(reader, group, "mount_options",
                          "%s\"%s\" is an option of the whole filesystem; put it in the "
                          "mount_options of the volume or class",
                          prefix, *option);
        mount->read_only = mount->read_only || strcmp(*option, "ro") == 0;
    }
}

static void check_idmap(const Reader *reader, const json_t *group, const char *idmap,
                        const char *prefix)
{
    g_autoptr(GError) error = NULL;
    IdRange range;

    if (idmap != NULL && !idmap_parse(idmap, &range, &error))
        READER_REPORT(reader, group, "idmap", "%sidmap %s", prefix, error->message);
}

/* `names` has those of the earlier mounts, and is NULL if there is only this one. */
static void read_mount(const Reader *reader, json_t *group, GHashTable *names)
{
    Spec *spec = reader->draft->spec;
    MountSpec *mount = spec_add_mount(spec);
    const char *name = get_text(group, "name");
    g_autofree char *prefix =
        name != NULL ? g_strconcat("mount \"", name, "\": ", NULL) : g_strdup("a mount ");
    bool names_volume = json_object_get(group, "volume") != NULL;
    bool names_claim = json_object_get(group, "claim") != NULL;
    bool names_snapshot = json_object_get(group, "snapshot") != NULL;

    mount->line = document_locate(reader->draft->document, group, NULL).line;
    reader_read_keys(reader, group, mount_keys, (Record *)mount, prefix);
    read_mount_options(reader, group, mount, prefix);
    check_idmap(reader, group, mount->idmap, prefix);
    if (names_volume && names_claim)
        READER_REPORT(reader, group, NULL, "%shas both volume and claim; keep one", prefix);
    else if (names_snapshot && (names_volume || names_claim))
        READER_REPORT(reader, group, NULL, "%shas both snapshot and %s; keep one", prefix,
                      names_volume ? "volume" : "claim");
    if (names_snapshot && json_is_false(json_object_get(group, "read_only")))
        READER_REPORT(reader, group, "read_only",
                      "%sa snapshot is read-only; to write to a copy, declare a claim with from",
                      prefix);
    mount->read_only = mount->read_only || names_snapshot;
    if (!names_volume && !names_claim && !names_snapshot)
        READER_REPORT(reader, group, NULL, "%sneeds volume = \"...\"; or claim = \"...\";", prefix);
    if (mount->name == NULL || mount_source(mount) == NULL)
        g_ptr_array_remove_index(as_workload(spec)->mounts, as_workload(spec)->mounts->len - 1);
    else if (names != NULL && !g_hash_table_add(names, mount->name))
        READER_REPORT(reader, group, "name", "%sthe workload has two mounts of that name", prefix);
}

static void read_mounts(const Reader *reader)
{
    const json_t *list = json_object_get(reader->draft->node, "mounts");
    g_autoptr(GHashTable) names =
        json_array_size(list) > 1 ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;

    FOR_EACH_JSON(item, list) {
        if (json_is_object(item))
            read_mount(reader, item, names);
        else
            READER_REPORT(reader, NULL, "mounts",
                          "each of mounts must be a group, like { name = ...; }");
    }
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
        check_report(checker, SEVERITY_ERROR, spec, mount,
                     "at = \"%s\" would hide %s%s; choose a folder of its own, such as one in /srv",
                     at, system != NULL ? "" : "Berth's folder ", system != NULL ? system : own);
    else if (within != NULL)
        check_report(checker, SEVERITY_ERROR, spec, mount,
                     "at = \"%s\" is within %s, which is not for mounts; choose a folder elsewhere",
                     at, within);
}

static const char *node_of(const Checker *checker, const Spec *workload)
{
    return as_workload(workload)->node != NULL ? as_workload(workload)->node
                                               : checker->surroundings->node;
}

/* Of two mounts at one path, the later one is reported. */
static void check_target_is_free(const Checker *checker, const Spec *spec, const MountSpec *mount)
{
    FOR_EACH(const Spec, other, catalog_lookup(checker->catalog, INDEX_TARGET, mount->at)) {
        FOR_EACH(const MountSpec, rival, as_workload(other)->mounts) {
            if (rival == mount)
                return;
            if (g_strcmp0(rival->at, mount->at) != 0 ||
                g_strcmp0(node_of(checker, other), node_of(checker, spec)) != 0)
                continue;

            g_autofree char *who = check_subject(other, rival);
            g_autofree char *where =
                other->place.file != NULL
                    ? g_strdup_printf(" (%s:%u)", other->place.file, rival->line)
                    : g_strdup("");
            check_report(checker, SEVERITY_ERROR, spec, mount,
                         "%s is already the path of %s%s; give each mount its own", mount->at, who,
                         where);
            problems_give_reason(checker->problems, REASON_EXISTS);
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

    if (binding != NULL && as_binding(binding)->claim != NULL)
        check_report(checker, SEVERITY_REFUSAL, spec, mount,
                     "volume \"%s\" is bound, and is reached only through claim = \"%s\"",
                     mount->volume, as_binding(binding)->claim);
    else if (binding != NULL && binding->reclaim != RECLAIM_RETAIN)
        check_report(checker, SEVERITY_REFUSAL, spec, mount, "volume \"%s\" is being reclaimed",
                     mount->volume);
    if (source == NULL || source->mode != MODE_BLOCK)
        return;
    if (mount->sub_path != NULL || mount->idmap != NULL)
        check_report(checker, SEVERITY_ERROR, spec, mount,
                     "%s needs a filesystem, but \"%s\" has mode = \"block\"",
                     mount->sub_path != NULL ? "sub_path" : "idmap", mount_source(mount));
}

static void check_snapshot_use(const Checker *checker, const Spec *spec, const MountSpec *mount)
{
    const Spec *snapshot = check_snapshot_reference(checker, spec, mount, mount->snapshot);

    if (snapshot != NULL && mount->sub_path != NULL &&
        as_snapshot(snapshot)->taken_of->mode == MODE_BLOCK)
        check_report(checker, SEVERITY_ERROR, spec, mount,
                     "sub_path needs a filesystem, but \"%s\" has mode = \"block\"",
                     mount->snapshot);
}

/* Only the first few users are compared, which keeps a widely shared volume cheap to check. */
static void check_group(const Checker *checker, const Spec *workload, const MountSpec *mount)
{
    const GPtrArray *users = catalog_lookup(checker->catalog, INDEX_USERS, mount_source(mount));

    for (guint i = 0; users != NULL && i < MIN(users->len, 32); i++) {
        const Spec *other = users->pdata[i];

        if (other->kind == KIND_WORKLOAD && as_workload(other)->fs_group != ID_UNSET &&
            as_workload(other)->fs_group != as_workload(workload)->fs_group) {
            check_report(
                checker, SEVERITY_WARNING, workload, mount,
                "workload \"%s\" has another fs_group on \"%s\", and all its files go to the "
                "group of the last to mount it",
                other->name, mount_source(mount));
            return;
        }
    }
}

void check_nesting(const Checker *checker, const Spec *workload, const MountSpec *mount)
{
    const char *path = nesting_find_cycle(checker->catalog, mount, NULL);

    if (path != NULL)
        check_report(checker, checker->impossible, workload, mount,
                     "at = \"%s\" would hide %s, which this mount itself needs; move one of them",
                     mount->at, path);
}

static void check_workload(const Checker *checker, const Spec *workload)
{
    FOR_EACH(const MountSpec, mount, as_workload(workload)->mounts) {
        if (mount->snapshot != NULL)
            check_snapshot_use(checker, workload, mount);
        else
            check_reference(checker, workload, mount, mount_source_kind(mount),
                            mount_source(mount));
        check_use(checker, workload, mount);
        if (as_workload(workload)->fs_group != ID_UNSET && !mount->read_only)
            check_group(checker, workload, mount);
        if (mount->at == NULL)
            continue;
        check_target_is_safe(checker, workload, mount);
        check_target_is_free(checker, workload, mount);
        check_nesting(checker, workload, mount);
    }
}

void check_users(const Checker *checker, const Spec *spec)
{
    FOR_EACH(const Spec, user, catalog_lookup(checker->catalog, INDEX_USERS, spec->name)) {
        if (user->kind == KIND_WORKLOAD && g_hash_table_add(checker->edited, (gpointer)user))
            check_workload(checker, user);
    }
}

static void check_edit(const Checker *checker, const Edit *edit)
{
    if (edit->after != NULL)
        check_workload(checker, edit->after);
}

const KindInfo workload_kind = {
    .name = "workload",
    .plural = "workloads",
    .rank = 80,
    .applicable = true,
    .deletable = true,
    .shareable = true,
    .sections = (const char *const[]){"workloads", NULL},
    .keys = keys,
    .set_defaults = set_defaults,
    .is_own_name = is_holder_name,
    .read = read_mounts,
    .check = check_edit,
};
