/* SPDX-License-Identifier: MIT */
/*
 * To Linux a name is bytes, but libarchive takes it for text and converts it, which would change
 * some names. An export therefore runs in a UTF-8 locale, where a valid name is written as it is
 * and any other is marked as binary. An import runs in the C locale with no converter, where
 * libarchive gives up and hands over the bytes. Owners are numbers: a volume's users are often a
 * container's, whose names mean nothing here.
 */
#include "archive/member.h"

#include "archive/acl.h"
#include "archive/times.h"
#include "base/each.h"
#include "base/text.h"

#include <archive.h>
#include <errno.h>
#include <string.h>

/* This replaces the C library's. musl's would put "*" for each character, and report success. */
void *iconv_open(const char *to, const char *from);
void *iconv_open(const char *to G_GNUC_UNUSED, const char *from G_GNUC_UNUSED)
{
    errno = EINVAL;
    return (void *)-1;
}

static bool is_utf8(const char *text)
{
    return text == NULL || g_utf8_validate(text, -1, NULL);
}

static void set_names(const Entry *entry, struct archive_entry *member)
{
    g_autofree char *path = g_strconcat("./", entry->path, NULL);
    g_autofree char *hard_link =
        entry->hard_link != NULL ? g_strconcat("./", entry->hard_link, NULL) : NULL;

    archive_entry_copy_pathname(member, path);
    if (hard_link != NULL)
        archive_entry_copy_hardlink(member, hard_link);
    else if (entry->symlink != NULL)
        archive_entry_copy_symlink(member, entry->symlink);
    /*
     * libarchive would "repair" a name that has UTF-16's surrogates, as Java writes them. An
     * owner's name that is beyond repair makes it store all names of this member as binary.
     */
    if (!is_utf8(path) || !is_utf8(hard_link) || !is_utf8(entry->symlink))
        archive_entry_copy_uname(member, "\xff");
}

bool member_from_entry(const Entry *entry, struct archive_entry *member, GError **error)
{
    const struct stat *status = &entry->status;

    archive_entry_clear(member);
    set_names(entry, member);
    archive_entry_set_mode(member, status->st_mode);
    archive_entry_set_uid(member, status->st_uid);
    archive_entry_set_gid(member, status->st_gid);
    archive_entry_set_rdev(member, status->st_rdev);
    member_set_times(member, (MemberTime){status->st_atim.tv_sec, status->st_atim.tv_nsec},
                     (MemberTime){status->st_mtim.tv_sec, status->st_mtim.tv_nsec});
    archive_entry_set_size(
        member, S_ISREG(status->st_mode) && entry->hard_link == NULL ? status->st_size : 0);
    FOR_EACH(const Xattr, xattr, entry->xattrs)
        archive_entry_xattr_add_entry(member, xattr->name, xattr->value, xattr->size);
    return acl_to_member(entry, member, error);
}

void member_clear(Member *member)
{
    g_free(member->path);
    g_free(member->hard_link);
    g_clear_pointer(&member->entry.xattrs, g_ptr_array_unref);
}

/* Brings a path of the archive into the form that Entry has. Only the root may be called "/". */
static char *path_beneath(const char *given, GError **error)
{
    g_autofree char *rooted = g_strconcat("/", given, NULL);
    g_autofree char *normal = path_normalise(rooted);

    if (normal != NULL && (given[0] != '/' || normal[1] == '\0'))
        return g_strdup(normal + 1);

    g_autofree char *quoted = entry_quote(given);
    error_set(error, REASON_DENIED, "%s leads outside the volume: %s", quoted,
              normal == NULL ? "it has \"..\"" : "it is an absolute path");
    return NULL;
}

static bool parse_status(struct archive_entry *header, Entry *entry, GError **error)
{
    int64_t uid = archive_entry_uid(header), gid = archive_entry_gid(header);
    const MemberTime accessed = member_accessed(header), modified = member_modified(header);

    if (uid < 0 || uid >= G_MAXUINT32 || gid < 0 || gid >= G_MAXUINT32)
        return entry_fail(entry->path, "set the owner of", ERANGE, error);
    entry->status = (struct stat){
        .st_mode = archive_entry_mode(header),
        .st_uid = (uid_t)uid,
        .st_gid = (gid_t)gid,
        .st_rdev = archive_entry_rdev(header),
        .st_size = archive_entry_size(header),
        .st_atim = {.tv_sec = accessed.seconds, .tv_nsec = accessed.nanoseconds},
        .st_mtim = {.tv_sec = modified.seconds, .tv_nsec = modified.nanoseconds},
    };
    if (!archive_entry_atime_is_set(header))
        entry->status.st_atim.tv_nsec = UTIME_OMIT;
    if (S_ISLNK(entry->status.st_mode) && entry->symlink == NULL)
        return entry_fail(entry->path, "make the link", EINVAL, error);
    return true;
}

/* libarchive and GNU tar write "=" in an attribute's name as "%3D", and so on. */
static void parse_xattrs(struct archive_entry *header, GPtrArray *xattrs)
{
    const char *name = NULL;
    const void *value = NULL;
    size_t size = 0;

    archive_entry_xattr_reset(header);
    while (archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK) {
        g_autofree char *decoded = g_uri_unescape_string(name, NULL);

        xattrs_add(xattrs, decoded != NULL ? decoded : name, value, size);
    }
}

bool member_parse(struct archive_entry *header, Member *member, GError **error)
{
    const char *path = archive_entry_pathname(header);
    const char *hard_link = archive_entry_hardlink(header);

    if (path == NULL)
        return error_set(error, REASON_INVALID, "the archive is damaged: a member has no name");
    member->path = path_beneath(path, error);
    if (member->path == NULL)
        return false;
    member->hard_link = hard_link != NULL ? path_beneath(hard_link, error) : NULL;
    if (hard_link != NULL && member->hard_link == NULL)
        return false;

    member->entry = (Entry){.path = member->path,
                            .symlink = archive_entry_symlink(header),
                            .hard_link = member->hard_link,
                            .xattrs = xattrs_new()};
    parse_xattrs(header, member->entry.xattrs);
    return parse_status(header, &member->entry, error) &&
           acl_from_member(header, &member->entry, error);
}
