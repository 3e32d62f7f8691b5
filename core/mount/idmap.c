/* SPDX-License-Identifier: MIT */
/*
 * Only a new process can make a user namespace for a daemon with threads. The child exits at once:
 * until it is reaped, its entry in /proc still takes the maps and gives the namespace.
 */
#include "mount/idmap.h"

#include "base/fd.h"
#include "model/idmap.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum { CHILD_STACK_BYTES = 64 * 1024 };

static int do_nothing(void *data G_GNUC_UNUSED)
{
    return 0;
}

/* The child shares our memory and descriptors, so it copies nothing and must run no handler. */
static pid_t make_child(void)
{
    g_autofree char *stack = g_malloc(CHILD_STACK_BYTES);
    sigset_t all, before;

    if (sigfillset(&all) < 0 || (errno = pthread_sigmask(SIG_SETMASK, &all, &before)) != 0)
        return -1;

    pid_t child = clone(do_nothing, stack + CHILD_STACK_BYTES,
                        CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, NULL);
    int code = errno;
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL); /* it fails only for a wrong argument */
    g_clear_pointer(&stack, g_free);
    errno = code;
    return child;
}

static int open_entry(pid_t child, const char *name, int flags)
{
    char path[64];

    g_snprintf(path, sizeof path, "/proc/%d/%s", (int)child, name);
    return open(path, flags | O_CLOEXEC);
}

static bool write_map(pid_t child, const char *name, const IdRange *range)
{
    g_auto(Fd) map = open_entry(child, name, O_WRONLY);
    char line[64];

    g_snprintf(line, sizeof line, "%u %u %u\n", range->on_disk, range->shown, range->count);
    return map >= 0 && write(map, line, strlen(line)) == (ssize_t)strlen(line);
}

int idmap_open_namespace(const char *idmap, GError **error)
{
    IdRange range;

    if (!idmap_parse(idmap, &range, error))
        return -1;

    pid_t child = make_child();
    int fd = child > 0 && write_map(child, "uid_map", &range) && write_map(child, "gid_map", &range)
                 ? open_entry(child, "ns/user", O_RDONLY)
                 : -1;
    if (fd < 0)
        error_set(error, REASON_UNSUPPORTED,
                  "idmap needs a user namespace, and the kernel gives none: %s; see "
                  "user.max_user_namespaces",
                  g_strerror(errno));
    if (child > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)); /* it has exited, with nothing to say */
    return fd;
}
