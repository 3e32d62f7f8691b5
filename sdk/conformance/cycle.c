/* SPDX-License-Identifier: MIT */
/* The checks of a volume's set-up and teardown. */
#include "checks.h"
#include "content.h"
#include "leftovers.h"
#include "mount/point.h"
#include "mount/proc.h"
#include "steps.h"
#include "watchdog.h"

#include <sys/wait.h>

enum { LEAK_CYCLES = 3, PROGRAM_PAUSE_US = 20000 };

bool check_undo_without_do(Subject *subject, GError **error)
{
    return subject_down(subject, error);
}

/* mkfs relies on that promise, and leaves out what would overwrite old data. */
static bool keeps_zeroed_promise(const Subject *subject, GError **error)
{
    return get_number(subject->facts[LAYER_OPEN], BERTH_KEY_ZEROED) == 0 ||
           subject_device(subject) == NULL || spec_has(subject->spec, TRAIT_MOUNTER) ||
           content_is_zeroes(subject_device(subject), true, error) ||
           error_prefix(error, "open_device gives " BERTH_KEY_ZEROED ", but ");
}

bool check_set_up(Subject *subject, GError **error)
{
    if (!steps_up(&subject, 1, LAYER_COUNT, error))
        return false;
    leftovers_note_staged(subject);
    return keeps_zeroed_promise(subject, error);
}

bool check_filesystem(Subject *subject, GError **error)
{
    return content_mount(subject, error);
}

/* A second call's results replace the first's, which the later steps need. */
static bool has_same_results(const Subject *subject, const json_t *earlier, GError **error)
{
    const char *key = NULL;
    const json_t *value = NULL;

    for (Layer layer = 0; layer < LAYER_COUNT; layer++) {
        json_object_foreach(json_array_get(earlier, layer), key, value) {
            const json_t *now = json_object_get(subject->facts[layer], key);

            if (now == NULL ? !g_str_equal(key, BERTH_KEY_ZEROED)
                            : g_str_equal(key, BERTH_KEY_IDENTITY) && !json_equal(now, value))
                return error_set(error, REASON_OTHER, "a second %s does not give \"%s\" again",
                                 operation_name(layers[layer].up), key);
        }
    }
    return true;
}

/* The daemon repeats steps while a workload runs, so the mount and device must not change. */
bool check_set_up_twice(Subject *subject, GError **error)
{
    g_autofree char *device = g_strdup(subject_device(subject));
    g_autofree char *path = g_strdup(subject_path(subject));
    uint64_t sequence = subject->sequence;
    /* As a workload would, this keeps the mount busy. */
    g_auto(Fd) held = open(path, O_PATH | O_CLOEXEC);
    MountId before = {0};
    MountId after = {0};
    bool mounted = false;
    g_autoptr(json_t) results = json_array();

    for (Layer layer = 0; layer < LAYER_COUNT; layer++)
        push_json(results, json_incref(subject->facts[layer]));
    if (!point_inspect(subject->target, &mounted, &before, error) || !subject_up(subject, error) ||
        !point_inspect(subject->target, &mounted, &after, error))
        return false;
    if (g_strcmp0(device, subject_device(subject)) != 0 || sequence != subject->sequence)
        return error_set(error, REASON_OTHER, "open_device gave %s, and then another device, %s",
                         device, subject->device);
    if (g_strcmp0(path, subject_path(subject)) != 0 || before.number != after.number)
        return error_set(error, REASON_OTHER, "the second set_up replaced what the first gave");
    return has_same_results(subject, results, error);
}

bool check_health(Subject *subject, GError **error)
{
    g_autoptr(GTimer) timer = g_timer_new();

    if (!subject_call(subject, OP_MEASURE, error))
        return false;
    if (g_timer_elapsed(timer, NULL) * 1000 > SHORT_CALL_MS)
        return error_set(error, REASON_OTHER, "it took %.0f s, and berthd gives it %d s",
                         g_timer_elapsed(timer, NULL), SHORT_CALL_MS / 1000);

    Health health = (Health)MIN(get_number(subject->answer, "health"), HEALTH_UNKNOWN);
    const char *message = get_text(subject->answer, "health_message");
    uint64_t capacity = get_number(subject->answer, "capacity");
    if (!health_is_usable(health))
        return error_set(error, REASON_OTHER, "check_health calls it %s: %s", health_name(health),
                         message != NULL ? message : "no reason given");
    return capacity == 0 ||
           MAX(get_number(subject->answer, "used"), get_number(subject->answer, "available")) <=
               capacity ||
           error_set(error, REASON_OTHER,
                     "usage gives more used or available than there is capacity");
}

bool check_nothing_left(Subject *subject, GError **error)
{
    return subject_down(subject, error);
}

bool check_undo_twice(Subject *subject, GError **error)
{
    return subject_up(subject, error) && steps_down(&subject, 1, 2, error) &&
           leftovers_absent(subject, error);
}

/* The programs that the driver has left running, which this process has adopted. */
static unsigned count_programs(const Agent *agent)
{
    g_autoptr(GArray) children = proc_children();
    unsigned count = 0;

    for (guint i = 0; i < children->len; i++) {
        pid_t child = g_array_index(children, pid_t, i);

        count += child != agent->pid && waitpid(child, NULL, WNOHANG) == 0;
    }
    return count;
}

static bool programs_end(const Agent *agent, unsigned before, GError **error)
{
    int64_t deadline = g_get_monotonic_time() +
                       (int64_t)MIN(agent->limit_ms, SHORT_CALL_MS) * G_TIME_SPAN_MILLISECOND;

    while (count_programs(agent) >= before + LEAK_CYCLES) {
        if (g_get_monotonic_time() >= deadline)
            return error_set(error, REASON_OTHER,
                             "each time up and down leaves a program running; run_helper would "
                             "stop it");
        watchdog_reset("waiting for the driver's programs");
        g_usleep(PROGRAM_PAUSE_US);
    }
    return true;
}

/* A connection that the driver keeps is no leak, so only steady growth counts. */
bool check_descriptors(Subject *subject, GError **error)
{
    const Agent *agent = &subject->bench->agent;
    unsigned before = 0;
    unsigned after = 0;

    if ((agent->pid == 0 && !(subject_up(subject, error) && subject_down(subject, error))) ||
        !agent_count_descriptors(agent, &before, error))
        return false;

    unsigned programs = count_programs(agent);
    for (unsigned i = 0; i < LEAK_CYCLES; i++) {
        if (!subject_up(subject, error) || !subject_call(subject, OP_MEASURE, error) ||
            !subject_down(subject, error))
            return false;
    }
    if (!agent_count_descriptors(agent, &after, error) || !programs_end(agent, programs, error))
        return false;
    return after < before + LEAK_CYCLES ||
           error_set(error, REASON_OTHER, "%u more are open after %d times up and down",
                     after - before, LEAK_CYCLES);
}

bool check_data(Subject *subject, GError **error)
{
    if (!subject_up(subject, error))
        return false;

    const char *skip_reason = content_skip_reason(subject);
    if (skip_reason == NULL && !content_write(subject, error))
        return false;
    if (skip_reason == NULL && spec_has(subject->spec, TRAIT_EPHEMERAL))
        skip_reason = "the driver is ephemeral";
    if (skip_reason != NULL)
        return content_erase(subject, error) && subject_down(subject, error) &&
               contract_skip(error, skip_reason);
    return subject_down(subject, error) && steps_up(&subject, 1, LAYER_COUNT, error) &&
           keeps_zeroed_promise(subject, error) && content_mount(subject, error) &&
           content_verify(subject, error) && content_erase(subject, error) &&
           subject_down(subject, error);
}

bool check_fresh_process(Subject *subject, GError **error)
{
    Agent *agent = &subject->bench->agent;

    if (!subject_up(subject, error))
        return false;
    agent_stop(agent);
    /* Start the agent now, or it would inherit the descriptor that keeps the mount busy. */
    if (!agent_start(agent, error) || !check_set_up_twice(subject, error)) {
        g_prefix_error(error, "redoing in a new process: ");
        return false;
    }
    agent_stop(agent);
    if (!subject_down(subject, error)) {
        g_prefix_error(error, "undoing in a new process: ");
        return false;
    }
    return true;
}
