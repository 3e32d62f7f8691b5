/* SPDX-License-Identifier: MIT */
/* The faults in snapshots and clones. */
#include "faulty.h"

#include <stdatomic.h>

static const char *snapshot_of(berth_call *call, const struct berth_request *request)
{
    const char *id = request->snapshot->id;

    if (has(SNAPSHOT_DIES_WITH_SOURCE))
        return in_pool(call, berth->print(call, "%s/%s", request->snapshot->source->name, id));
    return in_pool(call, berth->print(call, "%s%s", has(ADOPTS_SNAPSHOT) ? "" : ".", id));
}

/* Copies a folder to one that does not exist, under a draft's name unless it works in halves. */
static berth_status copy(berth_call *call, const char *from, const char *to, bool in_halves)
{
    if (berth->lock(call, "draft") != BERTH_DONE)
        return BERTH_TRY_AGAIN;

    const char *draft = in_halves ? to : in_pool(call, ".draft");
    int source = open(from, O_DIRECTORY | O_CLOEXEC);
    int pool = open(in_pool(call, ""), O_DIRECTORY | O_CLOEXEC);
    berth_status status = source >= 0 ? berth->remove_tree(call, pool, ".draft")
                                      : berth->fail_errno(call, ENOENT, "cannot open %s", from);
    int target =
        status == BERTH_DONE && mkdir(draft, 0700) == 0 ? open(draft, O_DIRECTORY | O_CLOEXEC) : -1;

    if (status == BERTH_DONE)
        status = berth->copy(call, source, target, BERTH_COPY_NO_SYNC);
    if (status == BERTH_DONE && rename(draft, to) < 0)
        status = berth->fail_errno(call, errno, "cannot make %s", to);
    close(source);
    close(pool);
    close(target);
    return status;
}

berth_status create_snapshot(berth_call *call, const struct berth_request *request)
{
    const char *snapshot = snapshot_of(call, request);

    berth->set_text(call, "taken", "yes");
    if (has(SNAPSHOT_FOLLOWS))
        return shell(call, "ln -sfn $1 $2", path_of(request), snapshot);
    if (has(RETAKES_SNAPSHOT) && shell(call, "rm -rf $1", snapshot, "") != BERTH_DONE)
        return BERTH_UNCERTAIN;
    if (access(snapshot, F_OK) == 0)
        return BERTH_DONE;
    if (has(SNAPSHOT_LINKS))
        return shell(call, "cp -al $1 $2", path_of(request), snapshot);
    if (has(SNAPSHOT_FOLLOWS_LINKS))
        return shell(call, "cp -aL $1 $2", path_of(request), snapshot);
    if (has(SNAPSHOT_DROPS_OWNERS))
        return shell(call, "cp -R $1 $2", path_of(request), snapshot);
    return copy(call, path_of(request), snapshot, has(SNAPSHOTS_IN_HALVES));
}

berth_status delete_snapshot(berth_call *call, const struct berth_request *request)
{
    berth_status status = berth->open_pool(call, NULL, &(int32_t){0}, &(const char *){NULL});

    if (status != BERTH_DONE)
        return has(DELETES_UNMOUNTED_SNAPSHOT) ? BERTH_DONE : status;
    if (has(DELETE_NEEDS_FACTS) && berth->text(request->snapshot->facts, "taken") == NULL)
        return BERTH_DONE;
    if (has(DELETES_ALL_SNAPSHOTS))
        return shell(call, "rm -rf $1.*-*-*-*-*", in_pool(call, ""), "");
    return shell(call, "rm -rf $1", snapshot_of(call, request), "");
}

/* Waits for a second call, so that a slow machine cannot hide the race. */
static bool meets_another(berth_call *call)
{
    static atomic_uint inside;

    for (inside++; inside < 2 && !berth->cancelled(call);)
        (void)usleep(1000); /* a shorter pause does no harm */
    return inside >= 2;
}

berth_status clone_snapshot(berth_call *call, const struct berth_request *request)
{
    const char *snapshot = snapshot_of(call, request);
    const char *home = in_pool(call, request->volume->name);
    const char *files = berth->print(call, "%s/files", home);
    const char *origin = berth->print(call, "%s/%s", home, request->snapshot->id);

    if (has(CLONES_RACE) && (request->volume->flags & BERTH_VOLUME_TEMPORARY) != 0 &&
        meets_another(call))
        return berth->fail(call, BERTH_FAILED, "the snapshot is being read");
    berth->set_text(call, "path", has(CLONE_IS_SNAPSHOT) ? snapshot : files);
    bool overwrites = has(CLONE_OVERWRITES) ? access(origin, F_OK) < 0
                                            : has(CLONES_AGAIN) && access(origin, F_OK) == 0;
    if (access(files, F_OK) == 0 && !overwrites) {
        berth->set_number(call, BERTH_KEY_EXISTED, access(origin, F_OK) < 0);
        return BERTH_DONE;
    }
    if (has(FAILED_CLONE_STAYS) && mkdir(home, 0700) < 0 && errno != EEXIST)
        return berth->fail_errno(call, errno, "cannot make %s", home);
    if (access(snapshot, F_OK) < 0)
        return berth->fail_errno(call, errno, "cannot find %s", snapshot);
    if (overwrites && shell(call, "rm -rf $1", files, "") != BERTH_DONE)
        return BERTH_UNCERTAIN;
    if ((mkdir(home, 0700) < 0 && errno != EEXIST) || (mkdir(origin, 0700) < 0 && errno != EEXIST))
        return berth->fail_errno(call, errno, "cannot make %s", origin);
    return copy(call, snapshot, files, has(CLONES_IN_HALVES));
}

berth_status roll_back(berth_call *call, const struct berth_request *request)
{
    if (!has(ROLL_BACK_ERASES_FIRST) && access(snapshot_of(call, request), F_OK) < 0)
        return berth->fail_errno(call, errno, "cannot find the snapshot");

    int home = open(in_pool(call, request->volume->name), O_DIRECTORY | O_CLOEXEC);
    berth_status status =
        has(ROLLS_NOTHING_BACK) ? BERTH_DONE : berth->remove_tree(call, home, "files");

    close(home);
    if (status != BERTH_DONE || has(ROLLS_NOTHING_BACK))
        return status;
    if (has(ROLL_BACK_CONSUMES))
        return shell(call, "mv $1 $2", snapshot_of(call, request), path_of(request));
    return copy(call, snapshot_of(call, request), path_of(request), false);
}
