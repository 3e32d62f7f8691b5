/* SPDX-License-Identifier: MIT */
#include "habits.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

/* umask() can only read it by setting it, which a thread of the driver's might see. */
static json_t *read_umask(void)
{
    g_autofree char *status = NULL;
    const char *line = g_file_get_contents("/proc/self/status", &status, NULL, NULL)
                           ? strstr(status, "Umask:")
                           : NULL;

    return line != NULL ? json_stringn(line, strcspn(line, "\n")) : NULL;
}

/* Libraries take other signals for themselves. Without SIGCHLD, no program can be waited for. */
json_t *habits_read(void)
{
    g_auto(GStrv) environment = g_get_environ();
    struct sigaction child = {0};
    struct stat folder = {0};
    json_t *habits = json_object();

    put_json(habits, "umask", read_umask());
    put_json(habits, "environment", strv_to_json((const char *const *)environment));
    put_number(habits, "working folder",
               stat(".", &folder) == 0 ? folder.st_ino ^ folder.st_dev : 0);
    put_flag(habits, "handling of SIGCHLD",
             sigaction(SIGCHLD, NULL, &child) == 0 && child.sa_handler == SIG_IGN);
    return habits;
}

const char *habits_find_change(json_t *earlier)
{
    g_autoptr(json_t) now = habits_read();
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach(earlier, name, value) {
        if (!json_equal(value, json_object_get(now, name)))
            return name;
    }
    return NULL;
}
