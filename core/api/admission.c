/* SPDX-License-Identifier: MIT */
#include "api/admission.h"

#include "api/waiters.h"
#include "base/each.h"
#include "base/units.h"
#include "model/clone.h"
#include "model/schedule.h"
#include "model/validate.h"
#include "plan/explain.h"
#include "plan/procedure.h"

static bool is_dry_run(const Admission *admission)
{
    return get_flag(admission->request->fields, "dry_run");
}

/* Refuses to shrink below the actual size. Lowering a size that was never reached is allowed. */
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
                     kind_name(spec->kind), spec->name, has, asked);
    }
}

/* Why the schedule of a claim, volume or class will be refused, as far as is known without I/O. */
static char *why_schedule_fails(const Server *server, const Spec *spec)
{
    const Catalog *catalog = server->world->catalog;
    const Spec *binding = catalog_binding_of(catalog, spec->name);
    const Spec *storage = spec;

    if (spec->kind == KIND_CLAIM && binding != NULL)
        storage = catalog_find(catalog, KIND_VOLUME, binding->name);
    else if (spec->kind == KIND_CLAIM)
        storage = catalog_find(catalog, KIND_CLASS, clone_class(catalog, spec));
    if (storage == NULL || !spec_has(storage, TRAIT_SNAPSHOT))
        return storage != NULL ? explain_no_snapshots(storage) : NULL;

    const Driver *driver = registry_find(server->setup->registry, storage->served_by);
    if (spec->snapshots->live || spec_uses_core_mounter(storage) || driver == NULL ||
        (driver->table.flags & BERTH_DRIVER_ATOMIC_SNAPSHOTS) != 0 || storage->mode == MODE_BLOCK)
        return NULL;
    return g_strdup("while it is mounted, a folder cannot be copied at one instant; add live = "
                    "true to `snapshots`, or use a class of images");
}

/* Refuses to delete a snapshot that is being read, and warns of a schedule that cannot be kept. */
static void check_snapshots(const Admission *admission, const Spec *spec)
{
    const World *world = admission->server->world;
    g_autofree char *reader =
        spec->kind == KIND_SNAPSHOT && as_snapshot(spec)->state == SNAPSHOT_DELETING
            ? procedures_reading(world, spec)
            : NULL;
    g_autofree char *refusal = spec->snapshots != NULL && !spec_is_provisioned(spec)
                                   ? why_schedule_fails(admission->server, spec)
                                   : NULL;

    if (reader != NULL)
        problems_add(admission->problems, SEVERITY_REFUSAL, (Place){0},
                     "cannot delete snapshot \"%s\": %s", spec->name, reader);
    if (refusal != NULL)
        problems_add(admission->problems, SEVERITY_WARNING, spec->place,
                     "%s \"%s\": its scheduled snapshots will be refused: %s",
                     kind_name(spec->kind), spec->name, refusal);
}

static void validate(const Admission *admission, Change *change)
{
    const Server *server = admission->server;

    cluster_vet(server->cluster, server->world, change, admission->problems);
    validate_change(change,
                    &(Surroundings){
                        .own_folders = (const char *const[]){server->setup->run_dir,
                                                             server->setup->state_dir, NULL},
                        .needed_folders = (const char *const *)server->setup->needed_folders,
                        .node = world_node_name(server->world),
                        .dangling = admission->intent == INTENT_RELOAD &&
                                            cluster_is_unread(server->cluster, server->world)
                                        ? SEVERITY_WARNING
                                        : SEVERITY_ERROR,
                        .incomplete = admission->manifest->incomplete,
                        .deleting = admission->intent == INTENT_DELETE,
                    },
                    admission->problems);
    FOR_EACH(const Edit, edit, change->edits) {
        if (edit->after != NULL)
            check_snapshots(admission, edit->after);
        if (edit->before != NULL && edit->after != NULL && edit->after->kind != KIND_CLASS &&
            !spec_is_provisioned(edit->after) && edit->after->size != 0 &&
            edit->after->size < edit->before->size)
            check_shrinking(server->world, edit, admission->problems);
    }
}

static void refuse(Admission *admission, const char *code, json_t *errors)
{
    Server *server = admission->server;

    if (admission->intent == INTENT_RELOAD && !is_dry_run(admission)) {
        replace_json(&server->config_errors, json_incref(errors));
        FOR_EACH_JSON(line, errors)
            engine_log(server->engine, "config", "", "refused", true, "%s",
                       json_string_value(line));
        engine_log(server->engine, "config", "", "refused", true,
                   "the configuration was refused, and changed nothing");
    }
    request_fail_with(admission->request, code, errors);
}

static void log_changes(const Admission *admission, json_t *changes, json_t *warnings)
{
    Engine *engine = admission->server->engine;

    FOR_EACH_JSON(entry, changes) {
        const char *action = g_intern_string(get_text(entry, "action"));
        g_autofree char *message = g_strconcat("accepted: ", action, NULL);

        event_log_put(engine_events(engine), g_intern_string(get_text(entry, "kind")),
                      get_text(entry, "name"), action, false, message);
    }
    if (admission->intent != INTENT_RELOAD)
        return;
    FOR_EACH_JSON(line, warnings)
        engine_log(engine, "config", "", "warning", true, "%s", json_string_value(line));
    engine_log(engine, "config", "", "loaded", false, "%s %s",
               admission->server->setup->config_file,
               admission->main_file ? "is loaded" : "does not exist");
}

/* Warns of effects that waiting will not bring: a pending change, or a refused reclaim. */
static void warn_of_leftovers(const Admission *admission, const Change *change)
{
    FOR_EACH(const Edit, edit, change->edits) {
        const Spec *spec = edit_subject(edit);
        const Volume *volume = spec->kind == KIND_VOLUME || spec->kind == KIND_BINDING
                                   ? world_find_volume(admission->server->world, spec->name)
                                   : NULL;
        g_autofree char *waits = volume != NULL ? explain_pending_change(volume) : NULL;
        const char *why = waits != NULL || volume == NULL ? waits : volume_reclaim_refusal(volume);

        g_autofree char *move = edit->after != NULL && spec->kind == KIND_CLAIM
                                    ? explain_move(admission->server->world, spec)
                                    : NULL;

        if (why != NULL || move != NULL)
            request_warn(admission->request,
                         json_sprintf("%s \"%s\": %s", why != NULL ? "volume" : "claim", spec->name,
                                      why != NULL ? why : move));
    }
}

static void add_goals(const Admission *admission, const Change *change, bool adopted)
{
    const World *world = admission->server->world;

    FOR_EACH(const Edit, edit, change->edits) {
        if (edit->before != NULL)
            goals_add_object(admission->goals, world, edit->before);
        if (adopted)
            goals_add_object(admission->goals, world, edit->after);
    }
}

/* A repeated command changes nothing, but must still wait for the work that the first one began. */
static void add_earlier_goals(const Admission *admission, const Change *change)
{
    const World *world = admission->server->world;

    if (admission->intent == INTENT_RELOAD) {
        goals_add(admission->goals, GOAL_REFRESHED, "");
        goals_add_unfinished(admission->goals, world, OWNER_CONFIG);
        return;
    }
    FOR_EACH(const Draft, draft, admission->manifest->drafts) {
        if (catalog_find(world->catalog, draft->spec->kind, draft->spec->name) != draft->spec)
            goals_add_object(admission->goals, world, draft->spec);
        if (admission->intent == INTENT_DELETE && change->edits->len == 0)
            goals_add_remains(admission->goals, world, draft->spec);
    }
}

static void reply(Admission *admission, const Change *change)
{
    Server *server = admission->server;

    warn_of_leftovers(admission, change);
    if (admission->intent == INTENT_RELOAD) {
        replace_json(&server->config_errors, NULL);
        server->hooks->configured(server->hooks, admission->request);
    }
    if (!request_has(admission->request, "wait_ms")) {
        request_succeed(admission->request);
        return;
    }
    add_goals(admission, change, true);
    add_earlier_goals(admission, change);
    wait_for_goals(server, admission->request, g_steal_pointer(&admission->goals),
                   request_wait_ms(admission->request), false);
}

static void set_result(const Admission *admission)
{
    request_set(admission->request, "result",
                json_pack("{sbsO}", "changed", json_array_size(admission->changes) > 0, "changes",
                          admission->changes));
}

bool admission_validate(Admission *admission, Change *change)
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
    if (!is_dry_run(admission))
        return true;
    change_undo(change);
    set_result(admission);
    request_succeed(admission->request);
    return false;
}

void admission_accept(Admission *admission, const Change *change)
{
    set_result(admission);
    log_changes(admission, admission->changes, admission->warnings);
    reply(admission, change);
}

void admission_commit(Admission *admission, Change *change)
{
    Server *server = admission->server;
    g_autoptr(GError) error = NULL;

    if (!admission_validate(admission, change))
        return;
    if (admission->intent == INTENT_RELOAD && admission->main_file)
        engine_set_meta(server->engine, "config", server->setup->config_file);
    /* What a removed workload has mounted can be found only before the change takes effect. */
    if (request_has(admission->request, "wait_ms"))
        add_goals(admission, change, false);
    if (engine_commit(server->engine, change, &error)) {
        admission_accept(admission, change);
        return;
    }
    change_undo(change);
    refuse(admission, "failed", json_pack("[s+]", error->message, "; nothing was changed"));
}
