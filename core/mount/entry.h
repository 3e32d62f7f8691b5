/* SPDX-License-Identifier: MIT */
/* An entry of a tree, with all that a copy or an archive keeps of it but its contents. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/stat.h>

/* The extended attributes in which Linux keeps ACLs. */
#define XATTR_ACCESS_ACL "system.posix_acl_access"
#define XATTR_DEFAULT_ACL "system.posix_acl_default"

/* One extended attribute. */
typedef struct Xattr {
    char *name;
    size_t size;
    uint8_t value[];
} Xattr;

/* A file, folder, link or special file. It does not own what it points to. */
typedef struct Entry {
    const char *path;      /* beneath the tree's root, with no "." or ".."; "" for the root */
    struct stat status;    /* type, mode, owner, size, device number, atime and mtime */
    const char *symlink;   /* where a symbolic link leads */
    const char *hard_link; /* the path of an earlier entry, if this is another name for it */
    GPtrArray *xattrs;     /* of Xattr; these include ACLs and capabilities */
} Entry;

/* Makes an empty array of Xattr, and adds a copy of an attribute to one. */
GPtrArray *xattrs_new(void);
void xattrs_add(GPtrArray *xattrs, const char *name, const void *value, size_t size);

/* The attribute of that name, or NULL. */
const Xattr *xattrs_find(const GPtrArray *xattrs, const char *name);

/*
 * In the next two functions, `fd` is the entry itself. It is open for reading or writing if it is a
 * folder or regular file, and O_PATH otherwise.
 */

/* Adds the entry's extended attributes to `entry->xattrs`. Returns an errno. */
int entry_read_xattrs(const Entry *entry, int fd);

/* Sets the owner, mode, extended attributes and times. With `drop_acls`, present ACLs go first. */
bool entry_apply(const Entry *entry, int fd, bool drop_acls, GError **error);

/* Sets the error "cannot VERB "PATH": cause", with the path made printable, and returns false. */
bool entry_fail(const char *path, const char *verb, int code, GError **error);

/* A path for a message: quoted, printable and not too long. The caller frees it. */
char *entry_quote(const char *path);
