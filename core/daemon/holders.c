/* SPDX-License-Identifier: MIT */
#include "daemon/holders.h"

#include "api/views.h"
#include "base/each.h"
#include "base/text.h"
#include "daemon/admit.h"
#include "daemon/attempts.h"
#include "daemon/engine.h"
#include "daemon/monitor.h"
#include "plan/condition.h"
#include "plan/desired.h"
#include "plan/explain.h"

#include <string.h>

enum { CATCH_UP_MS = 1000 };

/* One request to mount a holder and raise its count. */
typedef struct MountAttempt {
    Attempt attempt;
    Spec *holder;    /* with a count of 0 */
    uint64_t mark;   /* from monitor_scan_now */
    bool in_catalog; /* the holder has been seen in the catalog */
} MountAttempt;

const Spec *holder_source(const Catalog *catalog, const char *name)
{
    const Spec *claim = catalog_find(catalog, KIND_CLAIM, name);

    if (claim == NULL)
        return catalog_find(catalog, KIND_VOLUME, name);
    return claim->origin != ORIGIN_ORPHANED ? claim : NULL;
}

Spec *holder_new(const char *name, Owner owner, const Spec *source)
{
    Spec *holder = spec_new(KIND_WORKLOAD, name);
    MountSpec *mount = spec_add_mount(holder);

    holder->owner = owner;
    holder->origin = ORIGIN_HOLDER;
    mount->name = g_strdup(HOLDER_MOUNT);
    *(source->kind == KIND_CLAIM ? &mount->claim : &mount->volume) = g_strdup(source->name);
    return holder;
}

static MountSpec *mount_of(const Spec *holder)
{
    return holder->mounts->pdata[0];
}

static Spec *with_count(const Spec *holder, uint32_t holds)
{
    Spec *copy = spec_copy(holder);

    copy->holds = holds;
    return copy;
}

/*
 * Stores the holder. Its name is cut from any error, since the user never declared that workload.
 */
static bool put_holder(Daemon *daemon, const Spec *holder, GError **error)
{
    g_autoptr(Change) change = change_new(daemon->world->catalog);
    g_autofree char *subject =
        g_strdup_printf("workload \"%s\": mount \"" HOLDER_MOUNT "\": ", holder->name);
    g_autoptr(GError) refusal = NULL;

    change_put(change, holder);
    if (attempt_change(daemon, change, &refusal))
        return true;

    g_autofree char *message = text_replace(refusal->message, subject, "");
    return error_set(error, REASON_OTHER, "%s", message);
}

static const Spec *find_holder(const MountAttempt *mounting)
{
    return catalog_find(mounting->attempt.daemon->world->catalog, KIND_WORKLOAD,
                        mounting->holder->name);
}

static Mount *find_mount(const MountAttempt *mounting)
{
    const Workload *workload =
        world_find_workload(mounting->attempt.daemon->world, mounting->holder->name);

    if (workload == NULL)
        return NULL;
    FOR_EACH_LINK(Mount, mount, &workload->mounts) {
        if (mount->want != NULL)
            return mount;
    }
    return NULL;
}

/* Whether what is known of the volume may be about to change. */
static bool awaits_verify(const Volume *volume)
{
    return volume->queued.data != NULL || volume->needs_verify != VERIFY_NOT_NEEDED ||
           (volume->running != NULL && volume->running->kind == STEP_VERIFY);
}

/* Removes the holder if it is uncounted. A concurrent request for the same one adds it again. */
static void withdraw(const MountAttempt *mounting)
{
    const Spec *present = find_holder(mounting);

    if (mounting->in_catalog && present != NULL && present->holds == 0) {
        desired_end_holders(mounting->attempt.daemon->world, mounting->holder->name);
        engine_wake(mounting->attempt.daemon);
    }
}

/* Rolls back and fails the request. Takes over `cause`. Returns true, for advance to pass on. */
static bool fail_attempt(const MountAttempt *mounting, const char *code, char *cause)
{
    withdraw(mounting);
    request_fail(mounting->attempt.request, code, "%s", cause);
    g_free(cause);
    return true;
}

static bool confirm(const MountAttempt *mounting, const Spec *present, const Mount *mount)
{
    bool counts = present->holds == 0 || mount_of(present)->at == NULL;
    g_autoptr(Spec) counted = with_count(present, present->holds + 1);
    g_autoptr(json_t) result = json_object();
    g_autoptr(GError) error = NULL;

    put_text(result, "workload", present->name);
    put_text(result, "path", mount->have->path);
    put_flag(result, "changed", counts);
    if (counts && !put_holder(mounting->attempt.daemon, counted, &error))
        return fail_attempt(mounting, "failed", g_strdup(error->message));
    request_set(mounting->attempt.request, "result", g_steal_pointer(&result));
    request_succeed(mounting->attempt.request);
    return true;
}

/*
 * A network volume is retried until the time-out, since its server may be late, above all at boot.
 */
static bool has_failed(const Mount *mount)
{
    const Volume *volume = mount->volume;
    bool keeps_trying = volume_needs_network(volume);

    return failure_is_fresh(&mount->failure) ||
           (!keeps_trying && (failure_is_fresh(&volume->failures[BACK_OFF_UP]) ||
                              failure_is_fresh(&volume->failures[BACK_OFF_LIFE])));
}

/* Whether the mount waits for something that only an admin can give. */
static bool is_stuck(const Mount *mount)
{
    const Volume *volume = mount->volume;
    const Mount *rival = mount_rival(mount);

    return volume->spec == NULL || volume->spec->served_by == NULL ||
           (rival != NULL && rival->want != NULL) ||
           (volume_is_outdated(volume) && volume_is_staged(volume) && volume->held > 0 &&
            !volume_is_descending(volume) && !volume_can_publish(volume));
}

static char *explain_delay(const World *world, const Mount *mount)
{
    g_autofree char *cause = mount != NULL ? explain_mount(world, mount) : NULL;

    if (cause != NULL)
        return g_strdup_printf("timed out: %s", cause);
    if (mount != NULL && mount->volume->running != NULL)
        return g_strdup_printf("timed out: %s is still under way",
                               step_names[mount->volume->running->kind]);
    return g_strdup("timed out: it is waiting its turn");
}

static char *explain_conflict(const Spec *present)
{
    const MountSpec *mount = mount_of(present);

    return g_strdup_printf("\"%s\" is mounted there already, %s%s%s; unmount it first",
                           mount_source(mount), mount->read_only ? "read-only" : "read-write",
                           mount->sub_path != NULL ? ", from " : "",
                           mount->sub_path != NULL ? mount->sub_path : "");
}

static bool is_same_mount(const MountAttempt *mounting, const Spec *present)
{
    const MountSpec *ours = mount_of(mounting->holder);
    const MountSpec *theirs = mount_of(present);

    return strcmp(mount_source(ours), mount_source(theirs)) == 0 &&
           ours->read_only == theirs->read_only && g_strcmp0(ours->sub_path, theirs->sub_path) == 0;
}

/* Adds the holder to the catalog if absent, and skips its volume's back-off. True if refused. */
static bool ensure_holder(MountAttempt *mounting, const Spec *present)
{
    Daemon *daemon = mounting->attempt.daemon;
    g_autoptr(GError) error = NULL;

    if (present != NULL && !is_same_mount(mounting, present))
        return fail_attempt(mounting, "refused", explain_conflict(present));
    if (present == NULL && !put_holder(daemon, mounting->holder, &error))
        return fail_attempt(mounting, "refused", g_strdup(error->message));
    mounting->in_catalog = true;
    volume_retry(daemon->world, find_mount(mounting)->volume);
    engine_wake(daemon);
    return false;
}

static bool advance(Attempt *attempt)
{
    MountAttempt *mounting = CONTAINER_OF(attempt, MountAttempt, attempt);
    const World *world = attempt->daemon->world;
    const Spec *present = find_holder(mounting);
    const Mount *mount = find_mount(mounting);
    bool current = monitor_has_seen(attempt->daemon->monitor, mounting->mark) &&
                   (mount == NULL || !awaits_verify(mount->volume));

    mounting->in_catalog =
        mounting->in_catalog && present != NULL && is_same_mount(mounting, present);
    if (!request_is_awaited(attempt->request)) {
        withdraw(mounting);
        request_free(attempt->request);
        return true;
    }
    if (current && mounting->in_catalog && mount != NULL) {
        if (workload_is_ready(mount->workload))
            return confirm(mounting, present, mount);
        if (mount->volume->drained)
            return fail_attempt(mounting, "refused",
                                g_strdup("the node is drained; `berthctl drain --undo` ends that"));

        char *cause = has_failed(mount) || is_stuck(mount) ? explain_mount(world, mount) : NULL;
        if (cause != NULL)
            return fail_attempt(mounting, "failed", cause);
    }
    if (attempt->expired)
        return fail_attempt(mounting, "timeout", explain_delay(world, mount));
    return current && !mounting->in_catalog && ensure_holder(mounting, present);
}

static void mount_attempt_free(Attempt *attempt)
{
    MountAttempt *mounting = CONTAINER_OF(attempt, MountAttempt, attempt);

    spec_unref(mounting->holder);
    g_free(mounting);
}

static bool has_mount_holders(const Catalog *catalog)
{
    FOR_EACH_VALUE(const Spec, workload, catalog_all(catalog, KIND_WORKLOAD)) {
        if (workload->origin == ORIGIN_HOLDER && mount_of(workload)->at != NULL)
            return true;
    }
    return false;
}

void holders_acquire(Daemon *daemon, Request *request, const Spec *holder, uint64_t wait_ms)
{
    const Catalog *catalog = daemon->world->catalog;
    /*
     * Scan the mount table first only if an umount could matter: of this holder, or of one with an
     * `at`.
     */
    bool needs_scan =
        catalog_find(catalog, KIND_WORKLOAD, holder->name) != NULL || has_mount_holders(catalog);
    MountAttempt *mounting = g_new(MountAttempt, 1);

    *mounting = (MountAttempt){
        .attempt = {.advance = advance, .free = mount_attempt_free},
        .holder = spec_ref(holder),
        .mark = needs_scan ? monitor_scan_now(daemon->monitor) : 0,
    };
    attempts_add(daemon, &mounting->attempt, request, wait_ms);
}

void holders_release(Daemon *daemon, Request *request, const char *name)
{
    const Spec *present = catalog_find(daemon->world->catalog, KIND_WORKLOAD, name);
    g_autoptr(Change) change = change_new(daemon->world->catalog);

    if (present != NULL && present->holds > 1) {
        g_autoptr(Spec) fewer = with_count(present, present->holds - 1);

        change_put(change, fewer);
    } else if (present != NULL && present->holds == 1) {
        change_remove(change, KIND_WORKLOAD, name);
    }
    admit_change(daemon, request, change);
}

void holders_drop_uncounted(Daemon *daemon)
{
    g_autoptr(GPtrArray) uncounted = spec_array_new();

    FOR_EACH_VALUE(const Spec, workload, catalog_all(daemon->world->catalog, KIND_WORKLOAD)) {
        if (workload->origin == ORIGIN_HOLDER && workload->holds == 0)
            g_ptr_array_add(uncounted, spec_ref(workload));
    }
    FOR_EACH(const Spec, holder, uncounted)
        desired_end_holders(daemon->world, holder->name);
}

void holders_catch_up(Daemon *daemon, Request *request, Answer next)
{
    if (!has_mount_holders(daemon->world->catalog)) {
        next(daemon, request);
        return;
    }

    GPtrArray *goals = goals_new();
    goals_add(goals, GOAL_VERIFIED, "");
    waiters_add_query(daemon, request, goals, CATCH_UP_MS, next);
}

/* The holder's name for a mount point: /srv/db gives mount:srv:db. */
static char *name_for_path(const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/", false);

    return g_strconcat("mount", g_strdelimit(escaped, "/", ':'), NULL);
}

static Spec *read_mount_request(const json_t *fields, const Spec *source, GError **error)
{
    const json_t *sub_path = json_object_get(fields, "sub_path");
    g_autofree char *at = NULL;
    g_autofree char *beneath = NULL;

    if (!value_path(json_object_get(fields, "at"), &at, error)) {
        g_prefix_error(error, "the mount point ");
        return NULL;
    }
    if (json_is_string(sub_path) && !value_relative_path(sub_path, &beneath, error)) {
        g_prefix_error(error, "sub_path ");
        return NULL;
    }

    g_autofree char *name = name_for_path(at);
    Spec *holder = holder_new(name, OWNER_API, source);
    mount_of(holder)->at = g_steal_pointer(&at);
    if (beneath != NULL && beneath[0] != '\0')
        mount_of(holder)->sub_path = g_steal_pointer(&beneath);
    mount_of(holder)->read_only = get_flag(fields, "read_only");
    return holder;
}

static void refuse_name(const Catalog *catalog, Request *request, const char *name)
{
    Guess guess = {.typed = name};

    if (catalog_find(catalog, KIND_CLAIM, name) != NULL) {
        request_fail(request, "refused", "claim \"%s\" is orphaned; declare it again", name);
        return;
    }
    for (Kind kind = KIND_VOLUME; kind <= KIND_CLAIM; kind++) {
        FOR_EACH_VALUE(const Spec, spec, catalog_all(catalog, kind))
            guess_consider(&guess, spec->name);
    }

    g_autofree char *hint = guess_hint(&guess);
    request_fail(request, "not-found", "there is no volume or claim \"%s\"%s", name, hint);
}

void holders_mount(Daemon *daemon, Request *request)
{
    const json_t *fields = request->fields;
    const Spec *source = holder_source(daemon->world->catalog, get_text(fields, "name"));
    g_autoptr(GError) error = NULL;
    g_autoptr(GError) halt = NULL;
    g_autoptr(Spec) holder = source != NULL ? read_mount_request(fields, source, &error) : NULL;

    if (!attempts_are_possible(daemon, &halt))
        request_fail(request, "refused", "%s", halt->message);
    else if (source == NULL)
        refuse_name(daemon->world->catalog, request, get_text(fields, "name"));
    else if (holder == NULL)
        request_fail(request, "invalid", "%s", error->message);
    else if (get_flag(fields, "dry_run"))
        request_succeed(request);
    else
        holders_acquire(daemon, request, holder,
                        json_is_integer(json_object_get(fields, "wait_ms"))
                            ? get_number(fields, "wait_ms")
                            : DEFAULT_WAIT_MS);
}
