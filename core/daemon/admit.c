/* SPDX-License-Identifier: MIT */
#include "daemon/admit.h"

#include "base/each.h"
#include "base/text.h"
#include "config/files.h"
#include "daemon/admission.h"
#include "daemon/drivers.h"
#include "daemon/engine.h"
#include "daemon/goals.h"
#include "daemon/memory.h"
#include "mount/hidden.h"
#include "plan/condition.h"
#include "plugin/resolve.h"

#include <string.h>

/* A manifest this large is freed on a worker, to keep the main loop responsive. */
enum { MANY_OBJECTS = 1000 };

static void discard(Task *task)
{
    Admission *admission = (Admission *)task;

    manifest_free(admission->manifest);
    problems_free(admission->problems);
    json_decref(admission->changes);
    json_decref(admission->warnings);
}

static void release(Task *task)
{
    g_free(task);
}

static void admission_free(Admission *admission)
{
    g_clear_pointer(&admission->goals, g_ptr_array_unref);
    memory_note_work(admission->daemon, admission->manifest->drafts->len);
    if (admission->manifest->drafts->len < MANY_OBJECTS) {
        discard(&admission->task);
        release(&admission->task);
        return;
    }
    admission->task = (Task){.work = discard, .finish = release};
    pool_submit(admission->daemon->pool, &admission->task, false);
}

static void read_objects(Task *task)
{
    Admission *admission = (Admission *)task;
    const json_t *fields = admission->request->fields;
    const char *text = get_text(fields, "text");
    json_t *objects = json_object_get(fields, "objects");

    if (admission->intent == INTENT_RELOAD) {
        if (admission->missed)
            config_add_file(admission->manifest, admission->daemon->config_file,
                            admission->problems);
        registry_scan(admission->daemon->registry);
    } else if (text != NULL) {
        config_add_text(admission->manifest, get_text(fields, "file"), text, strlen(text),
                        admission->problems);
    } else if (json_is_object(objects)) {
        manifest_add(admission->manifest, document_new(NULL, json_incref(objects)),
                     admission->problems);
    } else {
        problems_add(admission->problems, SEVERITY_ERROR, (Place){0},
                     "the request needs \"text\" or \"objects\"");
    }
    if (admission->intent == INTENT_DELETE)
        return;
    resolve_manifest(admission->manifest, admission->daemon->registry, SEVERITY_ERROR,
                     admission->problems);
    hidden_files_warn(admission->manifest, admission->problems);
}

/*
 * The owner on whose behalf an object is deleted. An admin may delete a container engine's claim,
 * but only by name: a file that lists that name describes a different claim, which was never
 * applied.
 */
static Owner deleting_owner(const Admission *admission, const Spec *listed)
{
    const Request *request = admission->request;
    const Spec *present =
        catalog_find(admission->daemon->world->catalog, listed->kind, listed->name);
    bool owned_by_engine = present != NULL && present->owner == OWNER_DOCKER;

    return owned_by_engine && request->owner == OWNER_API && request_has(request, "names")
               ? OWNER_DOCKER
               : request->owner;
}

static void delete_listed(const Admission *admission, Change *change)
{
    for (int kind = KIND_WORKLOAD; kind >= KIND_CLASS; kind--) {
        FOR_EACH(const Draft, draft, admission->manifest->drafts) {
            if (draft->spec->kind == (Kind)kind)
                change_delete(change, deleting_owner(admission, draft->spec), (Kind)kind,
                              draft->spec->name, admission->problems);
        }
    }
}

/* Why the volume cannot be offered again, or NULL. */
static char *release_obstacle(const World *world, const char *name)
{
    const Spec *binding = catalog_find(world->catalog, KIND_BINDING, name);
    const Volume *volume = world_find_volume(world, name);

    if (binding != NULL && binding->claim != NULL)
        return g_strdup_printf("it is bound to claim \"%s\"", binding->claim);
    if (volume != NULL && volume->running != NULL && volume->running->kind >= STEP_RECYCLE)
        return g_strdup("it is being reclaimed just now");
    return volume != NULL && volume_is_provisioning(volume) ? g_strdup("it is not provisioned")
                                                            : NULL;
}

static void release_volume(const Admission *admission, Change *change)
{
    const char *name = get_text(admission->request->fields, "volume");
    g_autofree char *obstacle = release_obstacle(admission->daemon->world, name);

    if (obstacle != NULL)
        problems_add(admission->problems, SEVERITY_REFUSAL, (Place){0},
                     "cannot release volume \"%s\": %s", name, obstacle);
    else
        change_remove(change, KIND_BINDING, name);
}

static Change *make_change(const Admission *admission)
{
    Change *change = change_new(admission->daemon->world->catalog);

    if (admission->intent == INTENT_RELOAD)
        change_replace(change, admission->manifest, admission->problems);
    else if (admission->intent == INTENT_APPLY)
        change_merge(change, admission->manifest, admission->problems);
    else if (admission->intent == INTENT_RELEASE)
        release_volume(admission, change);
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

static void start_reload(Daemon *daemon);

static void finish_admission(Task *task)
{
    Admission *admission = (Admission *)task;
    Daemon *daemon = admission->daemon;
    bool reload = admission->intent == INTENT_RELOAD;

    if (admission->request->owner == OWNER_CLUSTER) {
        cluster_propose(daemon, &admission->proposal);
        return;
    }

    g_autoptr(Change) change = make_change(admission);
    admission_commit(admission, change);
    admission_free(admission);
    if (reload) {
        g_queue_pop_head(&daemon->reloads);
        drivers_configure(daemon);
        cluster_configure(daemon);
        if (!daemon->loaded)
            daemon_loaded(daemon);
        start_reload(daemon);
    }
    engine_wake(daemon);
}

static Admission *admission_new(Daemon *daemon, Request *request, Intent intent)
{
    Admission *admission = g_new(Admission, 1);

    if ((intent == INTENT_APPLY || intent == INTENT_DELETE) && get_flag(request->fields, "cluster"))
        request->owner = OWNER_CLUSTER;
    *admission = (Admission){
        .task = {.work = read_objects, .finish = finish_admission},
        .daemon = daemon,
        .request = request,
        .intent = intent,
        .manifest = manifest_new(intent == INTENT_RELOAD ? OWNER_CONFIG : request->owner),
        .problems = problems_new(),
        .goals = goals_new(),
        .proposal = {draft_for_cluster, conclude_for_cluster, 0},
    };
    return admission;
}

void admit_apply(Daemon *daemon, Request *request)
{
    pool_submit(daemon->pool, &admission_new(daemon, request, INTENT_APPLY)->task, true);
}

/*
 * At start, this runs while the journal loads. Only the journal knows whether an absent main file
 * is an error, so that case continues on the main thread, in continue_without_file.
 */
static void read_files(Task *task)
{
    Admission *admission = (Admission *)task;

    admission->main_file = config_add_tree(admission->manifest, admission->daemon->config_file,
                                           false, admission->problems);
    if (admission->main_file) {
        read_objects(task);
        task->finish = finish_admission;
    }
}

static void continue_without_file(Task *task)
{
    Admission *admission = (Admission *)task;
    const Daemon *daemon = admission->daemon;

    admission->missed = get_text(daemon->world->meta, "config") != NULL;
    admission->task = (Task){.work = read_objects, .finish = finish_admission};
    pool_submit(daemon->pool, task, true);
}

/* Reloads run one at a time, so that an older reading of the files never follows a newer one. */
static void start_reload(Daemon *daemon)
{
    if (daemon->reloads.length == 0)
        return;

    Admission *admission = admission_new(daemon, daemon->reloads.head->data, INTENT_RELOAD);
    admission->task = (Task){.work = read_files, .finish = continue_without_file};
    pool_submit(daemon->pool, &admission->task, true);
}

void admit_reload(Daemon *daemon, Request *request)
{
    g_queue_push_tail(&daemon->reloads, request);
    if (daemon->reloads.length == 1)
        start_reload(daemon);
}

void admit_delete(Daemon *daemon, Request *request)
{
    const char *kind_name = get_text(request->fields, "kind");
    int kind = name_index(kind_names, kind_name);

    if (kind_name != NULL && (kind < KIND_CLASS || kind == KIND_BINDING)) {
        request_fail(request, "invalid", "only a class, volume, claim or workload can be deleted");
        return;
    }

    Admission *admission = admission_new(daemon, request, INTENT_DELETE);
    if (kind_name == NULL) {
        pool_submit(daemon->pool, &admission->task, true);
        return;
    }

    g_auto(GStrv) names = json_to_strv(json_object_get(request->fields, "names"));
    for (char **name = names; *name != NULL; name++) {
        Draft *draft = g_new0(Draft, 1);

        draft->spec = spec_new((Kind)kind, *name);
        g_ptr_array_add(admission->manifest->drafts, draft);
    }
    finish_admission(&admission->task);
}

void admit_change(Daemon *daemon, Request *request, Change *change)
{
    Admission *admission = admission_new(daemon, request, INTENT_EDIT);

    admission_commit(admission, change);
    admission_free(admission);
    engine_wake(daemon);
}

void admit_release(Daemon *daemon, Request *request)
{
    const char *name = get_text(request->fields, "volume");
    const Catalog *catalog = daemon->world->catalog;
    const Spec *spec = catalog_find(catalog, KIND_BINDING, name);

    spec = spec != NULL ? spec : catalog_find(catalog, KIND_VOLUME, name);
    if (spec == NULL) {
        g_autofree char *hint = catalog_hint(catalog, KIND_VOLUME, name);

        request_fail(request, "not-found", "there is no volume \"%s\"%s", name, hint);
        return;
    }
    request->owner = spec_is_shared(spec) ? OWNER_CLUSTER : request->owner;
    finish_admission(&admission_new(daemon, request, INTENT_RELEASE)->task);
}
