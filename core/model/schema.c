/* SPDX-License-Identifier: MIT */
#include "model/schema.h"

#include "base/dump.h"
#include "base/each.h"
#include "base/text.h"
#include "model/field.h"

#include <string.h>

enum {
    NODE = 1U << KIND_NODE,
    SERVICE = 1U << KIND_SERVICE,
    DRIVER = 1U << KIND_DRIVER,
    CLASS = 1U << KIND_CLASS,
    VOLUME = 1U << KIND_VOLUME,
    CLAIM = 1U << KIND_CLAIM,
    BINDING = 1U << KIND_BINDING,
    WORKLOAD = 1U << KIND_WORKLOAD,
    MOUNT = 1U << KIND_COUNT,
    STORAGE = CLASS | VOLUME | CLAIM,
    ALL = MOUNT - 1,
};

typedef struct Key {
    const char *name;
    Field field;
    unsigned kinds;
    bool internal; /* only the journal has it */
} Key;

/* clang-format off */
#define KEY(name, member, type, kinds) {name, {type, offsetof(Spec, member), NULL}, kinds, false}
#define CHOICE(name, member, names, kinds) \
    {name, {FIELD_CHOICE, offsetof(Spec, member), names}, kinds, false}
#define INTERNAL(name, member, type, names, kinds) \
    {name, {type, offsetof(Spec, member), names}, kinds, true}
#define MOUNT_KEY(member, type) {#member, {type, offsetof(MountSpec, member), NULL}, MOUNT, false}
/* clang-format on */

static const Key keys[] = {
    KEY("name", name, FIELD_NAME, ALL),
    KEY("type", type, FIELD_NAME, CLASS | VOLUME),
    KEY("params", params, FIELD_GROUP, CLASS | VOLUME),
    KEY("driver", driver, FIELD_NAME, CLASS | VOLUME),
    KEY("size", size, FIELD_SIZE, STORAGE),
    KEY("class", class_name, FIELD_NAME, VOLUME | CLAIM),
    KEY("volume", volume, FIELD_NAME, CLAIM),
    CHOICE("access", access, access_names, VOLUME | CLAIM),
    CHOICE("mode", mode, mode_names, VOLUME | CLAIM),
    CHOICE("fs", fs, filesystem_names, CLASS | VOLUME),
    CHOICE("format", format, format_policy_names, VOLUME),
    KEY("mount_options", mount_options, FIELD_OPTIONS, CLASS | VOLUME),
    KEY("read_only", read_only, FIELD_FLAG, VOLUME),
    CHOICE("reclaim", reclaim, reclaim_names, CLASS | VOLUME | BINDING),
    KEY("gid", gid, FIELD_ID, CLASS | VOLUME),
    KEY("protect", protect, FIELD_FLAG, VOLUME | CLAIM),
    KEY("at", at, FIELD_PATH, VOLUME | CLAIM),
    KEY("root_uid", root_uid, FIELD_ID, STORAGE),
    KEY("root_gid", root_gid, FIELD_ID, STORAGE),
    KEY("root_mode", root_mode, FIELD_MODE, STORAGE),
    KEY("mounts", mounts, FIELD_MOUNTS, WORKLOAD),
    KEY("node", node, FIELD_NAME, WORKLOAD),
    KEY("fs_group", fs_group, FIELD_ID, WORKLOAD),
    CHOICE("fs_group_policy", fs_group_policy, group_policy_names, WORKLOAD),
    KEY("groups", groups, FIELD_IDS, WORKLOAD),
    KEY("isolate", isolate, FIELD_FLAG, DRIVER),
    KEY("timeout", timeout_ms, FIELD_DURATION, DRIVER),
    KEY("settings", params, FIELD_GROUP, DRIVER | SERVICE),
    KEY("claim", claim, FIELD_NAME, BINDING),
    INTERNAL("owner", owner, FIELD_CHOICE, owner_names, ALL),
    INTERNAL("origin", origin, FIELD_CHOICE, origin_names, ALL),
    INTERNAL("served_by", served_by, FIELD_NAME, NULL, CLASS | VOLUME),
    INTERNAL("storage", storage, FIELD_TEXT, NULL, VOLUME | BINDING),
    INTERNAL("sources", sources, FIELD_TEXTS, NULL, CLASS | VOLUME),
    INTERNAL("changeable", changeable, FIELD_TEXTS, NULL, CLASS),
    INTERNAL("traits", traits, FIELD_ID, NULL, CLASS | VOLUME),
    INTERNAL("allowed_access", allowed_access, FIELD_ID, NULL, CLASS),
    INTERNAL("holds", holds, FIELD_ID, NULL, WORKLOAD),
    MOUNT_KEY(name, FIELD_NAME),
    MOUNT_KEY(volume, FIELD_NAME),
    MOUNT_KEY(claim, FIELD_NAME),
    MOUNT_KEY(at, FIELD_PATH),
    MOUNT_KEY(read_only, FIELD_FLAG),
    MOUNT_KEY(sub_path, FIELD_RELATIVE_PATH),
    {NULL, {FIELD_FLAG, 0, NULL}, 0, false},
};

static const Key *next_key(const Key *key, unsigned kinds)
{
    while (key->name != NULL && (key->kinds & kinds) == 0)
        key++;
    return key->name != NULL ? key : NULL;
}

#define FOR_EACH_KEY(key, kinds)                                                                   \
    for (const Key *(key) = next_key(keys, kinds); (key) != NULL;                                  \
         (key) = next_key((key) + 1, kinds))

typedef struct Reader {
    Draft *draft;
    Problems *problems;
    bool journal;
} Reader;

void draft_report(Draft *draft, Problems *problems, Severity severity, const json_t *group,
                  const char *key, const char *format, ...)
{
    const Spec *spec = draft->spec;
    Place place = document_locate(draft->document, group != NULL ? group : draft->node, key);
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (spec->kind == KIND_SERVICE)
        problems_add(problems, severity, place, "%s: %s", spec->name, message);
    else if (spec->name != NULL && spec->kind != KIND_NODE)
        problems_add(problems, severity, place, "%s \"%s\": %s", kind_names[spec->kind], spec->name,
                     message);
    else
        problems_add(problems, severity, place, "%s: %s", kind_names[spec->kind], message);
    draft->broken = draft->broken || severity != SEVERITY_WARNING;
}

#define REPORT(reader, group, key, ...)                                                            \
    draft_report((reader)->draft, (reader)->problems, SEVERITY_ERROR, group, key, __VA_ARGS__)

static const Key *find_key(const char *name, unsigned kinds, bool journal)
{
    FOR_EACH_KEY(key, kinds)
    {
        if (key->name[0] == name[0] && (journal || !key->internal) && strcmp(key->name, name) == 0)
            return key;
    }
    return NULL;
}

static char *hint_for_key(const char *name, unsigned kinds)
{
    const char *names[G_N_ELEMENTS(keys)] = {NULL};
    size_t count = 0;

    FOR_EACH_KEY(key, kinds)
    {
        if (!key->internal)
            names[count++] = key->name;
    }
    if ((kinds & (CLASS | VOLUME)) == 0 || find_key(name, ALL | MOUNT, false) != NULL)
        return hint_from(name, names);

    g_autofree char *hint = hint_from(name, names);
    if (g_str_has_suffix(hint, "?"))
        return g_steal_pointer(&hint);
    return g_strconcat(hint, "; the driver's keys go in params = { }", NULL);
}

/* `record` is the Spec or MountSpec that the keys of `kinds` describe. */
static void read_keys(const Reader *reader, json_t *group, unsigned kinds, Record *record,
                      const char *prefix)
{
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach(group, name, value) {
        const Key *key = find_key(name, kinds, reader->journal);
        g_autoptr(GError) error = NULL;

        if (key == keys && reader->draft->spec->name != NULL)
            continue; /* read_object has taken the name */
        if (key == NULL) {
            g_autofree char *hint = hint_for_key(name, kinds);

            REPORT(reader, group, name, "%sunknown key \"%s\"%s", prefix, name, hint);
        } else if (!field_read(&key->field, record, value, &error)) {
            REPORT(reader, group, name, "%s%s %s", prefix, name, error->message);
        }
    }
    if (json_object_get(group, "name") == NULL)
        REPORT(reader, group, NULL, "%shas no name; add name = \"...\";", prefix);
}

static void read_mount(const Reader *reader, json_t *group, GHashTable *names)
{
    Spec *spec = reader->draft->spec;
    MountSpec *mount = spec_add_mount(spec);
    const char *name = get_text(group, "name");
    g_autofree char *prefix =
        name != NULL ? g_strconcat("mount \"", name, "\": ", NULL) : g_strdup("a mount ");
    bool names_volume = json_object_get(group, "volume") != NULL;
    bool names_claim = json_object_get(group, "claim") != NULL;

    mount->line = document_locate(reader->draft->document, group, NULL).line;
    read_keys(reader, group, MOUNT, (Record *)mount, prefix);
    if (names_volume && names_claim)
        REPORT(reader, group, NULL, "%shas both volume and claim; keep one", prefix);
    if (!names_volume && !names_claim)
        REPORT(reader, group, NULL, "%sneeds volume = \"...\"; or claim = \"...\";", prefix);
    if (mount->name == NULL || mount_source(mount) == NULL)
        g_ptr_array_remove_index(spec->mounts, spec->mounts->len - 1);
    else if (!g_hash_table_add(names, mount->name))
        REPORT(reader, group, "name", "%sthe workload has two mounts of that name", prefix);
}

static void read_mounts(const Reader *reader, const json_t *list)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_is_object(json_array_get(list, i)))
            read_mount(reader, json_array_get(list, i), names);
        else
            REPORT(reader, NULL, "mounts", "each of mounts must be a group, like { name = ...; }");
    }
}

static void read_object(const Reader *reader, Kind kind, Owner owner)
{
    Draft *draft = reader->draft;
    const char *name = get_text(draft->node, "name");
    /* A holder's name has a colon, so that no user can take it. */
    bool valid = name != NULL &&
                 (name_is_valid(name) || (reader->journal && kind == KIND_WORKLOAD &&
                                          strchr(name, '/') == NULL && strchr(name, ':') != NULL));
    Spec *spec = spec_new(kind, valid ? name : NULL);

    draft->spec = spec;
    spec->owner = owner;
    spec->place = document_locate(draft->document, draft->node, NULL);
    read_keys(reader, draft->node, 1U << kind, (Record *)spec, "");
    if (kind == KIND_WORKLOAD)
        read_mounts(reader, json_object_get(draft->node, "mounts"));
    if ((kind == KIND_VOLUME || kind == KIND_CLASS) && json_object_get(draft->node, "type") == NULL)
        REPORT(reader, NULL, NULL, "has no type; add type = \"...\";");
    if (spec->name == NULL)
        g_clear_pointer(&draft->spec, spec_unref);
    else
        spec_derive_shorthand(spec, document_locate(draft->document, draft->node, "at").line);
}

void schema_read(Draft *draft, Kind kind, Owner owner, Problems *problems)
{
    read_object(&(Reader){draft, problems, false}, kind, owner);
}

Spec *spec_from_json(Kind kind, json_t *node, GError **error)
{
    g_autoptr(Problems) problems = problems_new();
    Draft draft = {.node = node};

    read_object(&(Reader){&draft, problems, true}, kind, OWNER_CONFIG);
    if (problems->all->len == 0)
        return draft.spec;
    spec_unref(draft.spec);
    error_set(error, REASON_INVALID, "%s", ((const Problem *)problems->all->pdata[0])->message);
    return NULL;
}

/* Leaves out what equals `blank`. */
static json_t *write_keys(unsigned kinds, const Record *record, const Record *blank)
{
    json_t *group = json_object();

    FOR_EACH_KEY(key, kinds)
    {
        if (!field_equal(&key->field, record, blank))
            put_json(group, key->name, field_write(&key->field, record));
    }
    return group;
}

json_t *spec_to_json(const Spec *spec)
{
    const Spec blank = spec_defaults(spec->kind);
    json_t *group = write_keys(1U << spec->kind, (const Record *)spec, (const Record *)&blank);

    if (spec->mounts != NULL) {
        json_t *mounts = json_array();

        FOR_EACH(const Record, mount, spec->mounts)
            push_json(mounts, write_keys(MOUNT, mount, (const Record *)&(MountSpec){0}));
        put_json(group, "mounts", mounts);
    }
    return group;
}

static void dump_keys(unsigned kinds, const Record *record, const Record *blank, GString *out)
{
    FOR_EACH_KEY(key, kinds)
    {
        if (!field_equal(&key->field, record, blank)) {
            dump_key(out, key->name);
            field_dump(&key->field, record, out);
        }
    }
}

void spec_dump(const Spec *spec, GString *out)
{
    const Spec blank = spec_defaults(spec->kind);

    g_string_append_c(out, '{');
    dump_keys(1U << spec->kind, (const Record *)spec, (const Record *)&blank, out);
    if (spec->mounts != NULL) {
        dump_key(out, "mounts");
        g_string_append_c(out, '[');
        for (guint i = 0; i < spec->mounts->len; i++) {
            g_string_append(out, i == 0 ? "{" : ",{");
            dump_keys(MOUNT, spec->mounts->pdata[i], (const Record *)&(MountSpec){0}, out);
            g_string_append_c(out, '}');
        }
        g_string_append_c(out, ']');
    }
    g_string_append_c(out, '}');
}

Spec *spec_copy(const Spec *spec)
{
    g_autoptr(json_t) node = spec_to_json(spec);
    Spec *copy = spec_from_json(spec->kind, node, NULL);

    g_assert(copy != NULL);
    copy->place = spec->place;
    return copy;
}

static bool mounts_equal(const GPtrArray *left, const GPtrArray *right)
{
    if (left == NULL || right == NULL || left->len != right->len)
        return left == right;
    for (guint i = 0; i < left->len; i++) {
        FOR_EACH_KEY(key, MOUNT)
        {
            if (!field_equal(&key->field, left->pdata[i], right->pdata[i]))
                return false;
        }
    }
    return true;
}

static bool key_equal(const Key *key, const Spec *left, const Spec *right)
{
    if (key->field.type == FIELD_MOUNTS)
        return mounts_equal(left->mounts, right->mounts);
    return field_equal(&key->field, (const Record *)left, (const Record *)right);
}

bool spec_equal(const Spec *left, const Spec *right)
{
    FOR_EACH_KEY(key, 1U << left->kind)
    {
        if (!key_equal(key, left, right))
            return false;
    }
    return left->kind == right->kind;
}

json_t *spec_differences(const Spec *left, const Spec *right)
{
    json_t *names = json_array();

    FOR_EACH_KEY(key, 1U << left->kind)
    {
        if (!key->internal && !key_equal(key, left, right))
            push_json(names, json_string(key->name));
    }
    return names;
}
