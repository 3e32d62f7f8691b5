/* SPDX-License-Identifier: MIT */
#include "export.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

typedef struct Cause {
    const char *words; /* of mount.nfs */
    berth_status status;
    const char *meaning;
} Cause;

/* mount.nfs tells of each version that it tried, so the most telling cause comes first. */
static const Cause causes[] = {
    {"No such file or directory", BERTH_FAILED | BERTH_NOT_FOUND,
     "no such export, or none for this machine"},
    {"access denied", BERTH_FAILED | BERTH_DENIED,
     "access denied: the server does not export it to this machine, or has no such export"},
    {"Operation not permitted", BERTH_FAILED | BERTH_DENIED,
     "access denied: the server does not export it to this machine"},
    {"Connection refused", BERTH_TRY_AGAIN,
     "the connection was refused; is the NFS server running?"},
    {"timed out", BERTH_TRY_AGAIN, "the server is unreachable"},
    {"No route to host", BERTH_TRY_AGAIN, "the server is unreachable"},
    {"Network is unreachable", BERTH_TRY_AGAIN, "the server is unreachable"},
    {"rpc.statd is not running", BERTH_TRY_AGAIN,
     "version 3 needs rpc.statd on this machine, and it is not running; start rpc-statd.service, "
     "or add nolock to mount_options"},
    {"not supported", BERTH_FAILED | BERTH_UNSUPPORTED,
     "the server does not offer that version or transport, or its NFS service is not running"},
    {"incorrect mount option", BERTH_FAILED | BERTH_INVALID, "one of mount_options is not valid"},
    {"No such device", BERTH_FAILED | BERTH_UNSUPPORTED, "this kernel has no NFS client"},
};

/* Without the brackets that an IPv6 address may be written in. */
static const char *host_of(berth_call *call, const struct berth_volume *volume)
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
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++) {
        if (strstr(errors, causes[i].words) != NULL)
            return berth->fail(call, causes[i].status, "cannot mount %s: %s", source,
                               causes[i].meaning);
    }
    while (errors[strcspn(errors, "\n")] != '\0' && errors[strcspn(errors, "\n") + 1] != '\0')
        errors += strcspn(errors, "\n") + 1;
    return berth->fail(call, BERTH_FAILED, "cannot mount %s: %.*s", source,
                       (int)strcspn(errors, "\n"), errors);
}

/*
 * Berth does the retrying, so mount.nfs must not, and least of all in the background. With a cache
 * of its own, a volume can be forced down without failing the I/O of others on the same export.
 */
static berth_status run_mount(berth_call *call, const struct berth_volume *volume,
                              const char *export, const char *target, const char *last_options)
{
    const char *host = host_of(call, volume);
    const char *source = strchr(host, ':') != NULL ? berth->print(call, "[%s]:%s", host, export)
                                                   : berth->print(call, "%s:%s", host, export);
    const char *options = berth->print(call, "nosharecache,%s%sfg,retry=0%s", volume->mount_options,
                                       volume->mount_options[0] != '\0' ? "," : "", last_options);
    uint64_t patience = berth->number(berth->settings(call), "mount_timeout");
    const char *const arguments[] = {"mount.nfs", source, target, "-nv", "-o", options, NULL};
    const struct berth_command command = {
        .size = sizeof command,
        .timeout_ms = patience < UINT32_MAX ? (uint32_t)patience : UINT32_MAX,
        .arguments = arguments,
    };
    struct berth_output output = {.size = sizeof output};

    berth_status status = check_host(call, host);
    if (status == BERTH_DONE)
        status = berth->run(call, &command, &output);
    if (BERTH_REASON(status) == BERTH_UNSUPPORTED)
        return berth->fail(call, status,
                           "there is no mount.nfs: nfs-common (or nfs-utils) is not installed");
    if (BERTH_OUTCOME(status) == BERTH_UNCERTAIN)
        return berth->fail(call, status, "cannot mount %s: the server is unreachable", source);
    return status != BERTH_DONE || output.exit_status == 0 ? status
                                                           : explain(call, source, output.errors);
}

const char *export_of(const struct berth_volume *volume)
{
    return berth->text(volume->params, "export");
}

berth_status export_mount(berth_call *call, const struct berth_volume *volume, const char *export,
                          const char *target)
{
    return run_mount(call, volume, export, target,
                     volume->flags & BERTH_VOLUME_READ_ONLY ? ",ro" : "");
}

berth_status export_visit(berth_call *call, const struct berth_request *request, const char *export,
                          int *root)
{
    const char *target = request->target;
    const char *above = berth->print(call, "%.*s", (int)(strrchr(target, '/') - target), target);

    /* As a slave, the namespace holds on to no mount that Berth removes meanwhile. */
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("visit", above, "tmpfs", 0, "mode=700") < 0 || mkdir(target, 0700) < 0)
        return BERTH_OUTCOME(
            berth->fail_errno(call, errno, "cannot make a place to mount %s", export));

    berth_status status = run_mount(call, request->volume, export, target, ",rw,nolock");
    if (status != BERTH_DONE) /* whatever it mounted ends with this process */
        return BERTH_OUTCOME(status) == BERTH_UNCERTAIN ? BERTH_TRY_AGAIN : status;
    *root = open(target, O_DIRECTORY | O_CLOEXEC);
    return *root >= 0 ? BERTH_DONE
                      : berth->fail_errno(call, errno, "cannot open the export %s", export);
}

berth_status export_visit_parent(berth_call *call, const struct berth_request *request,
                                 const char *path, Place *place)
{
    *place = (Place){-1, path_parent(call, path), strrchr(path, '/') + 1, .pooled = true};
    return export_visit(call, request, place->path, &place->folder);
}
