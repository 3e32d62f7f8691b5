/* SPDX-License-Identifier: MIT */
/*
 * A folder plays the array:
 *
 *   password        what it accepts
 *   LUN.img         a LUN
 *   .LUN.tuning     its IOPS and labels
 *   .ID/data        a snapshot; its folder also has drafts, and a link to each LUN from it
 *   LUN@HOST        a link to the image, while the LUN is mapped to that host
 */
#include "array-api.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Arrays allocate in extents, which is why a driver reports the size that it really got. */
enum { EXTENT = 4 << 20, LONGEST_PASSWORD = 256, MOST_IOPS = 50000 };

const char *api_image(berth_call *call, const char *lun)
{
    const char *address = berth->text(berth->settings(call), "address");

    return address != NULL ? berth->print(call, "%s/%s.img", address, lun) : NULL;
}

static const char *mapping(const Session *session, const char *lun, const char *host)
{
    return berth->print(session->call, "%s/%s@%s", session->address, lun, host);
}

/* Returns an errno. */
static int read_line(const char *file, char *line, size_t size)
{
    int fd = open(file, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return errno;
    int error = read(fd, line, size - 1) < 0 ? errno : 0;
    close(fd);
    line[strcspn(line, "\n")] = '\0';
    return error;
}

berth_status api_log_in(berth_call *call, Session *session)
{
    const char *address = berth->text(berth->settings(call), "address");
    const char *password = NULL;
    char accepted[LONGEST_PASSWORD] = "";

    berth_status status = berth->secret(call, berth->settings(call), "password_file", &password);
    if (status != BERTH_DONE)
        return status;
    /* Required settings are checked only if `drivers` has an entry for the driver. */
    if (address == NULL || password == NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "the array driver needs the settings address and password_file");
    /* Not BERTH_NOT_FOUND: an array that does not answer says nothing about its LUNs. */
    if (read_line(berth->print(call, "%s/password", address), accepted, sizeof accepted) != 0)
        return berth->fail(call, BERTH_TRY_AGAIN, "the array at %s does not answer", address);
    /* Like many a real one, it quotes what it was sent. The host blanks that out. */
    if (strcmp(accepted, password) != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED,
                           "the array at %s refuses the password \"%s\"", address, password);
    *session = (Session){call, address};
    return BERTH_DONE;
}

static berth_status fit(const Session *session, const char *lun, int flags, uint64_t *bytes)
{
    off_t wanted = (off_t)((*bytes + EXTENT - 1) / EXTENT * EXTENT);
    int fd = open(api_image(session->call, lun), O_WRONLY | O_CLOEXEC | flags, 0600);
    struct stat found = {0};

    if (fd < 0)
        return berth->fail_errno(session->call, errno, "cannot open LUN %s", lun);
    bool fits = fstat(fd, &found) == 0 && (found.st_size >= wanted || ftruncate(fd, wanted) == 0) &&
                fsync(fd) == 0;
    int error = errno;
    close(fd);
    if (!fits) /* the image may have been made by now */
        return BERTH_UNCERTAIN |
               BERTH_REASON(berth->fail_errno(session->call, error, "cannot size LUN %s", lun));
    *bytes = (uint64_t)(found.st_size > wanted ? found.st_size : wanted);
    return BERTH_DONE;
}

berth_status api_create(const Session *session, const char *lun, uint64_t *bytes, bool *existed)
{
    struct stat found;

    /* An empty image is the first half of an interrupted call. */
    *existed = stat(api_image(session->call, lun), &found) == 0 && found.st_size > 0;
    if (!*existed)
        return fit(session, lun, O_CREAT, bytes);
    *bytes = (uint64_t)found.st_size;
    return BERTH_DONE;
}

berth_status api_grow(const Session *session, const char *lun, uint64_t *bytes)
{
    return fit(session, lun, 0, bytes);
}

static const char *tuning(const Session *session, const char *lun)
{
    return berth->print(session->call, "%s/.%s.tuning", session->address, lun);
}

berth_status api_check_iops(const Session *session, uint64_t iops)
{
    if (iops <= MOST_IOPS)
        return BERTH_DONE;
    return berth->fail(session->call, BERTH_FAILED | BERTH_NO_SPACE,
                       "the array gives a LUN at most %d IOPS; lower iops", MOST_IOPS);
}

berth_status api_tune(const Session *session, const char *lun, uint64_t iops, const char *labels)
{
    berth_call *call = session->call;

    if (access(api_image(call, lun), F_OK) < 0)
        return berth->fail_errno(call, errno, "cannot tune LUN %s", lun);

    FILE *file = fopen(tuning(session, lun), "we");
    bool written = file != NULL && fprintf(file, "%llu\n%s", (unsigned long long)iops, labels) > 0;
    if (file == NULL || fclose(file) != 0 || !written)
        return BERTH_UNCERTAIN |
               BERTH_REASON(berth->fail_errno(call, errno, "cannot tune LUN %s", lun));
    return BERTH_DONE;
}

berth_status api_delete(const Session *session, const char *lun)
{
    berth_call *call = session->call;
    const char *prefix = berth->print(call, "%s@", lun);
    const char *host = NULL;
    DIR *listing = opendir(session->address);

    if (listing == NULL)
        return berth->fail(call, BERTH_TRY_AGAIN, "the array does not list its mappings");
    for (const struct dirent *entry = readdir(listing); entry != NULL; entry = readdir(listing)) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
            host = berth->print(call, "%s", entry->d_name + strlen(prefix));
    }
    closedir(listing);
    if (host != NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_IN_USE, "LUN %s is mapped to %s", lun, host);
    if ((unlink(tuning(session, lun)) < 0 && errno != ENOENT) ||
        (unlink(api_image(call, lun)) < 0 && errno != ENOENT))
        return berth->fail_errno(call, errno, "cannot delete LUN %s", lun);
    return BERTH_DONE;
}

static const char *in_snapshot(const Session *session, const char *id, const char *name)
{
    return berth->print(session->call, "%s/.%s/%s", session->address, id, name);
}

/* Copies one file over another. */
static berth_status copy(berth_call *call, const char *from, const char *to, uint64_t *bytes)
{
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int target = source >= 0 ? open(to, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    berth_status status = target >= 0 ? berth->copy(call, source, target, 0)
                                      : berth->fail_errno(call, errno, "cannot copy %s", from);

    if (target >= 0) {
        *bytes = (uint64_t)lseek(target, 0, SEEK_END);
        close(target);
    }
    if (source >= 0)
        close(source);
    return status;
}

berth_status api_snapshot(const Session *session, const char *lun, const char *id, uint64_t *bytes)
{
    berth_call *call = session->call;
    const char *data = in_snapshot(session, id, "data");
    const char *draft = in_snapshot(session, id, "draft");
    struct stat found;

    if (stat(data, &found) == 0) {
        *bytes = (uint64_t)found.st_size;
        return BERTH_DONE;
    }
    if (mkdir(in_snapshot(session, id, ""), 0700) < 0 && errno != EEXIST)
        return berth->fail_errno(call, errno, "cannot make a snapshot of LUN %s", lun);
    berth_status status = copy(call, api_image(call, lun), draft, bytes);
    if (status == BERTH_DONE && rename(draft, data) < 0)
        status = berth->fail_errno(call, errno, "cannot make a snapshot of LUN %s", lun);
    return status == BERTH_DONE ? status : BERTH_UNCERTAIN | BERTH_REASON(status);
}

berth_status api_delete_snapshot(const Session *session, const char *id)
{
    int array = open(session->address, O_DIRECTORY | O_CLOEXEC);

    if (array < 0)
        return berth->fail(session->call, BERTH_TRY_AGAIN, "the array does not list its snapshots");
    berth_status status =
        berth->remove_tree(session->call, array, berth->print(session->call, ".%s", id));
    close(array);
    return status;
}

static const char *origin_mark(const Session *session, const char *id, const char *lun)
{
    return in_snapshot(session, id, berth->print(session->call, "%s.origin", lun));
}

berth_status api_restore(const Session *session, const char *id, const char *lun, uint64_t *bytes)
{
    berth_call *call = session->call;
    const char *draft = in_snapshot(session, id, berth->print(call, "%s.draft", lun));
    const char *image = api_image(call, lun);

    berth_status status = copy(call, in_snapshot(session, id, "data"), draft, bytes);
    if (status == BERTH_DONE &&
        ((symlink(image, origin_mark(session, id, lun)) < 0 && errno != EEXIST) ||
         rename(draft, image) < 0))
        status = berth->fail_errno(call, errno, "cannot restore LUN %s", lun);
    if (status != BERTH_DONE && (unlink(draft) == 0 || errno == ENOENT))
        return BERTH_FAILED | BERTH_REASON(status);
    return status;
}

bool api_find(const Session *session, const char *lun, const char *id, uint64_t *bytes,
              bool *restored)
{
    struct stat found;

    if (stat(api_image(session->call, lun), &found) < 0)
        return false;
    *bytes = (uint64_t)found.st_size;
    *restored = access(origin_mark(session, id, lun), F_OK) == 0;
    return true;
}

berth_status api_map(const Session *session, const char *lun, const char *host,
                     const char *initiator, const char **export)
{
    const char *image = api_image(session->call, lun);
    const char *link = mapping(session, lun, host);

    if (access(image, F_OK) < 0 || (symlink(image, link) < 0 && errno != EEXIST))
        return berth->fail_errno(session->call, errno, "cannot map LUN %s", lun);
    berth->log(session->call, BERTH_LOG_INFO, "LUN %s is mapped to %s", lun, initiator);
    *export = link;
    return BERTH_DONE;
}

berth_status api_unmap(const Session *session, const char *lun, const char *host)
{
    if (unlink(mapping(session, lun, host)) < 0 && errno != ENOENT)
        return berth->fail_errno(session->call, errno, "cannot unmap LUN %s", lun);
    return BERTH_DONE;
}

berth_status api_is_mapped(const Session *session, const char *lun, const char *host)
{
    struct stat found;

    if (lstat(mapping(session, lun, host), &found) < 0)
        return berth->fail_errno(session->call, errno, "no mapping of LUN %s to %s", lun, host);
    return BERTH_DONE;
}
