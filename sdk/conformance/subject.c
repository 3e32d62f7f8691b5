/* SPDX-License-Identifier: MIT */
#include "subject.h"

#include "base/units.h"
#include "model/schema.h"
#include "secrets.h"
#include "watchdog.h"

/* For a class without a size. It is the least that every filesystem fits in. */
#define DEFAULT_SIZE (320 * MIB)

const LayerCalls layers[LAYER_COUNT] = {
    [LAYER_ATTACH] = {OP_ATTACH, OP_DETACH, TRAIT_ATTACHER},
    [LAYER_OPEN] = {OP_OPEN, OP_CLOSE, TRAIT_ATTACHER},
    [LAYER_STAGE] = {OP_SET_UP, OP_TEAR_DOWN, TRAIT_MOUNTER},
};

const char *operation_name(DriverOperation operation)
{
    return driver_operation(operation)->name;
}

static Spec *provision_spec_new(const Bench *bench, const Spec *class, const char *name)
{
    Spec *volume = spec_new(KIND_VOLUME, name);

    volume->origin = ORIGIN_PROVISIONING;
    volume->type = class->type;
    volume->params = g_strdup(class->params);
    volume->size = class->size != 0 ? class->size : DEFAULT_SIZE;
    volume->access = (Access)CLAMP(g_bit_nth_lsf((gulong)bench->access, -1), 0, ACCESS_MANY_NODES);
    volume->fs = class->fs;
    volume->mount_options = g_strdupv(class->mount_options);
    volume->root_uid = class->root_uid;
    volume->root_gid = class->root_gid;
    volume->root_mode = class->root_mode;
    volume->served_by = class->served_by;
    volume->traits = class->traits;
    return volume;
}

static void free_snapshot(gpointer data)
{
    TestSnapshot *snapshot = data;

    json_decref(snapshot->source);
    json_decref(snapshot->facts);
    g_free(snapshot->id);
    g_free(snapshot);
}

Subject *subject_new(Bench *bench, const Spec *spec)
{
    Subject *subject = g_new0(Subject, 1);

    subject->bench = bench;
    subject->token = g_strdup_printf("berth-test-%08x%08x", g_random_int(), g_random_int());
    subject->memory = json_object();
    subject->snapshots = g_ptr_array_new_with_free_func(free_snapshot);
    subject->clones = g_ptr_array_new_with_free_func((GDestroyNotify)subject_free);
    if (spec->kind == KIND_CLASS) {
        subject->class = spec_ref(spec);
        subject->provision_spec = provision_spec_new(bench, spec, subject->token);
    }
    subject->spec = spec_ref(subject->provision_spec != NULL ? subject->provision_spec : spec);
    subject->target = g_build_filename(bench->volumes, subject->spec->name, NULL);
    subject->granted = subject->spec->size;
    return subject;
}

void subject_free(Subject *subject)
{
    if (subject == NULL)
        return;
    spec_replace(&subject->spec, NULL);
    spec_replace(&subject->class, NULL);
    spec_replace(&subject->provision_spec, NULL);
    for (Layer layer = 0; layer < LAYER_COUNT; layer++)
        json_decref(subject->facts[layer]);
    g_ptr_array_unref(subject->clones);
    g_ptr_array_unref(subject->snapshots);
    json_decref(subject->memory);
    json_decref(subject->answer);
    g_free(subject->target);
    g_free(subject->token);
    g_free(subject->device);
    g_free(subject->staged);
    subject_free(subject->neighbour);
    g_free(subject);
}

Spec *subject_vary(Subject *subject)
{
    Spec *original = subject->spec;

    subject->spec = spec_copy(original);
    return original;
}

bool subject_keeps_data(const Subject *subject)
{
    return !spec_has(subject->spec, TRAIT_EPHEMERAL);
}

const char *subject_refusal(const Subject *subject)
{
    return get_text(subject->answer, "error");
}

bool subject_existed(const Subject *subject)
{
    return get_number(subject_results(subject), BERTH_KEY_EXISTED) != 0;
}

const json_t *subject_results(const Subject *subject)
{
    return json_object_get(subject->answer, "results");
}

bool subject_was_refused(const Subject *subject, Reason reason)
{
    return get_number(subject->answer, "outcome") == OUTCOME_FAILED &&
           get_number(subject->answer, "reason") == reason;
}

const char *subject_device(const Subject *subject)
{
    return get_text(subject->facts[LAYER_OPEN], BERTH_KEY_DEVICE);
}

const char *subject_path(const Subject *subject)
{
    if (subject->spec->mode == MODE_BLOCK)
        return subject_device(subject);
    return (subject->attributes & BERTH_MOUNTER_EXISTING_PATH) != 0
               ? get_text(subject->facts[LAYER_STAGE], BERTH_KEY_PATH)
               : subject->target;
}

static void describe_snapshot(json_t *call, const Subject *subject, DriverOperation operation)
{
    const TestSnapshot *snapshot = subject->snapshot;

    put_text(call, "id", snapshot->id);
    put_number(call, "flags", snapshot->flags);
    put_json(call, "snapshot_facts", json_incref(snapshot->facts));
    put_json(call, "source", json_incref(snapshot->source));
    put_flag(call, "temporary", subject->temporary && operation == OP_CLONE_SNAPSHOT);
}

static json_t *target_for(const Subject *subject, DriverOperation operation)
{
    g_autofree char *aside = g_strconcat(subject->target, ".pool", NULL);

    if (operation == OP_POOL_USAGE)
        return text_to_json(aside);
    return text_to_json(operation == OP_MEASURE ? subject_path(subject) : subject->target);
}

static json_t *describe_call(Subject *subject, DriverOperation operation)
{
    const DriverOperationInfo *row = driver_operation(operation);
    json_t *call = json_object();
    json_t *facts = json_object();

    for (Layer layer = 0; layer < LAYER_COUNT; layer++) {
        put_all(facts, subject->facts[layer]);
        subject->touched = subject->touched || operation == layers[layer].up;
    }
    if (subject->grant != 0)
        put_number(facts, BERTH_KEY_GRANT, subject->grant);
    if (subject->unfence && operation == OP_FENCE)
        put_number(facts, BERTH_KEY_UNFENCE, 1);
    put_number(call, "operation", operation);
    put_json(call, "spec",
             spec_to_json(row->gives_params ? subject->provision_spec : subject->spec));
    if (row->has_snapshot)
        describe_snapshot(call, subject, operation);
    put_flag(call, "read_only", (subject->attributes & BERTH_MOUNTER_READ_ONLY) != 0);
    put_text(call, "alias", subject->alias);
    put_json(call, "config", json_incref(subject->bench->config));
    put_json(call, "facts", facts);
    put_json(call, "memory", json_incref(subject->memory));
    put_json(call, "target", target_for(subject, operation));
    return call;
}

static json_t *describe_request(Subject *const *subjects, size_t count, DriverOperation operation)
{
    const Bench *bench = subjects[0]->bench;
    json_t *request = json_object();
    json_t *calls = json_array();

    for (size_t i = 0; i < count; i++)
        push_json(calls, describe_call(subjects[i], operation));
    put_json(request, "calls", calls);
    put_text(request, "state_dir", bench->state_dir);
    put_number(request, "limit_ms", bench->agent.limit_ms * count);
    return request;
}

static void keep_memory(Subject *subject)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach(json_object_get(subject->answer, "remembered"), key, value) {
        if (json_is_null(value))
            (void)json_object_del(subject->memory, key); /* fails only if the key was not there */
        else
            put_json(subject->memory, key, json_incref(value));
    }
}

/* The daemon has nowhere to keep what the other calls ask it to remember. */
static bool can_remember(DriverOperation operation)
{
    return operation == OP_ROLL_BACK || (operation != OP_PROVISION && operation != OP_POOL_USAGE &&
                                         !driver_operation(operation)->has_snapshot);
}

static bool take_answer(Subject *subject, DriverOperation operation, json_t *answer, GError **error)
{
    replace_json(&subject->answer, json_incref(answer));
    if (can_remember(operation))
        keep_memory(subject);
    secrets_inspect(subject, operation);
    if (get_text(answer, "error") != NULL)
        return error_set(error, REASON_OTHER, "%s: %s", operation_name(operation),
                         get_text(answer, "error"));
    for (Layer layer = 0; layer < LAYER_COUNT; layer++) {
        if (operation == layers[layer].up)
            replace_json(&subject->facts[layer], json_incref(json_object_get(answer, "results")));
    }
    if (operation == OP_SET_UP)
        subject->attributes = (uint32_t)get_number(answer, "attributes");
    return true;
}

/* Sends the request, and notes if the call has changed what it shares with its process. */
static json_t *ask(Bench *bench, const json_t *request, DriverOperation operation, GError **error)
{
    json_t *reply = agent_ask(&bench->agent, request, operation_name(operation), error);
    const char *changed = get_text(reply, "changed");

    if (changed != NULL && bench->bad_habit == NULL)
        bench->bad_habit = g_strdup_printf("%s, or init before it, has changed the process's %s",
                                           operation_name(operation), changed);
    return reply;
}

/* "Try again" is a valid answer, so the call is retried for as long as one call may last. */
static bool take_or_retry(Subject *subject, DriverOperation operation, json_t *first,
                          GError **error)
{
    Agent *agent = &subject->bench->agent;
    int64_t deadline = agent_deadline(agent, NULL);
    g_autoptr(json_t) answer = json_incref(first);

    for (gulong pause = 10000;
         get_number(answer, "outcome") == OUTCOME_TRY_AGAIN &&
         g_get_monotonic_time() + (int64_t)pause < deadline && pause < 10UL * G_USEC_PER_SEC;
         pause *= 2) {
        watchdog_pause();
        g_usleep(pause);

        g_autoptr(json_t) request = describe_request(&subject, 1, operation);
        g_autoptr(json_t) reply = ask(subject->bench, request, operation, error);
        if (reply == NULL)
            return false;
        replace_json(&answer, json_incref(json_array_get(json_object_get(reply, "answers"), 0)));
    }
    return take_answer(subject, operation, answer, error);
}

bool subjects_call(Subject *const *subjects, size_t count, DriverOperation operation,
                   GError **error)
{
    g_autoptr(json_t) request = describe_request(subjects, count, operation);
    g_autoptr(json_t) reply = ask(subjects[0]->bench, request, operation, error);
    bool done = reply != NULL;

    /* Every answer is taken, because cleaning up needs the facts of those that are done. */
    for (size_t i = 0; reply != NULL && i < count; i++) {
        json_t *answer = json_array_get(json_object_get(reply, "answers"), i);

        done = take_or_retry(subjects[i], operation, answer, done ? error : NULL) && done;
    }
    return done;
}

bool subject_call(Subject *subject, DriverOperation operation, GError **error)
{
    return subjects_call(&subject, 1, operation, error);
}

bool subject_call_if_supported(Subject *subject, DriverOperation operation, GError **error)
{
    g_autoptr(GError) refusal = NULL;

    replace_json(&subject->answer, NULL);
    if (subject_call(subject, operation, &refusal))
        return true;
    if (subject_was_refused(subject, REASON_UNSUPPORTED))
        return contract_skip(error, subject_refusal(subject));
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

static void apply_twist(json_t *call, const Subject *subject, const Twist *twist)
{
    if (twist->as_class)
        put_json(call, "spec", spec_to_json(subject->provision_spec));
    if (twist->facts != NULL)
        put_json(call, "facts", json_incref(twist->facts));
    put_text(call, "node", twist->node);
}

bool subject_try(Subject *subject, DriverOperation operation, const Twist *twist, GError **error)
{
    g_autoptr(json_t) request = describe_request(&subject, 1, operation);

    put_number(request, "limit_ms", MIN(subject->bench->agent.limit_ms, SHORT_CALL_MS));
    if (twist != NULL)
        apply_twist(json_array_get(json_object_get(request, "calls"), 0), subject, twist);

    g_autoptr(json_t) reply = ask(subject->bench, request, operation, error);
    if (reply != NULL)
        (void)take_answer(subject, operation, json_array_get(json_object_get(reply, "answers"), 0),
                          NULL); /* subject_refusal() has it */
    return reply != NULL;
}

bool subject_confirm_attached(Subject *subject, bool expected, GError **error)
{
    g_autoptr(json_t) request = describe_request(&subject, 1, OP_IS_ATTACHED);
    g_autoptr(json_t) reply = agent_ask(&subject->bench->agent, request, "is_attached", error);
    const json_t *answer = json_array_get(json_object_get(reply, "answers"), 0);
    bool attached = get_number(answer, "outcome") == OUTCOME_DONE;
    uint64_t reason = get_number(answer, "reason");
    if (reply == NULL || reason == REASON_UNSUPPORTED)
        return reply != NULL;
    if (!attached && reason != REASON_NOT_FOUND)
        return error_set(error, REASON_OTHER, "is_attached: %s", get_text(answer, "error"));
    return attached == expected ||
           error_set(error, REASON_OTHER, "%s is done, but is_attached says %s",
                     expected ? "attach" : "detach", attached ? "yes" : "no");
}

bool subject_kill_during(Subject *subject, DriverOperation operation, unsigned point,
                         bool *finished, GError **error)
{
    g_autoptr(json_t) request = describe_request(&subject, 1, operation);

    put_flag(request, "here", true);
    return agent_kill_during(&subject->bench->agent, request, point, operation_name(operation),
                             finished, error);
}
