/* SPDX-License-Identifier: MIT */
/* The checks of the calls that must change little or nothing. */
#include "base/text.h"
#include "checks.h"
#include "content.h"
#include "leftovers.h"
#include "mount/point.h"
#include "steps.h"

/* See rig() in serve.c. Takes over `request`. */
static bool rig_agent(Subject *subject, json_t *request, GError **error)
{
    g_autoptr(json_t) owned = request;
    g_autoptr(json_t) reply = agent_ask(&subject->bench->agent, owned, "the agent", error);

    return reply != NULL && (get_text(reply, "error") == NULL ||
                             contract_skip(error, "this machine does not allow chroot and setuid"));
}

static bool validate(Subject *subject, json_t *answers, GError **error)
{
    const Twist twist = {.as_class = subject->class != NULL};

    if (!subject_try(subject, OP_CAN_SUPPORT, &twist, error))
        return false;
    put_text(answers, "can_support", subject_refusal(subject));
    if (!subject_try(subject, OP_VOLUME_ID, NULL, error))
        return false;
    put_text(answers, "volume_id",
             subject_refusal(subject) != NULL ? subject_refusal(subject)
                                              : get_text(subject_results(subject), BERTH_KEY_ID));
    return true;
}

/* `berthctl check` asks them on any machine, and the daemon before the storage is there. */
bool check_validation(Subject *subject, GError **error)
{
    Bench *bench = subject->bench;
    g_autofree char *jail = g_build_filename(bench->scratch, "empty", NULL);
    g_autoptr(json_t) usual = json_object();
    g_autoptr(json_t) jailed = json_object();
    g_autofree char *habit = g_steal_pointer(&bench->bad_habit);
    const char *callback = NULL;
    json_t *answer = NULL;
    bool asked = validate(subject, usual, error);

    agent_stop(&bench->agent);
    asked = asked && rig_agent(subject, json_with("jail", text_to_json(jail)), error) &&
            validate(subject, jailed, error);
    agent_stop(&bench->agent);
    text_set(&bench->bad_habit, habit); /* the jail is not the driver's doing */
    json_object_foreach(asked ? jailed : NULL, callback, answer) {
        if (!json_equal(answer, json_object_get(usual, callback)))
            return error_set(error, REASON_OTHER,
                             "without files or root, %s gives another answer: %s", callback,
                             json_is_string(answer) ? json_string_value(answer) : "done");
    }
    return asked;
}

static bool send_odd_events(Subject *subject, GError **error)
{
    static const DriverOperation events[] = {OP_NOTIFY_UP, OP_NOTIFY_RESET, OP_NOTIFY_UP,
                                             OP_NOTIFY_UP};
    Agent *agent = &subject->bench->agent;

    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        if (!subject_call(subject, events[i], error))
            return false;
    }
    if (driver_is_program(agent->file))
        return true;

    bool taken = rig_agent(subject, json_with("unknown_events", json_true()), error) &&
                 subject_call(subject, OP_NOTIFY_UP, error);
    agent_stop(agent);
    return taken || error_prefix(error, "with an event of an unknown type: ");
}

bool check_notify(Subject *subject, GError **error)
{
    return subject_up(subject, error) && content_write_if_able(subject, error) &&
           send_odd_events(subject, error) &&
           (subject_confirm_up(subject, error) || error_prefix(error, "after the events: ")) &&
           content_erase(subject, error) && subject_down(subject, error) &&
           subject_call(subject, OP_NOTIFY_DOWN, error);
}

static json_t *ask_node_info(Subject *subject, GError **error)
{
    return subject_call(subject, OP_NODE_INFO, error) ? json_deep_copy(subject_results(subject))
                                                      : NULL;
}

static bool detach_stranger(Subject *subject, json_t *own, GError **error)
{
    g_autoptr(json_t) facts = json_deep_copy(own);
    const Twist stranger = {.node = "berth-test-node", .facts = facts};
    const char *key = NULL;
    const json_t *value = NULL;

    json_object_foreach(own, key, value) {
        g_autofree char *other = g_strconcat(json_string_value(value), "0", NULL);

        if (other != NULL)
            put_text(facts, key, other);
    }
    if (!subject_try(subject, OP_IS_ATTACHED, &stranger, error))
        return false;
    if (subject_refusal(subject) == NULL)
        return error_set(error, REASON_OTHER, "is_attached says yes of a node that never was");
    return subject_try(subject, OP_DETACH, &stranger, error) &&
           (subject_confirm_up(subject, error) ||
            error_prefix(error, "after a detach of another node: "));
}

bool check_other_node(Subject *subject, GError **error)
{
    g_autoptr(json_t) first = ask_node_info(subject, error);

    agent_stop(&subject->bench->agent);

    g_autoptr(json_t) second = first != NULL ? ask_node_info(subject, error) : NULL;
    if (second == NULL)
        return false;
    if (!json_equal(first, second))
        return error_set(error, REASON_OTHER, "node_info gives other results in a new process");
    if (get_number(subject->answer, "attributes") != ATTACHER_HAS_CALLS)
        return true;
    return subject_up(subject, error) && detach_stranger(subject, first, error) &&
           subject_down(subject, error);
}

static bool names_class_pool(Subject *subject, GError **error)
{
    g_autoptr(json_t) own = json_deep_copy(subject_results(subject));

    if (!subject_try(subject, OP_POOL_USAGE, &(Twist){.as_class = true}, error))
        return false;
    if (subject_refusal(subject) != NULL)
        return error_set(error, REASON_OTHER, "pool_usage of the class: %s",
                         subject_refusal(subject));

    const json_t *class = subject_results(subject);
    return (json_equal(json_object_get(own, BERTH_KEY_POOL),
                       json_object_get(class, BERTH_KEY_POOL)) &&
            g_strcmp0(get_text(own, BERTH_KEY_ID), get_text(class, BERTH_KEY_ID)) == 0) ||
           error_set(error, REASON_OTHER,
                     "the class's pool is \"%s\", but its volume's has another name or id",
                     get_text(class, BERTH_KEY_POOL));
}

bool check_pool(Subject *subject, GError **error)
{
    if (!subject_call_if_supported(subject, OP_POOL_USAGE, error) ||
        !names_class_pool(subject, error) || !leftovers_absent(subject, error))
        return false;
    return subject_up(subject, error) && content_write_if_able(subject, error) &&
           subject_call(subject, OP_POOL_USAGE, error) &&
           (subject_confirm_up(subject, error) || error_prefix(error, "after pool_usage: ")) &&
           content_erase(subject, error) && subject_down(subject, error);
}

static bool modify_in_use(Subject *subject, GError **error)
{
    MountId before = {0};
    MountId after = {0};
    bool mounted = false;
    /* As a workload would, this keeps the mount busy. */
    g_auto(Fd) held = open(subject_path(subject), O_PATH | O_CLOEXEC);

    if (!point_inspect(subject->target, &mounted, &before, error) ||
        !subject_call(subject, OP_MODIFY, error) || !subject_call(subject, OP_MODIFY, error) ||
        !point_inspect(subject->target, &mounted, &after, error))
        return false;
    if (before.number != after.number)
        return error_set(error, REASON_OTHER, "modify has replaced the mount");
    return subject_confirm_up(subject, error) || error_prefix(error, "after modify: ");
}

bool check_modify(Subject *subject, GError **error)
{
    return subject_call_if_supported(subject, OP_MODIFY, error) && subject_store(subject, error) &&
           subject_call(subject, OP_MODIFY, error) && leftovers_absent(subject, error) &&
           subject_up(subject, error) && modify_in_use(subject, error) &&
           content_erase(subject, error) && subject_down(subject, error);
}

bool check_process(Subject *subject, GError **error)
{
    if (!subject_up(subject, error) || !subject_down(subject, error))
        return false;

    g_autofree char *habit = g_steal_pointer(&subject->bench->bad_habit);
    return habit == NULL || error_set(error, REASON_OTHER, "%s", habit);
}
