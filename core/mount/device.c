/* SPDX-License-Identifier: MIT */
/* Opens and locks block devices, and probes and wipes them with libblkid. */
#include "mount/device.h"

#include "base/units.h"
#include "mount/empty-image.h"
#include "mount/fd.h"

#include <blkid/blkid.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>

enum { LOCK_TRIES = 100, LOCK_PAUSE_US = 10000 };

/* From blkid_do_safeprobe(). */
enum { AMBIVALENT = -2 };

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(blkid_probe, blkid_free_probe, NULL)

bool device_open(const char *path, Device *device, GError **error)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    Device opened = {.path = path};
    struct stat found;
    int read_only = 0;

    if (fd < 0 || fstat(fd, &found) < 0)
        return error_set_errno(error, errno, "cannot open %s", path);
    if (!S_ISBLK(found.st_mode))
        return error_set(error, REASON_INVALID, "%s is not a block device", path);
    if (ioctl(fd, BLKGETSIZE64, &opened.size) < 0 || ioctl(fd, BLKROGET, &read_only) < 0 ||
        ioctl(fd, BLKGETDISKSEQ, &opened.sequence) < 0)
        return error_set_errno(error, errno, "cannot examine %s", path);
    opened.number = found.st_rdev;
    opened.read_only = read_only != 0;
    opened.fd = fd_steal(&fd);
    *device = opened;
    return true;
}

void device_close(Device *device)
{
    fd_clear(&device->fd);
}

static int reopen(const Device *device, int flags)
{
    g_autofree char *path = fd_path(device->fd, NULL);

    return open(path, flags | O_CLOEXEC);
}

/* udev writes each byte that is unsafe in a name as \xHH. */
static char *decode_link_name(const char *name)
{
    GString *text = g_string_new(NULL);

    while (*name != '\0') {
        bool escaped =
            g_str_has_prefix(name, "\\x") && g_ascii_isxdigit(name[2]) && g_ascii_isxdigit(name[3]);
        int byte =
            escaped ? g_ascii_xdigit_value(name[2]) * 16 + g_ascii_xdigit_value(name[3]) : *name;

        g_string_append_c(text, (char)byte);
        name += escaped ? strlen("\\xHH") : 1;
    }
    return g_string_free(text, false);
}

char *device_behind_link(const char *link)
{
    static const struct {
        const char *folder, *tag;
    } kinds[] = {{"/dev/disk/by-uuid/", "UUID"},
                 {"/dev/disk/by-label/", "LABEL"},
                 {"/dev/disk/by-partuuid/", "PARTUUID"},
                 {"/dev/disk/by-partlabel/", "PARTLABEL"}};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_str_has_prefix(link, kinds[i].folder)) {
            g_autofree char *value = decode_link_name(link + strlen(kinds[i].folder));

            return blkid_evaluate_tag(kinds[i].tag, value, NULL);
        }
    }
    return NULL;
}

bool device_is_gone(const char *path, uint64_t sequence)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat found;
    uint64_t present = 0;

    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ENXIO || errno == ENODEV ||
               errno == ENOMEDIUM;
    if (fstat(fd, &found) < 0)
        return false;
    return !S_ISBLK(found.st_mode) ||
           (ioctl(fd, BLKGETDISKSEQ, &present) == 0 && present != sequence);
}

int device_try_claim(const Device *device)
{
    g_auto(Fd) fd = reopen(device, O_RDONLY | O_EXCL | O_NONBLOCK);

    return fd < 0 ? errno : 0;
}

bool device_is_claimed(const Device *device)
{
    return device_try_claim(device) != 0;
}

bool device_lock(const Device *device, GError **error)
{
    /* Retry, since udev takes this lock briefly whenever a device changes. */
    for (int tries = 1; flock(device->fd, LOCK_EX | LOCK_NB) < 0; tries++) {
        if (errno != EWOULDBLOCK)
            return error_set_errno(error, errno, "cannot lock %s", device->path);
        if (tries == LOCK_TRIES)
            return error_set(error, REASON_IN_USE,
                             "%s is locked; a mkfs or fsck may still be at work on it",
                             device->path);
        g_usleep(LOCK_PAUSE_US);
    }
    return true;
}

static size_t end_length(const Device *device)
{
    return (size_t)MIN(MIB, device->size);
}

static off_t end_offset(const Device *device, int end)
{
    return end == 0 ? 0 : (off_t)(device->size - end_length(device));
}

static bool read_ends(const Device *device, bool *zero, GError **error)
{
    size_t length = end_length(device);
    g_autofree char *bytes = g_malloc(length);

    (void)posix_fadvise(device->fd, 0, 0,
                        POSIX_FADV_RANDOM); /* reading ahead would only be slower */
    *zero = true;
    for (int end = 0; end < 2; end++) {
        errno = EIO;
        if (pread(device->fd, bytes, length, end_offset(device, end)) != (ssize_t)length)
            return error_set_errno(error, errno, "cannot read %s", device->path);
        *zero = *zero && bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0;
    }
    return true;
}

static blkid_probe probe_new(int fd)
{
    g_auto(blkid_probe) probe = blkid_new_probe();
    int wanted = BLKID_SUBLKS_TYPE | BLKID_SUBLKS_USAGE | BLKID_SUBLKS_UUID | BLKID_SUBLKS_MAGIC |
                 BLKID_SUBLKS_BADCSUM;

    if (probe == NULL || blkid_probe_set_device(probe, fd, 0, 0) < 0 ||
        blkid_probe_enable_superblocks(probe, 1) < 0 ||
        blkid_probe_set_superblocks_flags(probe, wanted) < 0 ||
        blkid_probe_enable_partitions(probe, 1) < 0 ||
        blkid_probe_set_partitions_flags(probe, BLKID_PARTS_MAGIC | BLKID_PARTS_FORCE_GPT) < 0)
        return NULL;
    return g_steal_pointer(&probe);
}

static void copy_value(blkid_probe probe, const char *name, char *to, size_t size)
{
    const char *value = NULL;

    if (blkid_probe_lookup_value(probe, name, &value, NULL) == 0)
        g_strlcpy(to, value, size);
}

/* Makes the same calls as libblkid does, to find an error that libblkid may have swallowed. */
static bool can_seek_and_read(const Device *device)
{
    char byte = 0;

    return lseek(device->fd, 0, SEEK_SET) == 0 && read(device->fd, &byte, 1) == 1;
}

static bool find_signatures(const Device *device, Contents *found, GError **error)
{
    g_auto(blkid_probe) probe = probe_new(device->fd);
    int status = probe != NULL ? blkid_do_safeprobe(probe) : -1;

    /* An error is documented as -1, but some versions give the negative errno of a read. */
    if ((status < 0 && status != AMBIVALENT) || !can_seek_and_read(device))
        return error_set(error, REASON_OTHER, "cannot tell what %s holds", device->path);
    if (status == AMBIVALENT)
        g_strlcpy(found->type, "several signatures", sizeof found->type);
    if (status == 0) {
        char usage[sizeof found->type] = "";

        copy_value(probe, "USAGE", usage, sizeof usage);
        found->is_filesystem = strcmp(usage, "filesystem") == 0;
        copy_value(probe, "TYPE", found->type, sizeof found->type);
        copy_value(probe, "UUID", found->uuid, sizeof found->uuid);
        copy_value(probe, "PTTYPE", found->partition_table, sizeof found->partition_table);
    }
    return true;
}

bool device_probe(const Device *device, Contents *contents, GError **error)
{
    Contents found = {.size = device->size};

    if (device->size == 0)
        return error_set(error, REASON_INVALID, "the device is empty: it has 0 bytes");
    if (device_has_empty_image(device)) {
        *contents = (Contents){.size = device->size, .zero_ends = true};
        return true;
    }
    if (!read_ends(device, &found.zero_ends, error) || !find_signatures(device, &found, error))
        return false;
    /*
     * libblkid reports some I/O errors as "no signature". A lasting error also fails
     * can_seek_and_read(), and a transient one is caught by probing again.
     */
    if (found.type[0] == '\0' && found.partition_table[0] == '\0' &&
        !find_signatures(device, &found, error))
        return false;
    *contents = found;
    return true;
}

bool device_blank(const Device *device, GError **error)
{
    g_auto(Fd) fd = reopen(device, O_RDWR | O_EXCL);
    size_t length = end_length(device);
    g_autofree char *zeroes = g_malloc0(length);

    if (fd < 0)
        return error_set_errno(error, errno, "cannot open %s for writing", device->path);

    g_auto(blkid_probe) probe = probe_new(fd);
    int status = probe != NULL ? blkid_do_probe(probe) : -1;
    while (status == 0)
        status = blkid_do_wipe(probe, 0) == 0 ? blkid_do_probe(probe) : -1;
    if (status < 0)
        return error_set(error, REASON_OTHER, "cannot erase the signatures on %s", device->path);
    for (int end = 0; end < 2; end++) {
        errno = EIO;
        if (pwrite(fd, zeroes, length, end_offset(device, end)) != (ssize_t)length)
            return error_set_errno(error, errno, "cannot write to %s", device->path);
    }
    return fsync(fd) == 0 || error_set_errno(error, errno, "cannot write to %s", device->path);
}
