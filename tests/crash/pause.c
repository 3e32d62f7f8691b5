/* SPDX-License-Identifier: MIT */
/*
 * Preloaded into berthd, this holds up the copying of an image, so that a test can act while the
 * volume is frozen. While the file $BERTH_PAUSE exists, a reflink of a whole image writes a line to
 * it, and waits until it has been removed.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALLEST_IMAGE = 1024 * 1024, POLL_MICROSECONDS = 10000 };

static const char *pause_file;

__attribute__((constructor)) static void set_up(void)
{
    pause_file = getenv("BERTH_PAUSE");
    if (pause_file == NULL || unsetenv("LD_PRELOAD") < 0)
        abort();
}

static void pause_before(const struct file_clone_range *range)
{
    struct stat source;

    if (range->src_offset != 0 || fstat((int)range->src_fd, &source) < 0 ||
        source.st_size <= SMALLEST_IMAGE)
        return;

    int fd = open(pause_file, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (dprintf(fd, "paused\n") < 0 || close(fd) < 0)
        abort();
    while (access(pause_file, F_OK) == 0)
        (void)usleep(POLL_MICROSECONDS);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;

    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (request == FICLONERANGE)
        pause_before(argument);
    return ((__typeof__(ioctl) *)dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);
}
