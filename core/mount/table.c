/* SPDX-License-Identifier: MIT */
/* Parses mountinfo with libmount, and caches this namespace's table. */
#include "mount/table.h"

#include "base/each.h"
#include "base/text.h"
#include "mount/proc.h"
#include "mount/smb.h"

#include <errno.h>
#include <fcntl.h>
#include <libmount/libmount.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#define OWN_TABLE "/proc/self/mountinfo"

/* The cached table expires, since the kernel gives no notice when a renamed folder changes it. */
enum { MAX_AGE_MS = 1000 };

/* libmount takes a kilobyte for each line, so it is given about this much text at a time. */
enum { PORTION = 16384 };

static const char *const reflink_types[] = {"xfs", "btrfs", "bcachefs", "ocfs2", "zfs", NULL};

static const char *const local_types[] = {"ext4",    "ext3",     "ext2",     "xfs",   "btrfs",
                                          "zfs",     "f2fs",     "bcachefs", "tmpfs", "rootfs",
                                          "overlay", "squashfs", "erofs",    NULL};

static bool is_remote(struct libmnt_fs *fs)
{
    const char *type = mnt_fs_get_fstype(fs);

    return type == NULL || mnt_fs_is_netfs(fs) || g_str_has_prefix(type, "fuse") ||
           strcmp(type, "ceph") == 0 || strcmp(type, "autofs") == 0;
}

static MountEntry *entry_new(struct libmnt_fs *fs)
{
    const char *root = mnt_fs_get_root(fs);
    const char *target = mnt_fs_get_target(fs);
    const char *source = mnt_fs_get_source(fs) != NULL ? mnt_fs_get_source(fs) : "";
    const char *layers =
        g_strcmp0(mnt_fs_get_fstype(fs), "overlay") == 0 ? mnt_fs_get_fs_options(fs) : NULL;
    MountEntry *entry = g_malloc0(sizeof *entry + strlen(root) + strlen(target) + strlen(source) +
                                  3 + (layers != NULL ? strlen(layers) + 1 : 0));
    char *after_root = g_stpcpy(entry->texts, root) + 1;
    char *after_target = g_stpcpy(after_root, target) + 1;
    char *after_source = g_stpcpy(after_target, source) + 1;

    entry->overlay_options =
        layers != NULL ? memcpy(after_source, layers, strlen(layers) + 1) : NULL;
    entry->number = (uint64_t)mnt_fs_get_id(fs);
    entry->parent = (uint64_t)mnt_fs_get_parent_id(fs);
    entry->device = mnt_fs_get_devno(fs);
    entry->root = entry->texts;
    entry->target = after_root;
    entry->source = after_target;
    entry->read_only = g_str_has_prefix(mnt_fs_get_vfs_options(fs), "ro");
    entry->remote = is_remote(fs);
    entry->local = name_index(local_types, mnt_fs_get_fstype(fs)) >= 0;
    entry->smb = mnt_fs_match_fstype(fs, "cifs,smb3") != 0;
    entry->reflinks = name_index(reflink_types, mnt_fs_get_fstype(fs)) >= 0;
    return entry;
}

/* Adds the lines to the table. Returns an errno. */
static int add_lines(GHashTable *table, const char *file, char *lines, size_t length)
{
    struct libmnt_table *parsed = mnt_new_table();
    struct libmnt_iter *iterator = mnt_new_iter(MNT_ITER_FORWARD);
    struct libmnt_fs *fs = NULL;
    FILE *stream = fmemopen(lines, length, "r");
    int code = parsed == NULL || iterator == NULL || stream == NULL
                   ? ENOMEM
                   : -mnt_table_parse_stream(parsed, stream, file);

    while (code == 0 && mnt_table_next_fs(parsed, iterator, &fs) == 0) {
        MountEntry *entry = entry_new(fs);

        g_hash_table_replace(table, &entry->number, entry);
        if (entry->smb)
            smb_expect(true);
    }
    if (stream != NULL)
        (void)fclose(stream); /* it was only read */
    mnt_free_iter(iterator);
    mnt_unref_table(parsed);
    return code;
}

static void mark_covered(GHashTable *table)
{
    FOR_EACH_VALUE(const MountEntry, entry, table) {
        MountEntry *parent = g_hash_table_lookup(table, &entry->parent);

        if (parent != NULL && parent != entry && strcmp(parent->target, entry->target) == 0)
            parent->covered = true;
    }
}

GHashTable *mount_table_read(const char *file, GError **error)
{
    g_autoptr(GHashTable) table = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    g_autofree char *text = NULL;
    int code = proc_read_file(file, &text);

    for (char *rest = text; code == 0 && *rest != '\0';) {
        char *end = strchrnul(rest + strnlen(rest, PORTION), '\n');

        end += *end == '\n' ? 1 : 0;
        code = add_lines(table, file, rest, (size_t)(end - rest));
        rest = end;
    }
    if (code != 0) {
        error_set_errno(error, code, "cannot read %s", file);
        return NULL;
    }
    mark_covered(table);
    return g_steal_pointer(&table);
}

static GMutex lock;
static GHashTable *shared;
static struct pollfd changes = {.fd = -1, .events = POLLPRI};

/* Call with the lock held. */
static void drop_if_changed(void)
{
    if (changes.fd < 0 || poll(&changes, 1, 0) != 0)
        g_clear_pointer(&shared, g_hash_table_unref);
}

GHashTable *mount_table_since(int64_t moment, GError **error)
{
    static int64_t read_at;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);

    drop_if_changed();
    if (read_at < moment)
        g_clear_pointer(&shared, g_hash_table_unref);
    if (changes.fd < 0)
        changes.fd = open(OWN_TABLE, O_RDONLY | O_CLOEXEC);
    if (shared == NULL) {
        read_at = g_get_monotonic_time();
        shared = mount_table_read(OWN_TABLE, error);
    }
    return shared != NULL ? g_hash_table_ref(shared) : NULL;
}

GHashTable *mount_table_get(GError **error)
{
    return mount_table_since(g_get_monotonic_time() - MAX_AGE_MS * G_TIME_SPAN_MILLISECOND, error);
}

GHashTable *mount_table_last(void)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);

    return shared != NULL ? g_hash_table_ref(shared) : NULL;
}

bool mount_table_is_current(const GHashTable *table)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);

    drop_if_changed();
    return table != NULL && table == shared;
}

const MountEntry *mount_table_find(GHashTable *table, uint64_t number)
{
    return table != NULL ? g_hash_table_lookup(table, &number) : NULL;
}
