/* SPDX-License-Identifier: MIT */
/* The signs by which a helper shows that it is ready. */
#include "mount/point.h"
#include "plugin/keeper/keeper.h"

#include <berth/driver.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <sys/vfs.h>

static bool has_started(Readiness *readiness G_GNUC_UNUSED)
{
    return true;
}

static bool has_mounted(Readiness *readiness)
{
    bool mounted = false;
    MountId top;

    return point_inspect(readiness->orders->sign, &mounted, &top, NULL) && mounted;
}

/* The question blocks until the helper answers, so a child asks it. */
static bool has_answered(Readiness *readiness)
{
    if (readiness->prober <= 0)
        readiness->prober = fork();
    if (readiness->prober == 0)
        _exit(statfs(readiness->orders->sign, &(struct statfs){0}) == 0 ||
                      (errno != ENOTCONN && errno != ECONNABORTED)
                  ? EXIT_SUCCESS
                  : EXIT_FAILURE);
    return readiness->answered;
}

/* A file that an earlier helper has left does not count. */
static bool has_made_file(Readiness *readiness)
{
    const struct stat *earlier = &readiness->earlier;
    struct stat now;

    return stat(readiness->orders->sign, &now) == 0 &&
           (now.st_ino != earlier->st_ino || now.st_ctim.tv_sec != earlier->st_ctim.tv_sec ||
            now.st_ctim.tv_nsec != earlier->st_ctim.tv_nsec);
}

/* By way of a descriptor, the path may be longer than a socket's address. */
static bool is_listening(Readiness *readiness)
{
    g_auto(Fd) file = open(readiness->orders->sign, O_PATH | O_CLOEXEC);
    g_auto(Fd) client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    g_autofree char *path = fd_path(file, NULL);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    return file >= 0 && client >= 0 &&
           (connect(client, (const struct sockaddr *)&address, sizeof address) == 0 ||
            errno == EAGAIN || errno == EPROTOTYPE);
}

static bool has_printed(Readiness *readiness)
{
    const char *sign = readiness->orders->sign;
    g_autofree char *text = NULL;
    gsize length = 0;

    return g_file_get_contents(readiness->orders->log, &text, &length, NULL) &&
           memmem(text, length, sign, strlen(sign)) != NULL;
}

static const struct {
    bool (*shows)(Readiness *readiness);
    const char *verb;
} signs[] = {
    [BERTH_READY_STARTED] = {has_started, "start"},
    [BERTH_READY_MOUNT] = {has_mounted, "mount"},
    [BERTH_READY_FUSE] = {has_answered, "serve"},
    [BERTH_READY_FILE] = {has_made_file, "make"},
    [BERTH_READY_SOCKET] = {is_listening, "listen on"},
    [BERTH_READY_OUTPUT] = {has_printed, "print"},
};

void readiness_begin(Readiness *readiness, const Orders *orders)
{
    *readiness = (Readiness){.orders = orders};
    if (orders->ready == BERTH_READY_FILE)
        (void)stat(orders->sign, &readiness->earlier); /* if there is none, any file is new */
}

bool readiness_reached(Readiness *readiness)
{
    return signs[readiness->orders->ready].shows(readiness);
}

char *readiness_describe(const Readiness *readiness)
{
    const Orders *orders = readiness->orders;

    return g_strdup_printf("did not %s \"%s\"", signs[orders->ready].verb,
                           orders->sign != NULL ? orders->sign : "");
}
