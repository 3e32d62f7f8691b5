/* SPDX-License-Identifier: MIT */
#include "model/document.h"

Document *document_new(const char *file, json_t *root)
{
    Document *document = g_new(Document, 1);

    *document = (Document){
        .file = g_intern_string(file), .root = root, .lines = g_hash_table_new(NULL, NULL)};
    return document;
}

void document_free(Document *document)
{
    if (document == NULL)
        return;
    json_decref(document->root);
    g_hash_table_unref(document->lines);
    g_free(document);
}

/* Lines are indexed by a key's address, not a value's: all of Jansson's `true`s are one value. */
static const char *stored_key(const json_t *group, const char *key)
{
    return key == NULL ? NULL : json_object_iter_key(json_object_iter_at((json_t *)group, key));
}

void document_note_member(Document *document, json_t *group, const char *key, unsigned line)
{
    g_hash_table_insert(document->lines, (gpointer)stored_key(group, key), GUINT_TO_POINTER(line));
}

void document_note_item(Document *document, const json_t *item, unsigned line)
{
    g_hash_table_insert(document->lines, (gpointer)item, GUINT_TO_POINTER(line));
}

Place document_locate(const Document *document, const json_t *group, const char *key)
{
    if (document == NULL)
        return (Place){0};

    const char *stored = stored_key(group, key);
    gconstpointer line = stored != NULL ? g_hash_table_lookup(document->lines, stored) : NULL;

    if (line == NULL)
        line = g_hash_table_lookup(document->lines, group);
    return (Place){document->file, GPOINTER_TO_UINT(line)};
}
