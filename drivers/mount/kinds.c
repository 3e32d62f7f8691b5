/* SPDX-License-Identifier: MIT */
#include "kinds.h"

#include <string.h>
#include <strings.h>

#define TYPE_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,-"

static const char *const memory_types[] = {"tmpfs", "ramfs", "hugetlbfs", NULL};
static const char *const remote_types[] = {"9p",   "afs",       "ceph",     "cifs", "davfs",
                                           "fuse", "glusterfs", "lustre",   "nfs",  "nfs4",
                                           "smb3", "sshfs",     "virtiofs", NULL};
static const char *const no_filesystems[] = {"none", "bind", "swap", "ignore", "berth", NULL};
static const char *const secret_options[] = {"pass",      "passwd", "password",
                                             "password2", "secret", NULL};

/* Whether the first `length` letters of the text are one of the names. */
static bool is_among(const char *text, size_t length, const char *const *names)
{
    while (*names != NULL && (strlen(*names) != length || strncasecmp(text, *names, length) != 0))
        names++;
    return *names != NULL;
}

/* A subtype, as in fuse.sshfs, does not count. */
static bool has_type(const struct berth_volume *volume, const char *const *types)
{
    const char *type = berth->text(volume->params, "fstype");

    return is_among(type, strcspn(type, "."), types);
}

static bool has_option(const struct berth_volume *volume, const char *const *names)
{
    for (const char *option = volume->mount_options; *option != '\0';) {
        if (is_among(option, strcspn(option, ",="), names))
            return true;
        option += strcspn(option, ",");
        option += strspn(option, ",");
    }
    return false;
}

bool is_in_memory(const struct berth_volume *volume)
{
    return has_type(volume, memory_types);
}

bool is_remote(const struct berth_volume *volume)
{
    static const char *const network[] = {"_netdev", NULL};

    return has_type(volume, remote_types) || has_option(volume, network);
}

berth_status check_volume(berth_call *call, const struct berth_volume *volume)
{
    const char *source = berth->text(volume->params, "source");
    const char *type = berth->text(volume->params, "fstype");

    if (source[0] == '-')
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "source must not start with -, or a helper would take it for an option");
    if (source[0] == '\0')
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "source is empty; if the filesystem has none, write \"none\"");
    if (type[0] == '\0' || type[strspn(type, TYPE_LETTERS)] != '\0')
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "fstype must be the name of a filesystem, like \"tmpfs\", not \"%s\"",
                           type);
    if (has_type(volume, no_filesystems))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "fstype \"%s\" is no filesystem; for a bind, use type \"host-path\"",
                           type);
    if (has_option(volume, secret_options))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "mount_options has a password, which any user could read; put it in a "
                           "file, and name that, as with credentials= or secretfile=");
    return BERTH_DONE;
}
