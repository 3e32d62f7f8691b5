/* SPDX-License-Identifier: MIT */
/* Reads the extended attributes of an entry, and gives a new file all of an entry's attributes. */
#include "mount/entry.h"

#include "base/each.h"
#include "base/text.h"
#include "mount/fd.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel clears as large a buffer as it is offered, so a small one is tried first. */
enum { USUAL_XATTR_BYTES = 1024 };

static void xattr_free(gpointer data)
{
    Xattr *xattr = data;

    g_free(xattr->name);
    g_free(xattr);
}

GPtrArray *xattrs_new(void)
{
    return g_ptr_array_new_with_free_func(xattr_free);
}

void xattrs_add(GPtrArray *xattrs, const char *name, const void *value, size_t size)
{
    Xattr *xattr = g_malloc(sizeof *xattr + size);

    xattr->name = g_strdup(name);
    xattr->size = size;
    if (size > 0)
        memcpy(xattr->value, value, size);
    g_ptr_array_add(xattrs, xattr);
}

const Xattr *xattrs_find(const GPtrArray *xattrs, const char *name)
{
    FOR_EACH(const Xattr, xattr, xattrs) {
        if (strcmp(xattr->name, name) == 0)
            return xattr;
    }
    return NULL;
}

char *entry_quote(const char *path)
{
    g_autofree char *printable = text_abridge(text_printable(path[0] != '\0' ? path : "."));

    return g_strconcat("\"", printable, "\"", NULL);
}

bool entry_fail(const char *path, const char *verb, int code, GError **error)
{
    g_autofree char *quoted = entry_quote(path);

    return error_set_errno(error, code, "cannot %s %s", verb, quoted);
}

/* Few calls take an O_PATH descriptor, so such an entry is reached through /proc. Else NULL. */
static char *indirect_path(const Entry *entry, int fd)
{
    mode_t mode = entry->status.st_mode;

    return S_ISREG(mode) || S_ISDIR(mode) ? NULL : fd_path(fd, NULL);
}

static ssize_t list_names(int fd, const char *path, char *names, size_t size)
{
    return path != NULL ? listxattr(path, names, size) : flistxattr(fd, names, size);
}

static ssize_t get_value(int fd, const char *path, const char *name, void *value, size_t size)
{
    return path != NULL ? getxattr(path, name, value, size) : fgetxattr(fd, name, value, size);
}

int entry_read_xattrs(const Entry *entry, int fd)
{
    g_autofree char *path = indirect_path(entry, fd);
    ssize_t length = list_names(fd, path, NULL, 0);

    if (length <= 0)
        return length == 0 || errno == EOPNOTSUPP ? 0 : errno;

    g_autofree char *names = g_malloc(XATTR_LIST_MAX);
    g_autofree void *value = g_malloc(XATTR_SIZE_MAX);
    length = list_names(fd, path, names, XATTR_LIST_MAX);
    if (length < 0)
        return errno;
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        /* XFS shows each ACL a second time, in its own format. */
        if (g_str_has_prefix(name, "trusted.SGI_ACL_"))
            continue;

        ssize_t size = get_value(fd, path, name, value, USUAL_XATTR_BYTES);
        if (size < 0 && errno == ERANGE)
            size = get_value(fd, path, name, value, XATTR_SIZE_MAX);
        if (size >= 0)
            xattrs_add(entry->xattrs, name, value, (size_t)size);
        else if (errno != ENODATA)
            return errno;
    }
    return 0;
}

static bool is_acl(const char *name)
{
    return strcmp(name, XATTR_ACCESS_ACL) == 0 || strcmp(name, XATTR_DEFAULT_ACL) == 0;
}

/*
 * Whether it is an error that the target cannot store this attribute. The others describe the
 * filesystem or the machine that the file came from, as an SELinux label or a btrfs property does.
 */
static bool is_essential(const char *name)
{
    return is_acl(name) || g_str_has_prefix(name, "user.") || g_str_has_prefix(name, "trusted.") ||
           strcmp(name, "security.capability") == 0;
}

/* Sets either the ACLs or all other attributes. */
static bool set_xattrs(const Entry *entry, int fd, const char *path, bool acls, GError **error)
{
    FOR_EACH(const Xattr, xattr, entry->xattrs) {
        if (is_acl(xattr->name) != acls)
            continue;

        int result = path != NULL ? setxattr(path, xattr->name, xattr->value, xattr->size, 0)
                                  : fsetxattr(fd, xattr->name, xattr->value, xattr->size, 0);
        int code = result < 0 ? errno : 0;
        if (code != 0 && (is_essential(xattr->name) || (code != EOPNOTSUPP && code != EINVAL))) {
            g_autofree char *name = entry_quote(xattr->name);
            g_autofree char *verb = g_strdup_printf("set the extended attribute %s of", name);

            return entry_fail(entry->path, verb, code, error);
        }
    }
    return true;
}

static bool remove_acl(int fd, const char *path, const char *name)
{
    int result = path != NULL ? removexattr(path, name) : fremovexattr(fd, name);

    return result == 0 || errno == ENODATA || errno == EOPNOTSUPP;
}

/* The order matters: chown clears setuid and capabilities, and chmod changes an ACL's mask. */
bool entry_apply(const Entry *entry, int fd, bool drop_acls, GError **error)
{
    g_autofree char *path = indirect_path(entry, fd);
    const struct stat *status = &entry->status;
    const struct timespec times[] = {status->st_atim, status->st_mtim};
    mode_t mode = status->st_mode & ALLPERMS;
    bool has_mode = !S_ISLNK(status->st_mode);

    if (drop_acls && has_mode &&
        (!remove_acl(fd, path, XATTR_ACCESS_ACL) ||
         (S_ISDIR(status->st_mode) && !remove_acl(fd, path, XATTR_DEFAULT_ACL))))
        return entry_fail(entry->path, "remove the inherited ACL of", errno, error);
    if (fchownat(fd, "", status->st_uid, status->st_gid, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) < 0)
        return entry_fail(entry->path, "set the owner of", errno, error);
    if (!set_xattrs(entry, fd, path, false, error))
        return false;
    if (has_mode && (path != NULL ? chmod(path, mode) : fchmod(fd, mode)) < 0)
        return entry_fail(entry->path, "set the mode of", errno, error);
    if (has_mode && !set_xattrs(entry, fd, path, true, error))
        return false;
    if ((path != NULL ? utimensat(AT_FDCWD, path, times, 0) : futimens(fd, times)) < 0)
        return entry_fail(entry->path, "set the times of", errno, error);
    return true;
}
