/* SPDX-License-Identifier: MIT */
#include "config/reading.h"

#include "base/each.h"
#include "base/parallel.h"
#include "base/timer.h"
#include "config/accounts.h"
#include "config/json.h"
#include "config/parse.h"

enum { PART_STRIDE = 2 };

/* A piece of a file, or a whole one in JSON. */
typedef struct Part {
    const char *file; /* interned; may be NULL */
    const Piece *piece;
    Document *document; /* if it has no piece */
    Manifest *objects;
    Problems *problems;
} Part;

struct Reading {
    ParallelLoop loop;
    Manifest *manifest;
    Problems *problems;
    AccountAnswers *accounts;
    GPtrArray *scanned; /* an array of pieces for each file */
    GPtrArray *parts;
};

static void part_free(gpointer data)
{
    Part *part = data;

    document_free(part->document);
    manifest_free(part->objects);
    problems_free(part->problems);
    g_free(part);
}

Reading *reading_new(Manifest *manifest, Problems *problems)
{
    Reading *reading = g_new(Reading, 1);

    *reading = (Reading){
        .manifest = manifest,
        .problems = problems,
        .accounts = account_answers_new(),
        .scanned = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .parts = g_ptr_array_new_with_free_func(part_free),
    };
    return reading;
}

void reading_free(Reading *reading)
{
    g_ptr_array_unref(reading->parts);
    g_ptr_array_unref(reading->scanned);
    account_answers_free(reading->accounts);
    g_free(reading);
}

static void add_part(Reading *reading, Part given)
{
    Part *part = g_new(Part, 1);

    *part = given;
    g_ptr_array_add(reading->parts, part);
}

void reading_add_document(Reading *reading, Document *document)
{
    if (document != NULL)
        add_part(reading, (Part){.document = document});
    else
        reading->manifest->incomplete = true;
}

void reading_add_text(Reading *reading, const char *file, const char *text, size_t length)
{
    file = g_intern_string(file);
    text = text != NULL ? text : "";
    if (config_is_json(text, length)) {
        reading_add_document(reading, config_parse_json(file, text, length, reading->problems));
        return;
    }

    GPtrArray *pieces = config_scan(file, text, length, reading->problems);
    if (pieces != NULL)
        g_ptr_array_add(reading->scanned, pieces);
    else
        reading->manifest->incomplete = true;
    FOR_EACH(const Piece, piece, pieces)
        add_part(reading, (Part){.file = file, .piece = piece});
}

void reading_note_unreadable(Reading *reading, const char *path, const char *why)
{
    problems_add(reading->problems, SEVERITY_ERROR, (Place){g_intern_string(path), 0}, "%s", why);
    reading->manifest->incomplete = true;
}

static bool has_drivers(const Part *part)
{
    const char *key = kind_info(KIND_DRIVER)->plural;

    return part->piece != NULL ? piece_has_key(part->piece, key)
                               : json_object_get(part->document->root, key) != NULL;
}

/* Parses the part, unless that is done. */
static void read_part(ParallelLoop *loop, guint index)
{
    const Reading *reading = CONTAINER_OF(loop, Reading, loop);
    ManifestHook *hook = reading->manifest->hook;
    Part *part = reading->parts->pdata[index];

    if (part->objects != NULL)
        return;
    part->objects = manifest_new(reading->manifest->owner);
    part->problems = problems_new();
    if (part->piece != NULL)
        part->document = config_parse_piece(part->file, part->piece, part->problems);
    part->objects->incomplete = part->document == NULL;
    if (part->document == NULL)
        return;
    accounts_resolve(part->document, reading->accounts, part->problems);
    manifest_add(part->objects, g_steal_pointer(&part->document), part->problems);
    if (hook != NULL)
        hook->part_read(hook, part->objects, part->problems);
}

/* A JSON file has volumes beside its drivers, so it waits for the others that have drivers. */
static void read_drivers(Reading *reading, bool of_pieces)
{
    for (guint i = 0; i < reading->parts->len; i++) {
        const Part *part = reading->parts->pdata[i];

        if ((part->piece != NULL) == of_pieces && has_drivers(part))
            read_part(&reading->loop, i);
    }
}

/* The entries of `drivers` are read first, as they say which drivers must never be loaded. */
void reading_finish(Reading *reading)
{
    reading->loop = (ParallelLoop){read_part, reading->parts->len, PART_STRIDE};
    read_drivers(reading, true);
    read_drivers(reading, false);
    parallel_run(&reading->loop);
    FOR_EACH(Part, part, reading->parts) {
        problems_add_all(reading->problems, part->problems);
        manifest_join(reading->manifest, part->objects, reading->problems);
    }
}
