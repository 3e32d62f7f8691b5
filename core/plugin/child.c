/* SPDX-License-Identifier: MIT */
/* The child's side. Unless isolated, it reads one request on stdin and replies on stdout. */
#include "plugin/child.h"

#include "plugin/exchange.h"
#include "plugin/host.h"
#include "plugin/wire/description.h"
#include "plugin/wire/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static GMutex reconcile_lock;
static json_t *to_reconcile;

static void note_reconcile(const char *volume)
{
    LOCK_SCOPE(&reconcile_lock);
    push_json(to_reconcile, text_to_json(volume));
}

/* The parent of a long call passes a file after standard error, and reads the progress there. */
static Watch *map_watch(void)
{
    Watch *watch =
        mmap(NULL, sizeof *watch, PROT_READ | PROT_WRITE, MAP_SHARED, STDERR_FILENO + 1, 0);

    if (watch == MAP_FAILED || close(STDERR_FILENO + 1) < 0)
        _exit(EXIT_FAILURE);
    return watch;
}

/* An empty request asks what the driver is. */
static json_t *answer(const char *file, const json_t *request)
{
    Watch own = {0};
    Watch *watch = get_flag(request, "shares_watch") ? map_watch() : &own;
    g_autoptr(GError) error = NULL;
    Driver *driver = driver_load(file, &error);

    if (driver == NULL)
        return json_pack("{siso}", "outcome", OUTCOME_TRY_AGAIN, "error",
                         text_to_json(error->message));
    if (json_object_size(request) == 0)
        return description_write(driver);
    to_reconcile = json_array();
    host_on_reconcile(note_reconcile);

    json_t *reply = exchange_serve(driver, request, watch, call_run_here);
    driver_stop(driver);
    g_mutex_lock(&reconcile_lock); /* never unlocked: the process is about to end */
    put_json(reply, "reconcile", to_reconcile);
    return reply;
}

void driver_child_main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[0], CHILD_NAME) != 0)
        return;
    if (prctl(PR_SET_NAME, CHILD_NAME) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        _exit(EXIT_FAILURE);
    if (argc > 3)
        launch_become_driver(argv[1], argv[2], argv[3]);

    /* Whatever the driver prints goes to the log, not into the reply. */
    int out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const json_t *request = json_loadf(stdin, 0, NULL);
    if (out < 0 || request == NULL || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        _exit(EXIT_FAILURE);

    /* A stream, since json_dumpfd makes a system call for every word. */
    FILE *stream = fdopen(out, "w");
    bool sent = stream != NULL && json_dumpf(answer(argv[1], request), stream, JSON_COMPACT) == 0 &&
                fflush(stream) == 0;
    _exit(sent ? EXIT_SUCCESS : EXIT_FAILURE);
}
