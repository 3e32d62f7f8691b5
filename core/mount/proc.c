/* SPDX-License-Identifier: MIT */
/* Reads the files and links of /proc and /sys, and keeps the errno of each failure. */
#include "mount/proc.h"

#include "mount/fd.h"

#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

enum { FLAGS_FIELD = 7, PF_KTHREAD = 0x00200000 };

/* GLib's functions would do, but g_dir_read_name() hides errors, and the others lose the errno. */
int proc_list(const char *path, GPtrArray *names)
{
    g_autoptr(DIR) folder = opendir(path);

    if (folder == NULL)
        return errno;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (entry == NULL)
            return errno;
        if (entry->d_name[0] != '.')
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
}

int proc_read_file(const char *path, char **text)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    char block[BUFSIZ];
    ssize_t length = 0;

    if (fd < 0)
        return errno;

    g_autoptr(GString) whole = g_string_new(NULL);
    while ((length = read(fd, block, sizeof block)) > 0)
        g_string_append_len(whole, block, length);
    if (length < 0)
        return errno;
    if (whole->len > 0 && whole->str[whole->len - 1] == '\n')
        g_string_truncate(whole, whole->len - 1);
    *text = g_string_free(g_steal_pointer(&whole), false);
    return 0;
}

int proc_read_link(const char *path, char **target)
{
    char text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text);

    if (length < 0)
        return errno;
    *target = g_strndup(text, (gsize)length);
    return 0;
}

bool proc_is_gone(int code)
{
    return code == ENOENT || code == ESRCH;
}

/* The file has "ID (COMMAND) STATE", five numbers, and the flags. */
char *proc_describe(const char *process_id, bool *is_kernel_thread)
{
    g_autofree char *file = g_build_filename("/proc", process_id, "stat", NULL);
    g_autofree char *line = NULL;
    const char *start = proc_read_file(file, &line) == 0 && line != NULL ? strchr(line, '(') : NULL;
    const char *end = start != NULL ? strrchr(start, ')') : NULL;
    const char *flags = end;

    for (int field = 0; field < FLAGS_FIELD && flags != NULL; field++)
        flags = strchr(flags + 1, ' ');
    *is_kernel_thread = flags != NULL && (g_ascii_strtoull(flags, NULL, 10) & PF_KTHREAD) != 0;
    if (end == NULL)
        return g_strconcat("process ", process_id, NULL);
    return g_strdup_printf("process %s %.*s", process_id, (int)(end + 1 - start), start);
}

/*
 * An exiting thread loses its mappings and descriptors first, then its root and its namespace.
 * Without these its mount table cannot be opened, which anyone may try.
 */
bool thread_has_ended(const Thread *thread)
{
    g_autofree char *file = g_build_filename(thread->folder, "mountinfo", NULL);
    g_auto(Fd) fd = open(file, O_RDONLY | O_CLOEXEC);

    return fd < 0 && (proc_is_gone(errno) || errno == EINVAL);
}

/* Two different calls must be refused, so that one that fails for another reason does not count. */
bool proc_link_is_denied(const char *link)
{
    struct statx found;

    if (path_stat(link, &found) != EACCES)
        return false;

    g_auto(Fd) fd = open(link, O_PATH | O_CLOEXEC);
    return fd < 0 && errno == EACCES;
}

bool proc_may_trace(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};

    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(CAP_SYS_PTRACE)].effective & CAP_TO_MASK(CAP_SYS_PTRACE)) != 0;
}

/* Not every kernel has /proc/ID/task/ID/children, so this reads each process's parent. */
GArray *proc_children(void)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *line = g_strdup_printf("\nPPid:\t%d\n", getpid());
    GArray *children = g_array_new(false, false, sizeof(pid_t));

    (void)proc_list("/proc", names); /* it keeps what it could read */
    for (guint i = 0; i < names->len; i++) {
        const pid_t pid = (pid_t)g_ascii_strtoll(names->pdata[i], NULL, 10);
        g_autofree char *file = g_strdup_printf("/proc/%d/status", pid);
        g_autofree char *status = NULL;

        if (pid > 0 && proc_read_file(file, &status) == 0 && strstr(status, line) != NULL)
            g_array_append_val(children, pid);
    }
    return children;
}
