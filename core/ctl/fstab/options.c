/* SPDX-License-Identifier: MIT */
/* Sorts a line's options into the filesystem's, which are kept, and those that concern the boot. */
#include "ctl/fstab/entry.h"

#include "base/text.h"

#include <libmount.h>
#include <string.h>

/* These say only when or how to mount, which is Berth's to decide, or what is so anyway. */
static const char *const needless[] = {
    "defaults", "auto",    "noauto",   "nofail",        "nobootwait",    "nouser", "comment",
    "bind",     "private", "rprivate", "X-mount.mkdir", "x-mount.mkdir", NULL,
};

/* Of each pair the later counts, and the second is the default. */
static const char *const opposites[][2] = {
    {"ro", "rw"},       {"nosuid", "suid"}, {"nodev", "dev"},
    {"noexec", "exec"}, {"sync", "async"},  {"soft", "hard"},
};

/* The options that let users mount imply others, as mount(8) says. */
static const char *const implications[][4] = {
    {"user", "noexec", "nosuid", "nodev"},
    {"users", "noexec", "nosuid", "nodev"},
    {"owner", "nosuid", "nodev", NULL},
    {"group", "nosuid", "nodev", NULL},
};

char *entry_take_option(Entry *entry, const char *name)
{
    size_t length = strlen(name);
    char *value = NULL;

    for (guint i = entry->options->len; i-- > 0;) {
        const char *option = entry->options->pdata[i];

        if (strcspn(option, "=") != length || strncmp(option, name, length) != 0)
            continue;
        if (value == NULL)
            value = g_strdup(option[length] == '=' ? option + length + 1 : "");
        g_ptr_array_remove_index(entry->options, i);
    }
    return value;
}

static void keep(Entry *entry, const char *option)
{
    for (size_t i = 0; i < G_N_ELEMENTS(opposites); i++) {
        if (strcmp(option, opposites[i][0]) == 0 || strcmp(option, opposites[i][1]) == 0)
            g_free(entry_take_option(entry, opposites[i][0]));
        if (strcmp(option, opposites[i][1]) == 0)
            return;
    }
    g_ptr_array_add(entry->options, g_strdup(option));
}

static bool keep_implied(Entry *entry, const char *option)
{
    for (size_t i = 0; i < G_N_ELEMENTS(implications); i++) {
        const char *const *row = implications[i];

        if (strcmp(option, row[0]) != 0)
            continue;
        for (size_t j = 1; j < G_N_ELEMENTS(implications[i]) && row[j] != NULL; j++)
            keep(entry, row[j]);
        return true;
    }
    return false;
}

/* Each filesystem has its own word for it, so this errs on the side of silence. */
static bool is_secret(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);

    return !g_str_has_suffix(lower, "file") &&
           (strstr(lower, "pass") != NULL || strstr(lower, "secret") != NULL ||
            strstr(lower, "token") != NULL || g_str_has_suffix(lower, "key"));
}

/* Returns whether the option had a password. `option` is NAME or NAME=VALUE, and may be cut. */
static bool read_option(Entry *entry, const char *name, char *option, GPtrArray *dropped)
{
    char *value = strchr(option, '=');
    bool names_user = value != NULL && g_str_has_prefix(name, "user");
    char *password = names_user ? strpbrk(value, "%:") : NULL; /* as in user=ann%secret */

    if (value != NULL && is_secret(name))
        return true;
    if (password != NULL)
        *password = '\0';
    if (name_index(needless, name) >= 0 || keep_implied(entry, option))
        return false;
    if (g_ascii_strncasecmp(name, "x-", 2) == 0 && g_ascii_strncasecmp(name, "x-mount.", 8) != 0)
        g_ptr_array_add(dropped, g_strdup(option));
    else
        keep(entry, option);
    return password != NULL;
}

bool entry_read_options(Entry *entry)
{
    g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func(g_free);
    char *rest = entry->line->options;
    char *start = NULL;
    char *value = NULL;
    size_t length = 0;
    size_t value_length = 0;
    bool secret = false;
    int status = 0;

    while ((status = mnt_optstr_next_option(&rest, &start, &length, &value, &value_length)) == 0) {
        g_autofree char *name = g_strndup(start, length);
        g_autofree char *option =
            g_strndup(start, value != NULL ? length + 1 + value_length : length);

        secret = read_option(entry, name, option, dropped) || secret;
    }

    /* In a password, two commas stand for one, and what follows them is a part of it. */
    if (status < 0 || (rest != NULL && *rest != '\0') ||
        (secret && strstr(entry->line->options, ",,") != NULL))
        entry_leave_out(entry, "its options cannot be told apart; look at their quotes and commas");

    g_autofree char *read_only = entry_take_option(entry, "ro");
    g_autofree char *list = text_list(dropped, G_MAXUINT);
    entry->read_only = read_only != NULL;
    if (dropped->len > 0)
        entry_note(entry, "Dropped, as only other programs read them: %s.", list);
    return secret;
}
