/* SPDX-License-Identifier: MIT */
#include "config/files.h"

#include "base/each.h"
#include "base/fd.h"
#include "config/accounts.h"
#include "config/json.h"
#include "config/parse.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* `fd` is negative, with errno set, if the file could not be opened. */
static bool read_all(int fd, bool pipes, GByteArray *bytes, GError **error)
{
    struct stat found;
    guint8 block[64 * 1024];

    if (fd < 0 || fstat(fd, &found) < 0)
        return error_set_errno(error, errno, "cannot read it");
    if (S_ISDIR(found.st_mode))
        return error_set(error, REASON_INVALID, "it is a folder, not a file");
    if (!pipes && !S_ISREG(found.st_mode) && !S_ISCHR(found.st_mode))
        return error_set(error, REASON_INVALID, "it is not a regular file");
    for (;;) {
        ssize_t length = read(fd, block, sizeof block);

        if (length == 0)
            return true;
        if (length < 0 && errno != EINTR)
            return error_set_errno(error, errno, "cannot read it");
        if (length > 0)
            g_byte_array_append(bytes, block, (guint)length);
        if (bytes->len > FILE_LIMIT)
            return error_set(error, REASON_INVALID, "it is larger than the limit of %d MiB",
                             FILE_LIMIT >> 20);
    }
}

GBytes *config_read_file(const char *path, bool pipes, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_sized_new(1);
    g_auto(Fd) fd = pipes && strcmp(path, "-") == 0
                        ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (pipes ? 0 : O_NONBLOCK));

    return read_all(fd, pipes, bytes, error) ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes))
                                             : NULL;
}

/* A file that has been read and scanned, but is not in the manifest yet. */
typedef struct Source {
    const char *file;   /* interned; may be NULL */
    GPtrArray *pieces;  /* NULL if it is JSON, or not well formed */
    Document *document; /* of a JSON file, until it is added */
} Source;

/* One reading of one or more files. */
typedef struct Reading {
    Manifest *manifest;
    Problems *problems;
    GPtrArray *sources;
    GHashTable *accounts;
} Reading;

static void source_free(gpointer data)
{
    Source *source = data;

    g_clear_pointer(&source->pieces, g_ptr_array_unref);
    document_free(source->document);
    g_free(source);
}

static Reading reading_new(Manifest *manifest, Problems *problems)
{
    return (Reading){manifest, problems, g_ptr_array_new_with_free_func(source_free),
                     accounts_new_answers()};
}

static void reading_clear(Reading *reading)
{
    g_ptr_array_unref(reading->sources);
    g_hash_table_unref(reading->accounts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

/* Takes over `document`, which is NULL if it was not well formed. */
static void add_document(const Reading *reading, Document *document)
{
    if (document == NULL) {
        reading->manifest->incomplete = true;
        return;
    }
    accounts_resolve(document, reading->accounts, reading->problems);
    manifest_add(reading->manifest, document, reading->problems);
}

/* Adds the parts of the source that have `drivers`, or else the others. */
static void add_source(const Reading *reading, Source *source, bool drivers)
{
    const char *key = kind_info(KIND_DRIVER)->plural;
    ManifestHook *hook = drivers ? NULL : reading->manifest->hook;

    if (source->document != NULL &&
        (json_object_get(source->document->root, key) != NULL) == drivers)
        add_document(reading, g_steal_pointer(&source->document));
    FOR_EACH(const Piece, piece, source->pieces) {
        if (piece_has_key(piece, key) != drivers)
            continue;
        add_document(reading, config_parse_piece(source->file, piece, reading->problems));
        if (hook != NULL)
            hook->after_piece(hook);
    }
}

/* The entries of `drivers` come first, as they say which drivers must never be loaded. */
static void add_sources(const Reading *reading)
{
    FOR_EACH(Source, source, reading->sources)
        add_source(reading, source, true);
    FOR_EACH(Source, source, reading->sources)
        add_source(reading, source, false);
}

static void scan_text(const Reading *reading, const char *file, const char *text, size_t length)
{
    Source *source = g_new0(Source, 1);

    source->file = g_intern_string(file);
    text = text != NULL ? text : "";
    if (config_is_json(text, length))
        source->document = config_parse_json(file, text, length, reading->problems);
    else
        source->pieces = config_scan(source->file, text, length, reading->problems);
    if (source->document == NULL && source->pieces == NULL)
        reading->manifest->incomplete = true;
    g_ptr_array_add(reading->sources, source);
}

void config_add_document(Manifest *manifest, Document *document, Problems *problems)
{
    g_auto(Reading) reading = reading_new(manifest, problems);

    add_document(&reading, document);
}

void config_add_text(Manifest *manifest, const char *file, const char *text, size_t length,
                     Problems *problems)
{
    g_auto(Reading) reading = reading_new(manifest, problems);

    scan_text(&reading, file, text, length);
    add_sources(&reading);
}

static void report_unreadable(const Reading *reading, const char *path, const char *why)
{
    problems_add(reading->problems, SEVERITY_ERROR, (Place){g_intern_string(path), 0}, "%s", why);
    reading->manifest->incomplete = true;
}

static void scan_file(const Reading *reading, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = config_read_file(path, false, &error);

    if (error == NULL)
        scan_text(reading, path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    else
        report_unreadable(reading, path, error->message);
}

void config_add_file(Manifest *manifest, const char *path, Problems *problems)
{
    g_auto(Reading) reading = reading_new(manifest, problems);

    scan_file(&reading, path);
    add_sources(&reading);
}

/* A dangling link counts as present, so that it is reported and not taken for an empty file. */
static bool is_absent(const char *path)
{
    struct stat found;

    return lstat(path, &found) < 0 && errno == ENOENT;
}

/* Editors' and package managers' leftovers start with a dot or end in something else. */
static int is_fragment(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && g_str_has_suffix(entry->d_name, ".conf");
}

bool config_add_tree(Manifest *manifest, const char *main_file, bool required, Problems *problems)
{
    g_autofree char *parent = g_path_get_dirname(main_file);
    g_autofree char *folder = g_build_filename(parent, "conf.d", NULL);
    g_autofree struct dirent **entries = NULL;
    g_auto(Reading) reading = reading_new(manifest, problems);
    bool present = !is_absent(main_file);

    if (present || required)
        scan_file(&reading, main_file);
    /* Berth never sets a locale, so alphasort compares bytes. */
    int count = is_absent(folder) ? 0 : scandir(folder, &entries, is_fragment, alphasort);
    if (count < 0) {
        g_autofree char *why = g_strconcat("cannot list it: ", g_strerror(errno), NULL);
        report_unreadable(&reading, folder, why);
    }
    for (int i = 0; i < count; i++) {
        g_autofree char *path = g_build_filename(folder, entries[i]->d_name, NULL);
        scan_file(&reading, path);
        free(entries[i]);
    }
    add_sources(&reading);
    return present;
}
