/* SPDX-License-Identifier: MIT */
#include "model/manifest.h"

#include "base/text.h"
#include "model/service.h"

static const char *const sections[] = {
    "node",    SERVICE_CLUSTER, SERVICE_DOCKER, SERVICE_METRICS, "drivers",
    "classes", "volumes",       "claims",       "workloads",     NULL};
static const Kind section_kinds[] = {KIND_NODE,    KIND_SERVICE, KIND_SERVICE,
                                     KIND_SERVICE, KIND_DRIVER,  KIND_CLASS,
                                     KIND_VOLUME,  KIND_CLAIM,   KIND_WORKLOAD};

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

static void add_object(Manifest *manifest, const Document *document, size_t section, json_t *node,
                       Problems *problems)
{
    g_autofree Draft *draft = g_new0(Draft, 1);
    Kind kind = section_kinds[section];

    draft->document = document;
    draft->node = node;
    if (kind == KIND_SERVICE)
        service_read(draft, sections[section], problems);
    else
        schema_read(draft, kind, manifest->owner, problems);
    if (draft->spec == NULL)
        return;

    char *key = kind == KIND_NODE ? (char *)kind_names[KIND_NODE] : draft->spec->name;
    const Draft *first = g_hash_table_lookup(manifest->names[kind], key);
    if (first != NULL) {
        draft_report(draft, problems, SEVERITY_ERROR, node, NULL,
                     "duplicate: it is already declared at %s:%u; remove or rename one",
                     first->spec->place.file != NULL ? first->spec->place.file : "line",
                     first->spec->place.line);
        spec_unref(draft->spec);
        return;
    }
    g_hash_table_insert(manifest->names[kind], key, draft);
    g_ptr_array_add(manifest->drafts, g_steal_pointer(&draft));
}

static void add_list(Manifest *manifest, const Document *document, size_t section,
                     const json_t *list, Problems *problems)
{
    const char *name = sections[section];
    Place place = document_locate(document, document->root, name);
    bool well_formed = json_is_array(list);

    if (manifest->drafts->len + json_array_size(list) > OBJECT_LIMIT) {
        problems_add(problems, SEVERITY_ERROR, place, "there are more than %d objects",
                     OBJECT_LIMIT);
        manifest->incomplete = true;
        return;
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_is_object(json_array_get(list, i)))
            add_object(manifest, document, section, json_array_get(list, i), problems);
        else
            well_formed = false;
    }
    if (!well_formed) {
        problems_add(problems, SEVERITY_ERROR, place,
                     "%s must be a list of groups: %s = ( { name = \"...\"; }, ... );", name, name);
        manifest->incomplete = true;
    }
}

static void add_section(Manifest *manifest, const Document *document, const char *name,
                        json_t *value, Problems *problems)
{
    Place place = document_locate(document, document->root, name);
    int section = name_index(sections, name);

    if (section < 0) {
        g_autofree char *hint = hint_from(name, sections);

        problems_add(problems, SEVERITY_ERROR, place, "unknown key \"%s\"%s", name, hint);
        manifest->incomplete = true;
        return;
    }

    Kind kind = section_kinds[section];
    if (kind < KIND_CLASS && manifest->owner != OWNER_CONFIG)
        problems_add(problems, SEVERITY_ERROR, place,
                     "%s belongs in the configuration; only classes, volumes, claims and "
                     "workloads can be applied",
                     name);
    else if (kind >= KIND_DRIVER)
        add_list(manifest, document, (size_t)section, value, problems);
    else if (!json_is_object(value))
        problems_add(problems, SEVERITY_ERROR, place, "%s must be a group: %s = { %s };", name,
                     name, kind == KIND_NODE ? "name = \"...\";" : "...");
    else if (kind == KIND_SERVICE || json_object_size(value) > 0)
        add_object(manifest, document, (size_t)section, value, problems);
}

void manifest_add(Manifest *manifest, Document *document, Problems *problems)
{
    const char *name = NULL;
    json_t *value = NULL;

    g_ptr_array_add(manifest->documents, document);
    json_object_foreach(document->root, name, value)
        add_section(manifest, document, name, value, problems);
}
