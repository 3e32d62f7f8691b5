/* SPDX-License-Identifier: MIT */
#include "mount/smb.h"

#include "mount/fd.h"
#include "mount/proc.h"
#include "mount/table.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static atomic_bool expected = true;

void smb_expect(bool may_be_mounted)
{
    expected = may_be_mounted;
}

/* SMB has no file handles, so one cheap call rules out the filesystems that hold most volumes. */
static bool may_be_smb(int folder, const char *name)
{
    struct file_handle handle = {0};
    int mount = 0;

    return expected && name_to_handle_at(folder, name, &handle, &mount, AT_EMPTY_PATH) < 0 &&
           errno == EOPNOTSUPP && access("/proc/fs/cifs", F_OK) == 0;
}

/* 0 if the text lacks the key. */
static uint64_t number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);

    return found != NULL ? g_ascii_strtoull(found + strlen(key), NULL, 10) : 0;
}

static bool identify_root(int fd, struct statx *found)
{
    g_autofree char *file = g_strdup_printf("/proc/self/fdinfo/%d", fd);
    g_autofree char *text = NULL;

    if (proc_read_file(file, &text) != 0)
        return false;

    g_autoptr(GHashTable) table = mount_table_get(NULL);
    const MountEntry *entry = mount_table_find(table, number_after(text, "\nmnt_id:"));
    g_autofree char *path = entry != NULL && entry->smb ? fd_real_path(fd) : NULL;

    if (path == NULL || strcmp(path, entry->target) != 0)
        return false;
    *found = (struct statx){.stx_mask = STATX_TYPE | STATX_INO | STATX_MNT_ID,
                            .stx_mode = S_IFDIR,
                            .stx_nlink = 1,
                            .stx_ino = number_after(text, "\nino:"),
                            .stx_dev_major = major(entry->device),
                            .stx_dev_minor = minor(entry->device),
                            .stx_mnt_id = entry->number,
                            .stx_attributes = STATX_ATTR_MOUNT_ROOT,
                            .stx_attributes_mask = STATX_ATTR_MOUNT_ROOT};
    return true;
}

int fd_identify(int folder, const char *name, struct statx *found)
{
    if (!may_be_smb(folder, name))
        return fd_stat(folder, name, found);

    g_auto(Fd) own =
        name[0] != '\0' ? fd_open(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0) : -1;
    int fd = name[0] != '\0' ? own : folder;

    return fd >= 0 && identify_root(fd, found) ? 0 : fd_stat(folder, name, found);
}
