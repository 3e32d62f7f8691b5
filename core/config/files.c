/* SPDX-License-Identifier: MIT */
#include "config/files.h"

#include "base/fd.h"
#include "config/reading.h"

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

void config_add_document(Manifest *manifest, Document *document, Problems *problems)
{
    g_autoptr(Reading) reading = reading_new(manifest, problems);

    reading_add_document(reading, document);
    reading_finish(reading);
}

void config_add_text(Manifest *manifest, const char *file, const char *text, size_t length,
                     Problems *problems)
{
    g_autoptr(Reading) reading = reading_new(manifest, problems);

    reading_add_text(reading, file, text, length);
    reading_finish(reading);
}

static void scan_file(Reading *reading, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = config_read_file(path, false, &error);

    if (error == NULL)
        reading_add_text(reading, path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    else
        reading_note_unreadable(reading, path, error->message);
}

void config_add_file(Manifest *manifest, const char *path, Problems *problems)
{
    g_autoptr(Reading) reading = reading_new(manifest, problems);

    scan_file(reading, path);
    reading_finish(reading);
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
    g_autoptr(Reading) reading = reading_new(manifest, problems);
    bool present = !is_absent(main_file);

    if (present || required)
        scan_file(reading, main_file);
    /* Berth never sets a locale, so alphasort compares bytes. */
    int count = is_absent(folder) ? 0 : scandir(folder, &entries, is_fragment, alphasort);
    if (count < 0) {
        g_autofree char *why = g_strconcat("cannot list it: ", g_strerror(errno), NULL);
        reading_note_unreadable(reading, folder, why);
    }
    for (int i = 0; i < count; i++) {
        g_autofree char *path = g_build_filename(folder, entries[i]->d_name, NULL);
        scan_file(reading, path);
        free(entries[i]);
    }
    reading_finish(reading);
    return present;
}
