/* SPDX-License-Identifier: MIT */
#include "scaffold.h"

#include "base/text.h"
#include "mount/fd.h"
#include "templates.h"

#include <errno.h>
#include <unistd.h>

static char *fill_in(const char *text, const char *name)
{
    return text_replace(text, "@NAME@", name);
}

static char *path_of(const Template *template, const char *name)
{
    g_autofree char *file = fill_in(template->file, name);

    return g_build_filename(name, file, NULL);
}

/* So that the command can be run again. The first error is the one to report. */
static void take_back(const char *name)
{
    for (const Template *template = templates; template->file != NULL; template ++) {
        g_autofree char *path = path_of(template, name);

        (void)unlink(path);
    }
    (void)rmdir(name);
}

bool scaffold_write(const char *name, GError **error)
{
    if (!name_is_valid(name))
        return error_set(error, REASON_INVALID,
                         "\"%s\" is no name for a driver: use A-Z a-z 0-9 _ . - and start with a "
                         "letter or digit",
                         name);
    if (mkdir(name, 0777) < 0)
        return error_set(error, REASON_OTHER, "cannot make the folder %s: %s", name,
                         g_strerror(errno));
    for (const Template *template = templates; template->file != NULL; template ++) {
        g_autofree char *path = path_of(template, name);
        g_autofree char *text = fill_in(template->text, name);

        if (!g_file_set_contents(path, text, -1, error)) {
            take_back(name);
            return false;
        }
    }
    return true;
}
