/* SPDX-License-Identifier: MIT */
/*
 * usage: stall THREAD-ID
 * Holds one thread still until this program ends. SIGSTOP would stop all of its process's threads.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    pid_t thread = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;

    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) < 0 ||
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) < 0) {
        perror("stall");
        return EXIT_FAILURE;
    }
    for (;;)
        pause();
}
