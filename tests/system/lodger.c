/* SPDX-License-Identifier: MIT */
/* lodger SOURCE TARGET: one thread, not the first, binds a folder in a namespace of its own. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

static void *lodge(void *data)
{
    char **paths = data;

    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount(paths[0], paths[1], NULL, MS_BIND, NULL) < 0 || puts("ready") < 0 ||
        fflush(stdout) != 0) {
        perror("lodger");
        exit(EXIT_FAILURE);
    }
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc != 3 || pthread_create(&thread, NULL, lodge, argv + 1) != 0)
        return EXIT_FAILURE;
    return pthread_join(thread, NULL);
}
