/* SPDX-License-Identifier: MIT */
#include "model/options.h"

#include "base/text.h"

#include <string.h>

const char *const bind_option_names[] = {
    "ro",         "rw",       "nosuid",      "nodev",       "noexec",   "noatime",
    "nodiratime", "relatime", "strictatime", "nosymfollow", "defaults", NULL,
};

/* mount(8) acts on these itself: with them, what is mounted is no longer the volume. */
static const char *const forbidden[] = {
    "bind",        "rbind",   "move",    "remount", "loop",    "offset",   "sizelimit",
    "shared",      "rshared", "slave",   "rslave",  "private", "rprivate", "unbindable",
    "runbindable", "helper",  "uhelper", "nofail",  NULL,
};

static const char *const opposites[][2] = {
    {"ro", "rw"},       {"suid", "nosuid"}, {"dev", "nodev"},
    {"exec", "noexec"}, {"sync", "async"},  {"hard", "soft"},
};

static bool check_option(const char *option, GError **error)
{
    g_autofree char *name = g_strndup(option, strcspn(option, "="));
    bool quoted = false;

    for (const char *letter = option; *letter != '\0'; letter++) {
        if (*letter == '"')
            quoted = !quoted;
        else if (!quoted && (*letter == ',' || *letter == ' '))
            return error_set(error, REASON_INVALID,
                             "has \"%s\" as one item; give each option its own, like "
                             "[ \"nodev\", \"noatime\" ]",
                             option);
    }
    if (quoted || name[0] == '\0')
        return error_set(error, REASON_INVALID, "has \"%s\", which is not an option", option);
    if (name_index(forbidden, name) >= 0 || g_ascii_strncasecmp(name, "x-mount.", 8) == 0 ||
        g_str_has_prefix(name, "verity."))
        return error_set(error, REASON_INVALID,
                         "cannot have \"%s\": Berth itself decides how a volume is attached",
                         option);
    return true;
}

bool options_check(const char *const *options, GError **error)
{
    for (const char *const *option = options; *option != NULL; option++) {
        if (!check_option(*option, error))
            return false;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(opposites); i++) {
        if (g_strv_contains(options, opposites[i][0]) && g_strv_contains(options, opposites[i][1]))
            return error_set(error, REASON_INVALID, "has both \"%s\" and \"%s\"; keep one",
                             opposites[i][0], opposites[i][1]);
    }
    return true;
}

char *options_join(char *const *options)
{
    return options == NULL ? g_strdup("") : g_strjoinv(",", (char **)options);
}
