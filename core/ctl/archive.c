/* SPDX-License-Identifier: MIT */
/*
 * berthctl export and import. The file is opened here, with the user's rights, and the daemon gets
 * only its descriptor.
 */
#include "ctl/commands.h"
#include "ctl/reply.h"
#include "ctl/waiting.h"
#include "mount/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where an archive is being written. */
typedef struct Output {
    int fd;
    char *path;    /* the name that it gets once it is whole; NULL if it is written in place */
    char *partial; /* the name that it has meanwhile; NULL while it has none */
} Output;

static void output_clear(Output *output)
{
    if (output->partial != NULL)
        (void)unlink(output->partial); /* the failure that led here has been reported */
    fd_clear(&output->fd);
    g_free(output->path);
    g_free(output->partial);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, output_clear)

/* An unused name beside the final one. */
static char *partial_name(const Output *output)
{
    g_autofree char *folder = g_path_get_dirname(output->path);
    g_autofree char *random = g_uuid_string_random();

    return g_strdup_printf("%s/.berth-export.%s", folder, random);
}

/* A file without a name leaves nothing behind if berthctl is killed. NFS, for one, has none. */
static int open_unnamed(Output *output)
{
    g_autofree char *folder = g_path_get_dirname(output->path);
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    output->partial = partial_name(output);
    return open(output->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static bool is_standard_output(const struct stat *file)
{
    struct stat out;

    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file->st_dev &&
           out.st_ino == file->st_ino;
}

/* A pipe or a device is written in place. A link stays, and the file behind it is replaced. */
static bool open_output(Output *output, const char *name, GError **error)
{
    struct stat found;
    bool standard = strcmp(name, "-") == 0;
    bool exists = !standard && stat(name, &found) == 0;

    if (standard || (exists && is_standard_output(&found))) {
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (exists && !S_ISREG(found.st_mode)) {
        output->fd = open(name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else if (exists ? access(name, W_OK) == 0 : errno == ENOENT) {
        output->path = exists ? realpath(name, NULL) : g_strdup(name);
        output->fd = output->path != NULL ? open_unnamed(output) : -1;
    }
    if (output->fd < 0)
        return error_set_errno(error, errno, "cannot write %s", name);
    return isatty(output->fd) != 1 ||
           error_set(error, REASON_INVALID,
                     "an archive is not for a terminal; give -o FILE, or redirect the output");
}

/* Gives the file its name, once its data is on the disk. */
static bool finish_output(Output *output, GError **error)
{
    /* A pipe cannot be synced, and has no need to be. */
    if (fsync(output->fd) < 0 && errno != EINVAL && errno != EROFS)
        return error_set_errno(error, errno, "cannot write the archive");
    if (output->path == NULL)
        return true;
    if (output->partial == NULL) {
        g_autofree char *unnamed = g_strdup_printf("/proc/self/fd/%d", output->fd);

        output->partial = partial_name(output);
        if (linkat(AT_FDCWD, unnamed, AT_FDCWD, output->partial, AT_SYMLINK_FOLLOW) < 0)
            return error_set_errno(error, errno, "cannot write %s", output->path);
    }
    if (rename(output->partial, output->path) < 0)
        return error_set_errno(error, errno, "cannot write %s", output->path);
    g_clear_pointer(&output->partial, g_free);

    g_autofree char *folder = g_path_get_dirname(output->path);
    return sync_folder(folder, error);
}

ExitStatus run_export(const Invocation *invocation)
{
    const char *name = invocation->output != NULL ? invocation->output : "-";
    g_auto(Output) output = {.fd = -1};
    g_autoptr(GError) error = NULL;

    if (invocation_has(invocation, OPTION_JSON) && strcmp(name, "-") == 0)
        return report_usage_error(
            invocation,
            "with --json, give -o FILE: the JSON and the archive cannot share standard output");
    if (!open_output(&output, name, &error))
        return report_reply(
            invocation,
            reply_failure(error_reason(error) == REASON_INVALID ? CODE_INVALID : CODE_FAILED, "%s",
                          error->message),
            NULL);

    json_t *reply = ask_procedure(invocation, output.fd);
    if (get_flag(reply, "ok") && !finish_output(&output, &error))
        replace_json(&reply, reply_failure(CODE_FAILED, "%s", error->message));
    return report_reply(invocation, reply, NULL);
}

ExitStatus run_import(const Invocation *invocation)
{
    const char *name = invocation->file;

    if (name == NULL)
        return report_usage_error(invocation, "import needs -f FILE; -f - reads standard input");

    g_auto(Fd) fd = strcmp(name, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                           : open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat found;
    if (fd < 0 || fstat(fd, &found) < 0)
        return report_usage_error(invocation, "cannot read %s: %s", name, g_strerror(errno));
    if (S_ISDIR(found.st_mode))
        return report_usage_error(invocation,
                                  "%s is a folder, not an archive; to copy a folder, use berthctl "
                                  "create claim NAME --from PATH",
                                  name);
    if (isatty(fd) == 1)
        return report_usage_error(
            invocation,
            "an archive cannot come from a terminal; give -f FILE, or redirect the input");

    json_t *reply = ask_procedure(invocation, fd);
    return report_reply(invocation, reply, get_flag(reply, "ok") ? print_names_done : NULL);
}
