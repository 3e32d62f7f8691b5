/* SPDX-License-Identifier: MIT */
#include "mount/selinux.h"

#include "mount/proc.h"

#include <errno.h>
#include <libmount.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

bool selinux_is_active(void)
{
    g_autofree char *own = NULL;

    /* Until a policy is loaded, every process has the context "kernel". */
    return access("/sys/fs/selinux", F_OK) == 0 &&
           proc_read_file("/proc/self/attr/current", &own) == 0 && strchr(own, ':') != NULL;
}

bool selinux_is_asked(const char *options)
{
    return options != NULL && mnt_optstr_get_option(options, "context", NULL, NULL) == 0;
}

int selinux_mount(const char *source, const char *target, const char *type, const char *options)
{
    unsigned long flags = 0;
    char *own = NULL;
    int code = -mnt_optstr_get_flags(options, &flags, mnt_get_builtin_optmap(MNT_LINUX_MAP));

    if (code == 0)
        code = -mnt_split_optstr(options, NULL, NULL, &own, 0, 0);
    if (code == 0 && mount(source, target, type, flags, own) < 0)
        code = errno;
    free(own);
    return code;
}

bool selinux_check_mount(uint64_t number, GError **error)
{
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_iter *cursor = mnt_new_iter(MNT_ITER_BACKWARD);
    struct libmnt_fs *entry = NULL;
    bool found = false;

    while (!found && table != NULL && cursor != NULL &&
           mnt_table_next_fs(table, cursor, &entry) == 0)
        found = (uint64_t)mnt_fs_get_id(entry) == number;

    bool labelled = found && selinux_is_asked(mnt_fs_get_fs_options(entry));
    mnt_free_iter(cursor);
    mnt_unref_table(table);
    if (!found)
        return error_set(error, REASON_OTHER, "cannot tell whether it has its selinux_context");
    return labelled ||
           error_set(error, REASON_UNSUPPORTED,
                     "it was mounted without its selinux_context, and so is not used; mount(8) "
                     "drops that option where /etc/selinux/config is missing");
}
