/* SPDX-License-Identifier: MIT */
/*
 * Holds: a container's or a mount command's use of a volume. A workload, its holder, stands for it.
 *
 * A holder is journalled with a use count of 0 while it is being mounted, and the count rises only
 * when its client is sent success. A holder left at 0 is removed, at once or at the next start.
 */
#include "api/waiters.h"

#include "api/protocol.h"
#include "base/each.h"
#include "base/text.h"
#include "engine/views.h"
#include "engine/volumes.h"
#include "model/options.h"
#include "plan/explain.h"

#include <string.h>

#define HOLDER_MOUNT "data"

enum { CATCH_UP_MS = 1000 };

/* One request to mount a holder and raise its count. */
typedef struct MountWaiter {
    Waiter waiter;
    Spec *holder;    /* with a count of 0 */
    uint64_t mark;   /* from monitor_scan_now */
    bool in_catalog; /* the holder has been seen in the catalog */
} MountWaiter;

/* The volume, or the claim that is not an orphan, of that name; else NULL. */
static const Spec *holder_source(const Catalog *catalog, const char *name)
{
    const Spec *claim = catalog_find(catalog, KIND_CLAIM, name);

    if (claim == NULL)
        return catalog_find(catalog, KIND_VOLUME, name);
    return claim->origin != ORIGIN_ORPHANED ? claim : NULL;
}

static Spec *holder_new(const char *name, Owner owner, const Spec *source)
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
    return as_workload(holder)->mounts->pdata[0];
}

static Spec *with_count(const Spec *holder, uint32_t holds)
{
    Spec *copy = spec_copy(holder);

    copy->as.workload.holds = holds;
    return copy;
}

/*
 * Stores the holder. Its name is cut from any error, since the user never declared that workload.
 */
static bool put_holder(Server *server, const Spec *holder, GError **error)
{
    g_autoptr(Change) change = engine_begin_change(server->engine);
    g_autofree char *subject =
        g_strdup_printf("workload \"%s\": mount \"" HOLDER_MOUNT "\": ", holder->name);
    g_autoptr(GError) refusal = NULL;

    change_put(change, holder);
    if (admit_own_change(server, change, &refusal))
        return true;

    g_autofree char *message = text_replace(refusal->message, subject, "");
    return error_set(error, error_reason(refusal), "%s", message);
}

static const Spec *find_holder(const MountWaiter *mounting)
{
    return catalog_find(mounting->waiter.server->world->catalog, KIND_WORKLOAD,
                        mounting->holder->name);
}

static const Mount *find_mount(const MountWaiter *mounting)
{
    const Workload *workload =
        world_find_workload(mounting->waiter.server->world, mounting->holder->name);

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
static void withdraw(const MountWaiter *mounting)
{
    const Spec *present = find_holder(mounting);

    if (mounting->in_catalog && present != NULL && as_workload(present)->holds == 0)
        engine_end_holder(mounting->waiter.server->engine, mounting->holder->name);
}

/* Rolls back and fails the request. Takes over `cause`. Returns true, for advance to pass on. */
static bool fail_mount(const MountWaiter *mounting, const char *code, Reason reason, char *cause)
{
    mounting->waiter.request->reason = reason;
    withdraw(mounting);
    request_fail(mounting->waiter.request, code, "%s", cause);
    g_free(cause);
    return true;
}

static bool confirm(const MountWaiter *mounting, const Spec *present, const Mount *mount)
{
    bool counts = as_workload(present)->holds == 0 || mount_of(present)->at == NULL;
    g_autoptr(Spec) counted = with_count(present, as_workload(present)->holds + 1);
    g_autoptr(json_t) result = json_object();
    g_autoptr(GError) error = NULL;

    put_text(result, "workload", present->name);
    put_text(result, "path", mount->have->path);
    put_flag(result, "changed", counts);
    if (counts && !put_holder(mounting->waiter.server, counted, &error))
        return fail_mount(mounting, "failed", error_reason(error), g_strdup(error->message));
    request_answer(mounting->waiter.request, g_steal_pointer(&result));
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
                              failure_is_fresh(&volume->failures[BACK_OFF_LIFECYCLE])));
}

/* Whether the mount waits for something that only an admin can give. */
static bool is_stuck(const Mount *mount)
{
    const Volume *volume = mount->volume;
    const Mount *rival = mount_rival(mount);

    return volume->spec == NULL || volume->stopped || volume->spec->served_by == NULL ||
           (rival != NULL && rival->want != NULL) ||
           (volume_is_outdated(volume) && volume_is_staged(volume) && volume->held > 0 &&
            !volume_is_descending(volume) && !volume_can_publish(volume));
}

/* For a mount that has failed or is stuck. */
static Reason reason_of(const Mount *mount)
{
    const Volume *volume = mount->volume;
    const Failure *failure =
        failure_is_fresh(&mount->failure) ? &mount->failure : volume_fresh_failure(volume);

    if (failure != NULL)
        return failure->reason;
    if (volume->stopped)
        return REASON_DENIED;
    return volume->held > 0 ? REASON_IN_USE : REASON_OTHER;
}

static char *explain_delay(const World *world, const Mount *mount)
{
    g_autofree char *cause = mount != NULL ? explain_mount(world, mount) : NULL;

    if (cause != NULL)
        return g_strdup_printf("timed out: %s", cause);
    if (mount != NULL && mount->volume->running != NULL)
        return g_strdup_printf("timed out: %s is still under way",
                               step_type(mount->volume->running->kind)->name);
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

static bool is_same_mount(const MountWaiter *mounting, const Spec *present)
{
    const MountSpec *ours = mount_of(mounting->holder);
    const MountSpec *theirs = mount_of(present);
    g_autofree char *our_options = options_join(ours->mount_options);
    g_autofree char *their_options = options_join(theirs->mount_options);

    return strcmp(mount_source(ours), mount_source(theirs)) == 0 &&
           ours->read_only == theirs->read_only &&
           g_strcmp0(ours->sub_path, theirs->sub_path) == 0 &&
           strcmp(our_options, their_options) == 0 &&
           as_workload(mounting->holder)->fs_group == as_workload(present)->fs_group;
}

/* Adds the holder to the catalog if absent, and skips its volume's back-off. True if refused. */
static bool ensure_holder(MountWaiter *mounting, const Spec *present)
{
    Server *server = mounting->waiter.server;
    g_autoptr(GError) error = NULL;

    if (present != NULL && !is_same_mount(mounting, present))
        return fail_mount(mounting, "refused", REASON_EXISTS, explain_conflict(present));
    if (present == NULL && !put_holder(server, mounting->holder, &error))
        return fail_mount(mounting, "refused", error_reason(error), g_strdup(error->message));
    mounting->in_catalog = true;
    engine_retry(server->engine, find_mount(mounting)->volume, false);
    return false;
}

static bool advance(Waiter *waiter)
{
    MountWaiter *mounting = CONTAINER_OF(waiter, MountWaiter, waiter);
    const World *world = waiter->server->world;
    const Spec *present = find_holder(mounting);
    const Mount *mount = find_mount(mounting);
    bool current = monitor_has_seen(waiter->server->monitor, mounting->mark) &&
                   (mount == NULL || !awaits_verify(mount->volume));

    mounting->in_catalog =
        mounting->in_catalog && present != NULL && is_same_mount(mounting, present);
    if (!request_is_awaited(waiter->request)) {
        withdraw(mounting);
        request_free(waiter->request);
        return true;
    }
    if (current && mounting->in_catalog && mount != NULL) {
        if (workload_is_ready(mount->workload))
            return confirm(mounting, present, mount);
        if (mount->volume->drained)
            return fail_mount(mounting, "refused", REASON_DENIED,
                              g_strdup("the node is drained; `berthctl drain --undo` ends that"));

        char *cause = has_failed(mount) || is_stuck(mount) ? explain_mount(world, mount) : NULL;
        if (cause != NULL)
            return fail_mount(mounting, "failed", reason_of(mount), cause);
    }
    if (waiter->expired)
        return fail_mount(mounting, "timeout", REASON_TIMEOUT, explain_delay(world, mount));
    return current && !mounting->in_catalog && ensure_holder(mounting, present);
}

static void mount_waiter_free(Waiter *waiter)
{
    MountWaiter *mounting = CONTAINER_OF(waiter, MountWaiter, waiter);

    spec_unref(mounting->holder);
    g_free(mounting);
}

static bool has_mount_holders(const Catalog *catalog)
{
    return catalog_lookup(catalog, INDEX_HOLDERS, "") != NULL;
}

/*
 * Mounts the holder and raises its count; the result is { workload, path, changed }. A holder with
 * an `at` is counted only once, since one umount ends it.
 */
static void acquire(Server *server, Request *request, const Spec *holder)
{
    const Catalog *catalog = server->world->catalog;
    /*
     * Scan the mount table first only if an umount could matter: of this holder, or of one with an
     * `at`.
     */
    bool needs_scan =
        catalog_find(catalog, KIND_WORKLOAD, holder->name) != NULL || has_mount_holders(catalog);
    MountWaiter *mounting = g_new(MountWaiter, 1);

    *mounting = (MountWaiter){
        .waiter = {.advance = advance, .free = mount_waiter_free},
        .holder = spec_ref(holder),
        .mark = needs_scan ? monitor_scan_now(server->monitor) : 0,
    };
    waiters_add(server, &mounting->waiter, request, request_wait_ms(request));
}

static char *name_for_container(const Request *request)
{
    return g_strconcat("docker:", get_text(request->fields, "name"), ":",
                       get_text(request->fields, "id"), NULL);
}

void command_hold(Server *server, Request *request)
{
    g_autoptr(GError) error = NULL;
    const Spec *source =
        offer_find(server->world->catalog, get_text(request->fields, "name"), &error);
    g_autofree char *name = name_for_container(request);
    g_autoptr(Spec) holder = source != NULL ? holder_new(name, OWNER_DOCKER, source) : NULL;

    if (holder != NULL)
        acquire(server, request, holder);
    else
        request_refuse(request, error);
}

/* Lowers the count, and removes the holder at 0. A hold that does not exist is no error. */
void command_unhold(Server *server, Request *request)
{
    g_autofree char *name = name_for_container(request);
    const Spec *present = catalog_find(server->world->catalog, KIND_WORKLOAD, name);
    g_autoptr(Change) change = engine_begin_change(server->engine);

    if (present != NULL && as_workload(present)->holds > 1) {
        g_autoptr(Spec) fewer = with_count(present, as_workload(present)->holds - 1);

        change_put(change, fewer);
    } else if (present != NULL && as_workload(present)->holds == 1) {
        change_remove(change, KIND_WORKLOAD, name);
    }
    admit_change(server, request, change);
}

void holds_drop_uncounted(Server *server)
{
    g_autoptr(GPtrArray) uncounted = spec_array_new();

    FOR_EACH_VALUE(const Spec, workload, catalog_all(server->world->catalog, KIND_WORKLOAD)) {
        if (workload->origin == ORIGIN_HOLDER && as_workload(workload)->holds == 0)
            g_ptr_array_add(uncounted, spec_ref(workload));
    }
    FOR_EACH(const Spec, holder, uncounted)
        engine_end_holder(server->engine, holder->name);
}

void holds_catch_up(Server *server, Request *request, Handler *next)
{
    if (!has_mount_holders(server->world->catalog)) {
        next(server, request);
        return;
    }

    GPtrArray *goals = goals_new();
    goals_add(goals, GOAL_VERIFIED, "");
    wait_then_answer(server, request, goals, CATCH_UP_MS, next);
}

static Spec *read_mount_request(const Request *request, const Spec *source, GError **error)
{
    const json_t *fields = request->fields;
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

    if (get_number(fields, "fs_group") >= ID_UNSET) {
        error_set(error, REASON_INVALID, "fs_group is too large for a group's id");
        return NULL;
    }

    g_autofree char *name = mount_holder_name(at);
    Spec *holder = holder_new(name, request->owner, source);
    if (request_has(request, "fs_group"))
        holder->as.workload.fs_group = (uint32_t)get_number(fields, "fs_group");
    mount_of(holder)->at = g_steal_pointer(&at);
    if (beneath != NULL && beneath[0] != '\0')
        mount_of(holder)->sub_path = g_steal_pointer(&beneath);
    mount_of(holder)->read_only = get_flag(fields, "read_only");
    return holder;
}

/*
 * An option of the filesystem cannot differ between mounts, so it passes only if the volume has it.
 * Its value may be a secret, and is not quoted.
 */
static bool read_mount_options(const Catalog *catalog, const json_t *fields, MountSpec *mount,
                               GError **error)
{
    const Spec *volume = catalog_volume_for(catalog, mount);
    const char *const *shared = volume != NULL ? (const char *const *)volume->mount_options : NULL;
    g_auto(GStrv) given = json_to_strv(json_object_get(fields, "mount_options"));
    g_autoptr(GPtrArray) own = g_ptr_array_new_with_free_func(g_free);

    for (char **option = given; *option != NULL; option++) {
        if (name_index(bind_option_names, *option) >= 0)
            g_ptr_array_add(own, g_strdup(*option));
        else if (shared == NULL || !g_strv_contains(shared, *option))
            return error_set(error, REASON_INVALID,
                             "the option \"%.*s\" is not one for a single mount; put it in the "
                             "mount_options of the volume or class",
                             (int)strcspn(*option, "="), *option);
    }
    mount->read_only = mount->read_only || g_strv_contains((const char *const *)given, "ro");
    if (own->len == 0)
        return true;
    mount->mount_options = text_vector(g_steal_pointer(&own));
    return options_check((const char *const *)mount->mount_options, error) ||
           error_prefix(error, "mount_options ");
}

static void refuse_name(const Catalog *catalog, Request *request, const char *name)
{
    Guess guess = {.typed = name};

    if (catalog_find(catalog, KIND_CLAIM, name) != NULL) {
        request->reason = REASON_DENIED;
        request_fail(request, "refused", "claim \"%s\" is orphaned; declare it again", name);
        return;
    }
    FOR_EACH_VALUE(const Spec, volume, catalog_all(catalog, KIND_VOLUME))
        guess_consider(&guess, volume->name);
    FOR_EACH_VALUE(const Spec, claim, catalog_all(catalog, KIND_CLAIM))
        guess_consider(&guess, claim->name);

    g_autofree char *hint = guess_hint(&guess);
    request_fail(request, "not-found", "there is no volume or claim \"%s\"%s", name, hint);
}

void command_mount(Server *server, Request *request)
{
    const json_t *fields = request->fields;
    const Spec *source = holder_source(server->world->catalog, get_text(fields, "name"));
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) holder = source != NULL ? read_mount_request(request, source, &error) : NULL;

    if (source == NULL)
        refuse_name(server->world->catalog, request, get_text(fields, "name"));
    else if (holder == NULL ||
             !read_mount_options(server->world->catalog, fields, mount_of(holder), &error))
        request_fail(request, "invalid", "%s", error->message);
    else if (get_flag(fields, "dry_run"))
        request_succeed(request);
    else
        acquire(server, request, holder);
}
