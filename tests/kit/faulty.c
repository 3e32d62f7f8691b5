/* SPDX-License-Identifier: MIT */
/*
 * A driver that keeps every contract but the one that -DFAULT=... breaks. A volume is a folder in
 * the pool, bound onto the target; its size is only a record.
 */
#undef BERTH_HOST /* the linter defines it for all tests */
#include <berth/driver.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum Fault {
    CRASHES_LOADING,
    CRASHES_CHECKING,
    CRASHES,
    EXITS,
    HANGS,
    GIVES_NO_PARAMS,
    FINDS_EVERYTHING,
    PROVISIONS_ONCE,
    NEEDS_SET_UP,
    MOUNTS_NOTHING,
    STACKS,
    FEIGNS_ILLNESS,
    STAYS_MOUNTED,
    LEAVES_SECOND_MOUNT,
    UNDOES_ONCE,
    LEAKS,
    LOSES_DATA,
    TRUSTS_MEMORY,
    RECORDS_LATE,
    SHRINKS,
    RECYCLES_NOTHING,
    DELETES_NOTHING,
    PROVISIONS_IN_HALVES,
    SHARES_STORAGE,
    RACES,
    TAKES_TURNS,    /* no fault: as RACES, but it says that it is serial */
    FORKS,          /* no fault: each call has a process of its own */
    STAYS_ATTACHED, /* from here on it has an attacher too */
    STAYS_OPEN,
    FENCES_ONCE,
    REFUSES_LATER,
    ADMITS_EARLIER,
    FORGETS_FENCE,
    KEEPS_FENCE,
    SNAPSHOT_FOLLOWS, /* from here on it has snapshots too */
    RETAKES_SNAPSHOT,
    ADOPTS_SNAPSHOT,
    CLONE_IS_SNAPSHOT,
    CLONE_OVERWRITES,
    ROLLS_NOTHING_BACK,
    ROLL_BACK_CONSUMES,
    SNAPSHOT_DIES_WITH_SOURCE,
    DELETE_NEEDS_FACTS,
    SNAPSHOTS_IN_HALVES,
    CLONES_IN_HALVES,
    IGNORES_ALIAS,
    NONE,
} Fault;

#ifndef FAULT
#define FAULT NONE
#endif

static bool has(Fault fault)
{
    return fault == FAULT;
}

static atomic_bool set_up_here;

__attribute__((constructor)) static void load(void)
{
    if (has(CRASHES_LOADING))
        abort();
}

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    (void)call;
    (void)volume;
    if (has(CRASHES_CHECKING))
        abort();
    return BERTH_DONE;
}

static const char *path_of(const struct berth_request *request)
{
    return berth->text(request->volume->params, "path");
}

static berth_status empty(berth_call *call, const struct berth_request *request)
{
    int fd = open(path_of(request), O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return berth->fail_errno(call, errno, "cannot open %s", path_of(request));
    berth_status status = berth->empty_tree(call, fd);
    close(fd);
    return status;
}

static bool is_alone(void)
{
    static atomic_uint inside;
    bool alone = inside++ == 0;

    (void)usleep(5000); /* any pause lets the others in */
    inside--;
    return alone;
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    const char *path = path_of(request);
    uint32_t mounted = 0;

    (void)self;
    if (has(CRASHES))
        abort();
    if (has(EXITS))
        _exit(3);
    while (has(HANGS))
        pause();
    if ((has(RACES) || has(TAKES_TURNS)) && !is_alone())
        return berth->fail(call, BERTH_FAILED, "another call is using the connection");
    if (has(LEAKS) && open("/", O_PATH | O_CLOEXEC) < 0)
        return berth->fail_errno(call, errno, "cannot open /");

    berth_status status = berth->is_mounted(call, request->target, &mounted);
    if (status != BERTH_DONE || has(MOUNTS_NOTHING))
        return status;
    if (has(LEAVES_SECOND_MOUNT))
        status = berth->mount(call, "extra", path, "tmpfs", "");
    if ((!mounted || has(STACKS)) && mount(path, request->target, NULL, MS_BIND, NULL) < 0)
        return berth->fail_errno(call, errno, "cannot bind %s", path);
    berth->log(call, BERTH_LOG_INFO, "bound %s", path);
    set_up_here = true;
    berth->set_text(call, "bound", "yes");
    return has(RECORDS_LATE) ? berth->write_record(call, request->target, "bound") : status;
}

static berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                              const struct berth_request *request)
{
    bool known = berth->text(request->facts, "bound") != NULL;
    const char *record = NULL;
    uint32_t mounted = 0;

    (void)self;
    if (berth->is_mounted(call, request->target, &mounted) != BERTH_DONE ||
        berth->read_record(call, request->target, &record) != BERTH_DONE)
        return BERTH_TRY_AGAIN;
    if (!mounted && (has(NEEDS_SET_UP) || (has(UNDOES_ONCE) && known)))
        return berth->fail(call, BERTH_FAILED, "it is not mounted");
    if (has(STAYS_MOUNTED) || (has(TRUSTS_MEMORY) && !set_up_here) ||
        (has(RECORDS_LATE) && record == NULL))
        return BERTH_DONE;

    berth_status status = berth->unmount(call, request->target, 0);
    if (status == BERTH_DONE && has(RECORDS_LATE))
        return berth->write_record(call, request->target, NULL);
    return status == BERTH_DONE && has(LOSES_DATA) ? empty(call, request) : status;
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter table = {
        .size = sizeof table, .set_up = set_up, .tear_down = tear_down};

    (void)call;
    (void)volume;
    *mounter = &table;
    return BERTH_DONE;
}

static berth_status attach(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request)
{
    (void)self;
    return berth->write_record(call, request->volume->tag, request->node);
}

static berth_status detach(const struct berth_attacher *self, berth_call *call,
                           const struct berth_request *request)
{
    (void)self;
    return has(STAYS_ATTACHED) ? BERTH_DONE : berth->write_record(call, request->volume->tag, NULL);
}

static berth_status is_attached(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    const char *node = NULL;
    berth_status status = berth->read_record(call, request->volume->tag, &node);

    (void)self;
    return status != BERTH_DONE || node != NULL ? status : BERTH_FAILED | BERTH_NOT_FOUND;
}

/* Nothing closes the loop device. */
static berth_status open_device(const struct berth_attacher *self, berth_call *call,
                                const struct berth_request *request)
{
    const char *script = "truncate -s 1M \"$0\" && losetup --find --nooverlap \"$0\"";
    const char *image = berth->print(call, "%s.img", path_of(request));
    const struct berth_command command = {
        .size = sizeof command,
        .arguments = (const char *const[]){"sh", "-c", script, image, NULL},
    };
    struct berth_output output = {.size = sizeof output};

    (void)self;
    return has(STAYS_OPEN) ? berth->run(call, &command, &output) : BERTH_DONE;
}

static const char *fence_of(berth_call *call, const struct berth_request *request)
{
    return berth->print(call, "fence %s", request->volume->tag);
}

static berth_status fence(const struct berth_attacher *self, berth_call *call,
                          const struct berth_request *request)
{
    uint64_t grant = berth->number(request->facts, BERTH_KEY_GRANT);
    bool lift = berth->number(request->facts, BERTH_KEY_UNFENCE) != 0;
    const char *record = NULL;

    (void)self;
    if (berth->read_record(call, fence_of(call, request), &record) != BERTH_DONE)
        return BERTH_TRY_AGAIN;

    uint64_t holder = record != NULL ? strtoull(record, NULL, 10) : 0;
    if ((grant < holder && !has(ADMITS_EARLIER)) || (grant == holder && has(FENCES_ONCE)) ||
        (grant > holder && holder != 0 && has(REFUSES_LATER)))
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED, "it is reserved");
    return berth->write_record(call, fence_of(call, request),
                               lift && !has(KEEPS_FENCE) ? NULL
                                                         : berth->print(call, "%" PRIu64, grant));
}

static berth_status close_device(const struct berth_attacher *self, berth_call *call,
                                 const struct berth_request *request)
{
    (void)self;
    return has(FORGETS_FENCE) ? berth->write_record(call, fence_of(call, request), NULL)
                              : BERTH_DONE;
}

static berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                                 const struct berth_attacher **attacher)
{
    static const struct berth_attacher table = {
        .size = sizeof table,
        .attach = attach,
        .detach = detach,
        .is_attached = is_attached,
        .open_device = open_device,
        .fence = fence,
        .close_device = close_device,
    };

    (void)call;
    (void)volume;
    *attacher = &table;
    return BERTH_DONE;
}

static berth_status provision(berth_call *call, const struct berth_request *request)
{
    const char *name = request->volume->name;
    const char *pool = NULL;
    const char *aliased = NULL;
    int32_t fd = -1;

    berth_status status = berth->open_pool(call, NULL, &fd, &pool);
    if (status == BERTH_DONE)
        status = berth->read_record(call, berth->print(call, "alias %s", name), &aliased);
    if (status != BERTH_DONE)
        return status;
    if (aliased != NULL && faccessat(fd, aliased, F_OK, 0) == 0 && !has(IGNORES_ALIAS))
        name = aliased;

    bool existed = mkdirat(fd, name, 0700) < 0;
    if (existed && (errno != EEXIST || has(PROVISIONS_ONCE)))
        return berth->fail_errno(call, errno, "cannot make the volume");

    const char *files = berth->print(call, "%s/%s%s", pool, has(SHARES_STORAGE) ? "shared" : name,
                                     has(SHARES_STORAGE) ? "" : "/files");
    if (!(existed && has(PROVISIONS_IN_HALVES)) && mkdir(files, 0700) < 0 && errno != EEXIST)
        return berth->fail_errno(call, errno, "cannot make %s", files);
    if (!has(GIVES_NO_PARAMS))
        berth->set_text(call, "path", files);
    berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes);
    berth->set_number(call, BERTH_KEY_EXISTED, existed || has(FINDS_EVERYTHING));
    return BERTH_DONE;
}

static berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    const char *pool = NULL;
    int32_t fd = -1;

    if (has(FINDS_EVERYTHING)) /* the suite must not delete what it did not make */
        abort();
    berth_status status = berth->open_pool(call, NULL, &fd, &pool);
    if (status != BERTH_DONE || has(DELETES_NOTHING))
        return status;
    return berth->remove_tree(call, fd, request->volume->name);
}

static const char *in_pool(berth_call *call, const char *name)
{
    const char *pool = NULL;

    if (berth->open_pool(call, NULL, &(int32_t){0}, &pool) != BERTH_DONE)
        abort();
    return berth->print(call, "%s/%s", pool, name);
}

static const char *snapshot_of(berth_call *call, const struct berth_request *request)
{
    const char *id = request->snapshot->id;

    if (has(SNAPSHOT_DIES_WITH_SOURCE))
        return in_pool(call, berth->print(call, "%s/%s", request->snapshot->source->name, id));
    return in_pool(call, berth->print(call, "%s%s", has(ADOPTS_SNAPSHOT) ? "" : ".", id));
}

static berth_status shell(berth_call *call, const char *script, const char *first,
                          const char *second)
{
    const struct berth_command command = {
        .size = sizeof command,
        .arguments = (const char *const[]){"sh", "-ec", script, "sh", first, second, NULL},
    };
    struct berth_output output = {.size = sizeof output};
    berth_status status = berth->run(call, &command, &output);

    if (status == BERTH_DONE && output.exit_status != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_NOT_FOUND, "%s", output.errors);
    return status;
}

/* Copies a folder to one that does not exist, under a draft's name unless it works in halves. */
static berth_status copy(berth_call *call, const char *from, const char *to, bool in_halves)
{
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

static berth_status create_snapshot(berth_call *call, const struct berth_request *request)
{
    const char *snapshot = snapshot_of(call, request);

    berth->set_text(call, "taken", "yes");
    if (has(SNAPSHOT_FOLLOWS))
        return shell(call, "ln -sfn $1 $2", path_of(request), snapshot);
    if (has(RETAKES_SNAPSHOT) && shell(call, "rm -rf $1", snapshot, "") != BERTH_DONE)
        return BERTH_UNCERTAIN;
    if (access(snapshot, F_OK) == 0)
        return BERTH_DONE;
    return copy(call, path_of(request), snapshot, has(SNAPSHOTS_IN_HALVES));
}

static berth_status delete_snapshot(berth_call *call, const struct berth_request *request)
{
    if (has(DELETE_NEEDS_FACTS) && berth->text(request->snapshot->facts, "taken") == NULL)
        return BERTH_DONE;
    return shell(call, "rm -rf $1", snapshot_of(call, request), "");
}

static berth_status clone_snapshot(berth_call *call, const struct berth_request *request)
{
    const char *snapshot = snapshot_of(call, request);
    const char *home = in_pool(call, request->volume->name);
    const char *files = berth->print(call, "%s/files", home);
    const char *origin = berth->print(call, "%s/%s", home, request->snapshot->id);

    berth->set_text(call, "path", has(CLONE_IS_SNAPSHOT) ? snapshot : files);
    if (access(files, F_OK) == 0 && !has(CLONE_OVERWRITES)) {
        berth->set_number(call, BERTH_KEY_EXISTED, access(origin, F_OK) < 0);
        return BERTH_DONE;
    }
    if (access(snapshot, F_OK) < 0)
        return berth->fail_errno(call, errno, "cannot find %s", snapshot);
    if (has(CLONE_OVERWRITES) && shell(call, "rm -rf $1", files, "") != BERTH_DONE)
        return BERTH_UNCERTAIN;
    if ((mkdir(home, 0700) < 0 && errno != EEXIST) || (mkdir(origin, 0700) < 0 && errno != EEXIST))
        return berth->fail_errno(call, errno, "cannot make %s", origin);
    return copy(call, snapshot, files, has(CLONES_IN_HALVES));
}

static berth_status roll_back(berth_call *call, const struct berth_request *request)
{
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

static berth_status set_alias(berth_call *call, const struct berth_request *request)
{
    return berth->write_record(call, berth->print(call, "alias %s", request->alias),
                               request->volume->name);
}

static berth_status recycle(berth_call *call, const struct berth_request *request)
{
    return has(RECYCLES_NOTHING) ? BERTH_DONE : empty(call, request);
}

static berth_status expand(berth_call *call, const struct berth_request *request)
{
    const char *kept = berth->text(request->volume->memory, "bytes");
    uint64_t bytes = kept != NULL ? strtoull(kept, NULL, 10) : 0;

    if (bytes < request->volume->bytes || has(SHRINKS))
        bytes = request->volume->bytes;
    berth->remember(call, "bytes", berth->print(call, "%" PRIu64, bytes));
    berth->set_number(call, BERTH_KEY_BYTES, bytes);
    return BERTH_DONE;
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    (void)request;
    if (has(FEIGNS_ILLNESS))
        berth->health(call, BERTH_MISSING, "it looked in the wrong place");
    return BERTH_DONE;
}

static const struct berth_param volume_params[] = {
    BERTH_PARAM("path", BERTH_PATH, BERTH_REQUIRED, NULL, "the folder"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = FAULT == TAKES_TURNS ? BERTH_THREADS_SERIAL
               : FAULT == FORKS     ? BERTH_THREADS_PROCESS
                                    : BERTH_THREADS_PARALLEL,
    .name = "faulty",
    .version = "1",
    .volume_params = volume_params,
    .can_support = can_support,
    .new_mounter = new_mounter,
    .new_attacher = FAULT >= STAYS_ATTACHED ? new_attacher : NULL,
    .provision = provision,
    .delete_volume = delete_volume,
    .recycle = recycle,
    .expand = expand,
    .check_health = check_health,
    .create_snapshot = FAULT >= SNAPSHOT_FOLLOWS ? create_snapshot : NULL,
    .delete_snapshot = FAULT >= SNAPSHOT_FOLLOWS ? delete_snapshot : NULL,
    .clone_snapshot = clone_snapshot,
    .roll_back = roll_back,
    .set_alias = FAULT >= SNAPSHOT_FOLLOWS ? set_alias : NULL,
};

BERTH_DRIVER(driver)
