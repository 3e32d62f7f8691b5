/* SPDX-License-Identifier: MIT */
/*
 * The part of a scan that finds the layers of overlays.
 *
 * The kernel shows a layer only as the path that was typed. That may be relative, or lead through a
 * mount that has since gone, as a claim's own does before the claim is deleted. So besides
 * following the paths, the scan notes the first files that each overlay shows. They keep their
 * names and creation times, by which a walk of a folder recognises them.
 */
#include "mount/scan.h"

#include <string.h>

enum { MAX_SAMPLES = 256 };

typedef struct Overlay {
    Scan *scan;
    const MountEntry *mount;
    const char *holder;
    GArray *layer_times; /* the creation times of the layers that were found by path */
    bool has_lost_layer; /* some layer could not be found by path */
    GQueue folders;      /* paths beneath the overlay's root that are yet to be listed */
    unsigned samples;
} Overlay;

/* Fails the scan, unless the path is dangling or closed to root, and so is no folder of Berth's. */
static void note_error(const Overlay *overlay, int code)
{
    static const int dead_ends[] = {ENOENT, ENOTDIR, ELOOP,    EXDEV,
                                    EACCES, ESTALE,  ENOTCONN, ENAMETOOLONG};

    for (size_t i = 0; i < G_N_ELEMENTS(dead_ends); i++) {
        if (code == dead_ends[i])
            return;
    }
    scan_fail(overlay->scan, code, scan_print(overlay->scan, "the layers of %s", overlay->holder));
}

/* Returns whether the path leads to a folder. */
static bool add_layer(const Overlay *overlay, int root, const char *path)
{
    uint64_t resolve = RESOLVE_NO_MAGICLINKS | (root != AT_FDCWD ? RESOLVE_IN_ROOT : 0);
    g_auto(Fd) fd = fd_open(root, path, O_PATH | O_DIRECTORY, resolve);
    struct statx layer = {0};
    int code = fd < 0 ? errno : fd_stat(fd, "", &layer);

    if (code != 0) {
        note_error(overlay, code);
        return false;
    }

    int64_t created = file_creation_time(&layer);
    g_array_append_val(overlay->layer_times, created);
    scan_add_reference(overlay->scan, &(Reference){.holder = overlay->holder,
                                                   .device = mount_id_of(&layer).device,
                                                   .inode = layer.stx_ino});
    return true;
}

/* Takes the text up to the next of `separators` that no backslash escapes. */
static char *next_word(const char **text, const char *separators)
{
    GString *word = g_string_new(NULL);

    for (; **text != '\0' && strchr(separators, **text) == NULL; (*text)++) {
        if (**text == '\\' && (*text)[1] != '\0')
            (*text)++;
        g_string_append_c(word, **text);
    }
    return g_string_free(word, false);
}

/* The options are such as "lowerdir=/a:/b,upperdir=/c,workdir=/d". No other has a path. */
static void add_layers(Overlay *overlay, int root)
{
    for (const char *rest = overlay->mount->overlay_options; *rest != '\0';) {
        g_autofree char *key = next_word(&rest, "=,");

        while (*rest == '=' || *rest == ':') {
            rest++;

            g_autofree char *path = next_word(&rest, strcmp(key, "lowerdir") == 0 ? ":," : ",");
            bool found = path[0] == '/' && root >= 0 && add_layer(overlay, root, path);
            /* A container's overlay was mounted from outside, with the paths that we see. */
            if (path[0] == '/' && overlay->mount->where[0] != '\0' &&
                add_layer(overlay, AT_FDCWD, path))
                found = true;
            if (!found && (strcmp(key, "upperdir") == 0 || g_str_has_prefix(key, "lowerdir")))
                overlay->has_lost_layer = true;
        }
        if (*rest == ',')
            rest++;
    }
}

static void add_sample(Overlay *overlay, const char *name, const struct statx *file)
{
    Scan *scan = overlay->scan;
    OverlayFile *sample = g_new(OverlayFile, 1);

    *sample = (OverlayFile){
        .holder = overlay->holder,
        .overlay = overlay->mount->device,
        .created = file_creation_time(file),
        .name = name != NULL ? scan_print(scan, "%s", name) : NULL,
    };
    sample->next = g_hash_table_lookup(scan->by_creation, &sample->created);
    g_ptr_array_add(scan->overlay_files, sample);
    g_hash_table_insert(scan->by_creation, &sample->created, sample);
    overlay->samples++;
}

/* Returns an errno. */
static int sample_folder(Overlay *overlay, int top, const char *path)
{
    g_auto(Fd) fd = fd_open(top, path, O_DIRECTORY, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    g_autoptr(DIR) listing = fd >= 0 ? fdopendir(fd) : NULL;

    if (listing == NULL)
        return errno;
    fd = -1;
    while (overlay->samples < MAX_SAMPLES) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (entry == NULL)
            return errno;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;

        struct statx file;
        int code = fd_stat(dirfd(listing), entry->d_name, &file);
        if (code != 0) {
            note_error(overlay, code);
        } else if (!is_mount_root(&file)) {
            add_sample(overlay, entry->d_name, &file);
            if (S_ISDIR(file.stx_mode))
                g_queue_push_tail(&overlay->folders, g_build_filename(path, entry->d_name, NULL));
        }
    }
    return 0;
}

static bool is_known_layer(const Overlay *overlay, const struct statx *folder)
{
    for (guint i = 0; i < overlay->layer_times->len; i++) {
        if (g_array_index(overlay->layer_times, int64_t, i) == file_creation_time(folder))
            return true;
    }
    return false;
}

/* Returns false if the overlay cannot be reached from `root`, as when another mount covers it. */
static bool add_samples(Overlay *overlay, int root)
{
    g_auto(Fd) top = fd_open(root, overlay->mount->target, O_PATH, RESOLVE_IN_ROOT);
    struct statx found = {0};
    int code = top < 0 ? errno : fd_stat(top, "", &found);

    if (code != 0)
        note_error(overlay, code);
    if (code != 0 || found.stx_mnt_id != overlay->mount->number)
        return false;
    /* The root has the topmost layer's times. It has no name to match, so it is only a fallback. */
    if (overlay->has_lost_layer || !is_known_layer(overlay, &found))
        add_sample(overlay, NULL, &found);
    g_queue_push_tail(&overlay->folders, g_strdup("."));
    while (overlay->samples < MAX_SAMPLES && overlay->folders.length > 0) {
        g_autofree char *path = g_queue_pop_head(&overlay->folders);

        code = sample_folder(overlay, top, path);
        if (code != 0)
            note_error(overlay, code);
    }
    g_queue_clear_full(&overlay->folders, g_free);
    return true;
}

void scan_overlay(Scan *scan, const MountEntry *mount, int root)
{
    const char *key =
        scan_print(scan, "overlay %" G_GUINT64_FORMAT " %s", mount->device, mount->root);

    if (g_hash_table_contains(scan->visited, key))
        return;

    g_autoptr(GArray) layer_times = g_array_new(false, false, sizeof(int64_t));
    Overlay overlay = {
        .scan = scan,
        .mount = mount,
        .holder = scan_print(scan, "the overlay at %s%s", mount->target, mount->where),
        .layer_times = layer_times,
    };
    add_layers(&overlay, root);
    if (root >= 0 && add_samples(&overlay, root))
        g_hash_table_add(scan->visited, (gpointer)key);
}
