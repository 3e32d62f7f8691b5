/* SPDX-License-Identifier: MIT */
/*
 * How desired state gets in. A worker reads the text and asks the drivers; the main thread then
 * makes the change in the catalog, and admission.c checks it, journals it and replies.
 */

#include "api/admission.h"
#include "api/goals.h"
#include "api/pools.h"
#include "base/each.h"
#include "base/timer.h"
#include "config/accounts.h"
#include "config/files.h"
#include "engine/drivers.h"
#include "engine/recover.h"
#include "model/clone.h"
#include "mount/hidden.h"
#include "plugin/resolve.h"

#include <string.h>

/* A manifest this large is freed on a worker, to keep the main loop responsive. */
enum { MANY_OBJECTS = 1000 };

static void discard(Task *task)
{
    Admission *admission = (Admission *)task;

    manifest_free(admission->manifest);
    problems_free(admission->problems);
    g_clear_pointer(&admission->changes, g_ptr_array_unref);
    json_decref(admission->warnings);
    json_decref(admission->details);
}

static void release(Task *task)
{
    g_free(task);
}

static void admission_free(Admission *admission)
{
    g_clear_pointer(&admission->goals, g_ptr_array_unref);
    engine_note_work(admission->server->engine, admission->manifest->drafts->len);
    if (admission->manifest->drafts->len < MANY_OBJECTS) {
        discard(&admission->task);
        release(&admission->task);
        return;
    }
    admission->task = (Task){.work = discard, .finish = release};
    pool_submit(admission->server->setup->pool, &admission->task, false);
}

/* `create claim` is refused at once for a folder that a declared claim would wait for. */
static void check_source_folders(const Admission *admission)
{
    FOR_EACH(const Draft, draft, admission->manifest->drafts) {
        const char *from = as_claim(draft->spec)->from;

        if (from != NULL && from[0] == '/' && !g_file_test(from, G_FILE_TEST_IS_DIR)) {
            problems_add(admission->problems, SEVERITY_REFUSAL, draft->spec->place,
                         "cannot create claim \"%s\": there is no folder %s", draft->spec->name,
                         from);
            problems_give_reason(admission->problems, REASON_NOT_FOUND);
        }
    }
}

static void save_accounts(const Admission *admission)
{
    g_autoptr(GError) error = NULL;

    if (!request_has(admission->request, "dry_run") && !accounts_save(&error))
        problems_add(admission->problems, SEVERITY_WARNING, (Place){0},
                     "the numbers of users and groups were not saved: %s", error->message);
}

/* A part's JSON takes twice the memory that its objects do. Only `create` needs it again. */
static void resolve_early(ManifestHook *hook, Manifest *part, Problems *problems)
{
    const Admission *admission = CONTAINER_OF(hook, Admission, hook);

    if (admission->intent != INTENT_DELETE)
        resolve_part(part, admission->server->setup->registry, SEVERITY_ERROR, problems);
    if (!request_has(admission->request, "create"))
        manifest_drop_documents(part);
}

static void read_objects(Task *task)
{
    Admission *admission = (Admission *)task;
    const json_t *fields = admission->request->fields;
    const char *text = get_text(fields, "text");
    json_t *objects = json_object_get(fields, "objects");

    if (admission->intent == INTENT_RELOAD) {
        if (admission->missed)
            config_add_file(admission->manifest, admission->server->setup->config_file,
                            admission->problems);
    } else if (text != NULL) {
        config_add_text(admission->manifest, get_text(fields, "file"), text, strlen(text),
                        admission->problems);
    } else if (json_is_object(objects)) {
        config_add_document(admission->manifest, document_new(NULL, json_incref(objects)),
                            admission->problems);
    } else {
        problems_add(admission->problems, SEVERITY_ERROR, (Place){0},
                     "the request needs \"text\" or \"objects\"");
    }
    if (admission->intent == INTENT_DELETE)
        return;
    save_accounts(admission);
    resolve_manifest(admission->manifest, admission->server->setup->registry, SEVERITY_ERROR,
                     admission->problems);
    hidden_files_warn(admission->manifest, admission->problems);
    if (request_has(admission->request, "create"))
        check_source_folders(admission);
}

/*
 * The owner on whose behalf an object is deleted. An admin may delete what a container engine or
 * CSI made, but only by name: a file that lists that name describes another object.
 */
static Owner deleting_owner(const Admission *admission, const Spec *listed)
{
    const Request *request = admission->request;
    const Spec *present =
        catalog_find(admission->server->world->catalog, listed->kind, listed->name);
    bool of_a_client =
        present != NULL && (present->owner == OWNER_DOCKER || present->owner == OWNER_CSI);

    return of_a_client && request->owner == OWNER_API && request_has(request, "names")
               ? present->owner
               : request->owner;
}

/* Users go before what they use, so that one request can delete both. */
static void delete_listed(const Admission *admission, Change *change)
{
    for (size_t rank = KIND_COUNT; rank-- > 0;) {
        Kind kind = kinds_by_rank()[rank];

        FOR_EACH(const Draft, draft,
                 kind_info(kind)->deletable ? admission->manifest->drafts : NULL) {
            if (draft->spec->kind == kind)
                change_delete(change, deleting_owner(admission, draft->spec), kind,
                              draft->spec->name, admission->problems);
        }
    }
}

/* Why the volume cannot be offered again, or NULL. */
static char *release_obstacle(const World *world, const char *name)
{
    const Spec *binding = catalog_find(world->catalog, KIND_BINDING, name);
    const Volume *volume = world_find_volume(world, name);

    if (binding != NULL && as_binding(binding)->claim != NULL)
        return g_strdup_printf("it is bound to claim \"%s\"", as_binding(binding)->claim);
    if (volume != NULL && volume->running != NULL &&
        step_type(volume->running->kind)->reclaim != RECLAIM_RETAIN)
        return g_strdup("it is being reclaimed just now");
    return volume != NULL && volume_is_provisioning(volume) ? g_strdup("it is not provisioned")
                                                            : NULL;
}

static void release_volume(const Admission *admission, Change *change)
{
    const char *name = get_text(admission->request->fields, "volume");
    g_autofree char *obstacle = release_obstacle(admission->server->world, name);

    if (obstacle != NULL) {
        problems_add(admission->problems, SEVERITY_REFUSAL, (Place){0},
                     "cannot release volume \"%s\": %s", name, obstacle);
        problems_give_reason(admission->problems, REASON_IN_USE);
    } else
        change_remove(change, KIND_BINDING, name);
}

/* With `create`, a name that is taken is refused, and its object is not updated. */
static void refuse_existing(const Admission *admission)
{
    FOR_EACH(const Draft, draft, admission->manifest->drafts) {
        if (catalog_find(admission->server->world->catalog, draft->spec->kind, draft->spec->name) !=
            NULL) {
            problems_add(admission->problems, SEVERITY_REFUSAL, draft->spec->place,
                         "there is a %s \"%s\" already; choose another name",
                         kind_name(draft->spec->kind), draft->spec->name);
            problems_give_reason(admission->problems, REASON_EXISTS);
        }
    }
}

static Change *make_change(Admission *admission)
{
    Change *change = engine_begin_change(admission->server->engine);

    change->with_snapshots = request_has(admission->request, "with_snapshots");
    if (request_has(admission->request, "create")) {
        refuse_existing(admission);
        clones_take_mode(admission->manifest, change->catalog);
    }
    if (admission->intent == INTENT_RELOAD)
        change_replace(change, admission->manifest, admission->problems);
    else if (admission->intent == INTENT_APPLY)
        change_merge(change, admission->manifest, admission->problems);
    else if (admission->intent == INTENT_RELEASE)
        release_volume(admission, change);
    else if (admission->intent == INTENT_EDIT)
        admission->edit(admission, change);
    else
        delete_listed(admission, change);
    return change;
}

static Change *draft_for_cluster(Proposal *proposal)
{
    Admission *admission = CONTAINER_OF(proposal, Admission, proposal);
    g_autoptr(Problems) read = g_steal_pointer(&admission->problems);

    /* The proposal may be drafted again, so work on a copy, or each warning would be repeated. */
    admission->problems = problems_copy(read);

    g_autoptr(Change) change = make_change(admission);
    bool passed = admission_validate(admission, change);
    problems_free(admission->problems);
    admission->problems = g_steal_pointer(&read);
    if (passed && change->edits->len > 0)
        return g_steal_pointer(&change);
    if (passed)
        admission_accept(admission, change);
    admission_free(admission);
    return NULL;
}

static void conclude_for_cluster(Proposal *proposal, const Change *change, const char *failure)
{
    Admission *admission = CONTAINER_OF(proposal, Admission, proposal);

    if (failure != NULL)
        request_fail(admission->request, "failed", "%s", failure);
    else
        admission_accept(admission, change);
    admission_free(admission);
}

static void propose(Admission *admission)
{
    const Server *server = admission->server;

    if (server->cluster != NULL)
        cluster_propose(server->cluster, &admission->proposal);
    else if (engine_is_damaged(server->engine))
        conclude_for_cluster(&admission->proposal, NULL,
                             "this node takes no part in a cluster until `berthctl recover`, after "
                             "which it reads the cluster's objects from etcd");
    else
        conclude_for_cluster(&admission->proposal, NULL,
                             "this node is in no cluster; add cluster = { endpoints = [ ... ]; }; "
                             "to its configuration");
}

static void start_reload(Server *server);

static void admit(MeterWait *pools)
{
    Admission *admission = CONTAINER_OF(pools, Admission, pools);
    Server *server = admission->server;
    bool reload = admission->intent == INTENT_RELOAD;

    if (admission->request->owner == OWNER_CLUSTER) {
        propose(admission);
        return;
    }

    g_autoptr(Change) change = make_change(admission);
    admission_commit(admission, change);
    admission_free(admission);
    if (reload) {
        g_queue_pop_head(&server->reloads);
        drivers_configure(server->engine);
        server->cluster = cluster_configure(server->cluster, server->engine);
        if (!server->status->started)
            server_loaded(server);
        start_reload(server);
        engine_wake(server->engine); /* waiters may have waited for the reload to end */
    }
}

/* The warnings need the pools' sizes, but the start of the daemon waits for no pool. */
static void finish_admission(Task *task)
{
    Admission *admission = (Admission *)task;

    /* The request may wait for long, and its file may be large. Only its presence matters now. */
    if (request_has(admission->request, "text"))
        put_text(admission->request->fields, "text", "");
    admission->pools.done = admit;
    if (admission->server->status->started && admission->intent != INTENT_DELETE)
        pools_await(admission->server, admission->manifest, &admission->pools);
    else
        admit(&admission->pools);
}

static Admission *admission_new(Server *server, Request *request, Intent intent)
{
    Admission *admission = g_new(Admission, 1);

    if ((intent == INTENT_APPLY || intent == INTENT_DELETE) && get_flag(request->fields, "cluster"))
        request->owner = OWNER_CLUSTER;
    *admission = (Admission){
        .task = {.work = read_objects, .finish = finish_admission},
        .server = server,
        .request = request,
        .intent = intent,
        .manifest = manifest_new(intent == INTENT_RELOAD ? OWNER_CONFIG : request->owner),
        .problems = problems_new(),
        .goals = goals_new(),
        .proposal.draft = draft_for_cluster,
        .proposal.concluded = conclude_for_cluster,
        .hook.part_read = resolve_early,
    };
    admission->manifest->hook = &admission->hook;
    return admission;
}

void admit_apply(Server *server, Request *request)
{
    pool_submit(server->setup->pool, &admission_new(server, request, INTENT_APPLY)->task, true);
}

/*
 * At start, this runs while the journal loads. Only the journal knows whether an absent main file
 * is an error, so that case continues on the main thread, in continue_without_file.
 */
static void read_files(Task *task)
{
    Admission *admission = (Admission *)task;

    registry_scan(admission->server->setup->registry);
    admission->main_file = config_add_tree(
        admission->manifest, admission->server->setup->config_file, false, admission->problems);
    if (admission->main_file) {
        read_objects(task);
        task->finish = finish_admission;
    }
}

static void continue_without_file(Task *task)
{
    Admission *admission = (Admission *)task;
    const Server *server = admission->server;

    admission->missed = get_text(server->world->meta, "config") != NULL;
    admission->task = (Task){.work = read_objects, .finish = finish_admission};
    pool_submit(server->setup->pool, task, true);
}

/* Reloads run one at a time, so that an older reading of the files never follows a newer one. */
static void start_reload(Server *server)
{
    if (server->reloads.length == 0)
        return;

    Admission *admission = admission_new(server, server->reloads.head->data, INTENT_RELOAD);
    admission->task = (Task){.work = read_files, .finish = continue_without_file};
    pool_submit(server->setup->pool, &admission->task, true);
}

void admit_reload(Server *server, Request *request)
{
    g_queue_push_tail(&server->reloads, request);
    if (server->reloads.length == 1)
        start_reload(server);
}

void admit_delete(Server *server, Request *request)
{
    bool named = request_has(request, "kind");
    Kind kind = kind_named(get_text(request->fields, "kind"));

    if (named && (kind == KIND_COUNT || !kind_info(kind)->deletable)) {
        request_fail(request, "invalid",
                     "only a class, volume, claim, snapshot or workload can be deleted");
        return;
    }

    Admission *admission = admission_new(server, request, INTENT_DELETE);
    if (!named) {
        pool_submit(server->setup->pool, &admission->task, true);
        return;
    }

    g_auto(GStrv) names = json_to_strv(json_object_get(request->fields, "names"));
    for (char **name = names; *name != NULL; name++) {
        Draft *draft = g_new0(Draft, 1);

        draft->spec = spec_new(kind, *name);
        g_ptr_array_add(admission->manifest->drafts, draft);
        if (kind == KIND_SNAPSHOT && strchr(*name, '@') == NULL)
            problems_add(admission->problems, SEVERITY_ERROR, (Place){0},
                         "name a snapshot, as in %s@NAME; `berthctl get snapshots %s` lists them",
                         *name, *name);
    }
    finish_admission(&admission->task);
}

void admit_change(Server *server, Request *request, Change *change)
{
    Admission *admission = admission_new(server, request, INTENT_EDIT);

    admission_commit(admission, change);
    admission_free(admission);
}

void admit_edit(Server *server, Request *request, const Spec *claim, Editor *edit)
{
    Admission *admission = admission_new(server, request, INTENT_EDIT);

    admission->edit = edit;
    if (claim != NULL) {
        Draft *draft = g_new0(Draft, 1);

        draft->spec = spec_ref(claim);
        g_ptr_array_add(admission->manifest->drafts, draft);
    }
    finish_admission(&admission->task);
}

typedef struct OwnChange {
    Asker asker;
    const Request *request;
    char *refusal;
    Reason reason;
} OwnChange;

static void note_refusal(Asker *asker, const json_t *reply)
{
    OwnChange *own = CONTAINER_OF(asker, OwnChange, asker);

    if (!get_flag(reply, "ok"))
        own->refusal = reply_errors(reply);
    own->reason = own->request->reason;
}

bool admit_own_change(Server *server, Change *change, GError **error)
{
    OwnChange own = {.asker.answered = note_refusal};
    Request *request = request_from(NULL, json_object());

    request->asker = &own.asker;
    own.request = request;
    admit_change(server, request, change); /* without wait_ms, it answers before it returns */
    g_autofree char *refusal = own.refusal;
    return refusal == NULL || error_set(error, own.reason, "%s", refusal);
}

void admit_release(Server *server, Request *request)
{
    const char *name = get_text(request->fields, "volume");
    const Catalog *catalog = server->world->catalog;
    const Spec *spec = catalog_find(catalog, KIND_BINDING, name);

    spec = spec != NULL ? spec : catalog_find(catalog, KIND_VOLUME, name);
    if (spec == NULL) {
        g_autofree char *hint = catalog_hint(catalog, KIND_VOLUME, name);

        request_fail(request, "not-found", "there is no volume \"%s\"%s", name, hint);
        return;
    }
    request->owner = spec_is_shared(spec) ? OWNER_CLUSTER : request->owner;
    finish_admission(&admission_new(server, request, INTENT_RELEASE)->task);
}
