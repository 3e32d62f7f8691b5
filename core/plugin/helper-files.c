/* SPDX-License-Identifier: MIT */
#include "plugin/helper-files.h"

#include "base/each.h"
#include "base/fd.h"
#include "mount/proc.h"

#include <string.h>

#define RECORD_SUFFIX ".record"

void helper_free(Helper *helper)
{
    if (helper == NULL)
        return;
    g_free(helper->name);
    g_free(helper->folder);
    g_free(helper->record_file);
    g_free(helper->control_file);
    g_free(helper->bell_file);
    json_decref(helper->record);
    g_free(helper);
}

static bool read_record(Helper *helper, GError **error)
{
    g_autofree char *text = NULL;
    int code = proc_read_file(helper->record_file, &text);

    if (code != 0 && code != ENOENT)
        return error_set_errno(error, code, "cannot read %s", helper->record_file);

    g_auto(GStrv) lines = g_strsplit(text != NULL ? text : "", "\n", -1);
    replace_json(&helper->record, json_object());
    for (char **line = lines; *line != NULL; line++) {
        /* A line that a power cut has torn is left out. */
        g_autoptr(json_t) members = json_loads(*line, 0, NULL);

        put_all(helper->record, json_is_object(members) ? members : NULL);
    }
    return true;
}

/* Sets `*control` to -1 if no keeper reads the FIFO. */
static bool open_control(const Helper *helper, Fd *control, GError **error)
{
    *control = open(helper->control_file, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    return *control >= 0 || errno == ENXIO || errno == ENOENT ||
           error_set_errno(error, errno, "cannot open %s", helper->control_file);
}

/* The FIFO comes first: once a keeper has gone, its record is complete. */
bool helper_refresh(Helper *helper, GError **error)
{
    g_auto(Fd) control = -1;

    if (!open_control(helper, &control, error))
        return false;
    helper->running = control >= 0;
    return read_record(helper, error);
}

Helper *helper_find(const char *state_dir, const char *volume, const char *name, GError **error)
{
    g_autoptr(Helper) helper = g_new0(Helper, 1);

    helper->name = g_strdup(name);
    helper->folder = g_build_filename(state_dir, HELPERS_FOLDER, volume, NULL);
    helper->record_file = g_strconcat(helper->folder, "/", name, RECORD_SUFFIX, NULL);
    helper->control_file = g_strconcat(helper->folder, "/", name, ".control", NULL);
    helper->bell_file =
        g_strconcat(state_dir, "/" HELPERS_FOLDER "/" HELPER_BELL_PREFIX, volume, NULL);
    return helper_refresh(helper, error) ? g_steal_pointer(&helper) : NULL;
}

static GPtrArray *list_folder(const char *state_dir, const char *volume, GError **error)
{
    g_autofree char *folder = g_build_filename(state_dir, HELPERS_FOLDER, volume, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    int code = proc_list(folder, names);

    if (code == 0 || code == ENOENT)
        return g_steal_pointer(&names);
    error_set_errno(error, code, "cannot read %s", folder);
    return NULL;
}

/*
 * A folder with two links has no subfolders. Every call of a driver asks for its volume's helpers,
 * and this costs a quarter of looking up a name that is not there.
 */
static bool has_no_helpers(const char *state_dir)
{
    g_autofree char *folder = g_strconcat(state_dir, "/" HELPERS_FOLDER, NULL);
    struct stat found;

    return stat(folder, &found) == 0 && found.st_nlink == 2;
}

GPtrArray *helper_list(const char *state_dir, const char *volume, GError **error)
{
    if (state_dir == NULL || has_no_helpers(state_dir))
        return g_ptr_array_new_with_free_func((GDestroyNotify)helper_free);

    g_autoptr(GPtrArray) names = list_folder(state_dir, volume, error);
    g_autoptr(GPtrArray) helpers = g_ptr_array_new_with_free_func((GDestroyNotify)helper_free);

    FOR_EACH(char, name, names) {
        if (!g_str_has_suffix(name, RECORD_SUFFIX))
            continue;
        name[strlen(name) - strlen(RECORD_SUFFIX)] = '\0';

        Helper *helper = helper_find(state_dir, volume, name, error);
        if (helper == NULL)
            return NULL;
        g_ptr_array_add(helpers, helper);
    }
    return names != NULL ? g_steal_pointer(&helpers) : NULL;
}

GPtrArray *helper_list_volumes(const char *state_dir, GError **error)
{
    GPtrArray *names = list_folder(state_dir, NULL, error);

    for (guint left = names != NULL ? names->len : 0; left > 0; left--) {
        if (g_str_has_prefix(names->pdata[left - 1], HELPER_BELL_PREFIX))
            g_ptr_array_remove_index_fast(names, left - 1);
    }
    return names;
}

bool helper_note(int record, const json_t *line, GError **error)
{
    g_autofree char *json = json_to_text(line);
    g_autofree char *text = g_strconcat(json, "\n", NULL);
    ssize_t written = write(record, text, strlen(text));

    return written == (ssize_t)strlen(text) ||
           error_set_errno(error, written < 0 ? errno : ENOSPC, "cannot write a helper's record");
}

int helper_create(const Helper *helper, const json_t *record, GError **error)
{
    g_auto(Fd) file = g_mkdir_with_parents(helper->folder, 0700) == 0
                          ? open(helper->record_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                          : -1;
    /* Open for writing too, it never reads as ended. */
    g_auto(Fd) control = file >= 0 && mkfifo(helper->control_file, 0600) == 0
                             ? open(helper->control_file, O_RDWR | O_NONBLOCK | O_CLOEXEC)
                             : -1;

    if (control < 0)
        error_set_errno(error, errno, "cannot make a helper's files in %s", helper->folder);
    return control >= 0 && helper_note(file, record, error) ? fd_steal(&control) : -1;
}

/* Open for reading too, a FIFO whose keeper has just gone raises no SIGPIPE. */
bool helper_ask_to_stop(const Helper *helper, bool at_once, GError **error)
{
    const char order = at_once ? KEEPER_STOP_NOW : KEEPER_STOP_SOON;
    g_auto(Fd) control = open(helper->control_file, O_RDWR | O_NONBLOCK | O_CLOEXEC);

    return (control >= 0 && write(control, &order, 1) == 1) || errno == ENOENT ||
           error_set_errno(error, errno, "cannot write to %s", helper->control_file);
}

static bool remove_file(const char *file, GError **error)
{
    return file == NULL || unlink(file) == 0 || errno == ENOENT ||
           error_set_errno(error, errno, "cannot remove %s", file);
}

/* The record goes last, as it is the way to the rest. */
bool helper_forget(const Helper *helper, GError **error)
{
    if (!remove_file(get_text(helper->record, "log"), error) ||
        !remove_file(helper->control_file, error) || !remove_file(helper->record_file, error))
        return false;
    return rmdir(helper->folder) < 0 || remove_file(helper->bell_file, error);
}
