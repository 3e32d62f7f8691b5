/* SPDX-License-Identifier: MIT */
/* A class's folders on the server: making, emptying, removing and measuring them. */
#include "../pool.h"
#include "visit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_MODE = 0755 };

/* Under another name first, so that a crash never leaves a root with the wrong owner. */
static berth_status make_owned_folder(berth_call *call, const Place *place,
                                      const struct berth_volume *volume)
{
    const char *draft = berth->print(call, ".berth-%s", volume->tag);
    mode_t mode = volume->root_mode == BERTH_UNSET ? FOLDER_MODE : volume->root_mode;
    bool owned = volume->root_uid != BERTH_UNSET || volume->root_gid != BERTH_UNSET;
    const char *verb = "set the owner of";

    if (mkdirat(place->folder, draft, 0700) < 0 && errno != EEXIST)
        return berth->fail_errno(call, errno, "cannot make a folder in %s", place->path);

    int folder = openat(place->folder, draft, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool done = folder >= 0 && (!owned || fchown(folder, volume->root_uid, volume->root_gid) == 0);
    if (done) {
        verb = "finish";
        done = fchmod(folder, mode) == 0 &&
               renameat(place->folder, draft, place->folder, place->name) == 0;
    }
    int error = errno;
    if (folder >= 0)
        close(folder);
    if (done)
        return BERTH_DONE;

    berth_status status =
        berth->fail_errno(call, error, "cannot %s %s/%s (does the server squash root?)", verb,
                          place->path, place->name);
    return unlinkat(place->folder, draft, AT_REMOVEDIR) == 0 ? status : BERTH_UNCERTAIN;
}

static berth_status make_folder(berth_call *call, const Place *place,
                                const struct berth_volume *volume)
{
    if (protocol.has_owners)
        return make_owned_folder(call, place, volume);
    if (mkdirat(place->folder, place->name, FOLDER_MODE) < 0)
        return berth->fail_errno(call, errno, "cannot make a folder in %s",
                                 protocol.source_of(call, volume, place->path));
    return BERTH_DONE;
}

berth_status provision(berth_call *call, const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    SCOPED_PLACE(place);
    struct stat found;

    place.path = protocol.path_of(call, volume);
    place.name = folder_name(call, volume->name);
    berth_status status = visit(call, request, place.path, &place.folder);
    if (status == BERTH_DONE)
        status = place_follow_alias(call, &place);
    if (status != BERTH_DONE)
        return status;

    const char *path = place_path(call, &place);
    bool existed = fstatat(place.folder, place.name, &found, AT_SYMLINK_NOFOLLOW) == 0;
    if (!existed)
        status = errno == ENOENT ? make_folder(call, &place, volume)
                                 : berth->fail_errno(call, errno, "cannot reach %s", path);
    else if (!S_ISDIR(found.st_mode))
        status = berth->fail(call, BERTH_FAILED | BERTH_EXISTS, "%s is there, and is not a folder",
                             path);
    report_volume(call, volume, &place);
    berth->set_number(call, BERTH_KEY_EXISTED, existed);
    return status;
}

berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    SCOPED_PLACE(place);

    if (!(request->volume->flags & BERTH_VOLUME_PROVISIONED))
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "%s was not provisioned, so it is never deleted",
                           protocol.path_of(call, request->volume));
    berth_status status =
        visit_parent(call, request, protocol.path_of(call, request->volume), &place);
    return status == BERTH_DONE ? place_remove(call, &place) : status;
}

berth_status recycle(berth_call *call, const struct berth_request *request)
{
    const char *path = protocol.path_of(call, request->volume);
    SCOPED_PLACE(place);

    place.name = ".";
    berth_status status = request->volume->flags & BERTH_VOLUME_PROVISIONED
                              ? visit_parent(call, request, path, &place)
                              : visit(call, request, path, &place.folder);
    if (status != BERTH_DONE)
        return status;

    SCOPED_FD int folder = openat(place.folder, place.name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder >= 0 ? berth->empty_tree(call, folder)
                       : berth->fail_errno(call, errno, "cannot open %s", path);
}

berth_status pool_usage(berth_call *call, const struct berth_request *request,
                        struct berth_pool *pool)
{
    const struct berth_volume *volume = request->volume;
    const char *path = (volume->flags & BERTH_VOLUME_PROVISIONED) != 0
                           ? path_parent(call, protocol.path_of(call, volume))
                           : protocol.path_of(call, volume);
    const char *name = protocol.source_of(call, volume, path);
    SCOPED_FD int root = -1;
    berth_status status = visit(call, request, path, &root);

    if (status == BERTH_DONE)
        status = pool_measure(call, root, name, pool);
    /* The device number of a mount that lasts for one call says nothing. */
    berth->set_text(call, BERTH_KEY_ID, name);
    pool->flags = BERTH_POOL_THIN;
    return status;
}
