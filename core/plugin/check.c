/* SPDX-License-Identifier: MIT */
#include "plugin/check.h"

#include "config/files.h"
#include "model/service.h"
#include "model/validate.h"
#include "plugin/resolve.h"

#include <string.h>

static void add_fragment(Manifest *manifest, const char *file, Problems *problems)
{
    const char *name = strcmp(file, "-") == 0 ? "standard input" : file;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = config_read_file(file, true, &error);

    if (bytes == NULL)
        problems_add(problems, SEVERITY_ERROR, (Place){g_intern_string(name), 0}, "%s",
                     error->message);
    else
        config_add_text(manifest, name, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                        problems);
}

static void check_manifest(Manifest *manifest, Severity outside, const char *const *driver_dirs,
                           const char *run_dir, Problems *problems)
{
    g_autoptr(Registry) registry = registry_new(driver_dirs);
    g_autoptr(Catalog) catalog = catalog_new();
    g_autoptr(Change) change = change_new(catalog);
    g_autofree char *run =
        g_canonicalize_filename(run_dir != NULL ? run_dir : DEFAULT_RUN_DIR, NULL);

    registry_scan(registry);
    resolve_manifest(manifest, registry, outside, problems);
    change_merge(change, manifest, problems);
    /* A node's workloads may use its cluster's volumes. */
    if (catalog_find(catalog, KIND_SERVICE, SERVICE_CLUSTER) != NULL)
        outside = SEVERITY_WARNING;
    validate_change(change,
                    &(Surroundings){
                        .own_folders = (const char *const[]){run, DEFAULT_STATE_DIR, NULL},
                        .needed_folders = registry_folders(registry),
                        .dangling = outside,
                        .offline = true,
                        .incomplete = manifest->incomplete,
                    },
                    problems);
}

unsigned check_configuration(const char *file, bool whole_tree, const char *const *driver_dirs,
                             const char *run_dir, Problems *problems)
{
    g_autoptr(Manifest) manifest = manifest_new(OWNER_CONFIG);

    if (whole_tree)
        (void)config_add_tree(manifest, file, true, problems);
    else
        add_fragment(manifest, file, problems);

    unsigned count = manifest->drafts->len;
    check_manifest(manifest, whole_tree ? SEVERITY_ERROR : SEVERITY_WARNING, driver_dirs, run_dir,
                   problems);
    return count;
}

void check_text(const char *name, const char *text, const char *const *driver_dirs,
                const char *run_dir, Problems *problems)
{
    g_autoptr(Manifest) manifest = manifest_new(OWNER_CONFIG);

    config_add_text(manifest, name, text, strlen(text), problems);
    check_manifest(manifest, SEVERITY_WARNING, driver_dirs, run_dir, problems);
}
