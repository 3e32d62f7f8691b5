/* SPDX-License-Identifier: MIT */
/* Finds the files in a mount point, and warns that a mount will hide them. */
#include "mount/hidden.h"

#include "base/each.h"
#include "base/text.h"
#include "mount/fd.h"
#include "mount/table.h"

#include <dirent.h>
#include <string.h>
#include <sys/syscall.h>

typedef struct Survey {
    GHashTable *table;  /* the mount table, once it is needed */
    GHashTable *mounts; /* its entries by target; of several on one path, a remote one */
    Problems *problems;
} Survey;

/* A folder that leads to a nested mount is not hidden data: it is removed with that mount. */
static bool leads_to_mount(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GHashTable) table = mount_table_get(NULL);

    FOR_EACH_VALUE(const MountEntry, entry, table) {
        if (path_within(entry->target, path))
            return true;
    }
    return false;
}

static PointContents list_folder(int fd, const char *path)
{
    g_autofree char *self = fd_path(fd, NULL);
    g_autoptr(GDir) listing = g_dir_open(self, 0, NULL);
    const char *name = NULL;

    if (listing == NULL)
        return POINT_UNKNOWN;
    while ((name = g_dir_read_name(listing)) != NULL) {
        if (!leads_to_mount(path, name))
            return POINT_HIDING;
    }
    return POINT_EMPTY;
}

static PointContents examine_file(int fd)
{
    struct statx found;

    if (fd_stat(fd, "", &found) != 0)
        return POINT_UNKNOWN;
    return found.stx_size > 0 ? POINT_HIDING : POINT_EMPTY;
}

/* Every mount comes here, and opendir would cost it four more system calls and 32 KiB. */
PointContents hidden_files_find(int fd)
{
    struct dirent entries[2];
    long length = 0;

    while ((length = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0) {
        for (long at = 0; at < length;) {
            const struct dirent *entry = (const void *)((const char *)entries + at);

            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                return POINT_HIDING;
            at += entry->d_reclen;
        }
    }
    if (length == 0)
        return POINT_EMPTY;
    return errno == ENOTDIR ? examine_file(fd) : POINT_UNKNOWN;
}

/* `fd` is an O_PATH descriptor of `path`. Entries that lead to a mount do not count. */
static bool would_hide(int fd, const char *path)
{
    struct statx found;

    return fd_stat(fd, "", &found) == 0 &&
           (S_ISDIR(found.stx_mode) ? list_folder(fd, path) == POINT_HIDING : found.stx_size > 0);
}

static void index_mounts(Survey *survey)
{
    survey->table = mount_table_get(NULL);
    survey->mounts = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_VALUE(MountEntry, entry, survey->table) {
        if (entry->remote || !g_hash_table_contains(survey->mounts, entry->target))
            g_hash_table_insert(survey->mounts, entry->target, entry);
    }
}

/* Paths under a remote mount are skipped: a dead server would hang this and every later reload. */
static bool is_unmounted_and_local(Survey *survey, const char *path)
{
    g_autofree char *above = g_strdup(path);

    if (survey->mounts == NULL)
        index_mounts(survey);
    if (survey->table == NULL || g_hash_table_contains(survey->mounts, path))
        return false;
    for (char *slash = strrchr(above, '/'); slash != NULL; slash = strrchr(above, '/')) {
        *slash = '\0';

        const MountEntry *entry = g_hash_table_lookup(survey->mounts, above);
        if (entry != NULL && entry->remote)
            return false;
    }
    return true;
}

static void warn_of_mount(Survey *survey, const Spec *spec, const MountSpec *mount)
{
    if (mount->at == NULL || !is_unmounted_and_local(survey, mount->at))
        return;

    g_auto(Fd) fd = fd_open(AT_FDCWD, mount->at, O_PATH, RESOLVE_NO_SYMLINKS);
    if (fd >= 0 && would_hide(fd, mount->at))
        problems_add(survey->problems, SEVERITY_WARNING, (Place){spec->place.file, mount->line},
                     "%s \"%s\": %s is not empty, and its files are hidden while the volume is "
                     "mounted there; move them away, or choose another path",
                     kind_name(spec->kind), spec->name, mount->at);
}

void hidden_files_warn(const Manifest *manifest, Problems *problems)
{
    Survey survey = {.problems = problems};

    /* A cluster's workloads may be for other nodes, whose folders cannot be seen from here. */
    if (manifest->owner == OWNER_CLUSTER)
        return;
    FOR_EACH(const Draft, draft, manifest->drafts) {
        const Spec *spec = draft->spec;
        const Spec *workload = spec->shorthand != NULL ? spec->shorthand : spec;

        FOR_EACH(const MountSpec, mount, draft->broken ? NULL : as_workload(workload)->mounts)
            warn_of_mount(&survey, spec, mount);
    }
    g_clear_pointer(&survey.mounts, g_hash_table_unref);
    g_clear_pointer(&survey.table, g_hash_table_unref);
}
