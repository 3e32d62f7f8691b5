/* SPDX-License-Identifier: MIT */
#pragma once

#include_next <spawn.h>

#ifndef HAVE_POSIX_SPAWN_FILE_ACTIONS_ADDCLOSEFROM_NP
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

/*
 * glibc has this from 2.34. Here it closes the descriptors that are open now. One that another
 * thread opens before the spawn is closed only if it is close-on-exec, as all of Berth's own are.
 */
static inline int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions,
                                                           int lowest)
{
    DIR *descriptors = opendir("/proc/self/fd");
    int code = 0;

    if (descriptors == NULL)
        return errno;
    while (code == 0) {
        errno = 0;
        const struct dirent *entry = readdir(descriptors);
        if (entry == NULL) {
            code = errno;
            break;
        }
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd >= lowest)
            code = posix_spawn_file_actions_addclose(actions, fd);
        /* That refuses an inherited descriptor that is above the present limit of open files. */
        if (code == EBADF)
            code = fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 ? errno : 0;
    }
    closedir(descriptors);
    return code;
}
#endif
