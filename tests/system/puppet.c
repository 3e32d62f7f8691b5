/* SPDX-License-Identifier: MIT */
/*
 * A driver that does as its params say: it hands out a folder, after a pause or not at all.
 * It keeps in the folder `settings.notes` a file for each volume that it has been told is up.
 */
#include <berth/driver.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef PUPPET_TAKES_EVENTS
#define PUPPET_TAKES_EVENTS 1
#endif

#ifndef PUPPET_VERSION
#define PUPPET_VERSION "1"
#endif

static int exists(berth_call *call, const char *name)
{
    const char *notes = berth->text(berth->settings(call), "notes");

    return access(berth->print(call, "%s/../%s", notes, name), F_OK) == 0;
}

static berth_status set_up(const struct berth_mounter *self, berth_call *call,
                           const struct berth_request *request)
{
    const berth_values *params = request->volume->params;
    uint64_t wishes = berth->number(params, "wishes");

    (void)self;
    if (exists(call, "crash"))
        abort();
    berth->progress(call, 1, 2);
    while (exists(call, "hang"))
        usleep(20000);
    usleep((useconds_t)berth->number(params, "pause") * 1000);
    for (uint64_t i = 0; i < wishes; i++)
        berth->reconcile(i + 1 < wishes ? berth->print(call, "v%d", (int)i) : "sleeper");
    berth->set_text(call, BERTH_KEY_PATH, berth->text(params, "path"));
    return BERTH_DONE;
}

static berth_status new_mounter(berth_call *call, const struct berth_volume *volume,
                                const struct berth_mounter **mounter)
{
    static const struct berth_mounter puppet = {
        .size = sizeof puppet, .attributes = BERTH_MOUNTER_EXISTING_PATH, .set_up = set_up};

    (void)call;
    (void)volume;
    *mounter = &puppet;
    return BERTH_DONE;
}

static berth_status check_health(berth_call *call, const struct berth_request *request)
{
    while (exists(call, "hang"))
        usleep(20000);
    if (strcmp(request->volume->name, "sleeper") == 0)
        berth->health(call, BERTH_DEGRADED, "woken");
    return BERTH_DONE;
}

static void notify(berth_call *call, const struct berth_event *event)
{
    DIR *notes = opendir(berth->text(berth->settings(call), "notes"));

    if (notes == NULL)
        abort();
    if (event->type == BERTH_EVENT_UP)
        close(openat(dirfd(notes), event->volume, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (event->type == BERTH_EVENT_DOWN)
        unlinkat(dirfd(notes), event->volume, 0);
    for (const struct dirent *entry = NULL;
         event->type == BERTH_EVENT_RESET && (entry = readdir(notes)) != NULL;)
        unlinkat(dirfd(notes), entry->d_name, 0);
    closedir(notes);
}

static const struct berth_param settings[] = {
    BERTH_PARAM("notes", BERTH_PATH, BERTH_REQUIRED, NULL, "a folder for what it has been told"),
    BERTH_PARAMS_END,
};

static const struct berth_param params[] = {
    BERTH_PARAM("path", BERTH_PATH, BERTH_REQUIRED, NULL, "what to hand out"),
    BERTH_PARAM("pause", BERTH_DURATION, 0, "0ms", "how long set_up takes"),
    BERTH_PARAM("wishes", BERTH_NUMBER, 0, "0", "how many reconciles it asks for"),
    BERTH_PARAMS_END,
};

static const struct berth_driver driver = {
    .size = sizeof driver,
    .threads = BERTH_THREADS_PARALLEL,
    .name = "puppet",
    .version = PUPPET_VERSION,
    .settings = settings,
    .volume_params = params,
    .new_mounter = new_mounter,
    .check_health = check_health,
    .notify = PUPPET_TAKES_EVENTS ? notify : NULL,
};

BERTH_DRIVER(driver)
