/* SPDX-License-Identifier: MIT */
/* holder WAY PATH: uses a file in one way that a shell cannot, prints "ready", and waits. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static bool keep_open(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC) >= 0;
}

static bool map(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd >= 0 && mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED && close(fd) == 0;
}

static bool make_root(const char *path)
{
    return chdir("/") == 0 && chroot(path) == 0;
}

static bool open_in_own_table(const char *path)
{
    return unshare(CLONE_FILES) == 0 && keep_open(path);
}

static bool enter_alone(const char *path)
{
    return unshare(CLONE_FS) == 0 && chdir(path) == 0;
}

static bool send_unreceived(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    int pair[2];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    char byte = 0;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);

    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return fd >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 &&
           sendmsg(pair[0], &message, 0) == 1 && close(fd) == 0;
}

static bool listen_at(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return fd >= 0 && snprintf(address.sun_path, sizeof address.sun_path, "%s", path) > 0 &&
           bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0;
}

typedef struct Way {
    const char *name;
    bool (*hold)(const char *path);
    bool first_thread_exits;
} Way;

static const Way ways[] = {
    {"mapping", map, false},
    {"root", make_root, false},
    {"thread-descriptor", open_in_own_table, false},
    {"thread-cwd", enter_alone, false},
    {"last-thread", keep_open, true},
    {"in-flight", send_unreceived, false},
    {"socket", listen_at, false},
};

static const Way *way;

static void *hold(void *path)
{
    if (!way->hold(path) || puts("ready") < 0 || fflush(stdout) != 0) {
        perror("holder");
        exit(EXIT_FAILURE);
    }
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    for (size_t i = 0; argc == 3 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(ways[i].name, argv[1]) == 0)
            way = &ways[i];
    }
    if (way == NULL || pthread_create(&thread, NULL, hold, argv[2]) != 0)
        return EXIT_FAILURE;
    if (way->first_thread_exits)
        pthread_exit(NULL);
    return pthread_join(thread, NULL);
}
