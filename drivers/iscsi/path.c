/* SPDX-License-Identifier: MIT */
#include "path.h"

#include "../lib/sysfs.h"

#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SESSIONS "/sys/class/iscsi_session/session"
#define DIGITS "0123456789"
#define ALPHANUMERIC DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define INVALID (BERTH_FAILED | BERTH_INVALID)

enum { HIGHEST_PORT = 65535, HIGHEST_LUN = 65535 };

/* Names become arguments, file names and glob patterns, so they must be harmless as each. */
static bool is_name(const char *text)
{
    size_t length = strlen(text);

    return strspn(text, ALPHANUMERIC ":") > 0 && length <= LONGEST_NAME &&
           strspn(text, ALPHANUMERIC ".:_-") == length;
}

static bool parse_portal(berth_call *call, const char *text, Path *path)
{
    bool bracketed = text[0] == '[';
    const char *host = bracketed ? text + 1 : text;
    size_t length = strcspn(host, bracketed ? "]" : ":");
    unsigned long port = 3260;

    if (bracketed && host[length] != ']')
        return false;
    const char *rest = host + length + (bracketed ? 1 : 0);
    if (rest[0] != '\0') {
        if (rest[0] != ':' || rest[1 + strspn(rest + 1, DIGITS)] != '\0')
            return false;
        port = strtoul(rest + 1, NULL, 10);
    }
    path->host = berth->print(call, "%.*s", (int)length, host);
    path->port = berth->print(call, "%lu", port);
    path->portal = berth->print(call, "%.*s:%lu", (int)(rest - text), text, port);
    return is_name(path->host) && port > 0 && port <= HIGHEST_PORT;
}

static berth_status add_portal(berth_call *call, const char *text, Path path, Paths *paths)
{
    if (!parse_portal(call, text, &path))
        return berth->fail(call, INVALID,
                           "the portal \"%s\" is not HOST, HOST:PORT or [IPV6-ADDRESS]:PORT", text);
    FOR_EACH(other, paths) {
        if (strcmp(other->portal, path.portal) == 0)
            return berth->fail(call, INVALID, "the portal %s is given twice", path.portal);
    }
    if (paths->count == MOST_PATHS)
        return berth->fail(call, INVALID, "there are more than %d portals", MOST_PATHS);
    paths->each[paths->count++] = path;
    return BERTH_DONE;
}

berth_status paths_parse(berth_call *call, const struct berth_volume *volume, Paths *paths)
{
    const Path shared = {
        .volume = volume,
        .iqn = berth->text(volume->params, "iqn"),
        .iface = berth->text(volume->params, "iface"),
        .lun = berth->number(volume->params, "lun"),
    };
    const char *text = NULL;

    paths->count = 0;
    if (!is_name(shared.iqn))
        return berth->fail(call, INVALID,
                           "iqn \"%s\" is not a target's name, such as \"iqn.2026-01.example:t1\"",
                           shared.iqn);
    if (!is_name(shared.iface))
        return berth->fail(call, INVALID, "iface \"%s\" is not a name from `iscsiadm -m iface`",
                           shared.iface);
    if (shared.lun > HIGHEST_LUN)
        return berth->fail(call, INVALID, "lun is more than %d", HIGHEST_LUN);
    while ((text = berth->item(volume->params, "portals", paths->count)) != NULL) {
        berth_status status = add_portal(call, text, shared, paths);

        if (status != BERTH_DONE)
            return status;
    }
    return paths->count > 0 ? BERTH_DONE : berth->fail(call, INVALID, "portals is empty");
}

/* The persistent address is the one that was asked for, even after the target has redirected. */
static bool leads_here(berth_call *call, const Path *path, const char *number)
{
    const char *session = berth->print(call, SESSIONS "%s", number);
    const char *link = berth->print(call, "/sys/class/iscsi_connection/connection%s:0", number);

    return sysfs_is(call, session, "targetname", path->iqn) &&
           sysfs_is(call, session, "ifacename", path->iface) &&
           sysfs_is(call, link, "persistent_address", path->host) &&
           sysfs_is(call, link, "persistent_port", path->port);
}

/* Lists the sessions once: others come and go meanwhile, and an index would skip one. */
static const char *find_session(berth_call *call, const Path *path)
{
    const char *session = NULL;
    glob_t found = {0};

    if (glob(SESSIONS "*", 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc && session == NULL; i++) {
            const char *number = found.gl_pathv[i] + strlen(SESSIONS);

            if (leads_here(call, path, number))
                session = berth->print(call, "%s", number);
        }
    }
    globfree(&found);
    return session;
}

void path_look(berth_call *call, Path *path)
{
    path->unit = path->disk = NULL;
    path->session = find_session(call, path);
    if (path->session == NULL)
        return;

    const char *units =
        berth->print(call, SESSIONS "%s/device/target*/*:%" PRIu64, path->session, path->lun);
    path->unit = sysfs_match(call, units, 0);
    const char *block = sysfs_match(call, berth->print(call, "%s/block/*", units), 0);
    if (path->unit != NULL && block != NULL)
        path->disk = sysfs_name(block);
}

const char *path_session_folder(berth_call *call, const Path *path)
{
    return berth->print(call, SESSIONS "%s", path->session);
}

bool path_is_connected(berth_call *call, const Path *path)
{
    return path->session != NULL &&
           sysfs_is(call, path_session_folder(call, path), "state", "LOGGED_IN");
}

bool path_works(berth_call *call, const Path *path)
{
    return path->disk != NULL && path_is_connected(call, path) &&
           sysfs_is(call, path->unit, "state", "running");
}

berth_status path_fail(berth_call *call, Path *path, berth_status reason, const char *problem)
{
    path->problem = berth->print(call, "portal %s: %s", path->portal, problem);
    return berth->fail(call, BERTH_FAILED | reason, "%s", path->problem);
}
