/* SPDX-License-Identifier: MIT */
#include "exec/lanes.h"

#include "base/each.h"

enum { DEFAULT_WIDTH = 4, HUNG_MS = 1000 };

/* The value of Task.progress_seen before the first check for progress. */
#define NOT_SEEN UINT64_MAX

typedef struct Lane {
    GQueue waiting;
    GPtrArray *running; /* the started tasks, without those that seem hung */
    unsigned width;     /* how many tasks may be in `running` */
} Lane;

struct Lanes {
    GHashTable *by_name; /* GQuark to Lane, for lanes with waiting or running tasks */
    LaneStart start;
    void *data;
    guint timer;
};

static void lane_free(gpointer data)
{
    Lane *lane = data;

    g_ptr_array_unref(lane->running);
    g_free(lane);
}

Lanes *lanes_new(LaneStart start, void *data)
{
    Lanes *lanes = g_new(Lanes, 1);

    *lanes = (Lanes){g_hash_table_new_full(NULL, NULL, NULL, lane_free), start, data, 0};
    return lanes;
}

void lanes_free(Lanes *lanes)
{
    g_clear_handle_id(&lanes->timer, g_source_remove);
    g_hash_table_unref(lanes->by_name);
    g_free(lanes);
}

static void start_waiting_tasks(const Lanes *lanes, Lane *lane)
{
    while (lane->waiting.length > 0 && lane->running->len < lane->width) {
        Task *task = g_queue_pop_head(&lane->waiting);

        task->progress_seen = NOT_SEEN;
        g_ptr_array_add(lane->running, task);
        lanes->start(lanes->data, task);
    }
}

static void bypass_hung_tasks(const Lanes *lanes, Lane *lane)
{
    for (guint i = lane->running->len; i-- > 0;) {
        Task *task = lane->running->pdata[i];
        uint64_t progress = *task->progress;

        if (progress == task->progress_seen)
            g_ptr_array_remove_index_fast(lane->running, i);
        task->progress_seen = progress;
    }
    if (lane->running->len == 0)
        lane->width *= 2;
    start_waiting_tasks(lanes, lane);
}

static gboolean look_for_hung_tasks(gpointer data)
{
    Lanes *lanes = data;
    bool waiting = false;

    FOR_EACH_VALUE(Lane, lane, lanes->by_name) {
        if (lane->waiting.length > 0)
            bypass_hung_tasks(lanes, lane);
        waiting = waiting || lane->waiting.length > 0;
    }
    if (!waiting)
        lanes->timer = 0;
    return waiting;
}

void lanes_add(Lanes *lanes, Task *task)
{
    Lane *lane = g_hash_table_lookup(lanes->by_name, GUINT_TO_POINTER(task->lane));

    if (lane == NULL) {
        lane = g_new(Lane, 1);
        *lane = (Lane){.running = g_ptr_array_new(), .width = DEFAULT_WIDTH};
        g_hash_table_insert(lanes->by_name, GUINT_TO_POINTER(task->lane), lane);
    }
    g_queue_push_tail(&lane->waiting, task);
    start_waiting_tasks(lanes, lane);
    if (lane->waiting.length > 0 && lanes->timer == 0)
        lanes->timer = g_timeout_add(HUNG_MS, look_for_hung_tasks, lanes);
}

void lanes_finish(Lanes *lanes, Task *task)
{
    Lane *lane = g_hash_table_lookup(lanes->by_name, GUINT_TO_POINTER(task->lane));

    if (lane == NULL)
        return;
    (void)g_ptr_array_remove_fast(lane->running, task); /* absent if it seemed hung */
    lane->width = DEFAULT_WIDTH;
    start_waiting_tasks(lanes, lane);
    if (lane->running->len == 0)
        g_hash_table_remove(lanes->by_name, GUINT_TO_POINTER(task->lane));
}

GQuark lane_of_step(const Step *step)
{
    if (!step_type(step->kind)->takes_turns || step->spec->sources == NULL ||
        step->spec->sources[0] == NULL)
        return 0;

    g_autofree char *pool = g_path_get_dirname(step->spec->sources[0]);
    g_autofree char *name = g_strjoin(" ", pool, step->spec->served_by, NULL);
    return g_quark_from_string(name);
}
