/* SPDX-License-Identifier: MIT */
#include "login.h"

#include "../lib/sysfs.h"
#include "disk.h"
#include "node.h"
#include "program.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CONNECT_MS = 5000, VANISH_MS = 10000, STRAGGLER_MS = 3000 };
enum { REFUSAL_MS = 3000, LOGIN_MS = 20000 };
enum { LOGIN_TIMED_OUT = 8, FATAL_LOGIN = 19 };

#define NO_TARGET "no such target, or it is disabled or closed to this initiator; check iqn"
#define NO_ISCSID "iscsid is not running; start it"

/* By iscsiadm's exit status. For a name that it does not know, Linux's target says "try later". */
static const struct {
    int32_t status;
    berth_status reason;
    const char *cause;
} causes[] = {
    {4, 0, "unreachable: the connection failed"},
    {5, BERTH_NOT_FOUND, NO_TARGET},
    {LOGIN_TIMED_OUT, 0,
     "the login timed out: it is unreachable, or has no such target; check iqn"},
    {12, BERTH_UNSUPPORTED, "the kernel lacks the transport; try `modprobe iscsi_tcp`"},
    {15, BERTH_EXISTS, "it has a session already, under another name or address; use that one"},
    {18, 0, NO_ISCSID},
    {FATAL_LOGIN, BERTH_NOT_FOUND, "the login was refused: " NO_TARGET},
    {20, 0, NO_ISCSID},
    {24, BERTH_DENIED, "wrong CHAP user or secret, or the target does not admit this initiator"},
};

/* Returns an errno. */
static int try_connect(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;
    int error = connect(fd, address->ai_addr, address->ai_addrlen) < 0 ? errno : 0;
    if (error == EINPROGRESS) {
        socklen_t size = sizeof error;
        int ready = poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, CONNECT_MS);

        if (ready == 0)
            error = ETIMEDOUT;
        else if (ready < 0 || getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) < 0)
            error = errno;
    }
    close(fd);
    return error;
}

/* iscsid retries a refused connection until its time is up, and then does not say why. */
static berth_status check_reachable(berth_call *call, Path *path)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *addresses = NULL;

    int error = getaddrinfo(path->host, path->port, &hints, &addresses);
    if (error != 0)
        return path_fail(call, path, 0,
                         berth->print(call, "no such host: %s", gai_strerror(error)));
    /* Another iface may have a route, or a whole network stack, of its own. */
    if (strcmp(path->iface, "default") == 0)
        error = try_connect(addresses);
    freeaddrinfo(addresses);
    if (error == 0)
        return BERTH_DONE;
    return path_fail(call, path, 0, berth->print(call, "unreachable: %s", strerror(error)));
}

static berth_status explain(berth_call *call, Path *path, const Exit *result)
{
    /* iscsiadm has one status for a refusal and for a target that fails to prove who it is. */
    if (result->status == FATAL_LOGIN &&
        berth->text(path->volume->params, "mutual_chap_user") != NULL)
        return path_fail(call, path, BERTH_DENIED,
                         "wrong mutual CHAP user or secret, or no such target");
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++) {
        if (causes[i].status == result->status)
            return path_fail(call, path, causes[i].reason, causes[i].cause);
    }
    return path_fail(call, path, 0, berth->print(call, "cannot log in: %s", result->words));
}

/* iscsid answers a moment before the kernel has dropped a session. */
static void await_no_session(berth_call *call, Path *path)
{
    uint32_t left_ms = VANISH_MS;

    do
        path_look(call, path);
    while (path->session != NULL && sysfs_wait(call, &left_ms));
}

/*
 * Under `scan = manual`, iscsid 2.1.10 tells iscsiadm of a login that fails, but never of one that
 * succeeds. So iscsiadm gets only the time that a refusal takes, and then the kernel is asked.
 */
static berth_status run_unanswered_login(berth_call *call, Path *path, const char *const *command,
                                         Exit *result)
{
    uint32_t left_ms = LOGIN_MS;

    berth_status status = program_run_within(call, command, REFUSAL_MS, result);
    if (BERTH_OUTCOME(status) != BERTH_UNCERTAIN)
        return status;
    do
        path_look(call, path);
    while (!path_is_connected(call, path) && sysfs_wait(call, &left_ms));
    if (berth->cancelled(call))
        return status;
    *result = (Exit){path_is_connected(call, path) ? 0 : LOGIN_TIMED_OUT, "iscsid did not answer"};
    return BERTH_DONE;
}

static berth_status run_login(berth_call *call, Path *path, Exit *result)
{
    const char *const command[] = {"iscsiadm",   "-m", "node",      "-T",      path->iqn, "-p",
                                   path->portal, "-I", path->iface, "--login", NULL};
    Exit version = {0};

    berth_status status = program_run(call, ARGUMENTS("iscsiadm", "--version"), &version);
    if (status != BERTH_DONE)
        return status;
    if (strstr(version.words, "2.1.10") != NULL)
        return run_unanswered_login(call, path, command, result);
    return program_run(call, command, result);
}

static berth_status log_in(berth_call *call, Path *path, Marks *marks)
{
    Exit result = {0};

    berth_status status = run_login(call, path, &result);
    if (status != BERTH_DONE)
        return status;
    if (result.status == 0)
        path_look(call, path);
    else
        await_no_session(call, path);
    if (result.status == 0 && path->session != NULL)
        return BERTH_DONE;

    /* Either there is no session, or another was quicker and it is not Berth's. */
    status = marks_drop(call, marks, MARK_LOGGING_IN);
    if (status == BERTH_DONE)
        status = node_release(call, path);
    return status == BERTH_DONE ? explain(call, path, &result) : status;
}

berth_status login_begin(berth_call *call, Path *path, Marks *marks)
{
    berth_status status = BERTH_DONE;

    if (path->session == NULL) {
        status = check_reachable(call, path);
        if (status == BERTH_DONE)
            status = node_prepare(call, path);
        if (status == BERTH_DONE)
            status = marks_add(call, marks, MARK_LOGGING_IN);
        if (status == BERTH_DONE)
            status = log_in(call, path, marks);
    }
    if (status != BERTH_DONE || !marks_have(call, marks, MARK_LOGGING_IN))
        return status;
    status = marks_add(call, marks, MARK_SESSION);
    return status == BERTH_DONE ? marks_drop(call, marks, MARK_LOGGING_IN) : status;
}

/* Anyone may have scanned more LUNs through the session, and the kernel would cut them off. */
static const char *find_claimed_disk(berth_call *call, const Path *path)
{
    const char *disks =
        berth->print(call, "%s/device/target*/*/block/*", path_session_folder(call, path));
    const char *disk = NULL;

    for (size_t i = 0; (disk = sysfs_match(call, disks, i)) != NULL; i++) {
        if (disk_is_claimed(call, sysfs_name(disk)))
            return sysfs_name(disk);
    }
    return NULL;
}

static berth_status log_out(berth_call *call, Path *path)
{
    Exit result = {0};

    berth_status status = program_run(
        call, ARGUMENTS("iscsiadm", "-m", "session", "-r", path->session, "--logout"), &result);
    if (status != BERTH_DONE)
        return status;
    await_no_session(call, path);
    if (path->session == NULL)
        return BERTH_DONE;
    return berth->fail(call, BERTH_UNCERTAIN, "cannot log out of %s: %s", path->portal,
                       result.words);
}

/* iscsid goes on with a login whose iscsiadm was killed. */
static void await_straggler(berth_call *call, Path *path)
{
    uint32_t left_ms = STRAGGLER_MS;

    while (path->session == NULL && sysfs_wait(call, &left_ms))
        path_look(call, path);
}

berth_status login_end(berth_call *call, Path *path, Marks *marks)
{
    berth_status status = BERTH_DONE;

    if (marks_have(call, marks, MARK_LOGGING_IN))
        await_straggler(call, path);
    if (path->session != NULL && marks_own_session(call, marks)) {
        const char *claimed = find_claimed_disk(call, path);

        if (claimed != NULL) {
            berth->log(call, BERTH_LOG_WARNING, "the session with %s stays: /dev/%s is in use",
                       path->portal, claimed);
            return marks_drop(call, marks, MARK_USER);
        }
        status = log_out(call, path);
    }
    if (status == BERTH_DONE && path->session == NULL)
        status = node_release(call, path);
    return status == BERTH_DONE ? marks_drop_all(call, marks) : status;
}
