/* SPDX-License-Identifier: MIT */
/*
 * Preloaded into berthd, this tells whoever reads the FIFO $BERTH_HEAP how many KiB it has
 * allocated. Unlike its resident size, that does not depend on how many of malloc's arenas have
 * been touched.
 */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

/* The FIFO goes before the answer does, so that each reader makes a new one and gets one line. */
static void *answer(void *fifo)
{
    for (;; usleep(50000)) {
        int fd = open(fifo, O_WRONLY | O_CLOEXEC);
        struct mallinfo2 heap = mallinfo2();

        if (fd >= 0 && (unlink(fifo) < 0 ||
                        dprintf(fd, "%zu\n", (size_t)(heap.uordblks + heap.hblkhd) / 1024) < 0 ||
                        close(fd) < 0))
            abort();
    }
}

__attribute__((constructor)) static void start(void)
{
    char *fifo = getenv("BERTH_HEAP");
    sigset_t all;
    sigset_t before;
    pthread_t thread;

    /* The thread must take none of berthd's signals. */
    if (fifo == NULL || unsetenv("LD_PRELOAD") < 0 || sigfillset(&all) < 0 ||
        pthread_sigmask(SIG_SETMASK, &all, &before) != 0 ||
        pthread_create(&thread, NULL, answer, fifo) != 0 ||
        pthread_sigmask(SIG_SETMASK, &before, NULL) != 0)
        abort();
}
