/* SPDX-License-Identifier: MIT */
/*
 * The commands by which a container engine makes and removes its claims.
 *
 * An engine skips Create for a name that exists. So a claim that fails is removed again: otherwise
 * the same command with corrected options would succeed and change nothing.
 */
#include "api/waiters.h"

#include "base/text.h"
#include "config/files.h"
#include "engine/volumes.h"
#include "model/growth.h"
#include "plan/explain.h"

#include <string.h>

typedef struct Creation {
    Waiter waiter;
    Spec *claim;
} Creation;

/* A Create whose options a worker reads, as the name service may be slow to look up a user. */
typedef struct Reading {
    Task task;
    Server *server;
    Request *request;
    Spec *claim;
    GError *error;
} Reading;

/* A claim's keys, less those that would take another's volume, or mount outside a container. */
static const char *const option_names[] = {"size",      "class",   "access", "root_uid", "root_gid",
                                           "root_mode", "protect", "from",   NULL};

static bool read_flag(json_t *claim, const char *key, const char *text, GError **error)
{
    bool on = g_ascii_strcasecmp(text, "true") == 0;

    put_flag(claim, key, on);
    return on || g_ascii_strcasecmp(text, "false") == 0 ||
           error_set(error, REASON_INVALID,
                     "the option \"%s\" must be true or false, not \"%.40s\"", key, text);
}

/* An engine sends every option as a string, so numbers and flags are converted here. */
static bool read_option(json_t *claim, const char *key, json_t *value, GError **error)
{
    const char *text = json_string_value(value);
    gint64 number = 0;

    if (name_index(option_names, key) < 0) {
        g_autofree char *hint = hint_from(key, option_names);

        return error_set(error, REASON_INVALID, "unknown option \"%.40s\"%s", key, hint);
    }
    if (text == NULL)
        return error_set(error, REASON_INVALID, "the option \"%s\" must be a string", key);
    if (g_str_has_suffix(key, "id") &&
        g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &number, NULL))
        put_json(claim, key, json_integer(number));
    else if (strcmp(key, "protect") == 0)
        return read_flag(claim, key, text, error);
    else
        put_json(claim, key, json_incref(value));
    return true;
}

static Spec *read_claim(const char *name, json_t *options, GError **error)
{
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Manifest) manifest = manifest_new(OWNER_DOCKER);
    g_autoptr(json_t) claim = json_object();
    const char *key = NULL;
    json_t *value = NULL;

    put_text(claim, "name", name);
    json_object_foreach(options, key, value) {
        if (!read_option(claim, key, value, error))
            return NULL;
    }
    config_add_document(
        manifest, document_new(NULL, json_pack("{s[O]}", kind_info(KIND_CLAIM)->plural, claim)),
        problems);
    if (problems_fatal(problems) == 0)
        return spec_ref(((const Draft *)manifest->drafts->pdata[0])->spec);

    g_autoptr(json_t) failure = json_pack("{so}", "errors", problems_to_json(problems, false));
    g_autofree char *why = reply_errors(failure);
    error_set(error, REASON_INVALID, "%s", why);
    return NULL;
}

/* A folder that is missing would otherwise be found out only after the engine has its answer. */
static void read_options(Task *task)
{
    Reading *reading = CONTAINER_OF(task, Reading, task);
    const json_t *fields = reading->request->fields;

    reading->claim =
        read_claim(get_text(fields, "name"), json_object_get(fields, "options"), &reading->error);

    const char *from = reading->claim != NULL ? as_claim(reading->claim)->from : NULL;
    if (from != NULL && from[0] == '/' && !g_file_test(from, G_FILE_TEST_IS_DIR))
        error_set(&reading->error, REASON_NOT_FOUND, "from: there is no folder %s", from);
}

/* Why the claim will not get a volume by waiting a moment, or NULL. */
static char *find_obstacle(const World *world, const Spec *claim, const Volume *volume)
{
    if (volume != NULL && volume->spec != NULL && volume->spec->served_by != NULL &&
        !failure_is_fresh(&volume->failures[BACK_OFF_LIFECYCLE]) &&
        !failure_is_fresh(&volume->failures[BACK_OFF_CHORE]))
        return NULL;
    return explain_claim(world, claim);
}

static void lift_protection(Change *change, const Spec *claim)
{
    g_autoptr(Spec) unprotected = spec_copy(claim);

    unprotected->protect = false;
    change_put(change, unprotected);
}

/*
 * Deletes the failed claim, and says whether it did. If its storage may exist, the claim is kept,
 * because that storage could hold data from before the claim.
 */
static bool roll_back_claim(Server *server, const Spec *claim, const Volume *volume)
{
    g_autoptr(Change) change = engine_begin_change(server->engine);
    g_autoptr(Problems) problems = problems_new();

    if (volume != NULL && !volume_is_untried_draft(volume))
        return false;
    lift_protection(change, claim);
    change_delete(change, OWNER_DOCKER, KIND_CLAIM, claim->name, problems);
    if (problems_fatal(problems) == 0)
        return admit_own_change(server, change, NULL);
    change_undo(change);
    return false;
}

static bool advance(Waiter *waiter)
{
    const Spec *claim = CONTAINER_OF(waiter, Creation, waiter)->claim;
    const World *world = waiter->server->world;
    const Volume *volume = world_volume_of_claim(world, claim->name);
    g_autofree char *obstacle = find_obstacle(world, claim, volume);

    if (catalog_find(world->catalog, KIND_CLAIM, claim->name) != claim) {
        request_fail(waiter->request, "failed", "claim \"%s\" was removed meanwhile", claim->name);
    } else if (obstacle != NULL) {
        bool gone = roll_back_claim(waiter->server, claim, volume);

        request_fail(waiter->request, "failed", "%s%s", obstacle,
                     gone ? "" : "; the claim stays, and berthd keeps trying until it is removed");
    } else if (waiter->expired || claim_phase(world, claim) == CLAIM_BOUND) {
        request_succeed(waiter->request);
    } else {
        return false;
    }
    return true;
}

static void creation_free(Waiter *waiter)
{
    Creation *creation = CONTAINER_OF(waiter, Creation, waiter);

    spec_unref(creation->claim);
    g_free(creation);
}

/* A Create that is repeated succeeds, unless it asks for something else. */
static void check_existing(const Catalog *catalog, const Spec *claim, bool has_options,
                           GError **error)
{
    const Spec *present = offer_find(catalog, claim->name, error);
    g_autoptr(Spec) asked = spec_copy(claim);

    if (present != NULL)
        spec_keep_resize(asked, present);
    if (present != NULL && has_options && !spec_equal(present, asked))
        error_set(error, REASON_EXISTS, "%s \"%s\" exists already, with other options",
                  kind_name(present->kind), present->name);
}

static void add_claim(Server *server, const Spec *claim, const char *engine, GError **error)
{
    g_autoptr(Change) change = engine_begin_change(server->engine);

    change_put(change, claim);
    engine_set_creator(server->engine, claim->name, engine); /* in the same commit */
    if (!admit_own_change(server, change, error))
        engine_set_creator(server->engine, claim->name, NULL);
}

static void create_claim(Task *task)
{
    g_autofree Reading *reading = CONTAINER_OF(task, Reading, task);
    Server *server = reading->server;
    Request *request = reading->request;
    const char *name = get_text(request->fields, "name");
    json_t *options = json_object_get(request->fields, "options");
    const Catalog *catalog = server->world->catalog;
    bool exists = catalog_find(catalog, KIND_CLAIM, name) != NULL ||
                  catalog_find(catalog, KIND_VOLUME, name) != NULL;
    g_autoptr(GError) error = reading->error;
    g_autoptr(Spec) claim = reading->claim;

    if (error == NULL && exists)
        check_existing(catalog, claim, json_object_size(options) > 0, &error);
    else if (error == NULL)
        add_claim(server, claim, get_text(request->fields, "engine"), &error);
    if (error != NULL) {
        request_fail(request, "refused", "%s", error->message);
    } else if (exists) {
        request_succeed(request);
    } else {
        Creation *creation = g_new(Creation, 1);

        *creation = (Creation){{.advance = advance, .free = creation_free}, spec_ref(claim)};
        waiters_add(server, &creation->waiter, request, request_wait_ms(request));
    }
}

void command_create(Server *server, Request *request)
{
    Reading *reading = g_new(Reading, 1);

    *reading = (Reading){.task = {.work = read_options, .finish = create_claim},
                         .server = server,
                         .request = request};
    pool_submit(server->setup->pool, &reading->task, true);
}

/* Why the engine that asks may not remove what `creator` made, or NULL. `creator` may be NULL. */
static char *removal_obstacle(const Request *request, const char *creator)
{
    const char *engine = get_text(request->fields, "engine");

    if (engine == NULL)
        return g_strdup("berthd cannot tell which engine is asking, as it cannot see its process");
    if (creator != NULL && strcmp(creator, engine) != 0)
        return g_strdup_printf("it was made by %s, so %s cannot remove it", creator, engine);
    /* With no record of the creator, only a removal that somebody asked for by name is safe. */
    if (creator == NULL && request_has(request, "prunes"))
        return g_strdup_printf("there is no record of which engine made it, and %s may be pruning "
                               "another engine's volume",
                               engine);
    return NULL;
}

void command_remove(Server *server, Request *request)
{
    const char *name = get_text(request->fields, "name");
    const Spec *claim = catalog_find(server->world->catalog, KIND_CLAIM, name);
    const Spec *spec =
        claim != NULL ? claim : catalog_find(server->world->catalog, KIND_VOLUME, name);
    g_autofree char *obstacle =
        claim != NULL ? removal_obstacle(request, desired_engine_of(server->world, claim)) : NULL;

    if (spec != NULL && (spec != claim || spec->owner != OWNER_DOCKER)) {
        request_fail(request, "refused",
                     "%s \"%s\" was not made by a container engine, so none can remove it",
                     kind_name(spec->kind), name);
    } else if (obstacle != NULL) {
        request_fail(request, "refused",
                     "claim \"%s\": %s; to destroy it, run `berthctl delete claim %s`", name,
                     obstacle, name);
    } else {
        request->owner = OWNER_DOCKER;
        put_text(request->fields, "kind", kind_name(KIND_CLAIM));
        put_json(request->fields, "names", strv_to_json((const char *const[]){name, NULL}));
        admit_delete(server, request);
    }
}

/* No file declares an engine's claim, and no engine can change one, so it takes a command. */
void command_unprotect(Server *server, Request *request)
{
    const Catalog *catalog = server->world->catalog;
    const char *name = get_text(request->fields, "name");
    const Spec *claim = catalog_find(catalog, KIND_CLAIM, name);
    const Spec *spec = claim != NULL ? claim : catalog_find(catalog, KIND_VOLUME, name);

    if (spec == NULL) {
        g_autofree char *hint = catalog_hint(catalog, KIND_CLAIM, name);
        request_fail(request, "not-found", "there is no claim \"%s\"%s", name, hint);
    } else if (spec != claim || claim->owner != OWNER_DOCKER) {
        request->reason = REASON_DENIED;
        request_fail(request, "refused",
                     "%s \"%s\" was not made by a container engine; declare it without protect "
                     "where it is declared",
                     kind_name(spec->kind), name);
    } else {
        g_autoptr(Change) change = engine_begin_change(server->engine);

        lift_protection(change, claim);
        admit_change(server, request, change);
    }
}
