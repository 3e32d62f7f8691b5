/* SPDX-License-Identifier: MIT */
/* Mounting a volume, and what becomes of the mount while its server is away. */
#include "../patience.h"
#include "remote.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/mount.h>

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:%"

enum { PROBE_MS = 5000, DEAD_UNMOUNT_MS = 1000 };

berth_status remote_check_server(berth_call *call, const struct berth_volume *volume,
                                 const char *rest)
{
    const char *server = berth->text(volume->params, "server");
    bool bracketed = server[0] == '[';
    const char *host = bracketed ? server + 1 : server;
    size_t length = strspn(host, HOST_LETTERS);
    const char *colon = strchr(host, ':');

    if (length == 0 || host[0] == '-' || strcmp(host + length, bracketed ? "]" : "") != 0)
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "server must be a host name or an address, not \"%s\"; %s", server,
                           rest);
    if (colon != NULL && colon == strrchr(host, ':'))
        return berth->fail(call, BERTH_FAILED | BERTH_INVALID,
                           "server takes no port; write mount_options = [ \"port=%s\" ]",
                           colon + 1);
    return BERTH_DONE;
}

const char *remote_host(berth_call *call, const struct berth_volume *volume)
{
    const char *server = berth->text(volume->params, "server");

    return server[0] == '[' ? berth->print(call, "%.*s", (int)strlen(server) - 2, server + 1)
                            : server;
}

static berth_status check_host(berth_call *call, const char *host)
{
    struct addrinfo *found = NULL;
    int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);

    if (error != 0)
        return berth->fail(call, BERTH_TRY_AGAIN, "no such host \"%s\": %s", host,
                           gai_strerror(error));
    freeaddrinfo(found);
    return BERTH_DONE;
}

static berth_status explain(berth_call *call, const char *source, const char *errors)
{
    const char *last = "";

    for (const Cause *cause = protocol.causes; cause->words != NULL; cause++) {
        if (strstr(errors, cause->words) != NULL)
            return berth->fail(call, cause->status, "cannot mount %s: %s", source, cause->meaning);
    }
    /* mount.cifs ends each complaint with the same advice. */
    for (; *errors != '\0'; errors += strspn(errors, "\n")) {
        if (strncmp(errors, "Refer to", strlen("Refer to")) != 0)
            last = errors;
        errors += strcspn(errors, "\n");
    }
    return berth->fail(call, BERTH_FAILED, "cannot mount %s: %.*s", source,
                       (int)strcspn(last, "\n"), last);
}

berth_status remote_run_mount(berth_call *call, const struct berth_volume *volume,
                              struct berth_command command)
{
    const char *source = command.arguments[1];
    uint64_t patience = berth->number(berth->settings(call), "mount_timeout");
    struct berth_output output = {.size = sizeof output};
    berth_status status = check_host(call, remote_host(call, volume));

    command.size = sizeof command;
    command.timeout_ms = patience < UINT32_MAX ? (uint32_t)patience : UINT32_MAX;
    if (status == BERTH_DONE)
        status = berth->run(call, &command, &output);
    if (BERTH_REASON(status) == BERTH_UNSUPPORTED)
        return berth->fail(call, status, "there is no %s: %s is not installed",
                           command.arguments[0], protocol.packages);
    if (BERTH_OUTCOME(status) == BERTH_UNCERTAIN)
        return berth->fail(call, status, "cannot mount %s: the server is unreachable", source);
    return status != BERTH_DONE || output.exit_status == 0 ? status
                                                           : explain(call, source, output.errors);
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    const struct berth_volume *volume = request->volume;
    const char *source = protocol.source_of(call, volume, protocol.path_of(call, volume));
    uint32_t mounted = 0;
    berth_status status = berth->is_mounted(call, request->target, &mounted);

    (void)self;
    if (status != BERTH_DONE || mounted)
        return status;
    return protocol.mount(call, volume, source, request->target, PURPOSE_VOLUME);
}

static uint32_t health_of(const char *target)
{
    switch (probe_within(target, PROBE_MS)) {
    case 0:
        return BERTH_HEALTHY;
    case EACCES:
        return protocol.squashes_root ? BERTH_HEALTHY : BERTH_DEGRADED;
    case ESTALE:
    case ENOENT:
        return BERTH_STALE;
    default:
        return BERTH_UNREACHABLE;
    }
}

static berth_status tear_down(const struct berth_mounter *self, berth_call *call,
                              const struct berth_request *request)
{
    /* A process with dirty pages lets go only at the second force. */
    static const int ways[] = {0, MNT_FORCE, MNT_FORCE, MNT_DETACH};
    uint32_t mounted = 0;
    berth_status status = berth->is_mounted(call, request->target, &mounted);

    (void)self;
    if (status != BERTH_DONE || !mounted)
        return status;
    if (health_of(request->target) <= BERTH_DEGRADED)
        return berth->unmount(call, request->target, 0);

    /* The last unmount of a dead server does not return, but the mount is gone by then. */
    int error = 0;
    for (size_t i = 0; i < sizeof ways / sizeof *ways && status == BERTH_DONE && mounted; i++) {
        error = unmount_within(request->target, ways[i], DEAD_UNMOUNT_MS);
        status = berth->is_mounted(call, request->target, &mounted);
    }
    if (status != BERTH_DONE || !mounted)
        return status;
    return berth->fail_errno(call, error, "cannot unmount %s", request->target);
}

berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                         const struct berth_mounter **mounter)
{
    static const struct berth_mounter remote = {
        .size = sizeof remote,
        .attributes = BERTH_MOUNTER_SELINUX,
        .set_up = set_up,
        .tear_down = tear_down,
    };

    (void)call;
    (void)volume;
    *mounter = &remote;
    return BERTH_DONE;
}

berth_status check_health(berth_call *call, const struct berth_request *request)
{
    const char *server = berth->text(request->volume->params, "server");
    uint32_t health = health_of(request->target);

    if (health == BERTH_STALE)
        berth->health(call, health, "%s no longer knows the folder that was mounted", server);
    else if (health == BERTH_UNREACHABLE)
        berth->health(call, health, "%s does not answer", server);
    else if (health == BERTH_DEGRADED)
        berth->health(call, health,
                      "%s denies access; if the password has changed, run `berthctl remount %s`",
                      server, request->volume->name);
    return BERTH_DONE;
}
