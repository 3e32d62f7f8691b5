/* SPDX-License-Identifier: MIT */
#include "plugin/registry.h"

#include "base/each.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/timer.h"
#include "plugin/guard.h"
#include "plugin/isolation.h"
#include "plugin/process.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct Registry {
    char **folders;
    GMutex scan_lock;
    GMutex lock; /* guards `drivers` and `failures` */
    GPtrArray *drivers;
    json_t *failures;

    char *run_dir, *state_dir; /* NULL outside the daemon */
    GPtrArray *replaced;       /* drivers that a call may still be using */
    GPtrArray *displaced; /* likewise, those that yielded their names; they keep their isolation */
};

Registry *registry_new(const char *const *folders)
{
    static const char *const usual[] = {DEFAULT_DRIVER_DIR, "/usr/local/lib/berth/drivers", NULL};
    GPtrArray *absolute = g_ptr_array_new();
    Registry *registry = g_new0(Registry, 1);

    for (folders = folders != NULL ? folders : usual; *folders != NULL; folders++)
        g_ptr_array_add(absolute, g_canonicalize_filename(*folders, NULL));
    registry->folders = text_vector(absolute);
    registry->drivers = g_ptr_array_new();
    registry->displaced = g_ptr_array_new();
    registry->failures = json_array();
    registry->replaced = g_ptr_array_new_with_free_func((GDestroyNotify)driver_free);
    return registry;
}

void registry_supervise(Registry *registry, const char *run_dir, const char *state_dir)
{
    registry->run_dir = g_strdup(run_dir);
    registry->state_dir = g_strdup(state_dir);
    guard_install(state_dir);
    isolation_use_scratch(run_dir);
}

void registry_free(Registry *registry)
{
    if (registry == NULL)
        return;
    g_ptr_array_extend_and_steal(registry->drivers, registry->displaced);
    /* A supervisor may be looking at the drivers, or replacing one, until it has ended. */
    g_autoptr(GPtrArray) drivers = registry_drivers(registry);
    FOR_EACH(const Driver, driver, registry->run_dir != NULL ? drivers : NULL)
        isolation_free(driver->isolation);
    FOR_EACH(Driver, driver, registry->drivers)
        driver_free(driver);
    g_ptr_array_unref(registry->replaced);
    g_free(registry->run_dir);
    g_free(registry->state_dir);
    g_ptr_array_unref(registry->drivers);
    json_decref(registry->failures);
    g_strfreev(registry->folders);
    g_free(registry);
}

const char *const *registry_folders(const Registry *registry)
{
    return (const char *const *)registry->folders;
}

GPtrArray *registry_drivers(Registry *registry)
{
    LOCK_SCOPE(&registry->lock);
    return g_ptr_array_copy(registry->drivers, NULL, NULL);
}

json_t *registry_failures(Registry *registry)
{
    LOCK_SCOPE(&registry->lock);
    return json_incref(registry->failures);
}

Driver *registry_find(Registry *registry, const char *name)
{
    LOCK_SCOPE(&registry->lock);

    FOR_EACH(Driver, driver, registry->drivers) {
        if (g_strcmp0(driver->table.name, name) == 0)
            return driver;
    }
    return NULL;
}

static bool is_loaded(const Registry *registry, const char *file)
{
    FOR_EACH(const Driver, driver, registry->drivers) {
        if (strcmp(driver->file, file) == 0)
            return true;
    }
    return false;
}

/* NULL if the file is not a usable driver. */
static Driver *describe_file(const char *file, int64_t limit_ms, GError **error)
{
    struct stat found;
    Driver *driver = NULL;

    if (stat(file, &found) < 0)
        error_set_errno(error, errno, "it cannot be read");
    else if (!S_ISREG(found.st_mode))
        error_set(error, REASON_INVALID, "it is not a regular file");
    else if ((found.st_mode & S_IWOTH) != 0)
        error_set(error, REASON_DENIED, "it is writable by others; run chmod o-w on it");
    else
        driver = process_describe_driver(file, limit_ms, error);
    if (driver != NULL)
        driver->file_status = found;
    return driver;
}

static bool check_start(Driver *driver, GError **error)
{
    return registry_follow_file(&driver, error);
}

/* Whether a file of that name has failed to load. Its volumes wait until it is mended. */
static bool has_failed(const json_t *failures, const char *name)
{
    FOR_EACH_JSON(failure, failures) {
        if (g_strcmp0(get_text(failure, "name"), name) == 0)
            return true;
    }
    return false;
}

/* Takes over the driver. If `old` is given, it takes that one's place. */
static void add(Registry *registry, Driver *driver, Driver *old)
{
    const char *name = driver->table.name;

    if (registry->run_dir != NULL) {
        driver_stop(driver);
        driver->registry = registry;
        driver->isolation =
            isolation_new(name, driver->file, registry->run_dir, guard_has_mark(name));
        isolation_check_starts(driver->isolation, check_start, driver);
    }

    LOCK_SCOPE(&registry->lock);
    if (old != NULL && g_ptr_array_remove(registry->drivers, old))
        g_ptr_array_add(registry->displaced, old);
    g_ptr_array_add(registry->drivers, driver);
}

/* Takes over `described`. One that yields is put in `yielding`, as a later file may have its name.
 */
static bool admit(Registry *registry, Driver *described, GPtrArray *yielding, GError **error)
{
    g_autoptr(Driver) driver = described;

    if (driver == NULL)
        return false;
    if (driver_yields(driver)) {
        g_ptr_array_add(yielding, g_steal_pointer(&driver));
        return true;
    }

    const char *name = driver->table.name;
    Driver *first = registry_find(registry, name);

    if (first != NULL && !driver_yields(first))
        return error_set(error, REASON_EXISTS, "the name \"%s\" is already taken by %s", name,
                         first->file);
    if (first != NULL && first->isolation != NULL && isolation_is_on(first->isolation))
        return error_set(error, REASON_EXISTS,
                         "the name \"%s\" is taken by the process of %s, which yields it once "
                         "berthd is restarted; that unmounts nothing",
                         name, first->file);
    add(registry, g_steal_pointer(&driver), first);
    return true;
}

/* Takes over the drivers, and adds those whose names no other has claimed. */
static void add_yielding(Registry *registry, const GPtrArray *yielding, const json_t *failures)
{
    FOR_EACH(Driver, driver, yielding) {
        const char *name = driver->table.name;

        if (registry_find(registry, name) == NULL && !has_failed(failures, name))
            add(registry, driver, NULL);
        else
            driver_free(driver);
    }
}

/*
 * With the scan lock held: puts what the file is now in the place of `old`. With `lingers`, an
 * isolated process goes on with the old file. NULL on failure.
 */
static Driver *describe_again(Registry *registry, Driver *old, bool lingers, GError **error)
{
    g_autoptr(Driver) driver = describe_file(old->file, LOAD_SLOW_MS, error);
    guint place = 0;

    if (driver == NULL)
        return NULL;
    if (strcmp(driver->table.name, old->table.name) != 0) {
        error_set(error, REASON_INVALID, "it is now the driver \"%s\"", driver->table.name);
        return NULL;
    }
    driver_stop(driver);
    driver->registry = registry;
    driver->isolation = old->isolation;
    driver->shadowed = lingers || old->shadowed || driver_is_loaded(old);

    LOCK_SCOPE(&registry->lock);
    if (!g_ptr_array_find(registry->drivers, old, &place))
        g_assert_not_reached();
    g_ptr_array_add(registry->replaced, old);
    registry->drivers->pdata[place] = driver;
    return g_steal_pointer(&driver);
}

bool registry_restart(Registry *registry, const char *name, GError **error)
{
    g_autoptr(GMutexLocker) scanning = g_mutex_locker_new(&registry->scan_lock);
    Driver *old = registry_find(registry, name);

    if (old == NULL)
        return error_set(error, REASON_NOT_FOUND,
                         "it is not loaded; `berthctl reload` picks up new files");

    bool isolated = isolation_is_on(old->isolation);
    if (!isolated && old->table.threads != BERTH_THREADS_PROCESS)
        return error_set(error, REASON_UNSUPPORTED,
                         "it runs inside berthd; give it isolate = true, or restart berthd, which "
                         "unmounts nothing");
    if (describe_again(registry, old, false, error) == NULL)
        return error_prefix(error, "the running one stays, because %s is not usable: ", old->file);
    g_clear_pointer(&scanning, g_mutex_locker_free);
    return !isolated || (isolation_restart(old->isolation, error) && guard_clear_mark(name, error));
}

/* The registry's driver from the same file, which is a later one if this has been replaced. */
static Driver *find_successor(const Driver *driver)
{
    Driver *current = registry_find(driver->registry, driver->table.name);

    return current != NULL && strcmp(current->file, driver->file) == 0 ? current : NULL;
}

static bool file_is_unchanged(const Driver *driver)
{
    const struct stat *then = &driver->file_status;
    struct stat now;

    return stat(driver->file, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino && now.st_size == then->st_size &&
           now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static const char *version_of(const Driver *driver)
{
    return driver->table.version != NULL ? driver->table.version : "(none)";
}

/* NULL if the new file is not usable. */
static Driver *take_up_replacement(Driver *known, GError **error)
{
    Registry *registry = known->registry;

    LOCK_SCOPE(&registry->scan_lock);
    Driver *old = find_successor(known);
    if (old == NULL || file_is_unchanged(old))
        return old != NULL ? old : known;

    bool lingers = old->table.threads == BERTH_THREADS_PROCESS && isolation_is_on(old->isolation);
    Driver *driver = describe_again(registry, old, lingers, error);
    if (driver == NULL) {
        error_prefix(error, "its file has been replaced, and is not usable: ");
        return NULL;
    }

    g_autofree char *news =
        g_strdup_printf("its file has been replaced: version %s now runs in place of version %s",
                        version_of(driver), version_of(old));
    isolation_announce(driver->isolation, true, news);
    return driver;
}

bool registry_follow_file(Driver **driver, GError **error)
{
    Driver *current = (*driver)->registry != NULL ? find_successor(*driver) : NULL;

    if (current == NULL)
        return true;
    if (!file_is_unchanged(current))
        current = take_up_replacement(current, error);
    if (current != NULL)
        *driver = current;
    return current != NULL;
}

static GPtrArray *list_files(const char *folder)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL); /* a folder need not exist */

    if (g_file_test(folder, G_FILE_TEST_IS_REGULAR))
        g_ptr_array_add(files, g_strdup(folder));
    for (const char *name = NULL; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (name[0] != '.' &&
            (g_str_has_suffix(name, DRIVER_LIBRARY_SUFFIX) || driver_is_program(name)))
            g_ptr_array_add(files, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(files, text_order);
    return files;
}

static json_t *describe_failure(const char *file, const GError *error, bool slow)
{
    g_autofree char *name = g_path_get_basename(file);
    g_autofree char *text =
        g_strconcat(error->message, slow ? "; berthd goes on trying, with more time" : "", NULL);
    json_t *failure = json_object();

    if (strchr(name, '.') != NULL)
        *strrchr(name, '.') = '\0';
    put_text(failure, "name", name);
    put_text(failure, "file", file);
    put_text(failure, "error", text);
    put_flag(failure, "slow", slow);
    return failure;
}

/* Describes the file. Sets `slow` if it has used up its time. */
static Driver *try_file(const char *file, int64_t limit_ms, bool *slow, GError **error)
{
    int64_t end = g_get_monotonic_time() + limit_ms * G_TIME_SPAN_MILLISECOND;
    Driver *driver = describe_file(file, limit_ms, error);

    *slow = driver == NULL && g_get_monotonic_time() >= end;
    return driver;
}

static void set_failures(Registry *registry, json_t *failures)
{
    LOCK_SCOPE(&registry->lock);

    replace_json(&registry->failures, failures);
}

/* A file that is not loaded yet, and what came of trying it. */
typedef struct Trial {
    char *file;
    Driver *driver;
    GError *error;
    bool slow;
} Trial;

typedef struct Trials {
    ParallelLoop loop;
    GArray *all; /* of Trial */
    int64_t limit_ms;
} Trials;

static void run_trial(ParallelLoop *loop, guint index)
{
    const Trials *trials = CONTAINER_OF(loop, Trials, loop);
    Trial *trial = &g_array_index(trials->all, Trial, index);

    trial->driver = try_file(trial->file, trials->limit_ms, &trial->slow, &trial->error);
}

/* Tries the folder's new files, several at once. The caller frees the members of each Trial. */
static GArray *try_folder(const Registry *registry, const char *folder)
{
    g_autoptr(GPtrArray) files = list_files(folder);
    /* Only the daemon has others to serve meanwhile, and the means to try again. */
    Trials trials = {.all = g_array_new(false, false, sizeof(Trial)),
                     .limit_ms = registry->run_dir != NULL ? LOAD_FIRST_MS : LOAD_SLOW_MS};

    FOR_EACH(const char, file, files) {
        if (!is_loaded(registry, file))
            g_array_append_vals(trials.all, &(Trial){.file = g_strdup(file)}, 1);
    }
    trials.loop = (ParallelLoop){run_trial, trials.all->len, 1};
    parallel_run(&trials.loop);
    return trials.all;
}

void registry_scan(Registry *registry)
{
    json_t *failures = json_array();
    g_autoptr(GPtrArray) yielding = g_ptr_array_new();

    LOCK_SCOPE(&registry->scan_lock);
    for (char **folder = registry->folders; *folder != NULL; folder++) {
        g_autoptr(GArray) trials = try_folder(registry, *folder);

        for (guint i = 0; i < trials->len; i++) {
            const Trial *trial = &g_array_index(trials, Trial, i);
            g_autofree char *file = trial->file;
            g_autoptr(GError) error = trial->error;

            if (!admit(registry, trial->driver, yielding, &error))
                push_json(failures,
                          describe_failure(file, error, trial->slow && registry->run_dir != NULL));
        }
    }
    add_yielding(registry, yielding, failures);
    set_failures(registry, failures);
}

bool registry_has_slow_files(Registry *registry)
{
    g_autoptr(json_t) failures = registry_failures(registry);

    FOR_EACH_JSON(failure, failures) {
        if (get_flag(failure, "slow"))
            return true;
    }
    return false;
}

static const Driver *retry_file(Registry *registry, const char *file)
{
    g_autoptr(GPtrArray) yielding = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    bool slow = false;
    g_autoptr(Driver) driver = try_file(file, LOAD_SLOW_MS, &slow, &error);

    LOCK_SCOPE(&registry->scan_lock);
    g_autoptr(json_t) before = registry_failures(registry);
    json_t *failures = json_array();
    g_autofree char *name = driver != NULL ? g_strdup(driver->table.name) : NULL;
    /* A reload may have loaded it meanwhile. */
    bool loaded =
        !is_loaded(registry, file) && admit(registry, g_steal_pointer(&driver), yielding, &error);

    FOR_EACH_JSON(failure, before) {
        if (strcmp(get_text(failure, "file"), file) != 0)
            push_json(failures, json_incref(failure));
        else if (error != NULL)
            push_json(failures, describe_failure(file, error, slow));
    }
    add_yielding(registry, yielding, failures);
    set_failures(registry, failures);
    return loaded ? registry_find(registry, name) : NULL;
}

const Driver *registry_retry_slow_files(Registry *registry)
{
    g_autoptr(json_t) failures = registry_failures(registry);
    const Driver *loaded = NULL;

    FOR_EACH_JSON(failure, failures) {
        if (loaded == NULL && get_flag(failure, "slow"))
            loaded = retry_file(registry, get_text(failure, "file"));
    }
    return loaded;
}
