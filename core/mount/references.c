/* SPDX-License-Identifier: MIT */
/* The part of a scan that lists the files that processes, loop devices and swap refer to. */
#include "mount/scan.h"

#include "base/each.h"

#include <string.h>
#include <sys/sysmacros.h>

static uint64_t fdinfo_number(const char *fdinfo, const char *label)
{
    const char *line = strstr(fdinfo, label);

    return line != NULL ? g_ascii_strtoull(line + strlen(label), NULL, 10) : 0;
}

/*
 * Some filesystems refuse a stat: one that has shut down, or another user's FUSE mount. The kernel
 * knows the mount and the inode number without asking them. Returns an errno.
 */
static int identify_without_stat(const char *link, Reference *reference)
{
    g_auto(Fd) fd = open(link, O_PATH | O_CLOEXEC);

    if (fd < 0)
        return errno;

    g_autofree char *file = g_strdup_printf("/proc/self/fdinfo/%d", fd);
    g_autofree char *fdinfo = NULL;
    int code = proc_read_file(file, &fdinfo);
    if (code != 0)
        return code;
    reference->mount = fdinfo_number(fdinfo, "\nmnt_id:");
    reference->inode = fdinfo_number(fdinfo, "\nino:");
    return 0;
}

/* A path that is too long for the kernel to print is left out. Returns an errno. */
static int read_path(Scan *scan, const char *link, Reference *reference)
{
    g_autofree char *path = NULL;
    int code = proc_read_link(link, &path);

    if (code == 0)
        reference->path = scan_print(scan, "%s", path);
    return code == ENAMETOOLONG ? 0 : code;
}

static bool is_namespace_file(const struct statx *file)
{
    struct statx own;

    /* Namespaces are empty files, on an anonymous device that they all share. */
    if (file->stx_dev_major != 0 || file->stx_size != 0 || !S_ISREG(file->stx_mode))
        return false;
    return path_stat("/proc/self/ns/mnt", &own) != 0 || own.stx_dev_minor == file->stx_dev_minor;
}

static void add_link(Scan *scan, const Thread *thread, const char *name)
{
    g_autofree char *link = g_build_filename(thread->folder, name, NULL);
    Reference reference = {.holder = thread->process};
    struct statx file;
    int code = path_stat(link, &file);

    if (code == 0) {
        if (is_namespace_file(&file))
            scan_namespace_descriptor(scan, thread, link);
        reference.device = mount_id_of(&file).device;
        reference.inode = file.stx_ino;
        reference.mount = file.stx_mnt_id;
        if (S_ISBLK(file.stx_mode))
            reference.block_device = makedev(file.stx_rdev_major, file.stx_rdev_minor);
        if (file.stx_nlink == 0 || (file.stx_nlink > 1 && !S_ISDIR(file.stx_mode)))
            code = read_path(scan, link, &reference);
    } else if (!proc_is_gone(code)) {
        code = identify_without_stat(link, &reference);
        /* In a user namespace, a mapping's link can be read but not followed. */
        if (code == 0 || (code == EPERM && g_str_has_prefix(name, "map_files/")))
            code = read_path(scan, link, &reference);
    }
    if (code == 0)
        scan_add_reference(scan, &reference);
    else if (!proc_is_gone(code) && code != ESTALE) /* a stale file is gone from its server */
        scan_fail_link(scan, thread, code, link);
}

void scan_folders(Scan *scan, const Thread *thread)
{
    add_link(scan, thread, "cwd");
    add_link(scan, thread, "root");
}

void scan_descriptors(Scan *scan, const Thread *thread)
{
    g_autofree char *folder = g_build_filename(thread->folder, "fd", NULL);
    g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(g_free);
    int code = proc_list(folder, numbers);

    if (code != 0)
        scan_fail_thread(scan, thread, code, folder);
    FOR_EACH(const char, number, numbers) {
        g_autofree char *name = g_strconcat("fd/", number, NULL);

        add_link(scan, thread, name);
    }
}

/* Of a line "START-END MODE OFFSET DEVICE INODE PATH", the last three. NULL if it maps no file. */
static const char *mapped_file(const char *line)
{
    for (int field = 0; field < 3 && line != NULL; field++)
        line = strchr(line + 1, ' ');
    return line != NULL && !g_str_has_prefix(line, " 00:00 0 ") ? line : NULL;
}

void scan_mappings(Scan *scan, const Thread *thread)
{
    g_autofree char *file = g_build_filename(thread->folder, "maps", NULL);
    g_autofree char *maps = NULL;
    int code = proc_read_file(file, &maps);
    const char *previous = NULL;
    char *rest = NULL;

    if (code != 0) {
        scan_fail_thread(scan, thread, code, file);
        return;
    }
    if (maps[0] != '\0')
        add_link(scan, thread, "exe");
    for (char *line = strtok_r(maps, "\n", &rest); line != NULL;
         line = strtok_r(NULL, "\n", &rest)) {
        const char *mapped = mapped_file(line);

        /* A library takes several lines in a row. */
        if (mapped == NULL || g_strcmp0(mapped, previous) == 0)
            continue;
        previous = mapped;

        char *dash = NULL;
        guint64 start = g_ascii_strtoull(line, &dash, 16);
        g_autofree char *name =
            g_strdup_printf("map_files/%" G_GINT64_MODIFIER "x-%" G_GINT64_MODIFIER "x", start,
                            g_ascii_strtoull(dash + 1, NULL, 16));
        add_link(scan, thread, name);
    }
}

void scan_loop_devices(Scan *scan)
{
    g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func(g_free);
    int code = proc_list("/sys/block", devices);

    if (code != 0 && code != ENOENT)
        scan_fail(scan, code, "/sys/block");
    FOR_EACH(const char, name, devices) {
        if (!g_str_has_prefix(name, "loop"))
            continue;

        g_autofree char *file = g_build_filename("/sys/block", name, "loop/backing_file", NULL);
        g_autofree char *image = NULL;
        code = proc_read_file(file, &image);
        if (code == 0)
            scan_add_reference(
                scan, &(Reference){
                          .holder = scan_print(scan, "/dev/%s, whose image is %s", name, image),
                          .path = scan_print(scan, "%s", image),
                          .loop = scan_print(scan, "/dev/%s", name),
                      });
        else if (code != ENOENT && code != ENODEV) /* it is not attached, or is being detached */
            scan_fail(scan, code, file);
    }
}

void scan_swap(Scan *scan)
{
    g_autofree char *table = NULL;
    int code = proc_read_file("/proc/swaps", &table);

    if (code != 0) {
        if (code != ENOENT) /* the kernel has no swap */
            scan_fail(scan, code, "/proc/swaps");
        return;
    }

    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_autofree char *escaped = g_strndup(*line, strcspn(*line, " \t"));
        g_autofree char *path = g_strcompress(escaped);

        if (path[0] == '/')
            scan_add_reference(scan, &(Reference){.holder = scan_print(scan, "swap on %s", path),
                                                  .path = scan_print(scan, "%s", path)});
    }
}
