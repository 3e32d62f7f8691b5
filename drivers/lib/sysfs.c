/* SPDX-License-Identifier: MIT */
#include "sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { PAUSE_MS = 50 };

/* Reads the file into `text`, and returns its length: 0, with errno set, if it has no text. */
static size_t read_file(berth_call *call, const char *folder, const char *name, char text[PATH_MAX])
{
    int fd = open(berth->print(call, "%s/%s", folder, name), O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return 0;
    ssize_t length = read(fd, text, PATH_MAX);
    int error = length < 0 ? errno : ENOENT;
    close(fd);
    errno = error;
    return length > 0 ? (size_t)length : 0;
}

const char *sysfs_read_line(berth_call *call, const char *folder, const char *name)
{
    char text[PATH_MAX];
    size_t length = read_file(call, folder, name, text);

    return length > 0 ? berth->print(call, "%.*s", (int)length - 1, text) : NULL;
}

const char *sysfs_read(berth_call *call, const char *folder, const char *name)
{
    char text[PATH_MAX];
    size_t length = read_file(call, folder, name, text);

    while (length > 0 && (unsigned char)text[length - 1] <= ' ')
        length--;
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ' || (unsigned char)text[i] > '~')
            text[i] = '?';
    }
    return length > 0 ? berth->print(call, "%.*s", (int)length, text) : NULL;
}

const char *sysfs_boot_id(berth_call *call)
{
    return sysfs_read(call, "/proc/sys/kernel/random", "boot_id");
}

bool sysfs_is(berth_call *call, const char *folder, const char *name, const char *text)
{
    const char *found = sysfs_read(call, folder, name);

    return found != NULL && strcmp(found, text) == 0;
}

berth_status sysfs_write(berth_call *call, const char *folder, const char *name, const char *text)
{
    const char *file = berth->print(call, "%s/%s", folder, name);
    int fd = open(file, O_WRONLY | O_CLOEXEC);
    int error = fd < 0 || write(fd, text, strlen(text)) < 0 ? errno : 0;

    if (fd >= 0)
        close(fd);
    return error == 0 ? BERTH_DONE : berth->fail_errno(call, error, "cannot write to %s", file);
}

const char *sysfs_match(berth_call *call, const char *pattern, size_t index)
{
    const char *match = NULL;
    glob_t found = {0};

    if (glob(pattern, 0, NULL, &found) == 0 && index < found.gl_pathc)
        match = berth->print(call, "%s", found.gl_pathv[index]);
    globfree(&found);
    return match;
}

const char *sysfs_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash != NULL ? slash + 1 : path;
}

bool sysfs_wait(berth_call *call, uint32_t *left_ms)
{
    if (*left_ms < PAUSE_MS || berth->cancelled(call))
        return false;
    *left_ms -= PAUSE_MS;
    (void)usleep(PAUSE_MS * 1000); /* a short pause only makes the next look sooner */
    return true;
}
