/* SPDX-License-Identifier: MIT */
/* racer FILE...: creates each file over and over, until its folder turns read-only. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int fd = -1;

        while ((fd = open(argv[i], O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) >= 0)
            close(fd);
        if (errno != EROFS) {
            perror(argv[i]);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
