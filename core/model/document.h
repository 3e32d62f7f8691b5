/* SPDX-License-Identifier: MIT */
/* A file of objects as a JSON tree that remembers the line of each part. */
#pragma once

#include "model/problems.h"

/* One parsed file, or the objects of one request. */
typedef struct Document {
    const char *file; /* interned */
    json_t *root;
    GHashTable *lines; /* by the address of a member's key, or of a list's item */
    bool continued;    /* it has the rest of a list that another document began */
} Document;

/* Takes over `root`. `file` may be NULL. */
Document *document_new(const char *file, json_t *root);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

/* These record the line of a member or an item. A member on its group's line needs no record. */
void document_note_member(Document *document, json_t *group, const char *key, unsigned line);
void document_note_item(Document *document, const json_t *item, unsigned line);

/* Where `key` stands in `group`; without the key, where the group does. `document` may be NULL. */
Place document_locate(const Document *document, const json_t *group, const char *key);
