/* SPDX-License-Identifier: MIT */
#include "api/admission.h"

#include "api/pools.h"
#include "api/waiters.h"
#include "base/dump.h"
#include "base/each.h"
#include "model/validate.h"
#include "plan/explain.h"

static bool is_dry_run(const Admission *admission)
{
    return get_flag(admission->request->fields, "dry_run");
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
    check_against_state(admission, change);
    if (admission->intent != INTENT_DELETE && problems_fatal(admission->problems) == 0)
        pools_warn(server, admission->manifest, admission->problems);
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

static void log_changes(const Admission *admission)
{
    Engine *engine = admission->server->engine;

    FOR_EACH(const ChangeEntry, entry, admission->changes) {
        g_autofree char *message = g_strconcat("accepted: ", entry->action, NULL);

        event_log_put(engine_events(engine), kind_name(entry->kind), entry->name, entry->action,
                      false, message);
    }
    if (admission->intent != INTENT_RELOAD)
        return;
    FOR_EACH_JSON(line, admission->warnings)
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
        server_admit_readers(server);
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

/* A provisioned volume's name says little, so a dry run adds where the data is that it would erase.
 */
static void name_storage(const Admission *admission)
{
    FOR_EACH(ChangeEntry, entry, admission->changes) {
        const Spec *volume =
            catalog_find(admission->server->world->catalog, KIND_VOLUME, entry->name);

        if (volume != NULL && entry->erases)
            entry->params = volume->params != NULL ? spec_params(volume) : json_null();
    }
}

static void set_result(const Admission *admission)
{
    GString *result = g_string_new("{");
    const char *key = NULL;
    const json_t *value = NULL;

    dump_json_member(result, "changed", json_boolean(admission->changes->len > 0));
    dump_key(result, "changes");
    change_list_dump(admission->changes, result);
    json_object_foreach(admission->details, key, value)
        dump_json_member(result, key, value);
    request_set_result_text(admission->request,
                            g_string_free(g_string_append_c(result, '}'), false));
}

bool admission_validate(Admission *admission, Change *change)
{
    Problems *problems = admission->problems;

    validate(admission, change);
    g_clear_pointer(&admission->changes, g_ptr_array_unref);
    admission->changes = change_list(change);
    replace_json(&admission->warnings, problems_to_json(problems, true));
    if (json_array_size(admission->warnings) > 0)
        request_set(admission->request, "warnings", json_copy(admission->warnings));
    if (problems_fatal(problems) > 0) {
        change_undo(change);
        admission->request->reason = problems_reason(problems);
        refuse(admission, problems->counts[SEVERITY_ERROR] > 0 ? "invalid" : "refused",
               problems_to_json(problems, false));
        return false;
    }
    if (!is_dry_run(admission))
        return true;
    change_undo(change);
    name_storage(admission);
    set_result(admission);
    request_succeed(admission->request);
    return false;
}

void admission_accept(Admission *admission, const Change *change)
{
    set_result(admission);
    log_changes(admission);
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
    admission->request->reason = error_reason(error);
    refuse(admission, "failed", json_pack("[s+]", error->message, "; nothing was changed"));
}
