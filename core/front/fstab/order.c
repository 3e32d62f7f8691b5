/* SPDX-License-Identifier: MIT */
#include "front/fstab/order.h"

#include "base/text.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <libmount/libmount.h>
#include <stdlib.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* systemd kills the command after 90 s, and its log should have the cause by then. */
enum { TIMEOUT_MS = 80000 };

static const char *const option_names[] = {"ro",      "rw",      "nofail",  "defaults", "auto",
                                           "noauto",  "nouser",  "_netdev", "sub_path", "timeout",
                                           "run_dir", "comment", NULL};

static const char *const options_with_values[] = {"sub_path", "timeout", "run_dir", "comment",
                                                  NULL};

static bool refuse_option(const char *name, GError **error)
{
    unsigned long flags = 0;
    g_autofree char *hint = hint_from(name, option_names);

    if (strcmp(name, "remount") == 0)
        return error_set(error, REASON_INVALID,
                         "remount is not supported; unmount, and mount again");
    if (mnt_optstr_get_flags(name, &flags, mnt_get_builtin_optmap(MNT_LINUX_MAP)) == 0 &&
        flags != 0)
        return error_set(error, REASON_INVALID,
                         "the option \"%s\" cannot be given here; put it in the mount_options of "
                         "the volume or its class",
                         name);
    return error_set(error, REASON_INVALID, "unknown option \"%s\"%s", name, hint);
}

static bool parse_option(MountArgs *args, const char *name, const char *value, GError **error)
{
    if (g_strv_contains(options_with_values, name) != (value != NULL))
        return error_set(error, REASON_INVALID, "the option \"%s\" %s", name,
                         value != NULL ? "takes no value" : "needs a value");
    if (g_str_equal(name, "ro") || g_str_equal(name, "rw"))
        args->read_only = g_str_equal(name, "ro");
    else if (g_str_equal(name, "_netdev"))
        args->at_boot = true;
    else if (g_str_equal(name, "nofail"))
        args->at_boot = args->nofail = true;
    else if (g_str_equal(name, "sub_path"))
        text_set(&args->sub_path, value);
    else if (g_str_equal(name, "run_dir"))
        text_set(&args->run_dir, value);
    else if (g_str_equal(name, "timeout") && !duration_parse(value, &args->timeout_ms, error))
        return error_prefix(error, "timeout ");
    return true;
}

static bool parse_options(MountArgs *args, char *list, bool sloppy, GError **error)
{
    char *key = NULL;
    char *text = NULL;
    size_t key_length = 0;
    size_t text_length = 0;
    int status = 0;

    while ((status = mnt_optstr_next_option(&list, &key, &key_length, &text, &text_length)) == 0) {
        g_autofree char *name = g_strndup(key, key_length);
        size_t quote = text_length >= 2 && text[0] == '"' && text[text_length - 1] == '"' ? 1 : 0;
        g_autofree char *value =
            text != NULL ? g_strndup(text + quote, text_length - 2 * quote) : NULL;
        bool known = g_strv_contains(option_names, name);

        if (known && !parse_option(args, name, value, error))
            return false;
        if (!known && g_ascii_strncasecmp(name, "x-", 2) != 0 &&
            (!sloppy || strcmp(name, "remount") == 0))
            return refuse_option(name, error);
    }
    return status > 0 || error_set(error, REASON_INVALID, "the options are malformed");
}

/*
 * Where the working folder has a file of the volume's name, mount(8) passes that file's real path
 * instead. Under systemd that folder is /, so this happens to a volume called "media".
 */
static char *recover_name(const char *path, GError **error)
{
    g_autofree char *here = realpath(".", NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(DIR) folder = opendir(".");

    if (g_strcmp0(here, parent) == 0)
        g_ptr_array_add(names, g_path_get_basename(path));
    for (const struct dirent *entry = NULL; folder != NULL && (entry = readdir(folder)) != NULL;) {
        g_autofree char *link = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN
                                    ? g_file_read_link(entry->d_name, NULL)
                                    : NULL;
        g_autofree char *real = link != NULL ? realpath(entry->d_name, NULL) : NULL;

        if (g_strcmp0(real, path) == 0)
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    if (names->len == 1)
        return g_strdup(names->pdata[0]);
    error_set(error, REASON_INVALID, "%s is a path, not the name of a volume or claim%s", path,
              names->len > 1 ? "; mount(8) made it of the name, which it does not with -c" : "");
    return NULL;
}

/* Like realpath, but the last components need not exist, since berthd creates them. */
static char *real_path(const char *given)
{
    g_autofree char *path = g_canonicalize_filename(given, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *last = g_path_get_basename(path);
    char *real = realpath(given, NULL);

    if (real != NULL || errno != ENOENT || strcmp(parent, path) == 0)
        return real != NULL ? real : g_steal_pointer(&path);

    g_autofree char *above = real_path(parent);
    return g_build_filename(above, last, NULL);
}

static bool parse_operands(MountArgs *args, char **operands, GError **error)
{
    if (operands == NULL || g_strv_length(operands) != 2 || operands[1][0] == '\0')
        return error_set(error, REASON_INVALID, "usage: mount -t berth [-o OPTIONS] NAME PATH");
    args->name = operands[0][0] == '/' ? recover_name(operands[0], error) : g_strdup(operands[0]);
    args->at = real_path(operands[1]);
    if (args->name == NULL)
        return false;
    return (g_utf8_validate(args->at, -1, NULL) &&
            (args->sub_path == NULL || g_utf8_validate(args->sub_path, -1, NULL))) ||
           error_set(error, REASON_INVALID, "a path must be valid UTF-8");
}

bool mount_args_parse(int argc, char **argv, MountArgs *args, GError **error)
{
    g_auto(GStrv) lists = NULL;
    g_auto(GStrv) operands = NULL;
    g_autofree char *type = NULL;
    g_autofree char *namespace = NULL;
    gboolean sloppy = false;
    gboolean no_mtab = false;
    const GOptionEntry entries[] = {
        {"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &lists,
         "ro, rw, sub_path=PATH, timeout=TIME, run_dir=DIR, nofail", "LIST"},
        {"fake", 'f', 0, G_OPTION_ARG_NONE, &args->fake,
         "Check the name and the options, and mount nothing", NULL},
        {"sloppy", 's', 0, G_OPTION_ARG_NONE, &sloppy, "Ignore unknown options", NULL},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &args->verbose, "Say what was done", NULL},
        {"no-mtab", 'n', 0, G_OPTION_ARG_NONE, &no_mtab, "Has no effect", NULL},
        {"version", 'V', 0, G_OPTION_ARG_NONE, &args->version, "Print the version", NULL},
        {"types", 't', G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &type, NULL, NULL},
        {"namespace", 'N', G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &namespace, NULL, NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, "NAME PATH"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    const char *run_dir = g_getenv("BERTH_RUN_DIR");

    args->run_dir = g_strdup(run_dir != NULL && run_dir[0] != '\0' ? run_dir : DEFAULT_RUN_DIR);
    args->timeout_ms = TIMEOUT_MS;
    args->at_boot = g_getenv("INVOCATION_ID") != NULL; /* systemd passes no nofail on */
    g_set_prgname("mount.berth");
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_set_summary(context,
                                 "Has berthd mount a volume or claim at PATH, until umount.\n"
                                 "mount(8) runs this for the type berth.");
    g_option_context_set_description(context, "Example:\n  mount -t berth -o ro db /srv/db\n");
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (args->version)
        return true;
    if (type != NULL && strcmp(type, "berth") != 0)
        return error_set(error, REASON_INVALID, "the type must be berth, not %s", type);
    if (namespace != NULL)
        return error_set(error, REASON_INVALID,
                         "-N is not supported: berthd mounts in its own namespace");
    for (char **list = lists; list != NULL && *list != NULL; list++) {
        if (!parse_options(args, *list, sloppy, error))
            return false;
    }
    return parse_operands(args, operands, error);
}

void mount_args_clear(MountArgs *args)
{
    g_free(args->name);
    g_free(args->at);
    g_free(args->sub_path);
    g_free(args->run_dir);
}
