/* SPDX-License-Identifier: MIT */
#include "mount/live.h"

#include "mount/point.h"

#include <libmount.h>
#include <string.h>

#define OWN_TABLE "/proc/self/mountinfo"

void live_mount_clear(LiveMount *mount)
{
    g_free(mount->type);
    g_free(mount->source);
    g_free(mount->root);
    *mount = (LiveMount){0};
}

static int has_number(struct libmnt_fs *fs, void *id)
{
    return (uint64_t)mnt_fs_get_id(fs) == ((const MountId *)id)->number;
}

static bool says_read_only(const char *options)
{
    return options != NULL && mnt_optstr_get_option(options, "ro", NULL, NULL) == 0;
}

/* A server's path may have been written with a last slash, or without. */
static char *copy_source(const char *source)
{
    char *copy = g_strdup(source != NULL ? source : "none");

    for (size_t end = strlen(copy); end > 1 && copy[end - 1] == '/' && copy[end - 2] != ':'; end--)
        copy[end - 1] = '\0';
    return copy;
}

bool live_mount_read(const char *path, LiveMount *mount, GError **error)
{
    struct libmnt_fs *fs = NULL;
    bool mounted = false;
    MountId id = {0};

    if (!point_inspect(path, &mounted, &id, error))
        return false;
    if (!mounted)
        return error_set(error, REASON_OTHER, "nothing is mounted at %s", path);

    struct libmnt_table *table = mnt_new_table_from_file(OWN_TABLE);
    struct libmnt_iter *iterator = mnt_new_iter(MNT_ITER_FORWARD);
    bool found = table != NULL && iterator != NULL &&
                 mnt_table_find_next_fs(table, iterator, has_number, &id, &fs) == 0;
    if (found)
        *mount = (LiveMount){
            .id = id,
            .type = g_strdup(mnt_fs_get_fstype(fs)),
            .source = copy_source(mnt_fs_get_source(fs)),
            .root = g_strdup(mnt_fs_get_root(fs)),
            .read_only = says_read_only(mnt_fs_get_vfs_options(fs)),
            .filesystem_read_only = says_read_only(mnt_fs_get_fs_options(fs)),
        };
    mnt_free_iter(iterator);
    mnt_unref_table(table);
    return found || error_set(error, REASON_OTHER, "cannot find %s in " OWN_TABLE, path);
}

bool live_mount_same_source(const LiveMount *left, const LiveMount *right)
{
    return strcmp(left->type, right->type) == 0 && strcmp(left->source, right->source) == 0 &&
           strcmp(left->root, right->root) == 0;
}

char *live_mount_describe(const LiveMount *mount)
{
    if (strcmp(mount->root, "/") == 0)
        return g_strdup_printf("%s (%s)", mount->source, mount->type);
    return g_strdup_printf("%s of %s (%s)", mount->root, mount->source, mount->type);
}
