/* SPDX-License-Identifier: MIT */
/* The `trim` command. It takes the volumes one by one, so that each is locked only briefly. */
#include "api/waiters.h"

#include "base/each.h"
#include "base/text.h"
#include "engine/volumes.h"
#include "model/limits.h"

typedef struct Trim {
    Waiter waiter;
    Engine *engine;
    GPtrArray *names;     /* of claims and volumes */
    guint next;           /* the one that is being trimmed, or is to be */
    Procedure *procedure; /* NULL between two */
    json_t *volumes, *errors;
    uint64_t freed;
} Trim;

/* Why there is no point in trying, or NULL. */
static const char *why_pointless(const Volume *volume)
{
    const Spec *spec = volume->spec;

    if (spec->mode == MODE_BLOCK)
        return "it is a raw device, which only its user can trim";
    if (!spec_uses_core_mounter(spec))
        return "it is no filesystem that Berth mounts from a device";
    if (!spec_has(spec, TRAIT_POOL))
        return "its driver does not say that it is thin";
    return spec_is_read_only(spec) ? "it is read-only" : NULL;
}

/* Moves on to the next name. At most one of `skipped` and `error` is set. */
static void record(Trim *trim, uint64_t freed, const char *skipped, const char *error)
{
    json_t *entry = json_object();

    put_text(entry, "name", trim->names->pdata[trim->next++]);
    put_number(entry, "freed", freed);
    put_text(entry, "skipped", skipped);
    put_text(entry, "error", error);
    push_json(trim->volumes, entry);
    if (error != NULL)
        push_json(trim->errors, text_to_json(error));
    trim->freed = size_add(trim->freed, freed);
}

/* One that is busy or gone is no failure unless it was asked for by name. */
static void record_failure(Trim *trim, const GError *error)
{
    Reason reason = error_reason(error);
    bool excused = !request_has(trim->waiter.request, "names") &&
                   (reason == REASON_IN_USE || reason == REASON_NOT_FOUND);

    record(trim, 0, excused ? error->message : NULL, excused ? NULL : error->message);
}

static void start_next(Trim *trim)
{
    const char *name = trim->names->pdata[trim->next];
    const Volume *volume = world_volume_called(trim->waiter.server->world, name);
    const char *pointless = volume != NULL && volume->spec != NULL ? why_pointless(volume) : NULL;
    const char *const names[] = {name, NULL};
    const ProcedureRequest order = {.kind = PROCEDURE_TRIM, .names = names};
    g_autoptr(GError) error = NULL;

    if (pointless != NULL)
        record(trim, 0, pointless, NULL);
    else if ((trim->procedure = engine_start_procedure(trim->engine, &order, &error)) == NULL)
        record_failure(trim, error);
}

static void collect(Trim *trim)
{
    const ProcedureStatus *status = procedure_status(trim->procedure);

    if (status->state == PROCEDURE_RUNNING)
        return;
    if (status->error != NULL)
        record_failure(trim, status->error);
    else
        record(trim, get_number(status->report, REPORT_FREED),
               get_text(status->report, REPORT_SKIPPED), NULL);
    engine_release_procedure(trim->engine, g_steal_pointer(&trim->procedure));
}

static bool advance(Waiter *waiter)
{
    Trim *trim = CONTAINER_OF(waiter, Trim, waiter);
    bool gives_up = waiter->expired || !request_is_awaited(waiter->request);

    if (trim->procedure != NULL)
        collect(trim);
    while (!gives_up && trim->procedure == NULL && trim->next < trim->names->len)
        start_next(trim);

    bool done = trim->next == trim->names->len;
    if (!done && !gives_up)
        return false;
    request_set(waiter->request, "result",
                json_pack("{sI sO}", "freed", (json_int_t)trim->freed, "volumes", trim->volumes));
    if (!done)
        request_fail(waiter->request, "timeout", "timed out, so the rest is not trimmed");
    else if (json_array_size(trim->errors) > 0)
        request_fail_with(waiter->request, "failed", json_incref(trim->errors));
    else
        request_succeed(waiter->request);
    return true;
}

static void trim_free(Waiter *waiter)
{
    g_autofree Trim *trim = CONTAINER_OF(waiter, Trim, waiter);

    if (trim->procedure != NULL) {
        (void)engine_cancel_procedure(trim->engine, trim->procedure); /* it may be done already */
        engine_release_procedure(trim->engine, trim->procedure);
    }
    g_ptr_array_unref(trim->names);
    json_decref(trim->volumes);
    json_decref(trim->errors);
}

/* A volume that is unwell is left out, as a trim of it could hang. */
static void list_mounted(const World *world, GPtrArray *names)
{
    FOR_EACH_VALUE(const Volume, volume, world->volumes) {
        if (volume->spec != NULL && !as_volume(volume->spec)->temporary &&
            volume_is_staged(volume) && why_pointless(volume) == NULL &&
            (health_is_usable(volume->health) || volume->health == HEALTH_UNKNOWN))
            g_ptr_array_add(names, g_strdup(volume_label(volume)));
    }
    g_ptr_array_sort(names, text_order);
}

void command_trim(Server *server, Request *request)
{
    const Catalog *catalog = server->world->catalog;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    FOR_EACH_JSON(item, json_object_get(request->fields, "names")) {
        const char *name = json_string_value(item);

        if (catalog_find(catalog, KIND_CLAIM, name) == NULL &&
            catalog_find(catalog, KIND_VOLUME, name) == NULL) {
            g_autofree char *hint = catalog_hint(catalog, KIND_CLAIM, name);

            request_fail(request, "not-found", "there is no claim or volume \"%s\"%s", name, hint);
            return;
        }
        g_ptr_array_add(names, g_strdup(name));
    }
    if (names->len == 0) {
        put_json(request->fields, "names", NULL);
        list_mounted(server->world, names);
    }

    Trim *trim = g_new(Trim, 1);
    *trim = (Trim){.waiter = {.advance = advance, .free = trim_free},
                   .engine = server->engine,
                   .names = g_steal_pointer(&names),
                   .volumes = json_array(),
                   .errors = json_array()};
    waiters_add(server, &trim->waiter, request,
                request_has(request, "wait_ms") ? request_wait_ms(request) : LONGEST_WAIT_MS);
}
