/* SPDX-License-Identifier: MIT */
/* A FUSE filesystem on libfuse 3: an empty folder that belongs to whoever serves it. */
#define FUSE_USE_VERSION 31
#include <fuse3/fuse.h>

#include <errno.h>
#include <string.h>
#include <unistd.h>

static int get_attributes(const char *path, struct stat *found, struct fuse_file_info *file)
{
    (void)file;
    *found = (struct stat){.st_mode = S_IFDIR | 0755, .st_uid = getuid(), .st_gid = getgid()};
    return strcmp(path, "/") == 0 ? 0 : -ENOENT;
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {.getattr = get_attributes};

    return fuse_main(argc, argv, &operations, NULL);
}
