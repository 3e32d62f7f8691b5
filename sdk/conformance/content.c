/* SPDX-License-Identifier: MIT */
#include "content.h"

#include "base/units.h"
#include "model/options.h"
#include "mount/filesystem.h"
#include "mount/mkfs.h"
#include "mount/point.h"
#include "watchdog.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { TOKEN_ROOM = 512, RELEASE_TRIES = 10, TOKEN_OWNER = 1234 };

/* An unmounted filesystem lets go of its device a moment later. */
static bool is_released(const Device *device)
{
    for (unsigned tries = 0; tries < RELEASE_TRIES; tries++) {
        if (!device_is_claimed(device))
            return true;
        g_usleep(1000UL << tries);
    }
    return false;
}

static bool prepare_filesystem(Subject *subject, const Device *device, GError **error)
{
    const Spec *spec = subject->spec;
    Watch watch = {.deadline = g_get_monotonic_time() + G_TIME_SPAN_HOUR};
    g_autofree char *uuid = g_uuid_string_random();
    Contents contents;

    if (!is_released(device))
        return error_set(error, REASON_IN_USE, "%s is in use; it is left alone", device->path);
    if (!device_lock(device, error) || !device_probe(device, &contents, error))
        return false;
    if (subject->history.state == FORMAT_SEEN && contents.type[0] == '\0')
        return contract_break(error, CONTRACT_DATA,
                              g_strdup_printf("%s has lost its filesystem", device->path));

    Verdict verdict = format_judge(spec, &subject->history, &contents, NULL, error);
    if (verdict == VERDICT_NONE ||
        (verdict == VERDICT_FORMAT &&
         (!filesystem_fits(spec->fs, device->size, error) ||
          !filesystem_make(spec->fs, device, uuid, false, &watch, error))))
        return false;
    subject->history.state = FORMAT_SEEN;
    return true;
}

bool content_mount(Subject *subject, GError **error)
{
    const Spec *spec = subject->spec;
    bool read_only = spec_is_read_only(spec);
    g_auto(Device) device = DEVICE_CLOSED;
    g_autofree char *given = options_join(spec->mount_options);
    g_autofree char *options =
        g_strconcat(given, read_only && given[0] != '\0' ? "," : "", read_only ? "ro" : "", NULL);

    if (subject->mounted || !spec_uses_core_mounter(spec))
        return true;
    watchdog_reset("formatting or mounting %s", subject_device(subject));
    subject->mounted =
        device_open(subject_device(subject), &device, error) &&
        prepare_filesystem(subject, &device, error) && point_make(subject->target, error) &&
        filesystem_mount(device.path, subject->target, filesystem_names[spec->fs], options, error);
    return subject->mounted;
}

bool content_unmount(Subject *subject, GError **error)
{
    g_auto(Device) device = DEVICE_CLOSED;

    if (!subject->mounted)
        return true;
    watchdog_reset("unmounting %s", subject->target);
    if (!point_unmount(subject->target, false, error))
        return false;
    subject->mounted = false;
    return !device_open(subject->device, &device, NULL) || is_released(&device) ||
           error_set(error, REASON_IN_USE, "%s is still in use after it was unmounted",
                     device.path);
}

bool content_is_blank_device(const char *path)
{
    g_auto(Device) device = DEVICE_CLOSED;
    Contents contents;

    return device_open(path, &device, NULL) && !device_is_claimed(&device) &&
           device_probe(&device, &contents, NULL) && contents.zero_ends &&
           contents.type[0] == '\0' && contents.partition_table[0] == '\0';
}

const char *content_skip_reason(const Subject *subject)
{
    const char *path = subject_path(subject);

    if (spec_is_read_only(subject->spec) || (subject->attributes & BERTH_MOUNTER_READ_ONLY) != 0)
        return "the volume is read-only";
    if (subject->spec->mode == MODE_BLOCK)
        return subject->has_token || content_is_blank_device(path) ? NULL
                                                                   : "the device is not blank";
    return g_file_test(path, G_FILE_TEST_IS_DIR) ? NULL : "the volume is not a folder";
}

static char *token_file(const Subject *holder, const char *token)
{
    return holder->spec->mode == MODE_BLOCK ? g_strdup(subject_path(holder))
                                            : g_build_filename(subject_path(holder), token, NULL);
}

static bool write_start(const char *file, int flags, const char *text, GError **error)
{
    char block[TOKEN_ROOM] = {0};

    watchdog_reset("writing to %s", file);

    g_auto(Fd) fd = open(file, O_WRONLY | O_CLOEXEC | flags, 0600);

    g_strlcpy(block, text, sizeof block);
    return (fd >= 0 && pwrite(fd, block, sizeof block, 0) == sizeof block && fsync(fd) == 0) ||
           error_set_errno(error, errno, "cannot write to %s", file);
}

static char *bystander_file(const Subject *subject)
{
    return g_build_filename(subject->bench->scratch, "bystander", "file", NULL);
}

/* Makes a file outside all volumes, for links to lead to. */
static bool make_bystander(const Subject *subject, GError **error)
{
    g_autofree char *bystander = bystander_file(subject);
    g_autofree char *outside = g_path_get_dirname(bystander);

    return (g_mkdir_with_parents(outside, 0700) == 0 &&
            write_start(bystander, O_CREAT, "", NULL)) ||
           error_set_errno(error, errno, "cannot make %s", bystander);
}

static char *token_link(const Subject *subject)
{
    return g_strconcat(subject_path(subject), "/", subject->token, ".link", NULL);
}

static bool has_token_owner(const char *file)
{
    struct stat found;

    return lstat(file, &found) == 0 && found.st_uid == TOKEN_OWNER;
}

/* Adds what a careless copy loses, as far as the filesystem has owners and links. */
static bool add_metadata(Subject *subject, const char *file, GError **error)
{
    g_autofree char *bystander = bystander_file(subject);
    g_autofree char *link = token_link(subject);

    if (!make_bystander(subject, error))
        return false;
    subject->keeps_owners = chown(file, TOKEN_OWNER, TOKEN_OWNER) == 0 && has_token_owner(file);
    subject->keeps_links = symlink(bystander, link) == 0 || errno == EEXIST;
    return true;
}

bool content_write(Subject *subject, GError **error)
{
    g_autofree char *file = token_file(subject, subject->token);
    bool copies_files =
        spec_has(subject->spec, TRAIT_SNAPSHOT) && spec_has(subject->spec, TRAIT_MOUNTER);

    subject->has_token = write_start(
        file, subject->spec->mode == MODE_BLOCK ? 0 : O_CREAT | O_NOFOLLOW, subject->token, error);
    return subject->has_token && (!copies_files || add_metadata(subject, file, error));
}

const char *content_find_lost_metadata(const Subject *subject)
{
    g_autofree char *file = token_file(subject, subject->token);
    g_autofree char *link = token_link(subject);

    if (subject->keeps_links && !g_file_test(link, G_FILE_TEST_IS_SYMLINK))
        return "has lost a symbolic link, or has what that leads to in its place";
    return subject->keeps_owners && !has_token_owner(file) ? "has lost a file's owner" : NULL;
}

bool content_write_if_able(Subject *subject, GError **error)
{
    return content_skip_reason(subject) != NULL || content_write(subject, error);
}

bool content_shows_on(const Subject *subject, const Subject *other)
{
    g_autofree char *file = token_file(other, subject->token);
    g_auto(Fd) fd = open(file, O_RDONLY | O_CLOEXEC);
    char block[TOKEN_ROOM];

    return fd >= 0 && pread(fd, block, sizeof block, 0) == sizeof block &&
           strncmp(block, subject->token, sizeof block) == 0;
}

bool content_verify(const Subject *subject, GError **error)
{
    return !subject->has_token || content_shows_on(subject, subject) ||
           error_set(error, REASON_OTHER, "what was written to the volume is gone");
}

bool content_erase(Subject *subject, GError **error)
{
    g_autofree char *file = token_file(subject, subject->token);
    g_autofree char *link = token_link(subject);
    bool there = subject->has_token && content_shows_on(subject, subject);

    subject->has_token = false;
    if (!there)
        return true;
    /* Overwriting it first shows up a snapshot or a clone that is only a hard link. */
    if (!write_start(file, 0, "", error))
        return false;
    if (subject->keeps_links && unlink(link) < 0 && errno != ENOENT)
        return error_set_errno(error, errno, "cannot remove %s", link);
    return subject->spec->mode == MODE_BLOCK || unlink(file) == 0 ||
           error_set_errno(error, errno, "cannot remove %s", file);
}

bool content_is_zeroes(const char *path, bool ends_only, GError **error)
{
    g_auto(Device) device = DEVICE_CLOSED;
    g_autofree char *zeroes = g_malloc0(MIB);
    g_autofree char *block = g_malloc(MIB);

    if (!device_open(path, &device, error))
        return false;
    for (uint64_t offset = 0; offset < device.size;) {
        watchdog_reset("reading %s", path);

        ssize_t length = pread(device.fd, block, MIB, (off_t)offset);
        if (length <= 0)
            return error_set_errno(error, length < 0 ? errno : EIO, "cannot read %s", path);
        if (memcmp(block, zeroes, (size_t)length) != 0)
            return error_set(error, REASON_OTHER, "%s still holds data in MiB %" PRIu64, path,
                             offset / MIB);
        offset += (uint64_t)length;
        if (ends_only && offset + MIB < device.size)
            offset = device.size - MIB;
    }
    return true;
}

bool content_is_empty(const Subject *subject, GError **error)
{
    if (!spec_has(subject->spec, TRAIT_MOUNTER))
        return content_is_zeroes(subject_device(subject), false, error);

    g_autoptr(GDir) listing = g_dir_open(subject_path(subject), 0, error);
    const char *name = listing != NULL ? g_dir_read_name(listing) : NULL;
    if (name != NULL)
        return error_set(error, REASON_OTHER, "the volume still holds \"%s\"", name);
    return listing != NULL;
}

void content_forget(Subject *subject)
{
    subject->history = (FormatHistory){0};
    subject->has_token = false;
}

static bool mark_device_end(Subject *subject, GError **error)
{
    char block[TOKEN_ROOM] = "berth-test";

    if (!content_unmount(subject, error))
        return false;

    g_auto(Fd) fd = open(subject_device(subject), O_WRONLY | O_CLOEXEC);
    return (fd >= 0 && lseek(fd, -TOKEN_ROOM, SEEK_END) >= 0 &&
            write(fd, block, sizeof block) == sizeof block && fsync(fd) == 0) ||
           error_set_errno(error, errno, "cannot write to the end of %s", subject_device(subject));
}

bool content_litter(Subject *subject, GError **error)
{
    g_autofree char *bystander = bystander_file(subject);
    g_autofree char *outside = g_path_get_dirname(bystander);
    g_autofree char *hidden = g_strconcat(subject_path(subject), "/.", subject->token, NULL);
    g_autofree char *file = g_build_filename(hidden, "file", NULL);
    g_autofree char *link = g_build_filename(hidden, "link", NULL);

    if (!make_bystander(subject, error))
        return false;
    if (content_skip_reason(subject) != NULL)
        return true;
    if (!content_write(subject, error))
        return false;
    if (!spec_has(subject->spec, TRAIT_MOUNTER))
        return mark_device_end(subject, error);
    if (mkdir(hidden, 0700) < 0 && errno != EEXIST)
        return error_set_errno(error, errno, "cannot make %s", hidden);
    if (!write_start(file, O_CREAT | O_NOFOLLOW, "", error))
        return false;
    /* A filesystem may have no links, and says so in many ways. */
    return symlink(outside, link) == 0 || errno != ENOSPC ||
           error_set_errno(error, errno, "cannot make %s", link);
}

bool content_link_was_spared(const Subject *subject, DriverOperation operation, GError **error)
{
    g_autofree char *bystander = bystander_file(subject);

    return access(bystander, F_OK) == 0 ||
           error_set(error, REASON_OTHER,
                     "%s has followed a link out of the volume, and removed %s",
                     operation_name(operation), bystander);
}
