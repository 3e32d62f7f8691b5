/* SPDX-License-Identifier: MIT */
/* The attribute is a version number and a sorted array of rules, all in little-endian order. */
#include "archive/acl.h"

#include <archive.h>
#include <errno.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

typedef struct posix_acl_xattr_header Header;
typedef struct posix_acl_xattr_entry Rule;

static const struct {
    const char *xattr;
    int type;
} kinds[] = {
    {XATTR_ACCESS_ACL, ARCHIVE_ENTRY_ACL_TYPE_ACCESS},
    {XATTR_DEFAULT_ACL, ARCHIVE_ENTRY_ACL_TYPE_DEFAULT},
};

/* Whom a rule is for. Its permission bits are the same on both sides. */
static const struct {
    uint16_t in_kernel;
    int in_archive;
} tags[] = {
    {ACL_USER_OBJ, ARCHIVE_ENTRY_ACL_USER_OBJ},   {ACL_USER, ARCHIVE_ENTRY_ACL_USER},
    {ACL_GROUP_OBJ, ARCHIVE_ENTRY_ACL_GROUP_OBJ}, {ACL_GROUP, ARCHIVE_ENTRY_ACL_GROUP},
    {ACL_MASK, ARCHIVE_ENTRY_ACL_MASK},           {ACL_OTHER, ARCHIVE_ENTRY_ACL_OTHER},
};

/* From names to numbers. */
static GHashTable *users, *groups;

/* A file that cannot be read only leaves its names unknown, which is reported if one is needed. */
void acl_load_names(void)
{
    FILE *file = fopen("/etc/passwd", "re");

    users = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (file != NULL) {
        for (const struct passwd *user = fgetpwent(file); user != NULL; user = fgetpwent(file))
            g_hash_table_insert(users, g_strdup(user->pw_name), GUINT_TO_POINTER(user->pw_uid));
        (void)fclose(file);
    }
    file = fopen("/etc/group", "re");
    if (file != NULL) {
        for (const struct group *group = fgetgrent(file); group != NULL; group = fgetgrent(file))
            g_hash_table_insert(groups, g_strdup(group->gr_name), GUINT_TO_POINTER(group->gr_gid));
        (void)fclose(file);
    }
}

static bool add_rule(struct archive_entry *member, int type, const Rule *rule)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++) {
        if (tags[i].in_kernel == GUINT16_FROM_LE(rule->e_tag))
            return archive_entry_acl_add_entry(member, type, GUINT16_FROM_LE(rule->e_perm),
                                               tags[i].in_archive, (int)GUINT32_FROM_LE(rule->e_id),
                                               NULL) == ARCHIVE_OK;
    }
    return false;
}

bool acl_to_member(const Entry *entry, struct archive_entry *member, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const Xattr *acl = xattrs_find(entry->xattrs, kinds[i].xattr);
        Rule rule;

        for (size_t at = sizeof(Header); acl != NULL && at + sizeof rule <= acl->size;
             at += sizeof rule) {
            memcpy(&rule, acl->value + at, sizeof rule);
            if (!add_rule(member, kinds[i].type, &rule))
                return entry_fail(entry->path, "store the ACL of", EINVAL, error);
        }
    }
    return true;
}

static int rule_order(gconstpointer left, gconstpointer right)
{
    const Rule *one = left, *other = right;
    uint32_t one_id = GUINT32_FROM_LE(one->e_id), other_id = GUINT32_FROM_LE(other->e_id);

    if (one->e_tag != other->e_tag)
        return GUINT16_FROM_LE(one->e_tag) - GUINT16_FROM_LE(other->e_tag);
    return (one_id > other_id) - (one_id < other_id);
}

/* Sets `*id` from the name, if the rule is for a user or group and has no number. */
static bool resolve(const Entry *entry, int tag, const char *name, int *id, GError **error)
{
    bool is_user = tag == ARCHIVE_ENTRY_ACL_USER;
    gpointer number = NULL;

    if (*id != -1 || (!is_user && tag != ARCHIVE_ENTRY_ACL_GROUP))
        return true;
    if (name != NULL &&
        g_hash_table_lookup_extended(is_user ? users : groups, name, NULL, &number)) {
        *id = GPOINTER_TO_INT(number);
        return true;
    }
    g_autofree char *path = entry_quote(entry->path);
    g_autofree char *who = entry_quote(name != NULL ? name : "?");
    return error_set(error, REASON_INVALID,
                     "the ACL of %s names %s, who is not in %s; make the archive with `tar "
                     "--xattrs`, which stores numbers",
                     path, who, is_user ? "/etc/passwd" : "/etc/group");
}

static bool collect_rules(struct archive_entry *member, int type, const Entry *entry, GArray *rules,
                          GError **error)
{
    int permissions = 0, tag = 0, id = 0;
    const char *name = NULL;

    if (archive_entry_acl_reset(member, type) == 0)
        return true;
    while (archive_entry_acl_next(member, type, &(int){0}, &permissions, &tag, &id, &name) ==
           ARCHIVE_OK) {
        if (!resolve(entry, tag, name, &id, error))
            return false;

        Rule rule = {.e_perm = GUINT16_TO_LE((uint16_t)permissions),
                     .e_id = GUINT32_TO_LE((uint32_t)id)};
        for (size_t i = 0; i < G_N_ELEMENTS(tags); i++) {
            if (tags[i].in_archive == tag)
                rule.e_tag = GUINT16_TO_LE(tags[i].in_kernel);
        }
        g_array_append_val(rules, rule);
    }
    g_array_sort(rules, rule_order);
    return true;
}

bool acl_from_member(struct archive_entry *member, const Entry *entry, GError **error)
{
    const Header header = {GUINT32_TO_LE(POSIX_ACL_XATTR_VERSION)};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autoptr(GArray) rules = g_array_new(false, false, sizeof(Rule));

        if (xattrs_find(entry->xattrs, kinds[i].xattr) == NULL &&
            !collect_rules(member, kinds[i].type, entry, rules, error))
            return false;
        if (rules->len == 0)
            continue;

        g_autoptr(GByteArray) value = g_byte_array_new();
        g_byte_array_append(value, (const guint8 *)&header, sizeof header);
        g_byte_array_append(value, (const guint8 *)rules->data, rules->len * (guint)sizeof(Rule));
        xattrs_add(entry->xattrs, kinds[i].xattr, value->data, value->len);
    }
    return true;
}
