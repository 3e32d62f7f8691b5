/* SPDX-License-Identifier: MIT */
#include "base/fd.h"

bool sync_folder(const char *path, GError **error)
{
    g_auto(Fd) fd = open(path, O_DIRECTORY | O_CLOEXEC);

    return (fd >= 0 && fsync(fd) == 0) || error_set_errno(error, errno, "cannot sync %s", path);
}

bool write_durably(const char *path, const char *text, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);

    return g_file_set_contents_full(path, text, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error) &&
           sync_folder(folder, error);
}
