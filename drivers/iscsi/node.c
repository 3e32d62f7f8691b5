/* SPDX-License-Identifier: MIT */
#include "node.h"

#include "database.h"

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
    const char *file = NULL;

    berth_status status = berth->write_record(call, making_key(call, path), "yes");
    if (status == BERTH_DONE)
        status = database_add(call, path, path->iqn);
    if (status == BERTH_DONE)
        status = database_find(call, path, &file);
    if (status != BERTH_DONE)
        return status;
    if (file == NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_UNSUPPORTED,
                           "open-iscsi keeps its nodes in neither /etc/iscsi nor /var/lib/iscsi");
    status = append(call, file, berth->print(call, MADE "%s", lines));
    return status == BERTH_DONE ? berth->write_record(call, making_key(call, path), NULL) : status;
}

berth_status node_prepare(berth_call *call, const Path *path)
{
    const char *lines = settings;
    const char *file = NULL;

    berth_status status = add_credentials(call, path->volume->params, false, &lines);
    if (status == BERTH_DONE)
        status = add_credentials(call, path->volume->params, true, &lines);
    if (status == BERTH_DONE)
        status = node_release(call, path); /* a reboot leaves the last one behind */
    if (status == BERTH_DONE)
        status = database_find(call, path, &file);
    if (status != BERTH_DONE)
        return status;
    if (file != NULL)
        return append(call, file, berth->print(call, BORROWED "%s", lines));
    return make_record(call, path, lines);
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
        return database_remove(call, file);
    if (added != NULL && truncate(file, added - text) < 0)
        return berth->fail_errno(call, errno, "cannot restore %s", file);
    return BERTH_DONE;
}

berth_status node_release(berth_call *call, const Path *path)
{
    const char *file = NULL;
    const char *making = NULL;

    berth_status status = berth->read_record(call, making_key(call, path), &making);
    if (status == BERTH_DONE)
        status = database_find(call, path, &file);
    if (status == BERTH_DONE && file != NULL)
        status = making != NULL ? database_remove(call, file) : undo_record(call, file);
    if (status == BERTH_DONE && making != NULL)
        status = berth->write_record(call, making_key(call, path), NULL);
    return status;
}
