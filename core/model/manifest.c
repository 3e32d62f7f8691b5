/* SPDX-License-Identifier: MIT */
#include "model/manifest.h"

#include "base/each.h"
#include "base/text.h"

#include <string.h>

static void draft_free(gpointer data)
{
    Draft *draft = data;

    spec_unref(draft->spec);
    g_free(draft);
}

Manifest *manifest_new(Owner owner)
{
    Manifest *manifest = g_new0(Manifest, 1);

    manifest->owner = owner;
    manifest->documents = g_ptr_array_new_with_free_func((GDestroyNotify)document_free);
    manifest->drafts = g_ptr_array_new_with_free_func(draft_free);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        manifest->names[kind] = g_hash_table_new(g_str_hash, g_str_equal);
    return manifest;
}

void manifest_free(Manifest *manifest)
{
    if (manifest == NULL)
        return;
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        g_hash_table_unref(manifest->names[kind]);
    g_ptr_array_unref(manifest->drafts);
    g_ptr_array_unref(manifest->documents);
    g_free(manifest);
}

static const char *key_of(const Spec *spec)
{
    return kind_info(spec->kind)->unique ? kind_name(spec->kind) : spec->name;
}

bool manifest_has(const Manifest *manifest, const Spec *spec)
{
    const Draft *draft = g_hash_table_lookup(manifest->names[spec->kind], key_of(spec));

    return draft != NULL && strcmp(draft->spec->name, spec->name) == 0;
}

/* Takes over the draft. */
static void add_draft(Manifest *manifest, Draft *draft, Problems *problems)
{
    GHashTable *names = manifest->names[draft->spec->kind];
    char *key = (char *)key_of(draft->spec);
    const Draft *first = g_hash_table_lookup(names, key);

    if (first != NULL) {
        draft_report(draft, problems, SEVERITY_ERROR, NULL, NULL,
                     "duplicate: it is already declared at %s:%u; remove or rename one",
                     first->spec->place.file != NULL ? first->spec->place.file : "line",
                     first->spec->place.line);
        draft_free(draft);
        return;
    }
    g_hash_table_insert(names, key, draft);
    g_ptr_array_add(manifest->drafts, draft);
}

static void add_object(Manifest *manifest, const Document *document, Kind kind, const char *section,
                       json_t *node, Problems *problems)
{
    g_autofree Draft *draft = g_new0(Draft, 1);

    draft->document = document;
    draft->node = node;
    if (kind_info(kind)->read_group != NULL)
        kind_info(kind)->read_group(draft, section, problems);
    else
        schema_read(draft, kind, manifest->owner, problems);
    if (draft->spec != NULL)
        add_draft(manifest, g_steal_pointer(&draft), problems);
}

static bool has_room(Manifest *manifest, size_t more, Place place, Problems *problems)
{
    if (manifest->drafts->len + more <= OBJECT_LIMIT)
        return true;
    if (!manifest->overfull)
        problems_add(problems, SEVERITY_ERROR, place, "there are more than %d objects",
                     OBJECT_LIMIT);
    manifest->incomplete = manifest->overfull = true;
    return false;
}

static void add_list(Manifest *manifest, const Document *document, Kind kind, const char *name,
                     const json_t *list, Problems *problems)
{
    Place place = document_locate(document, document->root, name);
    bool well_formed = json_is_array(list);

    if (!has_room(manifest, json_array_size(list), place, problems))
        return;
    FOR_EACH_JSON(item, list) {
        if (json_is_object(item))
            add_object(manifest, document, kind, name, item, problems);
        else
            well_formed = false;
    }
    if (!well_formed) {
        problems_add(problems, SEVERITY_ERROR, place,
                     "%s must be a list of groups: %s = ( { name = \"...\"; }, ... );", name, name);
        manifest->incomplete = true;
    }
}

/* The kind that the section declares. If there is none, KIND_COUNT, and `*hint` is set. */
static Kind find_section(const char *name, char **hint)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();

    for (const Kind *kind = kinds_by_rank(); kind < kinds_by_rank() + KIND_COUNT; kind++) {
        for (const char *const *section = kind_info(*kind)->sections;
             section != NULL && *section != NULL; section++) {
            if (strcmp(*section, name) == 0)
                return *kind;
            g_ptr_array_add(all, (gpointer)*section);
        }
    }
    g_ptr_array_add(all, NULL);
    *hint = hint_from(name, (const char *const *)all->pdata);
    return KIND_COUNT;
}

static void add_section(Manifest *manifest, const Document *document, const char *name,
                        json_t *value, Problems *problems)
{
    Place place = document_locate(document, document->root, name);
    g_autofree char *hint = NULL;
    Kind kind = find_section(name, &hint);
    g_autoptr(Problems) repeated = document->continued ? problems_new() : NULL;
    Problems *of_section = repeated != NULL ? repeated : problems; /* each is reported once */

    if (kind == KIND_COUNT) {
        problems_add(of_section, SEVERITY_ERROR, place, "unknown key \"%s\"%s", name, hint);
        manifest->incomplete = true;
    } else if (!kind_info(kind)->applicable && manifest->owner != OWNER_CONFIG) {
        problems_add(of_section, SEVERITY_ERROR, place,
                     "%s belongs in the configuration; only classes, volumes, claims and "
                     "workloads can be applied",
                     name);
    } else if (kind_info(kind)->read_group == NULL) {
        add_list(manifest, document, kind, name, value, problems);
    } else if (json_is_object(value)) {
        add_object(manifest, document, kind, name, value, problems);
    } else {
        problems_add(of_section, SEVERITY_ERROR, place, "%s must be a group: %s = { %s };", name,
                     name, kind_info(kind)->sample);
    }
}

void manifest_add(Manifest *manifest, Document *document, Problems *problems)
{
    const char *name = NULL;
    json_t *value = NULL;

    g_ptr_array_add(manifest->documents, document);
    json_object_foreach(document->root, name, value)
        add_section(manifest, document, name, value, problems);
}

void manifest_join(Manifest *manifest, Manifest *part, Problems *problems)
{
    const Draft *first = part->drafts->len > 0 ? part->drafts->pdata[0] : NULL;

    manifest->incomplete = manifest->incomplete || part->incomplete;
    if (first == NULL || !has_room(manifest, part->drafts->len, first->spec->place, problems))
        return;
    g_ptr_array_set_free_func(part->drafts, NULL);
    g_ptr_array_set_free_func(part->documents, NULL);
    FOR_EACH(Document, document, part->documents)
        g_ptr_array_add(manifest->documents, document);
    FOR_EACH(Draft, draft, part->drafts)
        add_draft(manifest, draft, problems);
}

void manifest_drop_documents(Manifest *manifest)
{
    FOR_EACH(Draft, draft, manifest->drafts) {
        draft->document = NULL;
        draft->node = NULL;
    }
    g_ptr_array_set_size(manifest->documents, 0);
}
