/* SPDX-License-Identifier: MIT */
/* The faults in mounting and unmounting. */
#include "faulty.h"

#include <stdatomic.h>
#include <sys/mount.h>

static atomic_bool set_up_here;

static bool is_alone(void)
{
    static atomic_uint inside;
    bool alone = inside++ == 0;

    (void)usleep(5000); /* any pause lets the others in */
    inside--;
    return alone;
}

static berth_status bind_folder(berth_call *call, const struct berth_request *request, bool mounted)
{
    const struct berth_volume *volume = request->volume;
    bool read_only = ((volume->flags & BERTH_VOLUME_READ_ONLY) != 0 && !has(MOUNTS_WRITABLE)) ||
                     (has(STAYS_READ_ONLY) && berth->text(volume->memory, "read-only") != NULL);
    bool noexec = strstr(volume->mount_options, "noexec") != NULL && !has(IGNORES_OPTIONS);
    unsigned long flags = (read_only ? MS_RDONLY : 0) | (noexec ? MS_NOEXEC : 0);

    if (read_only)
        berth->remember(call, "read-only", "yes");
    if (has(REMAKES_MISSING) && access(path_of(request), F_OK) < 0)
        (void)shell(call, "mkdir -p $1", path_of(request), ""); /* the mount shows a failure */
    if (((!mounted || has(STACKS)) &&
         mount(path_of(request), request->target, NULL, MS_BIND, NULL) < 0) ||
        mount(NULL, request->target, NULL, MS_BIND | MS_REMOUNT | flags, NULL) < 0)
        return berth->fail_errno(call, errno, "cannot bind %s", path_of(request));
    return BERTH_DONE;
}

static berth_status misbehave(berth_call *call, const struct berth_request *request)
{
    const char *secret = NULL;
    berth_status status = berth->secret(call, berth->settings(call), "key_file", &secret);

    if (has(TELLS_SECRET))
        berth->set_text(call, "url", berth->print(call, "acme://admin:%s@server", secret));
    if (has(REMEMBERS_SECRET))
        berth->remember(call, "key", secret);
    if (has(RECORDS_SECRET))
        return berth->write_record(call, "key", secret);
    if (has(LEAVES_PROGRAM))
        return shell(call, "while [ -e $1 ]; do sleep 0.2; done &", path_of(request), "");
    if (has(SETS_UMASK))
        umask(0123);
    if ((has(CHANGES_FOLDER) && chdir("/proc") < 0) ||
        (has(SETS_VARIABLE) && setenv("ACME", "1", 1) < 0))
        return BERTH_FAILED;
    return status;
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
    if (status == BERTH_DONE)
        status = bind_folder(call, request, mounted);
    if (status == BERTH_DONE)
        status = misbehave(call, request);
    if (status != BERTH_DONE)
        return status;
    berth->log(call, BERTH_LOG_INFO, "bound %s", path);
    set_up_here = true;
    if (!mounted || !has(DROPS_RESULTS))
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

    if (has(UNMOUNTS_ALL))
        return shell(call, "for mount in $1*; do ! mountpoint -q $mount || umount $mount; done",
                     request->target, "");

    berth_status status =
        berth->unmount(call, request->target, has(DETACHES_BUSY) ? BERTH_UNMOUNT_DEAD : 0);
    if (has(IGNORES_BUSY))
        return BERTH_DONE;
    if (status == BERTH_DONE && has(RECORDS_LATE))
        return berth->write_record(call, request->target, NULL);
    return status == BERTH_DONE && has(LOSES_DATA) ? empty(call, request) : status;
}

berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                         const struct berth_mounter **mounter)
{
    static const struct berth_mounter table = {
        .size = sizeof table, .set_up = set_up, .tear_down = tear_down};

    (void)call;
    (void)volume;
    *mounter = &table;
    return BERTH_DONE;
}
