/* SPDX-License-Identifier: MIT */
#include "node.h"

#include "program.h"
#include "sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MADE "\n# Berth made this record, and removes it at logout.\n"
#define BORROWED "\n# Berth added what follows, and removes it at logout.\n"

enum { LONGEST_RECORD = 32768, LONGEST_CREDENTIAL = 255 };

/* Berth does its own retrying, and a record that logs in at boot would escape its count. */
static const char settings[] = "node.startup = manual\n"
                               "node.conn[0].startup = manual\n"
                               "node.session.scan = manual\n"
                               "node.session.nr_sessions = 1\n"
                               "node.session.initial_login_retry_max = 1\n";

static const char *find_record(berth_call *call, const Path *path)
{
    /* Which one open-iscsi uses was decided when it was built. */
    static const char *const databases[] = {"/etc/iscsi/nodes", "/var/lib/iscsi/nodes"};

    for (size_t i = 0; i < sizeof databases / sizeof *databases; i++) {
        const char *portal =
            berth->print(call, "%s/%s/%s,%s", databases[i], path->iqn, path->host, path->port);
        const char *file = sysfs_match(call, berth->print(call, "%s,*/%s", portal, path->iface), 0);

        if (file != NULL)
            return file;
        /* A record made without a portal group is a file in the portal's place. */
        if (strcmp(path->iface, "default") == 0 && access(portal, F_OK) == 0)
            return portal;
    }
    return NULL;
}

/* A record has no quoting: a value runs to the end of its line, and is trimmed. */
static bool fits_a_line(const char *text)
{
    size_t length = strlen(text);

    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ')
            return false;
    }
    return length > 0 && length <= LONGEST_CREDENTIAL && text[0] != ' ' && text[length - 1] != ' ';
}

static berth_status add_credentials(berth_call *call, const berth_values *params, bool mutual,
                                    const char **lines)
{
    const char *user_key = mutual ? "mutual_chap_user" : "chap_user";
    const char *secret_key = mutual ? "mutual_chap_secret_file" : "chap_secret_file";
    const char *suffix = mutual ? "_in" : "";
    const char *user = berth->text(params, user_key);
    const char *secret = NULL;

    berth_status status = berth->secret(call, params, secret_key, &secret);
    if (status != BERTH_DONE || user == NULL || secret == NULL)
        return status;
    if (!fits_a_line(user) || !fits_a_line(secret))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "%s and the secret in %s must each be one line of at most %d bytes, "
                           "with no space at either end",
                           user_key, berth->text(params, secret_key), LONGEST_CREDENTIAL);
    *lines = berth->print(call,
                          "%snode.session.auth.authmethod = CHAP\n"
                          "node.session.auth.username%s = %s\n"
                          "node.session.auth.password%s = %s\n",
                          *lines, suffix, user, suffix, secret);
    return BERTH_DONE;
}

static berth_status append(berth_call *call, const char *file, const char *text)
{
    int fd = open(file, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    ssize_t written = fd < 0 || fchmod(fd, 0600) < 0 ? -1 : write(fd, text, strlen(text));
    int error = written < 0 ? errno : 0;

    if (fd >= 0)
        close(fd);
    if (error == 0 && (size_t)written != strlen(text))
        error = ENOSPC;
    return error == 0 ? BERTH_DONE : berth->fail_errno(call, error, "cannot write to %s", file);
}

/* Berth has a record of this name while a new node record does not yet say whose it is. */
static const char *making_key(berth_call *call, const Path *path)
{
    return berth->print(call, "making %s %s %s", path->iqn, path->portal, path->iface);
}

static berth_status make_record(berth_call *call, const Path *path, const char *lines)
{
    /* Any portal group will do: the target says at login which one it is. */
    const char *portal = berth->print(call, "%s,1", path->portal);
    const char *goal = berth->print(call, "make a node record with iface %s", path->iface);

    berth_status status = berth->write_record(call, making_key(call, path), "yes");
    if (status == BERTH_DONE)
        status = program_require(call,
                                 ARGUMENTS("iscsiadm", "-m", "node", "-T", path->iqn, "-p", portal,
                                           "-I", path->iface, "-o", "new"),
                                 goal);
    if (status != BERTH_DONE)
        return status;

    const char *file = find_record(call, path);
    if (file == NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "open-iscsi keeps its nodes in neither /etc/iscsi nor /var/lib/iscsi");
    status = append(call, file, berth->print(call, MADE "%s", lines));
    return status == BERTH_DONE ? berth->write_record(call, making_key(call, path), NULL) : status;
}

berth_status node_prepare(berth_call *call, const Path *path)
{
    const char *lines = settings;

    berth_status status = add_credentials(call, path->volume->params, false, &lines);
    if (status == BERTH_DONE)
        status = add_credentials(call, path->volume->params, true, &lines);
    if (status == BERTH_DONE)
        status = node_release(call, path); /* a reboot leaves the last one behind */
    if (status != BERTH_DONE)
        return status;

    const char *file = find_record(call, path);
    if (file != NULL)
        return append(call, file, berth->print(call, BORROWED "%s", lines));
    return make_record(call, path, lines);
}

/* Also removes the portal's folder and the target's, if that leaves them empty. */
static berth_status remove_record(berth_call *call, const char *file)
{
    if (unlink(file) < 0)
        return berth->fail_errno(call, errno, "cannot remove %s", file);
    for (int level = 0; level < 2; level++) {
        file = berth->print(call, "%.*s", (int)(sysfs_name(file) - 1 - file), file);
        if (rmdir(file) < 0)
            break;
    }
    return BERTH_DONE;
}

static berth_status undo_record(berth_call *call, const char *file)
{
    char text[LONGEST_RECORD];

    int fd = open(file, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    int error = errno;
    if (fd >= 0)
        close(fd);
    if (length < 0)
        return berth->fail_errno(call, error, "cannot read %s", file);
    text[length] = '\0';

    bool made = strstr(text, MADE) != NULL;
    const char *added = strstr(text, BORROWED);
    explicit_bzero(text, (size_t)length);
    if (made)
        return remove_record(call, file);
    if (added != NULL && truncate(file, added - text) < 0)
        return berth->fail_errno(call, errno, "cannot restore %s", file);
    return BERTH_DONE;
}

berth_status node_release(berth_call *call, const Path *path)
{
    const char *file = find_record(call, path);
    const char *making = NULL;

    berth_status status = berth->read_record(call, making_key(call, path), &making);
    if (status == BERTH_DONE && file != NULL)
        status = making != NULL ? remove_record(call, file) : undo_record(call, file);
    if (status == BERTH_DONE && making != NULL)
        status = berth->write_record(call, making_key(call, path), NULL);
    return status;
}
