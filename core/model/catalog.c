/* SPDX-License-Identifier: MIT */
#include "model/catalog.h"

#include "base/each.h"
#include "base/text.h"

#include <string.h>

struct Catalog {
    GHashTable *objects[KIND_COUNT];
    GHashTable *indexes[INDEX_COUNT]; /* to a GPtrArray of Spec */
};

typedef void (*IndexAction)(GHashTable *index, const char *key, const Spec *spec);

Catalog *catalog_new(void)
{
    Catalog *catalog = g_new(Catalog, 1);

    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        catalog->objects[kind] =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)spec_unref);
    for (Index index = 0; index < INDEX_COUNT; index++)
        catalog->indexes[index] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                        (GDestroyNotify)g_ptr_array_unref);
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    if (catalog == NULL)
        return;
    for (Index index = 0; index < INDEX_COUNT; index++)
        g_hash_table_unref(catalog->indexes[index]);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        g_hash_table_unref(catalog->objects[kind]);
    g_free(catalog);
}

static void index_add(GHashTable *index, const char *key, const Spec *spec)
{
    GPtrArray *specs = g_hash_table_lookup(index, key);

    if (specs == NULL) {
        specs = g_ptr_array_new();
        g_hash_table_insert(index, g_strdup(key), specs);
    }
    g_ptr_array_add(specs, (gpointer)spec);
}

static void index_drop(GHashTable *index, const char *key, const Spec *spec)
{
    GPtrArray *specs = g_hash_table_lookup(index, key);

    /* The order is kept, since of two rivals only the later one is checked against the other. */
    if (g_ptr_array_remove(specs, (gpointer)spec) && specs->len == 0)
        g_hash_table_remove(index, key);
}

static void visit_indexes(Catalog *catalog, const Spec *spec, IndexAction act)
{
    const char *keys[INDEX_COUNT] = {
        [INDEX_USERS] = as_claim(spec)->volume,
        [INDEX_CLASS] = spec->kind == KIND_CLAIM ? claim_class(spec) : spec->class_name,
        [INDEX_TARGET] = spec->origin == ORIGIN_ORPHANED ? spec->at : NULL,
        [INDEX_STORAGE] = spec_has(spec, TRAIT_UNIQUE) ? spec->storage : NULL,
        [INDEX_CLAIM] = as_binding(spec)->claim,
        [INDEX_FROM] = spec->kind == KIND_CLAIM ? as_claim(spec)->from : as_volume(spec)->from,
        [INDEX_SNAPSHOTS] = as_snapshot(spec)->volume,
        [INDEX_SOURCE] = as_snapshot(spec)->source,
        [INDEX_ALIAS] = as_volume(spec)->alias,
        [INDEX_GROWTH] = spec->grow != NULL ? "" : NULL,
        [INDEX_NODE] = spec_is_shared(spec) ? as_workload(spec)->node : NULL,
    };

    for (Index index = 0; index < INDEX_COUNT; index++) {
        if (keys[index] != NULL)
            act(catalog->indexes[index], keys[index], spec);
    }
    FOR_EACH(const MountSpec, mount, as_workload(spec)->mounts) {
        act(catalog->indexes[INDEX_USERS], mount_source(mount), spec);
        if (mount->at != NULL)
            act(catalog->indexes[INDEX_TARGET], mount->at, spec);
        if (mount->at != NULL && spec->origin == ORIGIN_HOLDER)
            act(catalog->indexes[INDEX_HOLDERS], "", spec);
    }
}

static void drop(Catalog *catalog, const Spec *spec)
{
    visit_indexes(catalog, spec, index_drop);
    g_hash_table_remove(catalog->objects[spec->kind], spec->name);
}

static void add(Catalog *catalog, const Spec *spec)
{
    g_hash_table_insert(catalog->objects[spec->kind], spec->name, spec_ref(spec));
    visit_indexes(catalog, spec, index_add);
}

void catalog_remove(Catalog *catalog, Kind kind, const char *name)
{
    const Spec *spec = catalog_find(catalog, kind, name);

    if (spec == NULL)
        return;
    if (spec->shorthand != NULL)
        drop(catalog, spec->shorthand);
    drop(catalog, spec);
}

void catalog_put(Catalog *catalog, const Spec *spec)
{
    g_autoptr(Spec) held = spec_ref(spec);

    catalog_remove(catalog, held->kind, held->name);
    add(catalog, held);
    if (held->shorthand != NULL)
        add(catalog, held->shorthand);
}

const Spec *catalog_find(const Catalog *catalog, Kind kind, const char *name)
{
    return name == NULL ? NULL : g_hash_table_lookup(catalog->objects[kind], name);
}

GHashTable *catalog_all(const Catalog *catalog, Kind kind)
{
    return catalog->objects[kind];
}

GPtrArray *catalog_sorted(const Catalog *catalog, Kind kind)
{
    GPtrArray *specs = g_ptr_array_sized_new(g_hash_table_size(catalog->objects[kind]));

    FOR_EACH_VALUE(Spec, spec, catalog->objects[kind])
        g_ptr_array_add(specs, spec);
    g_ptr_array_sort(specs, spec_order);
    return specs;
}

const GPtrArray *catalog_lookup(const Catalog *catalog, Index index, const char *key)
{
    return key == NULL ? NULL : g_hash_table_lookup(catalog->indexes[index], key);
}

GHashTable *catalog_index(const Catalog *catalog, Index index)
{
    return catalog->indexes[index];
}

char *catalog_hint(const Catalog *catalog, Kind kind, const char *typed)
{
    Guess guess = {.typed = typed};

    FOR_EACH_VALUE(const Spec, spec, catalog->objects[kind]) {
        if (spec->origin != ORIGIN_ORPHANED && !as_snapshot(spec)->temporary &&
            !as_volume(spec)->temporary)
            guess_consider(&guess, spec->name);
        if (spec->origin == ORIGIN_SHORTHAND && strcmp(strchr(spec->name, ':') + 1, typed) == 0)
            return guess_hint(&(Guess){.best = spec->name});
    }
    return guess_hint(&guess);
}

const Spec *catalog_binding_of(const Catalog *catalog, const char *claim)
{
    const GPtrArray *bindings = catalog_lookup(catalog, INDEX_CLAIM, claim);

    return bindings == NULL ? NULL : bindings->pdata[0];
}

const Spec *catalog_claim_of(const Catalog *catalog, const char *volume)
{
    const Spec *binding = catalog_find(catalog, KIND_BINDING, volume);

    return binding == NULL ? NULL : catalog_find(catalog, KIND_CLAIM, as_binding(binding)->claim);
}

const Spec *catalog_volume_of(const Catalog *catalog, const char *claim)
{
    const Spec *binding = catalog_binding_of(catalog, claim);

    return binding == NULL ? NULL : catalog_find(catalog, KIND_VOLUME, binding->name);
}

const Spec *catalog_volume_for(const Catalog *catalog, const MountSpec *mount)
{
    return mount->claim != NULL ? catalog_volume_of(catalog, mount->claim)
                                : catalog_find(catalog, KIND_VOLUME, mount->volume);
}
