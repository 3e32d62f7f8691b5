/* SPDX-License-Identifier: MIT */
/*
 * Calls one function of core/mount, so that tests can reach it without a daemon. It prints a
 * failure as "REASON: message". LEAF_MS limits the call, and LEAF_FREEZE_MS a freeze.
 *
 *   leaf copy|estimate FROM TO         leaf export|import VOLUME        leaf is-empty FOLDER
 *   leaf uuid FS DEVICE UUID           leaf freeze RUN-DIR SPARED PATH...
 */
#include "base/text.h"
#include "mount/archiver.h"
#include "mount/copy.h"
#include "mount/fd.h"
#include "mount/freeze.h"
#include "mount/identity.h"
#include "mount/tree.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static Watch watch = {.deadline = INT64_MAX};

static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *text = g_getenv(name);

    return text != NULL ? g_ascii_strtoull(text, NULL, 10) : fallback;
}

static int open_any(const char *path, int flags)
{
    int fd = g_file_test(path, G_FILE_TEST_IS_DIR) ? open(path, O_PATH | O_CLOEXEC)
                                                   : open(path, flags | O_CLOEXEC, 0600);

    if (fd < 0)
        g_error("%s: %s", path, g_strerror(errno));
    return fd;
}

static bool run_copy(char **words, GError **error)
{
    const CopyOptions options = {.reflink_only = setting("LEAF_REFLINK", 0) != 0};
    g_auto(Fd) source = open_any(words[0], O_RDONLY);
    g_auto(Fd) target = open_any(words[1], O_RDWR | O_CREAT);

    if (g_file_test(words[0], G_FILE_TEST_IS_DIR))
        return copy_tree(source, target, &options, &watch, error);
    return copy_file(source, target, &options, &watch, error);
}

static bool run_estimate(char **words, GError **error)
{
    g_auto(Fd) source = open_any(words[0], O_RDONLY);
    g_auto(Fd) destination = open_any(words[1], O_RDONLY);
    CopyEstimate found;

    if (!copy_estimate(source, destination, &found, &watch, error))
        return false;
    g_print("%" G_GUINT64_FORMAT " bytes, %" G_GUINT64_FORMAT " entries, %s\n", found.bytes,
            found.entries, found.reflink ? "reflink" : "no reflink");
    return true;
}

static bool run_export(char **words, GError **error)
{
    g_auto(Fd) volume = open_any(words[0], O_RDONLY);

    return archiver_export(volume, STDOUT_FILENO, &watch, error);
}

static bool run_import(char **words, GError **error)
{
    g_auto(Fd) volume = open_any(words[0], O_RDWR);

    return archiver_import(volume, STDIN_FILENO, &watch, error);
}

static bool run_is_empty(char **words, GError **error)
{
    g_auto(Fd) folder = open_any(words[0], O_RDONLY);
    bool empty = false;

    return tree_is_empty(folder, &empty, error) && puts(empty ? "yes" : "no") >= 0;
}

static bool run_uuid(char **words, GError **error)
{
    g_auto(Device) device = DEVICE_CLOSED;
    Filesystem fs = (Filesystem)name_index(filesystem_names, words[0]);

    return device_open(words[1], &device, error) && device_lock(&device, error) &&
           identity_set(fs, &device, words[2], &watch, error);
}

/* Prints "frozen", and thaws once its standard input ends or has a line. */
static bool run_freeze(char **words, GError **error)
{
    const FreezeRequest request = {.run_dir = words[0],
                                   .spared = (const char *const[]){words[1], NULL},
                                   .paths = (const char *const *)words + 2,
                                   .limit = (int64_t)setting("LEAF_FREEZE_MS", 30000) * 1000};
    Freeze *freeze = freeze_begin(&request, &watch, error);

    if (freeze == NULL)
        return false;
    g_print("frozen\n");
    (void)getchar();
    return freeze_end(freeze, error);
}

int main(int argc, char **argv)
{
    static const char *const reasons[] = {"other",    "not-found", "exists",      "in-use",
                                          "no-space", "denied",    "unsupported", "invalid"};
    static const struct {
        const char *name;
        int words;
        bool (*run)(char **words, GError **error);
    } verbs[] = {{"copy", 2, run_copy},         {"estimate", 2, run_estimate},
                 {"export", 1, run_export},     {"import", 1, run_import},
                 {"is-empty", 1, run_is_empty}, {"uuid", 3, run_uuid},
                 {"freeze", 3, run_freeze}};
    g_autoptr(GError) error = NULL;

    if (g_getenv("LEAF_MS") != NULL)
        watch.deadline = g_get_monotonic_time() + (int64_t)setting("LEAF_MS", 0) * 1000;
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (argc < verbs[i].words + 2 || strcmp(argv[1], verbs[i].name) != 0)
            continue;
        if (verbs[i].run(argv + 2, &error))
            return EXIT_SUCCESS;
        g_printerr("%s: %s\n", reasons[error_reason(error)], error != NULL ? error->message : "");
        return EXIT_FAILURE;
    }
    return 2;
}
