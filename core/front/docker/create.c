/* SPDX-License-Identifier: MIT */
/*
 * An engine skips Create for a name that exists. So a failed claim is removed: otherwise the same
 * command with corrected options would succeed and change nothing.
 */
#include "front/docker/create.h"

#include "base/each.h"
#include "base/text.h"
#include "daemon/attempts.h"
#include "daemon/engine.h"
#include "front/docker/offer.h"
#include "plan/condition.h"
#include "plan/desired.h"
#include "plan/explain.h"

#include <string.h>

typedef struct Creation {
    Attempt attempt;
    Spec *claim;
} Creation;

/* A claim's keys, less those that would reach beyond the engine's own volumes, or outlast them. */
static const char *const option_names[] = {"size",     "class",     "access", "root_uid",
                                           "root_gid", "root_mode", NULL};

/* An engine sends every option as a string, so the ids are converted to numbers here. */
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

    if (options != NULL && !json_is_null(options) && !json_is_object(options)) {
        error_set(error, REASON_INVALID, "\"Opts\" must be an object");
        return NULL;
    }
    put_text(claim, "name", name);
    json_object_foreach(options, key, value) {
        if (!read_option(claim, key, value, error))
            return NULL;
    }
    manifest_add(manifest, document_new(NULL, json_pack("{s[O]}", kind_plurals[KIND_CLAIM], claim)),
                 problems);
    if (problems_fatal(problems) == 0)
        return spec_ref(((const Draft *)manifest->drafts->pdata[0])->spec);

    g_autoptr(json_t) failure = json_pack("{so}", "errors", problems_to_json(problems, false));
    g_autofree char *why = reply_errors(failure);
    error_set(error, REASON_INVALID, "%s", why);
    return NULL;
}

/* Why the claim will not get a volume by waiting a moment, or NULL. */
static char *find_obstacle(const World *world, const Spec *claim, const Volume *volume)
{
    if (volume != NULL && volume->spec != NULL && volume->spec->served_by != NULL &&
        !failure_is_fresh(&volume->failures[BACK_OFF_LIFE]))
        return NULL;
    return explain_claim(world, claim);
}

/*
 * Deletes the failed claim, and says whether it did. If its storage may exist, the claim is kept,
 * because that storage could hold data from before the claim.
 */
static bool roll_back_claim(Daemon *daemon, const Spec *claim, const Volume *volume)
{
    g_autoptr(Change) change = change_new(daemon->world->catalog);
    g_autoptr(Problems) problems = problems_new();

    if (volume != NULL && (!volume_is_provisioning(volume) || volume->provision != STATE_NONE))
        return false;
    change_delete(change, OWNER_DOCKER, KIND_CLAIM, claim->name, problems);
    return problems_fatal(problems) == 0 && attempt_change(daemon, change, NULL);
}

static bool advance(Attempt *attempt)
{
    const Spec *claim = CONTAINER_OF(attempt, Creation, attempt)->claim;
    const World *world = attempt->daemon->world;
    const Spec *binding = catalog_binding_of(world->catalog, claim->name);
    const Volume *volume = binding != NULL ? world_find_volume(world, binding->name) : NULL;
    g_autofree char *obstacle = find_obstacle(world, claim, volume);

    if (catalog_find(world->catalog, KIND_CLAIM, claim->name) != claim) {
        request_fail(attempt->request, "failed", "claim \"%s\" was removed meanwhile", claim->name);
    } else if (obstacle != NULL) {
        bool gone = roll_back_claim(attempt->daemon, claim, volume);

        request_fail(attempt->request, "failed", "%s%s", obstacle,
                     gone ? "" : "; the claim stays, and berthd keeps trying until it is removed");
    } else if (attempt->expired || claim_phase(world, claim) == CLAIM_BOUND) {
        request_succeed(attempt->request);
    } else {
        return false;
    }
    return true;
}

static void creation_free(Attempt *attempt)
{
    Creation *creation = CONTAINER_OF(attempt, Creation, attempt);

    spec_unref(creation->claim);
    g_free(creation);
}

/* A Create that is repeated succeeds, unless it asks for something else. */
static void check_existing(const Catalog *catalog, const Spec *claim, bool has_options,
                           GError **error)
{
    const Spec *present = offer_find(catalog, claim->name, error);

    if (present != NULL && has_options && !spec_equal(present, claim))
        error_set(error, REASON_EXISTS, "%s \"%s\" exists already, with other options",
                  kind_names[present->kind], present->name);
}

static void add_claim(Daemon *daemon, const Spec *claim, const char *engine, GError **error)
{
    g_autoptr(Change) change = change_new(daemon->world->catalog);

    change_put(change, claim);
    desired_set_engine(daemon->world, claim->name, engine); /* in the same commit */
    if (!attempt_change(daemon, change, error))
        desired_set_engine(daemon->world, claim->name, NULL);
}

void docker_create(Daemon *daemon, Request *request, const char *name, json_t *options,
                   const char *engine, uint64_t wait_ms)
{
    const Catalog *catalog = daemon->world->catalog;
    bool exists = catalog_find(catalog, KIND_CLAIM, name) != NULL ||
                  catalog_find(catalog, KIND_VOLUME, name) != NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) claim = read_claim(name, options, &error);

    if (claim != NULL && exists)
        check_existing(catalog, claim, json_object_size(options) > 0, &error);
    else if (claim != NULL)
        add_claim(daemon, claim, engine, &error);
    if (error != NULL) {
        request_fail(request, "refused", "%s", error->message);
    } else if (exists) {
        request_succeed(request);
    } else {
        Creation *creation = g_new(Creation, 1);

        *creation = (Creation){{.advance = advance, .free = creation_free}, spec_ref(claim)};
        attempts_add(daemon, &creation->attempt, request, wait_ms);
    }
}
