/* SPDX-License-Identifier: MIT */
#include "model/schema.h"

#include "base/load.h"
#include "base/text.h"
#include "model/encryption.h"
#include "model/growth.h"
#include "model/schedule.h"
#include "model/selinux.h"

#include <string.h>

void draft_report(Draft *draft, Problems *problems, Severity severity, const json_t *group,
                  const char *key, const char *format, ...)
{
    const Spec *spec = draft->spec;
    const KindInfo *kind = kind_info(spec->kind);
    Place place = draft->node != NULL
                      ? document_locate(draft->document, group != NULL ? group : draft->node, key)
                      : spec->place;
    g_autofree char *message = FORMAT_ARGUMENTS(format);

    if (spec->name == NULL || kind->unique)
        problems_add(problems, severity, place, "%s: %s", kind->name, message);
    else if (kind->read_group != NULL)
        problems_add(problems, severity, place, "%s: %s", spec->name, message);
    else
        problems_add(problems, severity, place, "%s \"%s\": %s", kind->name, spec->name, message);
    draft->broken = draft->broken || severity != SEVERITY_WARNING;
}

static const Field *find_key(const Field *keys, const char *name, bool journal)
{
    FOR_EACH_FIELD(key, keys) {
        if (key->name[0] == name[0] && (journal || !key->internal) && strcmp(key->name, name) == 0)
            return key;
    }
    return NULL;
}

/* Whether users may write the key anywhere, if only in another kind of object. */
static bool is_core_key(const char *name)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        FOR_EACH_FIELD(key, kind_info(kind)->keys) {
            if ((!key->internal && strcmp(key->name, name) == 0) ||
                (key->members != NULL && find_key(key->members, name, false) != NULL))
                return true;
        }
    }
    return false;
}

static char *hint_for_key(const Field *keys, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH_FIELD(key, keys) {
        if (!key->internal)
            g_ptr_array_add(names, (gpointer)key->name);
    }
    g_ptr_array_add(names, NULL);

    g_autofree char *hint = hint_from(name, (const char *const *)names->pdata);
    if (find_key(keys, "params", false) == NULL || is_core_key(name) || g_str_has_suffix(hint, "?"))
        return g_steal_pointer(&hint);
    return g_strconcat(hint, "; the driver's keys go in params = { }", NULL);
}

void reader_read_keys(const Reader *reader, json_t *group, const Field *keys, Record *record,
                      const char *prefix)
{
    const Spec *spec = reader->draft->spec;
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach(group, name, value) {
        const Field *key = find_key(keys, name, reader->journal);
        g_autoptr(GError) error = NULL;

        if (key == kind_info(spec->kind)->keys && spec->name != NULL)
            continue; /* read_object has taken the name */
        if (key == NULL) {
            g_autofree char *hint = hint_for_key(keys, name);

            READER_REPORT(reader, group, name, "%sunknown key \"%s\"%s", prefix, name, hint);
        } else if (!field_read(key, record, value, &error)) {
            READER_REPORT(reader, group, name, "%s%s %s", prefix, name, error->message);
        }
    }
    if (find_key(keys, "name", true) != NULL && json_object_get(group, "name") == NULL)
        READER_REPORT(reader, group, NULL, "%shas no name; add name = \"...\";", prefix);
}

void reader_require_type(const Reader *reader)
{
    if (json_object_get(reader->draft->node, "type") == NULL)
        READER_REPORT(reader, NULL, NULL, "has no type; add type = \"...\";");
}

static void read_object(const Reader *reader, Kind kind, Owner owner)
{
    Draft *draft = reader->draft;
    const char *name = get_text(draft->node, "name");
    const KindInfo *info = kind_info(kind);
    bool valid =
        name != NULL && (name_is_valid(name) ||
                         (reader->journal && info->is_own_name != NULL && info->is_own_name(name)));
    Spec *spec = spec_new(kind, valid ? name : NULL);

    draft->spec = spec;
    spec->owner = owner;
    spec->place = document_locate(draft->document, draft->node, NULL);
    reader_read_keys(reader, draft->node, info->keys, (Record *)spec, "");
    if (info->read != NULL)
        info->read(reader);
    if (spec->snapshots != NULL)
        schedule_read(reader);
    if (spec->grow != NULL)
        growth_read(reader);
    if (spec->encryption != NULL)
        encryption_read(reader);
    if (spec->selinux_context != NULL)
        selinux_context_read(reader);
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

json_t *spec_to_json(const Spec *spec)
{
    g_autoptr(GString) text = g_string_new(NULL);

    spec_dump(spec, text);
    return load_json(text->str, text->len, 0, NULL);
}
