/* SPDX-License-Identifier: MIT */
#include "daemon/admit.h"

#include "cluster/cluster.h"
#include "config/files.h"
#include "daemon/drivers.h"
#include "daemon/engine.h"
#include "daemon/services.h"
#include "daemon/waiters.h"
#include "model/each.h"
#include "model/text.h"
#include "model/units.h"
#include "model/validate.h"
#include "plan/condition.h"
#include "plan/desire.h"
#include "plan/explain.h"
#include "plugin/resolve.h"

#include <string.h>

/* Freeing so many is left to a worker. */
enum { MANY_OBJECTS = 1000 };

typedef enum Intent {
    INTENT_APPLY,
    INTENT_RELOAD,
    INTENT_DELETE,
    INTENT_RELEASE,
    INTENT_EDIT
} Intent;

typedef struct Admission {
    Task task;
    Daemon *daemon;
    Request *request;
    Intent intent;
    Manifest *manifest;
    Problems *problems;
    bool main_file; /* it is there */
    bool missed;    /* it is not, though one has been accepted */
    json_t *changes, *warnings;
    GPtrArray *goals;
    Proposal proposal;
} Admission;

static void discard(Task *task)
{
    Admission *admission = (Admission *)task;

    manifest_free(admission->manifest);
    problems_free(admission->problems);
    json_decref(admission->changes);
    json_decref(admission->warnings);
}

static void admission_free(Admission *admission)
{
    g_clear_pointer(&admission->goals, g_ptr_array_unref);
    engine_note_work(admission->daemon, admission->manifest->drafts->len);
    if (admission->manifest->drafts->len < MANY_OBJECTS) {
        discard(&admission->task);
        g_free(admission);
        return;
    }
    admission->task = (Task){.work = discard, .finish = (void (*)(Task *))g_free};
    pool_submit(admission->daemon->pool, &admission->task, false);
}

static bool is_dry(const Admission *admission)
{
    return get_flag(admission->request->fields, "dry_run");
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
    if (admission->intent != INTENT_DELETE)
        resolve_manifest(admission->manifest, admission->daemon->registry, SEVERITY_ERROR,
                         admission->problems);
}

/* A size that was asked for and never reached may be taken back. */
static void check_shrinking(const World *world, const Edit *edit, Problems *problems)
{
    const Spec *spec = edit->after;
    const Spec *binding = catalog_binding_of(world->catalog, spec->name);
    const Volume *volume = world_find_volume(
        world, spec->kind == KIND_CLAIM && binding != NULL ? binding->name : spec->name);

    if (volume == NULL || volume->spec == NULL || volume->storage == NULL ||
        (spec->kind == KIND_VOLUME && g_strcmp0(spec->storage, volume->storage->key) != 0))
        return;

    uint64_t actual = volume_actual_size(volume);
    if (actual == 0 && spec->kind == KIND_CLAIM)
        actual = edit->before->size;
    if (spec->size < actual && actual - spec->size >= 4 * KIB) {
        g_autofree char *has = size_format(actual);
        g_autofree char *asked = size_format(spec->size);

        problems_add(problems, SEVERITY_REFUSAL, spec->place,
                     "%s \"%s\": it cannot shrink from %s to %s; keep its size, or move the data "
                     "to a smaller one",
                     kind_names[spec->kind], spec->name, has, asked);
    }
}

static void validate(const Admission *admission, Change *change)
{
    const Daemon *daemon = admission->daemon;

    cluster_vet(daemon, change, admission->problems);
    validate_change(
        change,
        &(Surroundings){
            .own_folders = (const char *const[]){daemon->run_dir, daemon->state_dir, NULL},
            .needed_folders = (const char *const *)daemon->needed_folders,
            .node = world_node_name(daemon->world),
            .dangling = admission->intent == INTENT_RELOAD && cluster_is_unread(daemon)
                            ? SEVERITY_WARNING
                            : SEVERITY_ERROR,
            .incomplete = admission->manifest->incomplete,
            .deleting = admission->intent == INTENT_DELETE,
        },
        admission->problems);
    FOR_EACH(const Edit, edit, change->edits) {

        if (edit->before != NULL && edit->after != NULL && edit->after->kind != KIND_CLASS &&
            !spec_is_provisioned(edit->after) && edit->after->size != 0 &&
            edit->after->size < edit->before->size)
            check_shrinking(daemon->world, edit, admission->problems);
    }
}

static void refuse(Admission *admission, const char *code, json_t *errors)
{
    Daemon *daemon = admission->daemon;

    if (admission->intent == INTENT_RELOAD && !is_dry(admission)) {
        replace_json(&daemon->config_errors, json_incref(errors));
        for (size_t i = 0; i < json_array_size(errors); i++)
            event_log_add(daemon->events, "config", "", "refused", true, "%s",
                          json_string_value(json_array_get(errors, i)));
        event_log_add(daemon->events, "config", "", "refused", true,
                      "the configuration was refused, and changed nothing");
    }
    request_fail_with(admission->request, code, errors);
}

static void tell_changes(const Admission *admission, json_t *changes, json_t *warnings)
{
    EventLog *log = admission->daemon->events;

    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *entry = json_array_get(changes, i);
        const char *action = g_intern_string(get_text(entry, "action"));

        event_log_add(log, g_intern_string(get_text(entry, "kind")), get_text(entry, "name"),
                      action, false, "accepted: %s", action);
    }
    if (admission->intent != INTENT_RELOAD)
        return;
    for (size_t i = 0; i < json_array_size(warnings); i++)
        event_log_add(log, "config", "", "warning", true, "%s",
                      json_string_value(json_array_get(warnings, i)));
    event_log_add(log, "config", "", "loaded", false, "%s %s", admission->daemon->config_file,
                  admission->main_file ? "is loaded" : "does not exist");
}

/* What the change asks for but will not get by waiting. */
static void warn_of_leftovers(const Admission *admission, const Change *change)
{
    FOR_EACH(const Edit, edit, change->edits) {
        const Spec *spec = edit_subject(edit);
        const Volume *volume = spec->kind == KIND_VOLUME || spec->kind == KIND_BINDING
                                   ? world_find_volume(admission->daemon->world, spec->name)
                                   : NULL;
        g_autofree char *waits = volume != NULL ? explain_pending_change(volume) : NULL;
        const char *why = waits != NULL || volume == NULL ? waits : volume_reclaim_refusal(volume);

        if (why != NULL)
            request_warn(admission->request, json_sprintf("volume \"%s\": %s", spec->name, why));
    }
}

static void add_goals(const Admission *admission, const Change *change, bool adopted)
{
    const World *world = admission->daemon->world;

    FOR_EACH(const Edit, edit, change->edits) {
        if (edit->before != NULL)
            goals_add_object(admission->goals, world, edit->before);
        if (adopted)
            goals_add_object(admission->goals, world, edit->after);
    }
    /* A command that is repeated waits for what it set off the first time. */
    FOR_EACH(const Draft, draft,
             adopted && admission->intent != INTENT_RELOAD ? admission->manifest->drafts : NULL) {
        if (catalog_find(world->catalog, draft->spec->kind, draft->spec->name) != draft->spec)
            goals_add_object(admission->goals, world, draft->spec);
    }
}

static void adopt(Admission *admission, const Change *change)
{
    Daemon *daemon = admission->daemon;
    const json_t *fields = admission->request->fields;
    bool waits = json_is_integer(json_object_get(fields, "wait_ms"));

    if (waits)
        add_goals(admission, change, false);
    if (admission->request->owner != OWNER_CLUSTER)
        desire_adopt(daemon->world, change);
    warn_of_leftovers(admission, change);
    if (admission->intent == INTENT_RELOAD) {
        replace_json(&daemon->config_errors, NULL);
        services_configure(daemon, admission->request);
    }
    if (!waits) {
        request_succeed(admission->request);
        return;
    }
    add_goals(admission, change, true);
    waiters_add(daemon, admission->request, g_steal_pointer(&admission->goals),
                get_number(fields, "wait_ms"), false);
}

static void set_result(const Admission *admission)
{
    request_set(admission->request, "result",
                json_pack("{sbsO}", "changed", json_array_size(admission->changes) > 0, "changes",
                          admission->changes));
}

/* The change is in the catalog. If it is not to be made, this takes it back and answers. */
static bool vet(Admission *admission, Change *change)
{
    Problems *problems = admission->problems;

    validate(admission, change);
    replace_json(&admission->changes, change_to_json(change));
    replace_json(&admission->warnings, problems_to_json(problems, true));
    if (json_array_size(admission->warnings) > 0)
        request_set(admission->request, "warnings", json_copy(admission->warnings));
    if (problems_fatal(problems) > 0) {
        change_undo(change);
        refuse(admission, problems->counts[SEVERITY_ERROR] > 0 ? "invalid" : "refused",
               problems_to_json(problems, false));
        return false;
    }
    if (!is_dry(admission))
        return true;
    change_undo(change);
    set_result(admission);
    request_succeed(admission->request);
    return false;
}

static void accept_change(Admission *admission, const Change *change)
{
    set_result(admission);
    tell_changes(admission, admission->changes, admission->warnings);
    adopt(admission, change);
}

static void conclude(Admission *admission, Change *change)
{
    Daemon *daemon = admission->daemon;
    g_autoptr(GError) error = NULL;

    if (!vet(admission, change))
        return;
    if (admission->intent == INTENT_RELOAD && admission->main_file)
        world_set_meta(daemon->world, "config", daemon->config_file);
    if (engine_commit(daemon, change, &error)) {
        accept_change(admission, change);
        return;
    }
    change_undo(change);
    refuse(admission, "failed", json_pack("[s+]", error->message, "; nothing was changed"));
}

static void delete_listed(const Admission *admission, Change *change)
{
    for (int kind = KIND_WORKLOAD; kind >= KIND_CLASS; kind--) {
        FOR_EACH(const Draft, draft, admission->manifest->drafts) {
            if (draft->spec->kind == (Kind)kind)
                change_delete(change, admission->request->owner, (Kind)kind, draft->spec->name,
                              admission->problems);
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

static void offer_again(const Admission *admission, Change *change)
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
        offer_again(admission, change);
    else
        delete_listed(admission, change);
    return change;
}

static Change *draft_for_cluster(Proposal *proposal)
{
    Admission *admission = CONTAINER_OF(proposal, Admission, proposal);
    g_autoptr(Problems) read = g_steal_pointer(&admission->problems);

    /* It may be drafted again, and must not then have each warning twice. */
    admission->problems = problems_copy(read);

    g_autoptr(Change) change = make_change(admission);
    bool passed = vet(admission, change);
    problems_free(admission->problems);
    admission->problems = g_steal_pointer(&read);
    if (passed && change->edits->len > 0)
        return g_steal_pointer(&change);
    if (passed)
        accept_change(admission, change);
    admission_free(admission);
    return NULL;
}

static void conclude_for_cluster(Proposal *proposal, const Change *change, const char *failure)
{
    Admission *admission = CONTAINER_OF(proposal, Admission, proposal);

    if (failure != NULL)
        request_fail(admission->request, "failed", "%s", failure);
    else
        accept_change(admission, change);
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
    conclude(admission, change);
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

/* This needs neither the journal nor a driver, so at start it goes on while those are loaded. */
static void read_files(Task *task)
{
    Admission *admission = (Admission *)task;

    admission->main_file = config_add_tree(admission->manifest, admission->daemon->config_file,
                                           false, admission->problems);
}

static void ask_drivers(Task *task)
{
    Admission *admission = (Admission *)task;
    const Daemon *daemon = admission->daemon;

    admission->missed = !admission->main_file && get_text(daemon->world->meta, "config") != NULL;
    admission->task = (Task){.work = read_objects, .finish = finish_admission};
    pool_submit(daemon->pool, task, true);
}

/* One at a time, so that an older reading of the files never follows a newer one. */
static void start_reload(Daemon *daemon)
{
    if (daemon->reloads.length == 0)
        return;

    Admission *admission = admission_new(daemon, daemon->reloads.head->data, INTENT_RELOAD);
    admission->task = (Task){.work = read_files, .finish = ask_drivers};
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

    conclude(admission, change);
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
