/* SPDX-License-Identifier: MIT */
/* smb: a share of a Windows or Samba server, or a folder on one for each claim. */
#include "../lib/bundled.h"
#include "../lib/hash.h"
#include "../lib/remote/remote.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS "/\\"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { PASSWORD_LIMIT = 512 }; /* mount.cifs cuts a longer one short */

/* mount.cifs gives the number of the kernel's error, whose text differs between C libraries. */
static const Cause causes[] = {
    {"error(2)", BERTH_FAILED | BERTH_NOT_FOUND, "no such share, or no such folder on it"},
    {"error(13)", BERTH_FAILED | BERTH_DENIED,
     "access denied: user, domain or password_file is wrong or missing, or that user may not use "
     "the share"},
    {"error(20)", BERTH_FAILED | BERTH_INVALID, "that is not a folder"},
    {"error(22)", BERTH_FAILED | BERTH_INVALID,
     "one of mount_options is not valid; dmesg says which"},
    {"Connection refused", BERTH_TRY_AGAIN,
     "the connection was refused; is the SMB server running?"},
    {"could not connect", BERTH_TRY_AGAIN,
     "the server is unreachable, or SMB is not running on it"},
    {"Host is down", BERTH_TRY_AGAIN, "the server does not answer"},
    {"in progress", BERTH_TRY_AGAIN, "the server is unreachable"},
    {"timed out", BERTH_TRY_AGAIN, "the server is unreachable"},
    {"Network is unreachable", BERTH_TRY_AGAIN, "the server is unreachable"},
    {"temporarily unavailable", BERTH_TRY_AGAIN, "the server does not answer"},
    {"cifs filesystem not supported", BERTH_FAILED | BERTH_UNSUPPORTED,
     "this kernel has no SMB client"},
    {"not supported", BERTH_FAILED | BERTH_UNSUPPORTED,
     "the server does not offer that version of SMB; see vers= in mount.cifs(8)"},
    {NULL, 0, NULL},
};

/* People write "a/b", "/a/b/" and "a\b" alike. */
static const char *path_of(berth_call *call, const struct berth_volume *volume)
{
    const char *rest = berth->text(volume->params, "path");
    const char *path = "";

    while (rest != NULL && *(rest += strspn(rest, SEPARATORS)) != '\0') {
        int length = (int)strcspn(rest, SEPARATORS);

        path = berth->print(call, "%s/%.*s", path, length, rest);
        rest += length;
    }
    return *path != '\0' ? path : "/";
}

static const char *source_of(berth_call *call, const struct berth_volume *volume, const char *path)
{
    return berth->print(call, "//%s/%s%s", remote_host(call, volume),
                        berth->text(volume->params, "share"), strcmp(path, "/") != 0 ? path : "");
}

/* A server ignores case and a last dot, so "db" and "DB" would be one folder. */
static const char *folder_name(berth_call *call, const char *name)
{
    if (strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == NULL && name[strlen(name) - 1] != '.')
        return name;
    return berth->print(call, "%s+%016" PRIx64, name, hash_text(name));
}

/* The files of a share have no owners or modes that Linux knows, so the mount supplies them. */
static const char *owner_options(berth_call *call, const struct berth_volume *volume)
{
    const char *options = "";

    if (volume->root_uid != BERTH_UNSET)
        options = berth->print(call, ",uid=%" PRIu32, volume->root_uid);
    if (volume->root_gid != BERTH_UNSET)
        options = berth->print(call, "%s,gid=%" PRIu32, options, volume->root_gid);
    if (volume->root_mode != BERTH_UNSET)
        options = berth->print(call, "%s,dir_mode=0%" PRIo32 ",file_mode=0%" PRIo32, options,
                               volume->root_mode, volume->root_mode & 0777U);
    return options;
}

static const char *login_options(berth_call *call, const struct berth_volume *volume)
{
    const char *user = berth->text(volume->params, "user");
    const char *domain = berth->text(volume->params, "domain");

    return berth->print(call, "%s%s%s%s", user != NULL ? ",username=" : ",guest",
                        user != NULL ? user : "", domain != NULL ? ",domain=" : "",
                        domain != NULL ? domain : "");
}

/*
 * A hard mount waits for its server, as NFS does. With a connection of its own, a volume can be
 * forced down without failing the I/O of others. Aliases and marks are links, which a visit makes
 * as files.
 */
static const char *options_of(berth_call *call, const struct berth_volume *volume, Purpose purpose)
{
    const char *access = (volume->flags & BERTH_VOLUME_READ_ONLY) != 0 ? ",ro" : "";

    return berth->print(call, "hard,nosharesock%s%s%s%s%s", login_options(call, volume),
                        owner_options(call, volume), volume->mount_options[0] != '\0' ? "," : "",
                        volume->mount_options,
                        purpose == PURPOSE_VISIT ? ",rw,mfsymlinks" : access);
}

/* Gives "" if there is no password_file. */
static berth_status read_password(berth_call *call, const struct berth_volume *volume,
                                  const char **password)
{
    const char *file = berth->text(volume->params, "password_file");
    const char *text = NULL;
    berth_status status = berth->secret(call, volume->params, "password_file", &text);

    if (status != BERTH_DONE || text == NULL) {
        *password = "";
        return status;
    }
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    if (strchr(text, '\n') != NULL || strlen(text) > PASSWORD_LIMIT)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "password_file %s must hold the password alone, on one line of at most "
                           "%d bytes; the name goes in user",
                           file, PASSWORD_LIMIT);
    *password = text;
    return BERTH_DONE;
}

static berth_status mount_share(berth_call *call, const struct berth_volume *volume,
                                const char *source, const char *target, Purpose purpose)
{
    /* All of its standard input is the password, so that has no line break. */
    static const char *const environment[] = {"PASSWD_FD=0", NULL};
    const char *options = options_of(call, volume, purpose);
    const char *const arguments[] = {"mount.cifs", source, target, "-n", "-o", options, NULL};
    const char *password = "";
    berth_status status = read_password(call, volume, &password);

    if (status != BERTH_DONE)
        return status;
    for (size_t i = 0; *password != '\0' && arguments[i] != NULL; i++) {
        if (strstr(arguments[i], password) != NULL)
            return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                               "the password is part of a name, path or option of this mount, "
                               "where anyone could read it; choose another password");
    }
    return remote_run_mount(call, volume,
                            (struct berth_command){.arguments = arguments,
                                                   .environment = environment,
                                                   .input = password});
}

static const char *const inherited_keys[] = {"server", "share",         "user",
                                             "domain", "password_file", NULL};
static const char *const server_keys[] = {"server", "share", NULL};

const Protocol protocol = {
    .noun = "share",
    .path_key = "path",
    .inherited_keys = inherited_keys,
    .server_keys = server_keys,
    .packages = "cifs-utils",
    .causes = causes,
    .path_of = path_of,
    .source_of = source_of,
    .folder_name = folder_name,
    .mount = mount_share,
};

/* mount.cifs joins these texts with commas, and reads the other signs as syntax too. */
static berth_status check_texts(berth_call *call, const struct berth_volume *volume)
{
    static const struct {
        const char *key, *forbidden, *advice;
    } rules[] = {
        {"share", ",/\\\n", "a comma or a slash; the server goes in server, and a folder in path"},
        {"path", ",\n", "a comma"},
        {"user", ",/\\%\n", "a comma, a slash or a per cent sign; the domain goes in domain"},
        {"domain", ",/\\\n", "a comma or a slash"},
    };

    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        const char *text = berth->text(volume->params, rules[i].key);

        if (text != NULL && strpbrk(text, rules[i].forbidden) != NULL)
            return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "%s cannot have %s",
                               rules[i].key, rules[i].advice);
        if (text != NULL && text[0] == '\0' && strcmp(rules[i].key, "path") != 0)
            return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "%s cannot be empty",
                               rules[i].key);
    }

    const char *path = berth->print(call, "%s/", path_of(call, volume));

    if (strstr(path, "/../") != NULL || strstr(path, "/./") != NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "path cannot have \".\" or \"..\"");
    return BERTH_DONE;
}

/* mount.cifs knows these options by their first letters, and takes "user=NAME%PASSWORD" too. */
static berth_status check_options(berth_call *call, const char *options)
{
    for (; *options != '\0'; options += strspn(options, ",")) {
        size_t length = strcspn(options, ",");
        size_t name_length = strcspn(options, ",=");

        if (name_length < length && (strncasecmp(options, "pass", strlen("pass")) == 0 ||
                                     strncasecmp(options, "user", strlen("user")) == 0))
            return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                               "mount_options cannot have %.*s=, since anyone can read them; use "
                               "the params user and password_file",
                               (int)name_length, options);
        if (strncasecmp(options, "cred", strlen("cred")) == 0)
            return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                               "mount_options cannot have credentials; use the params user, domain "
                               "and password_file, which holds the password alone");
        options += length;
    }
    return BERTH_DONE;
}

static berth_status can_support(berth_call *call, const struct berth_volume *volume)
{
    berth_status status = remote_check_server(call, volume, "the share goes in share");

    if (status == BERTH_DONE)
        status = check_texts(call, volume);
    if (status == BERTH_DONE)
        status = check_options(call, volume->mount_options);
    if (status == BERTH_DONE && berth->text(volume->params, "user") == NULL &&
        berth->text(volume->params, "password_file") != NULL)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID, "password_file needs a user");
    return status;
}

static const struct berth_param settings[] = {
    REMOTE_SETTINGS,
    BERTH_PARAMS_END,
};

/* A class's volumes follow a change of how the share is reached. */
#define PARAMS(changeable)                                                                         \
    BERTH_PARAM("server", BERTH_TEXT, BERTH_REQUIRED | (changeable), NULL,                         \
                "a host name or address"),                                                         \
        BERTH_PARAM("share", BERTH_TEXT, BERTH_REQUIRED, NULL, "the share's name"),                \
        BERTH_PARAM("path", BERTH_TEXT, 0, NULL, "a folder on the share; by default its top"),     \
        BERTH_PARAM("user", BERTH_TEXT, changeable, NULL, "who logs in; by default a guest"),      \
        BERTH_PARAM("domain", BERTH_TEXT, changeable, NULL, "that user's domain or workgroup"),    \
        BERTH_PARAM("password_file", BERTH_SECRET_FILE, changeable, NULL, "that user's password")

static const struct berth_param class_params[] = {PARAMS(BERTH_CHANGEABLE), BERTH_PARAMS_END};
static const struct berth_param volume_params[] = {PARAMS(0), BERTH_PARAMS_END};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .flags = BERTH_DRIVER_NETWORK | BERTH_DRIVER_MOUNT_OPTIONS | BERTH_DRIVER_YIELDS,
    .name = "smb",
    .version = PACKAGE_VERSION,
    .summary = "a share of a Windows or Samba server",
    .settings = settings,
    .class_params = class_params,
    .volume_params = volume_params,
    .can_support = can_support,
    REMOTE_DRIVER,
};

BERTH_DRIVER(driver)
