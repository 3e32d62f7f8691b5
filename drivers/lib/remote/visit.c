/* SPDX-License-Identifier: MIT */
#include "visit.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

berth_status visit(berth_call *call, const struct berth_request *request, const char *path,
                   int *root)
{
    const struct berth_volume *volume = request->volume;
    const char *target = request->target;

    /* As a slave, the namespace holds on to no mount that Berth removes meanwhile. */
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("visit", path_parent(call, target), "tmpfs", 0, "mode=700") < 0 ||
        mkdir(target, 0700) < 0)
        return BERTH_OUTCOME(
            berth->fail_errno(call, errno, "cannot make a place to mount %s", path));

    berth_status status =
        protocol.mount(call, volume, protocol.source_of(call, volume, path), target, PURPOSE_VISIT);
    if (status != BERTH_DONE) /* whatever it mounted ends with this process */
        return BERTH_OUTCOME(status) == BERTH_UNCERTAIN ? BERTH_TRY_AGAIN : status;
    *root = open(target, O_DIRECTORY | O_CLOEXEC);
    return *root >= 0
               ? BERTH_DONE
               : berth->fail_errno(call, errno, "cannot open the %s %s", protocol.noun, path);
}

berth_status visit_parent(berth_call *call, const struct berth_request *request, const char *path,
                          Place *place)
{
    *place = (Place){-1, path_parent(call, path), strrchr(path, '/') + 1, .pooled = true};
    return visit(call, request, place->path, &place->folder);
}

const char *folder_name(berth_call *call, const char *name)
{
    return protocol.folder_name != NULL ? protocol.folder_name(call, name) : name;
}

void report_volume(berth_call *call, const struct berth_volume *volume, const Place *place)
{
    for (const char *const *key = protocol.inherited_keys; *key != NULL; key++)
        berth->set_text(call, *key, berth->text(volume->params, *key));
    berth->set_text(call, protocol.path_key, place_path(call, place));
    berth->set_number(call, BERTH_KEY_BYTES, volume->bytes);
}
