/* SPDX-License-Identifier: MIT */
/*
 * A snapshot has a home beside its source, the folder .berth-snapshot-ID, which only root can
 * enter. Every copy is made in there, and gets its real name only when it is whole and on disk. So
 * whatever a kill leaves is replaced by the next try, or goes with the snapshot.
 *
 *   draft       the snapshot, until it is finished
 *   unshared    a copy of the draft, if that is a reflink of a thick image
 *   data        the snapshot
 *   clone.NAME  a clone, until it is whole
 *   made.NAME   a link that holds that clone's inode number, to tell it from other storage
 *   restored    the source's next contents, until they are whole; then briefly its old ones
 *   replaced    its old contents, on a filesystem that cannot exchange two names
 */
#include "snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DRAFT "draft"
#define UNSHARED "unshared"
#define DATA "data"
#define RESTORED "restored"
#define REPLACED "replaced"

enum { MIB = 1 << 20 };

static berth_status uncertain(berth_status status)
{
    return BERTH_UNCERTAIN | BERTH_REASON(status);
}

static bool exists(int folder, const char *name)
{
    /* If that cannot be told, it is taken to exist, so that nothing is put in its place. */
    return fstatat(folder, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
}

static const char *home_name(berth_call *call, const struct berth_request *request)
{
    return berth->print(call, ".berth-snapshot-%s", request->snapshot->id);
}

berth_status snapshot_open_home(berth_call *call, const struct berth_request *request,
                                const Place *source, Place *home)
{
    const Place entry = {.path = source->path, .name = home_name(call, request)};
    struct stat found;

    *home = (Place){.path = place_path(call, &entry), .name = DATA};
    home->folder = openat(source->folder, entry.name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (home->folder < 0 || fstat(home->folder, &found) < 0)
        return berth->fail_errno(call, errno, "cannot open the snapshot %s", home->path);
    /* Others may be able to write to a folder that is no pool. */
    if (!source->pooled && found.st_uid != geteuid())
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "%s belongs to another user, so it is not the snapshot", home->path);
    return BERTH_DONE;
}

berth_status snapshot_make_home(berth_call *call, const struct berth_request *request,
                                const Place *source, Place *home)
{
    berth->set_text(call, "disk", source->pooled ? NULL : path_mount_point(call, source->path));
    if (mkdirat(source->folder, home_name(call, request), 0700) < 0 && errno != EEXIST)
        return berth->fail_errno(call, errno, "cannot make a snapshot in %s", source->path);

    berth_status status = snapshot_open_home(call, request, source, home);

    return status == BERTH_DONE ? status : uncertain(status);
}

/* Opens a file or folder for reading. */
static berth_status open_entry(berth_call *call, const Place *place, int *fd, struct stat *found)
{
    if (fstatat(place->folder, place->name, found, AT_SYMLINK_NOFOLLOW) < 0)
        return berth->fail_errno(call, errno, "cannot reach %s", place_path(call, place));
    if (S_ISLNK(found->st_mode))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is a link; to have snapshots, declare the path that it leads to",
                           place_path(call, place));
    if (!S_ISREG(found->st_mode) && !S_ISDIR(found->st_mode))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is neither a file nor a folder", place_path(call, place));
    *fd = openat(place->folder, place->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return *fd >= 0 ? BERTH_DONE
                    : berth->fail_errno(call, errno, "cannot open %s", place_path(call, place));
}

/* Asks first, since a copy that fills the pool would fail the writes of every volume in it. */
static berth_status estimate_and_check(berth_call *call, int source, const Place *target,
                                       bool thick, struct berth_estimate *estimate)
{
    berth_status status = berth->estimate_copy(call, source, target->folder, estimate);
    struct statvfs disk;

    if (status != BERTH_DONE)
        return status;
    if (fstatvfs(target->folder, &disk) < 0)
        return berth->fail_errno(call, errno, "cannot examine %s", target->path);
    if ((disk.f_flag & ST_RDONLY) != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "the copy would go in %s, which is read-only", target->path);
    if (thick)
        estimate->needed = estimate->used;

    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (estimate->needed <= available)
        return BERTH_DONE;
    return berth->fail(call, BERTH_FAILED | BERTH_NO_SPACE,
                       "no space for the copy in %s: it needs %" PRIu64 " MiB, and %" PRIu64
                       " MiB are free; free some there, as by deleting snapshots",
                       target->path, (estimate->needed + MIB - 1) / MIB, available / MIB);
}

berth_status snapshot_estimate(berth_call *call, const Place *source, bool thick,
                               struct berth_estimate *estimate)
{
    SCOPED_FD int fd = -1;
    berth_status status = open_entry(call, source, &fd, &(struct stat){0});

    return status == BERTH_DONE ? estimate_and_check(call, fd, source, thick, estimate) : status;
}

/* Makes an empty file or folder, as `like` is, and opens it. Returns -1 and sets errno on failure.
 */
static int make_entry(int folder, const char *name, const struct stat *like)
{
    if (!S_ISDIR(like->st_mode))
        return openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (mkdirat(folder, name, 0700) < 0)
        return -1;
    return openat(folder, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

berth_status snapshot_create(berth_call *call, const struct berth_request *request,
                             const Place *source, bool thick)
{
    bool atomic = (request->snapshot->flags & BERTH_SNAPSHOT_ATOMIC) != 0;
    uint32_t otherwise = thick ? BERTH_COPY_UNSHARED : 0;
    SCOPED_PLACE(home);
    SCOPED_FD int from = -1;
    struct stat found = {0};

    if (thick && atomic)
        berth->set_number(call, "unshare", 1);
    berth_status status = open_entry(call, source, &from, &found);
    if (status != BERTH_DONE)
        return status;
    status = snapshot_make_home(call, request, source, &home);
    if (BERTH_OUTCOME(status) == BERTH_FAILED)
        return status;
    if (status == BERTH_DONE && exists(home.folder, DATA))
        return BERTH_DONE;
    if (status == BERTH_DONE)
        status = berth->remove_tree(call, home.folder, DRAFT);
    if (status != BERTH_DONE)
        return uncertain(status);

    /* Writers may be waiting, so half a copy is left for delete_snapshot to remove. */
    SCOPED_FD int to = make_entry(home.folder, DRAFT, &found);
    if (to < 0)
        return uncertain(berth->fail_errno(call, errno, "cannot write to %s", home.path));
    return berth->copy(call, from, to,
                       BERTH_COPY_NO_SYNC | (atomic ? BERTH_COPY_ATOMIC : otherwise));
}

/* Copies the entry `from` to a new one called `name` beside it, and waits for the disk. */
static berth_status copy_entry(berth_call *call, const Place *from, const char *name,
                               uint32_t flags, const Thickness *thick, struct stat *made)
{
    struct berth_estimate estimate = {.size = sizeof estimate};
    SCOPED_FD int source = -1;
    struct stat found = {0};
    berth_status status = open_entry(call, from, &source, &found);

    if (status == BERTH_DONE)
        status = estimate_and_check(call, source, from, flags == BERTH_COPY_UNSHARED, &estimate);
    if (status != BERTH_DONE)
        return status;

    SCOPED_FD int target = make_entry(from->folder, name, &found);
    int error = target < 0 ? errno : 0;
    if (error == 0 && thick != NULL)
        error = thick->prepare(target);
    status = error == 0 ? berth->copy(call, source, target, flags) : BERTH_DONE;
    if (status != BERTH_DONE)
        return status;
    if (error == 0 && thick != NULL)
        error = thick->reserve(target);
    if (error == 0 && (fsync(target) < 0 || fstat(target, made) < 0))
        error = errno;
    return error == 0 ? BERTH_DONE
                      : berth->fail_errno(call, error, "cannot write to %s", from->path);
}

static berth_status unshare_draft(berth_call *call, const Place *draft)
{
    berth_status status = berth->remove_tree(call, draft->folder, UNSHARED);

    if (status == BERTH_DONE)
        status = copy_entry(call, draft, UNSHARED, BERTH_COPY_UNSHARED, NULL, &(struct stat){0});
    if (status == BERTH_DONE && renameat(draft->folder, UNSHARED, draft->folder, DRAFT) < 0)
        return berth->fail_errno(call, errno, "cannot write to %s", draft->path);
    return status;
}

static berth_status publish_draft(berth_call *call, const Place *home, bool unshare)
{
    const Place draft = {.folder = home->folder, .path = home->path, .name = DRAFT};
    SCOPED_FD int fd = -1;
    struct stat found = {0};
    berth_status status = unshare ? unshare_draft(call, &draft) : BERTH_DONE;

    if (status == BERTH_DONE)
        status = open_entry(call, &draft, &fd, &found);
    if (status != BERTH_DONE)
        return status;

    int synced = S_ISDIR(found.st_mode) ? syncfs(fd) : fsync(fd);
    int error = synced < 0 ? errno : place_fill(home, home->folder, DRAFT);
    return error == 0 ? BERTH_DONE : berth->fail_errno(call, error, "cannot finish %s", home->path);
}

berth_status snapshot_finish(berth_call *call, const struct berth_request *request,
                             const Place *source)
{
    struct berth_estimate estimate = {.size = sizeof estimate};
    SCOPED_PLACE(home);
    SCOPED_FD int data = -1;
    struct stat found = {0};
    berth_status status = snapshot_open_home(call, request, source, &home);

    if (status == BERTH_DONE && !exists(home.folder, DATA))
        status =
            publish_draft(call, &home, berth->number(request->snapshot->facts, "unshare") != 0);
    if (status == BERTH_DONE && (fsync(home.folder) < 0 || fsync(source->folder) < 0))
        status = berth->fail_errno(call, errno, "cannot sync %s", home.path);
    if (status == BERTH_DONE)
        status = open_entry(call, &home, &data, &found);
    if (status == BERTH_DONE)
        status = berth->estimate_copy(call, data, -1, &estimate);
    if (status != BERTH_DONE)
        return uncertain(status);
    /* A folder has no size but the one that its volume was given, which may be none. */
    berth->set_number(call, BERTH_KEY_BYTES,
                      S_ISDIR(found.st_mode) ? request->volume->bytes : (uint64_t)found.st_size);
    berth->set_number(call, BERTH_KEY_USED, estimate.used);
    return BERTH_DONE;
}

berth_status snapshot_delete(berth_call *call, const struct berth_request *request,
                             const Place *source)
{
    berth_status status = berth->remove_tree(call, source->folder, home_name(call, request));

    if (status == BERTH_DONE && fsync(source->folder) < 0)
        return uncertain(berth->fail_errno(call, errno, "cannot sync %s", source->path));
    return status;
}

berth_status snapshot_delete_at(berth_call *call, const struct berth_request *request,
                                const char *path)
{
    const char *disk = berth->text(request->snapshot->facts, "disk");
    const struct berth_volume *volume = request->snapshot->source;
    SCOPED_PLACE(source);
    berth_status status = place_open(call, volume, path, &source);

    if (status == BERTH_DONE && exists(source.folder, home_name(call, request)))
        return snapshot_delete(call, request, &source);
    if (status != BERTH_DONE && (BERTH_REASON(status) != BERTH_NOT_FOUND ||
                                 (volume->flags & BERTH_VOLUME_PROVISIONED) != 0))
        return status;
    if (disk != NULL && !path_is_mount_point(disk))
        return berth->fail(call, BERTH_TRY_AGAIN,
                           "the snapshot is on a filesystem at %s, which is not mounted; mount it, "
                           "or if it is gone for good, mount an empty one there",
                           disk);
    return BERTH_DONE;
}

/* After a failure, removes the copy called `name`, and gives the status for what is left. */
static berth_status abandon(berth_call *call, const Place *home, const char *name,
                            berth_status status)
{
    if (berth->cancelled(call) || berth->remove_tree(call, home->folder, name) != BERTH_DONE)
        return uncertain(status);
    return BERTH_FAILED | BERTH_REASON(status);
}

/* Makes a whole and durable copy of the snapshot in its home, or none. */
static berth_status make_copy(berth_call *call, const Place *home, const char *name,
                              const Thickness *thick, struct stat *made)
{
    berth_status status = berth->remove_tree(call, home->folder, name);

    if (status != BERTH_DONE)
        return status;
    status = copy_entry(call, home, name, thick != NULL ? BERTH_COPY_UNSHARED : 0, thick, made);
    return status == BERTH_DONE ? status : abandon(call, home, name, status);
}

static const char *inode_text(berth_call *call, const struct stat *file)
{
    return berth->print(call, "%" PRIu64, (uint64_t)file->st_ino);
}

static bool is_marked(berth_call *call, const Place *home, const char *mark,
                      const struct stat *clone)
{
    char text[32] = "";

    return readlinkat(home->folder, mark, text, sizeof text - 1) > 0 &&
           strcmp(text, inode_text(call, clone)) == 0;
}

/* Returns 0 or an errno. */
static int write_mark(berth_call *call, const Place *home, const char *mark,
                      const struct stat *clone)
{
    if ((unlinkat(home->folder, mark, 0) < 0 && errno != ENOENT) ||
        symlinkat(inode_text(call, clone), home->folder, mark) < 0 || fsync(home->folder) < 0)
        return errno;
    return 0;
}

/* Whether an entry can be renamed from one folder to the other. */
static bool are_on_one_mount(int one, int other)
{
    struct statx left;
    struct statx right;

    return statx(one, "", AT_EMPTY_PATH, STATX_MNT_ID, &left) == 0 &&
           statx(other, "", AT_EMPTY_PATH, STATX_MNT_ID, &right) == 0 &&
           left.stx_mnt_id == right.stx_mnt_id && left.stx_dev_major == right.stx_dev_major &&
           left.stx_dev_minor == right.stx_dev_minor;
}

berth_status snapshot_clone(berth_call *call, const struct berth_request *request,
                            const Place *source, const Place *target, const Thickness *thick)
{
    bool temporary = (request->volume->flags & BERTH_VOLUME_TEMPORARY) != 0;
    const char *draft = berth->print(call, "clone.%s", target->name);
    const char *mark = berth->print(call, "made.%s", target->name);
    SCOPED_PLACE(home);
    struct stat clone = {0};
    berth_status status = snapshot_open_home(call, request, source, &home);

    /* Without the snapshot, storage that has the name is still reported. */
    if (status != BERTH_DONE && BERTH_REASON(status) != BERTH_NOT_FOUND)
        return status;
    if (fstatat(target->folder, target->name, &clone, AT_SYMLINK_NOFOLLOW) == 0) {
        if (fsync(target->folder) < 0)
            return uncertain(berth->fail_errno(call, errno, "cannot sync %s", target->path));
        berth->set_number(call, BERTH_KEY_EXISTED,
                          !temporary && !is_marked(call, &home, mark, &clone));
        return status == BERTH_DONE ? berth->remove_tree(call, home.folder, draft) : BERTH_DONE;
    }
    if (errno != ENOENT)
        return berth->fail_errno(call, errno, "cannot reach %s", place_path(call, target));
    if (status != BERTH_DONE)
        return status;
    if (!are_on_one_mount(home.folder, target->folder))
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "%s is on another filesystem than the snapshot", target->path);
    status = make_copy(call, &home, draft, thick, &clone);
    if (status != BERTH_DONE)
        return status;

    int error = temporary ? 0 : write_mark(call, &home, mark, &clone);
    if (error == 0)
        error = place_fill(target, home.folder, draft);
    berth->set_number(call, BERTH_KEY_EXISTED, 0);
    if (error == 0)
        return BERTH_DONE;
    status = berth->fail_errno(call, error, "cannot create %s", place_path(call, target));
    return exists(home.folder, draft) ? abandon(call, &home, draft, status) : uncertain(status);
}

/* Gives a new image the owner and mode of the one that it replaces. Returns 0 or an errno. */
static int keep_access(const Place *home, const Place *source)
{
    struct stat old;

    if (fstatat(source->folder, source->name, &old, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : errno;
    if (S_ISREG(old.st_mode) && (fchownat(home->folder, RESTORED, old.st_uid, old.st_gid, 0) < 0 ||
                                 fchmodat(home->folder, RESTORED, old.st_mode & 0777U, 0) < 0))
        return errno;
    return 0;
}

/* Puts RESTORED in the source's place, and the source in the home. Returns 0 or an errno. */
static int swap(const Place *home, const Place *source, const struct stat *restored)
{
    if (!S_ISDIR(restored->st_mode))
        return renameat(home->folder, RESTORED, source->folder, source->name) < 0 ? errno : 0;
    if (renameat2(home->folder, RESTORED, source->folder, source->name, RENAME_EXCHANGE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOENT)
        return errno;
    if (renameat(source->folder, source->name, home->folder, REPLACED) < 0 && errno != ENOENT)
        return errno;
    return renameat(home->folder, RESTORED, source->folder, source->name) < 0 ? errno : 0;
}

/* A kill between swap's two renames leaves no source, so its old contents are put back first. */
static berth_status undo_half_swap(berth_call *call, const Place *home, const Place *source)
{
    if (!exists(source->folder, source->name) &&
        renameat(home->folder, REPLACED, source->folder, source->name) < 0 && errno != ENOENT)
        return uncertain(berth->fail_errno(call, errno, "cannot put %s/" REPLACED " back at %s",
                                           home->path, place_path(call, source)));
    return berth->remove_tree(call, home->folder, REPLACED);
}

berth_status snapshot_roll_back(berth_call *call, const struct berth_request *request,
                                const Place *source, const Thickness *thick)
{
    SCOPED_PLACE(home);
    struct stat restored = {0};
    berth_status status = snapshot_open_home(call, request, source, &home);

    if (status == BERTH_DONE)
        status = undo_half_swap(call, &home, source);
    if (status == BERTH_DONE)
        status = make_copy(call, &home, RESTORED, thick, &restored);
    if (status != BERTH_DONE)
        return status;

    int error = keep_access(&home, source);
    if (error == 0)
        error = swap(&home, source, &restored);
    if (error != 0) {
        status = berth->fail_errno(call, error, "cannot replace %s", place_path(call, source));
        return exists(source->folder, source->name) ? abandon(call, &home, RESTORED, status)
                                                    : uncertain(status);
    }
    if (fsync(source->folder) < 0 || fsync(home.folder) < 0)
        return uncertain(berth->fail_errno(call, errno, "cannot sync %s", source->path));
    /* The volume is right by now, so this failure must not keep it from being mounted. */
    if (berth->remove_tree(call, home.folder, RESTORED) != BERTH_DONE ||
        berth->remove_tree(call, home.folder, REPLACED) != BERTH_DONE)
        berth->log(call, BERTH_LOG_WARNING, "its old files stay in %s until that is deleted",
                   home.path);
    return BERTH_DONE;
}
