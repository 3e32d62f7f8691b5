/* SPDX-License-Identifier: MIT */
#include "plugin/registry.h"

#include "base/each.h"
#include "base/text.h"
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
}

void registry_free(Registry *registry)
{
    if (registry == NULL)
        return;
    g_ptr_array_extend_and_steal(registry->drivers, registry->displaced);
    FOR_EACH(Driver, driver, registry->drivers) {
        isolation_free(driver->isolation);
        driver_free(driver);
    }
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
static Driver *describe_file(const char *file, GError **error)
{
    struct stat found;

    if (stat(file, &found) < 0)
        error_set_errno(error, errno, "it cannot be read");
    else if (!S_ISREG(found.st_mode))
        error_set(error, REASON_INVALID, "it is not a regular file");
    else if ((found.st_mode & S_IWOTH) != 0)
        error_set(error, REASON_DENIED, "it is writable by others; run chmod o-w on it");
    else
        return process_describe_driver(file, error);
    return NULL;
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

    if (registry->run_dir != NULL)
        driver->isolation =
            isolation_new(name, driver->file, registry->run_dir, guard_has_mark(name));

    LOCK_SCOPE(&registry->lock);
    if (old != NULL && g_ptr_array_remove(registry->drivers, old))
        g_ptr_array_add(registry->displaced, old);
    g_ptr_array_add(registry->drivers, driver);
}

/* A driver that yields is put in `yielding`, as a later file may have its name. */
static bool load(Registry *registry, const char *file, GPtrArray *yielding, GError **error)
{
    g_autoptr(Driver) driver = describe_file(file, error);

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

bool registry_restart(Registry *registry, const char *name, GError **error)
{
    LOCK_SCOPE(&registry->scan_lock);
    Driver *old = registry_find(registry, name);
    guint place = 0;

    if (old == NULL || !g_ptr_array_find(registry->drivers, old, &place))
        return error_set(error, REASON_NOT_FOUND,
                         "it is not loaded; `berthctl reload` picks up new files");
    if (!isolation_is_on(old->isolation))
        return error_set(error, REASON_UNSUPPORTED,
                         "it runs inside berthd; give it isolate = true, or restart berthd, which "
                         "unmounts nothing");

    g_autoptr(Driver) driver = describe_file(old->file, error);
    if (driver == NULL)
        return error_prefix(error, "the running one stays, because %s is not usable: ", old->file);
    if (strcmp(driver->table.name, name) != 0)
        return error_set(error, REASON_INVALID, "%s is now the driver \"%s\"", old->file,
                         driver->table.name);
    driver->isolation = old->isolation;
    g_mutex_lock(&registry->lock);
    g_ptr_array_add(registry->replaced, old);
    registry->drivers->pdata[place] = g_steal_pointer(&driver);
    g_mutex_unlock(&registry->lock);
    return isolation_restart(old->isolation, error) && guard_clear_mark(name, error);
}

static GPtrArray *list_files(const char *folder)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL); /* a folder need not exist */

    for (const char *name = NULL; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (name[0] != '.' && g_str_has_suffix(name, ".so"))
            g_ptr_array_add(files, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(files, text_order);
    return files;
}

void registry_scan(Registry *registry)
{
    json_t *failures = json_array();
    g_autoptr(GPtrArray) yielding = g_ptr_array_new();

    LOCK_SCOPE(&registry->scan_lock);
    for (char **folder = registry->folders; *folder != NULL; folder++) {
        g_autoptr(GPtrArray) files = list_files(*folder);

        FOR_EACH(const char, file, files) {
            g_autoptr(GError) error = NULL;
            g_autofree char *name = g_path_get_basename(file);

            if (is_loaded(registry, file) || load(registry, file, yielding, &error))
                continue;
            json_t *failure = json_object();
            name[strlen(name) - strlen(".so")] = '\0';
            put_text(failure, "name", name);
            put_text(failure, "file", file);
            put_text(failure, "error", error->message);
            push_json(failures, failure);
        }
    }
    add_yielding(registry, yielding, failures);
    g_mutex_lock(&registry->lock);
    replace_json(&registry->failures, failures);
    g_mutex_unlock(&registry->lock);
}
