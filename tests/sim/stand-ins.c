/* SPDX-License-Identifier: MIT */
/* Linked in place of the clock, core/exec and the journal's file, so that the engine does no I/O.
 */
#include "sim.h"

#include "exec/lanes.h"
#include "exec/reservation.h"

/* Short, so that steps are often overdue. */
enum { STEP_LIMIT_MS = 2000 };

Sim *current_sim;

int64_t clock_now(void)
{
    return current_sim->now;
}

static int by_due(gconstpointer left, gconstpointer right, gpointer data G_GNUC_UNUSED)
{
    return ((const Timer *)left)->due <= ((const Timer *)right)->due ? -1 : 1;
}

/* The engine's turn is not queued: daemon_turn takes it, perhaps after further events. */
void timer_set(Timer *timer, int64_t due)
{
    timer_cancel(timer);
    timer->due = due;
    timer->place = (GSequenceIter *)timer;
    if (timer != &current_sim->engine->turn)
        g_queue_insert_sorted(&current_sim->timers, timer, by_due, NULL);
}

void timer_cancel(Timer *timer)
{
    if (g_steal_pointer(&timer->place) != NULL)
        g_queue_remove(&current_sim->timers, timer);
}

void pool_submit(Pool *pool G_GNUC_UNUSED, Task *task, bool urgent G_GNUC_UNUSED)
{
    /* Only a step reports progress. */
    if (task->progress == NULL) {
        g_queue_push_tail(&current_sim->tasks, task);
        return;
    }

    SimCall call = {task, ((Run *)task)->job.step, false};
    g_ptr_array_add(current_sim->calls, g_memdup(&call, sizeof call));
}

void job_run(Job *job)
{
    drivers_perform(current_sim, job->step, current_sim->fault);
}

void job_start_clock(Job *job, uint64_t limit_ms)
{
    job->watch.deadline = clock_now() + (int64_t)limit_ms * 1000;
}

uint64_t job_time_limit(const Job *job G_GNUC_UNUSED)
{
    return STEP_LIMIT_MS;
}

void journal_row_free(gpointer data)
{
    Row *row = data;

    g_free(row->key);
    g_free(row->value);
    g_free(row);
}

/* Returns the value that was there. */
static char *store(Sim *sim, const Row *row)
{
    char *key = g_strconcat(row->table, "/", row->key, NULL);
    Row *old = g_hash_table_lookup(sim->journal, key);
    char *before = old != NULL ? g_steal_pointer(&old->value) : NULL;

    if (row->value == NULL) {
        g_hash_table_remove(sim->journal, key);
        g_free(key);
        return before;
    }

    Row *copy = g_new(Row, 1);
    *copy = (Row){row->table, g_strdup(row->key), g_strdup(row->value)};
    g_hash_table_insert(sim->journal, key, copy);
    return before;
}

bool journal_write(Journal *journal G_GNUC_UNUSED, const Batch *batch, GError **error G_GNUC_UNUSED)
{
    Sim *sim = current_sim;

    if (batch->rows->len == 0)
        return true;

    Batch *undo = batch_new();
    FOR_EACH(const Row, row, batch->rows) {
        g_autofree char *before = store(sim, row);

        batch_add(undo, row->table, row->key, before);
    }
    g_ptr_array_add(sim->unsynced, undo);
    if (batch->durable)
        g_ptr_array_set_size(sim->unsynced, 0);
    return true;
}

void journal_lose_unsynced_commits(Sim *sim)
{
    guint kept = sim_pick(sim, sim->unsynced->len + 1);

    for (guint i = sim->unsynced->len; i > kept; i--) {
        FOR_EACH(const Row, row, ((const Batch *)sim->unsynced->pdata[i - 1])->rows)
            g_free(store(sim, row));
    }
    g_ptr_array_set_size(sim->unsynced, 0);
}

/* The rest has no counterpart on the model machine. */
unsigned pool_backlog(Pool *pool G_GNUC_UNUSED)
{
    return 0;
}

GQuark lane_of_step(const Step *step G_GNUC_UNUSED)
{
    return 0;
}

Driver *registry_find(Registry *registry G_GNUC_UNUSED, const char *name G_GNUC_UNUSED)
{
    return NULL;
}

void reservations_load(const World *world G_GNUC_UNUSED)
{
}

bool journal_check_room(const Journal *journal G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

bool journal_has_backlog(const Journal *journal G_GNUC_UNUSED)
{
    return false;
}

void journal_tidy(Journal *journal G_GNUC_UNUSED)
{
}
