/* SPDX-License-Identifier: MIT */
#include "scaffold.h"

#include "base/text.h"
#include "mount/fd.h"
#include "templates.h"

#include <errno.h>
#include <unistd.h>

static char *fill_in(const char *text, const char *name, const Language *language)
{
    g_autofree char *named = text_replace(text, "@NAME@", name);

    return text_replace(named, "@SUFFIX@", language->suffix);
}

/* NULL if there is none of that name. */
static const Language *find_language(const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (const Language *language = languages; language->name != NULL; language++) {
        if (name == NULL || g_ascii_strcasecmp(name, language->name) == 0)
            return language;
        g_ptr_array_add(names, (gpointer)language->name);
    }

    g_autofree char *list = text_list(names, G_MAXUINT);
    error_set(error, REASON_INVALID,
              "there is no scaffold for \"%s\", only for %s; driver-protocol.md in the manual has "
              "all that a driver in another language needs",
              name, list);
    return NULL;
}

/* So that the command can be run again. The first error is the one to report. */
static void take_back(const char *name, const json_t *files)
{
    FOR_EACH_JSON(file, files)
        (void)unlink(json_string_value(file));
    (void)rmdir(name);
}

/* Adds the path of each file that it has written to `files`. */
static bool write_files(const char *name, const Language *language, json_t *files, GError **error)
{
    for (const Template *each = language->templates; each->file != NULL; each++) {
        g_autofree char *file = fill_in(each->file, name, language);
        g_autofree char *path = g_build_filename(name, file, NULL);
        g_autofree char *text = fill_in(each->text, name, language);

        /* Berth refuses a driver that others can write to, whatever the umask allows. */
        if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT,
                                      each->executable ? 0775 : 0666, error))
            return false;
        push_json(files, text_to_json(path));
    }
    return true;
}

static bool make_folder(const char *name, GError **error)
{
    if (!name_is_valid(name))
        return error_set(error, REASON_INVALID,
                         "\"%s\" is no name for a driver: use A-Z a-z 0-9 _ . - and start with a "
                         "letter or digit",
                         name);
    return mkdir(name, 0777) == 0 ||
           error_set(error, REASON_OTHER, "cannot make the folder %s: %s", name, g_strerror(errno));
}

json_t *scaffold_write(const char *name, const char *language, GError **error)
{
    const Language *chosen = find_language(language, error);
    g_autoptr(json_t) files = json_array();

    if (chosen == NULL || !make_folder(name, error))
        return NULL;
    if (!write_files(name, chosen, files, error)) {
        take_back(name, files);
        return NULL;
    }

    json_t *written = json_with("name", text_to_json(name));
    g_autofree char *driver = g_strconcat(name, chosen->suffix, NULL);
    put_text(written, "language", chosen->name);
    put_json(written, "files", json_incref(files));
    put_text(written, "driver", driver);
    put_text(written, "build", chosen->build);
    return written;
}
