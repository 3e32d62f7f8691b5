/* SPDX-License-Identifier: MIT */
/* From a path in a request to the workload that holds a volume there. */
#include "front/csi/target.h"

#include "base/text.h"
#include "front/csi/control.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* berthd follows no link to a mount point, but kubelet's folder is often behind one. */
static char *resolve_parents(const char *path)
{
    char resolved[PATH_MAX];

    for (size_t length = strlen(path); length-- > 1;) {
        g_autofree char *above = path[length] == '/' ? g_strndup(path, length) : NULL;

        if (above != NULL && realpath(above, resolved) != NULL)
            return g_build_filename(resolved, path + length, NULL);
    }
    return g_strdup(path);
}

bool target_resolve(const char *given, Target *target)
{
    bool plausible = given[0] == '/' && strlen(given) < PATH_MAX;
    g_autofree char *path = plausible ? path_normalise(given) : NULL;

    if (path == NULL)
        return false;
    target->path = resolve_parents(path);
    target->holder = mount_holder_name(target->path);
    return true;
}

void target_clear(Target *target)
{
    g_free(target->path);
    g_free(target->holder);
}

bool target_shows(const Target *target, const json_t *source)
{
    FOR_EACH_JSON(holder, json_object_get(source, "holders")) {
        if (g_strcmp0(json_string_value(holder), target->holder) == 0)
            return true;
    }
    return false;
}

/* kubelet binds a published device at a second path, and asks about that one. */
static bool find_same_device(GrpcCall *call, const json_t *source, const char *path, bool *same)
{
    g_autoptr(json_t) workload = NULL;
    struct stat asked;
    struct stat published;

    if (!field_is(source, "mode", "block") || stat(path, &asked) < 0 || !S_ISBLK(asked.st_mode))
        return true;
    /* Read-only targets have another device than writable ones. */
    FOR_EACH_JSON(holder, json_object_get(source, "holders")) {
        if (!*same && !control_find(call, "workload", json_string_value(holder), &workload))
            return false;
        FOR_EACH_JSON(mount, json_object_get(workload, "mounts"))
            *same = *same || (stat(get_text(mount, "path"), &published) == 0 &&
                              published.st_rdev == asked.st_rdev);
    }
    return true;
}

bool check_published(GrpcCall *call, const json_t *source, const char *path)
{
    g_auto(Target) target = {0};
    bool found = target_resolve(path, &target) && target_shows(&target, source);

    if (!found && !find_same_device(call, source, path, &found))
        return false;
    return found || grpc_fail(call, GRPC_NOT_FOUND, "\"%s\" is not published at %s",
                              get_text(source, "name"), path);
}
