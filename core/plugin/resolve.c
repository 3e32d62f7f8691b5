/* SPDX-License-Identifier: MIT */
#include "plugin/resolve.h"

#include "base/each.h"
#include "base/text.h"
#include "model/catalog.h"
#include "model/options.h"
#include "mount/filesystem.h"
#include "plugin/class-params.h"
#include "plugin/isolation.h"
#include "plugin/params.h"

#include <string.h>

enum { ANSWER_SECONDS = 10 };

typedef struct Resolver {
    GPtrArray *drivers;
    json_t *failures;
    Severity absent;
    Problems *problems;
} Resolver;

#define REJECT(resolver, draft, key, ...)                                                          \
    draft_report(draft, (resolver)->problems, SEVERITY_ERROR, NULL, key, __VA_ARGS__)

static const Params *params_for(const Driver *driver, const Spec *spec)
{
    return &driver->params[spec->kind == KIND_CLASS ? PARAMS_CLASS : PARAMS_VOLUME];
}

/* Makes a call that does no I/O. Returns its results, or NULL on failure. */
static json_t *ask(Driver *driver, DriverOperation operation, const Spec *spec, GError **error)
{
    Watch watch = {.deadline = g_get_monotonic_time() + ANSWER_SECONDS * G_TIME_SPAN_SECOND};
    g_auto(Call) call = {.operation = operation, .driver = driver, .spec = spec, .watch = &watch};

    if (call_run(&call))
        return g_steal_pointer(&call.results);
    g_propagate_error(error, g_steal_pointer(&call.error));
    return NULL;
}

char **resolve_modifiable(const Driver *driver)
{
    return (driver->traits & TRAIT_MODIFY) != 0
               ? params_flagged(&driver->params[PARAMS_VOLUME], BERTH_MODIFIABLE)
               : NULL;
}

bool resolve_storage(Driver *driver, Spec *volume, GError **error)
{
    g_autoptr(json_t) results = ask(driver, OP_VOLUME_ID, volume, error);
    const char *id = get_text(results, BERTH_KEY_ID);

    if (results == NULL)
        return false;
    g_strfreev(volume->as.volume.modifiable);
    volume->as.volume.modifiable = resolve_modifiable(driver);

    g_autoptr(json_t) fixed = spec_fixed_params(volume);
    g_autofree char *params =
        fixed != NULL ? json_dumps(fixed, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    volume->traits |= id != NULL ? TRAIT_UNIQUE : 0U;
    volume->storage = id != NULL ? g_strconcat(driver->table.name, ":", id, NULL)
                                 : g_strconcat(driver->table.name, ":", volume->name, params, NULL);
    g_strfreev(volume->sources);
    volume->sources = params_sources(&driver->params[PARAMS_VOLUME], volume);
    return true;
}

/* Reports a missing driver. One that failed to load is only a warning: its volumes just wait. */
static void report_absent(const Resolver *resolver, Draft *draft, const char *key, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH_JSON(failure, resolver->failures) {
        if (g_strcmp0(get_text(failure, "name"), name) == 0) {
            draft_report(draft, resolver->problems, SEVERITY_WARNING, NULL, key,
                         "the driver %s has failed: %s", get_text(failure, "file"),
                         get_text(failure, "error"));
            return;
        }
    }
    FOR_EACH(const Driver, driver, resolver->drivers)
        g_ptr_array_add(names, (gpointer)driver->table.name);
    g_ptr_array_add(names, NULL);

    g_autofree char *hint = hint_from(name, (const char *const *)names->pdata);
    draft_report(draft, resolver->problems, resolver->absent, NULL, key,
                 strcmp(key, "type") == 0 ? "no driver supports type \"%s\"%s"
                                          : "there is no driver \"%s\"%s",
                 name, names->len > 1 ? hint : "; none is installed");
}

static bool supports(Driver *driver, const Draft *draft)
{
    g_autoptr(Problems) discarded = problems_new();
    g_autoptr(Spec) copy = spec_copy(draft->spec);
    Draft trial = {.spec = copy, .node = draft->node};
    g_autoptr(json_t) results = params_accept(params_for(driver, copy), &trial, discarded)
                                    ? ask(driver, OP_CAN_SUPPORT, copy, NULL)
                                    : NULL;

    return results != NULL;
}

static Driver *choose_among(const Resolver *resolver, Draft *draft, const GPtrArray *candidates)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_autoptr(GPtrArray) supporting = g_ptr_array_new();
    Driver *chosen = NULL;

    FOR_EACH(Driver, driver, candidates) {
        g_ptr_array_add(all, (gpointer)driver->table.name);
        if (supports(driver, draft)) {
            g_ptr_array_add(supporting, (gpointer)driver->table.name);
            chosen = driver;
        }
    }
    if (supporting->len == 1)
        return chosen;

    g_autofree char *names = text_list(supporting->len > 0 ? supporting : all, G_MAXUINT);
    REJECT(resolver, draft, "type", "%s drivers %s support it; name one with driver = \"...\"",
           supporting->len > 0 ? "the" : "none of the", names);
    return NULL;
}

/* Whether the driver leaves the type to another, unless an object names it. */
static bool yields_type(const Resolver *resolver, const Driver *driver, const char *type)
{
    FOR_EACH(const Driver, other, resolver->drivers) {
        if (driver_yields(driver) && !driver_yields(other) && driver_serves(other, type))
            return true;
    }
    return false;
}

static Driver *choose_driver(const Resolver *resolver, Draft *draft)
{
    const Spec *spec = draft->spec;
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    bool served = false;

    FOR_EACH(Driver, driver, resolver->drivers) {
        served = served || driver_serves(driver, spec->type);
        if (driver_serves(driver, spec->type) &&
            (spec->driver != NULL ? strcmp(spec->driver, driver->table.name) == 0
                                  : !yields_type(resolver, driver, spec->type)))
            g_ptr_array_add(candidates, driver);
    }
    if (candidates->len > 0)
        return candidates->len == 1 ? candidates->pdata[0]
                                    : choose_among(resolver, draft, candidates);
    if (served)
        REJECT(resolver, draft, "driver", "no driver \"%s\" supports type \"%s\"", spec->driver,
               spec->type);
    else if (spec->origin != ORIGIN_BUILT_IN)
        report_absent(resolver, draft, "type", spec->type);
    return NULL;
}

static void check_mounter_keys(const Resolver *resolver, Draft *draft, const Driver *driver)
{
    static const char *const formatting[] = {"fs", "format"};
    const Spec *spec = draft->spec;
    const char *name = driver->table.name;
    bool formats = (driver->table.flags & BERTH_DRIVER_FORMATS) != 0 && spec->mode != MODE_BLOCK;

    for (size_t i = 0; i < G_N_ELEMENTS(formatting); i++) {
        if (!formats && json_object_get(draft->node, formatting[i]) != NULL)
            REJECT(resolver, draft, formatting[i], "%s never formats, so it takes no %s; remove it",
                   spec->mode == MODE_BLOCK ? "mode \"block\"" : name, formatting[i]);
    }
    if (formats && json_object_get(draft->node, "format") != NULL)
        REJECT(resolver, draft, "format",
               "%s decides by itself when to format, so it takes no format; remove it", name);
    if (spec->mode == MODE_BLOCK && spec_has(spec, TRAIT_MOUNTER))
        REJECT(resolver, draft, "mode", "%s gives no device, which mode \"block\" needs", name);
    if (spec->mode != MODE_BLOCK && (driver->table.flags & BERTH_DRIVER_MOUNT_OPTIONS) != 0)
        return;
    for (char **option = spec->mount_options; option != NULL && *option != NULL; option++) {
        g_autofree char *hint = hint_from(*option, bind_option_names);

        if (name_index(bind_option_names, *option) < 0)
            REJECT(resolver, draft, "mount_options", "\"%s\" is not an option of a bind mount%s",
                   *option, hint);
    }
}

static void check_device_keys(const Resolver *resolver, Draft *draft)
{
    const Spec *spec = draft->spec;
    g_autoptr(GError) error = NULL;

    if (spec->access == ACCESS_MANY_NODES)
        REJECT(resolver, draft, "access",
               "on a device, access \"many-nodes\" needs mode = \"block\": %s is for one machine",
               filesystem_names[spec->fs]);
    if (spec->reclaim == RECLAIM_RECYCLE && as_volume(spec)->format == FORMAT_NEVER)
        REJECT(resolver, draft, "reclaim",
               "a recycled device is formatted anew, which format = \"never\" forbids");
    if (spec->fs == FS_AUTO && (spec->kind == KIND_CLASS || spec->reclaim == RECLAIM_RECYCLE))
        REJECT(resolver, draft, "fs",
               "a new or recycled device must be formatted, which fs = \"auto\" forbids");
    if (spec->size != 0 && spec->fs == FS_EXT4 && !filesystem_fits(spec->fs, spec->size, &error))
        REJECT(resolver, draft, "size", "%s", error->message);
}

static void check_protection(const Resolver *resolver, Draft *draft, const Driver *driver)
{
    const Spec *spec = draft->spec;
    bool takes_options =
        !spec_has(spec, TRAIT_MOUNTER) || (driver->table.flags & BERTH_DRIVER_MOUNT_OPTIONS) != 0;

    if (spec->selinux_context != NULL && (spec->mode == MODE_BLOCK || !takes_options))
        REJECT(resolver, draft, "selinux_context",
               "selinux_context is an option of a filesystem's mount, and %s mounts none; remove "
               "it, and label the files with chcon",
               spec->mode == MODE_BLOCK ? "mode \"block\"" : driver->table.name);
    if (spec->encryption == NULL)
        return;
    if (spec_has(spec, TRAIT_MOUNTER))
        REJECT(resolver, draft, "encryption", "%s gives no device, which encryption needs",
               driver->table.name);
    else if (spec->access == ACCESS_MANY_NODES)
        REJECT(resolver, draft, "encryption",
               "an encrypted device cannot have access \"many-nodes\"");
#ifndef HAVE_CRYPTSETUP
    REJECT(resolver, draft, "encryption",
           "this Berth was built without libcryptsetup, which encryption needs");
#endif
}

static bool is_said_to_be_shared(const Spec *spec)
{
    g_autoptr(json_t) params = spec_params(spec);

    return get_flag(params, PARAM_SHARED);
}

/* A folder on a shared filesystem can serve many nodes, though its driver cannot know that. */
static uint32_t allowed_access(const Driver *driver, const Spec *spec)
{
    bool folder = !spec_has(spec, TRAIT_ATTACHER) && is_said_to_be_shared(spec);

    return (uint32_t)(driver->table.access & 0xffU) | (folder ? BERTH_MANY_NODES : 0U);
}

static void check_abilities(const Resolver *resolver, Draft *draft, const Driver *driver)
{
    const Spec *spec = draft->spec;
    const char *name = driver->table.name;

    if (spec_uses_core_mounter(spec))
        check_device_keys(resolver, draft);
    else
        check_mounter_keys(resolver, draft, driver);
    if (spec->reclaim == RECLAIM_RECYCLE && !spec_has(spec, TRAIT_RECYCLE))
        REJECT(resolver, draft, "reclaim", "%s cannot recycle; use reclaim = \"retain\"", name);
    if (spec->kind == KIND_CLASS) {
        if (!spec_has(spec, TRAIT_PROVISION))
            REJECT(resolver, draft, "type", "%s cannot make volumes, so it has no classes", name);
        else if (spec->reclaim == RECLAIM_DELETE && !spec_has(spec, TRAIT_DELETE))
            REJECT(resolver, draft, "reclaim", "%s cannot delete; use reclaim = \"retain\"", name);
        return;
    }
    if ((allowed_access(driver, spec) & (1U << spec->access)) == 0)
        REJECT(resolver, draft, "access", "%s does not allow access \"%s\"", name,
               access_names[spec->access]);
    if (spec->reclaim == RECLAIM_DELETE)
        draft_report(draft, resolver->problems, SEVERITY_WARNING, NULL, "reclaim",
                     "Berth deletes only what it provisioned, so this volume's data will be kept");
}

static void check_sharing(const Resolver *resolver, Draft *draft, const Driver *driver)
{
    const Spec *spec = draft->spec;
    g_auto(GStrv) places = params_flagged(params_for(driver, spec), BERTH_SOURCE);

    if (!spec_is_shared(spec) || spec_has(spec, TRAIT_NETWORK))
        return;
    if (!is_said_to_be_shared(spec))
        REJECT(resolver, draft, "type",
               "%s storage is local to a node, so a cluster cannot have it; if every node sees the "
               "same storage there, add shared = true; to its params",
               driver->table.name);
    else if (spec->kind == KIND_CLASS && places != NULL && spec->sources == NULL)
        REJECT(resolver, draft, "params", "a cluster's class needs a %s that every node sees",
               places[0]);
}

/* The traits that can_support gives one volume, besides its driver's. */
static uint32_t own_traits(const json_t *results)
{
    uint64_t flags = get_number(results, BERTH_KEY_FLAGS);

    return ((flags & BERTH_DRIVER_EPHEMERAL) != 0 ? TRAIT_EPHEMERAL | TRAIT_IN_MEMORY : 0U) |
           ((flags & BERTH_DRIVER_NETWORK) != 0 ? TRAIT_NETWORK : 0U);
}

/* The traits that the driver has only with a param that this volume or class leaves false. */
static uint32_t unused_traits(const Params *params, const Spec *spec)
{
    FOR_EACH(const struct berth_param, param, params->declared) {
        if ((param->flags & BERTH_LIMITS_SIZE) == 0)
            continue;

        g_autoptr(json_t) values = params_of_spec(params, spec);

        if (!get_flag(values, param->name))
            return TRAIT_ENFORCES_SIZE | TRAIT_EXPAND;
    }
    return 0;
}

static uint32_t traits_for(const Driver *driver, const Draft *draft)
{
    const uint64_t flags = driver->table.flags;
    const char *fs = get_text(draft->node, "fs");
    uint32_t traits = driver->traits;

    if ((flags & BERTH_DRIVER_BLOCK) != 0 && (traits & TRAIT_ATTACHER) != 0)
        traits |= TRAIT_BLOCK;
    if ((flags & BERTH_DRIVER_FORMATS) != 0 && fs != NULL && g_ascii_strcasecmp(fs, "auto") != 0)
        traits |= TRAIT_NAMES_FS;
    return traits_in_mode(traits, draft->spec->mode);
}

static void resolve_object(const Resolver *resolver, Draft *draft)
{
    Spec *spec = draft->spec;
    Driver *driver = spec->type != NULL ? choose_driver(resolver, draft) : NULL;
    g_autoptr(GError) error = NULL;

    if (driver == NULL && spec_is_shared(spec) && !draft->broken)
        REJECT(resolver, draft, "type", "apply it on a node where its driver works");
    if (driver == NULL)
        return;
    spec->served_by = g_intern_string(driver->table.name);
    spec->traits = traits_for(driver, draft);

    bool whole = !draft->broken;
    const Params *params = params_for(driver, spec);
    check_abilities(resolver, draft, driver);
    check_protection(resolver, draft, driver);
    if ((json_object_get(draft->node, "params") != NULL &&
         !json_is_object(json_object_get(draft->node, "params"))) ||
        !params_accept(params, draft, resolver->problems) || !whole)
        return;

    g_autoptr(json_t) supported = ask(driver, OP_CAN_SUPPORT, spec, &error);
    spec->traits = (spec->traits & ~unused_traits(params, spec)) | own_traits(supported);
    if (supported != NULL && spec->kind == KIND_VOLUME)
        (void)resolve_storage(driver, spec, &error); /* a failure is in `error` */
    if (error != NULL) {
        REJECT(resolver, draft, NULL, "%s", error->message);
    } else if (spec->kind == KIND_CLASS) {
        spec->sources = params_sources(params, spec);
        class_params_resolve(driver, draft, resolver->problems);
        spec->as.class.allowed_access = allowed_access(driver, spec);
    }
    check_sharing(resolver, draft, driver);
}

static void resolve_settings(const Resolver *resolver, Draft *draft)
{
    FOR_EACH(const Driver, driver, resolver->drivers) {
        if (strcmp(driver->table.name, draft->spec->name) == 0) {
            (void)params_accept(&driver->params[PARAMS_SETTINGS], draft, resolver->problems);
            /* Isolate it now, or checking this file's volumes would load it into the daemon. */
            if (as_driver(draft->spec)->isolate && driver->isolation != NULL)
                isolation_set(driver->isolation, true);
            return;
        }
    }
    report_absent(resolver, draft, "name", draft->spec->name);
}

static void add_built_in_class(Manifest *manifest)
{
    Draft *draft = g_new0(Draft, 1);

    draft->spec = built_in_class();
    g_ptr_array_add(manifest->drafts, draft);
    g_hash_table_insert(manifest->names[KIND_CLASS], draft->spec->name, draft);
}

void resolve_draft(Draft *draft, Registry *registry, Problems *problems)
{
    g_autoptr(GPtrArray) drivers = registry_drivers(registry);
    g_autoptr(json_t) failures = registry_failures(registry);

    resolve_object(&(Resolver){drivers, failures, SEVERITY_WARNING, problems}, draft);
}

void resolve_part(Manifest *part, Registry *registry, Severity absent, Problems *problems)
{
    g_autoptr(GPtrArray) drivers = registry_drivers(registry);
    g_autoptr(json_t) failures = registry_failures(registry);
    const Resolver resolver = {drivers, failures, absent, problems};

    FOR_EACH_VALUE(Draft, draft, part->names[KIND_DRIVER]) {
        if (!draft->resolved)
            resolve_settings(&resolver, draft);
    }
    FOR_EACH(Draft, draft, part->drafts) {
        if (!draft->resolved &&
            (draft->spec->kind == KIND_CLASS || draft->spec->kind == KIND_VOLUME))
            resolve_object(&resolver, draft);
        draft->resolved = true;
    }
}

void resolve_manifest(Manifest *manifest, Registry *registry, Severity absent, Problems *problems)
{
    if (manifest->owner == OWNER_CONFIG &&
        !g_hash_table_contains(manifest->names[KIND_CLASS], DEFAULT_CLASS))
        add_built_in_class(manifest);
    resolve_part(manifest, registry, absent, problems);
}
