/* SPDX-License-Identifier: MIT */
#include "api/schedules.h"

#include "base/each.h"
#include "base/timer.h"
#include "base/units.h"
#include "engine/recover.h"
#include "model/schedule.h"
#include "model/snapshot.h"
#include "plan/procedure.h"

enum {
    REVIEW_DELAY_MS = 200,    /* so that a burst of changes costs one look at the volumes */
    LONGEST_SLEEP_MS = 60000, /* since the wall clock can be set, and the machine suspended */
    MOST_AT_ONCE = 4,
    FIRST_RETRY_MS = 5000,
    LONGEST_RETRY_MS = 900000,
};

/* One volume that has a schedule. Times are microseconds since 1970. */
typedef struct Scheduled {
    Asker asker;
    Schedules *schedules;
    char *volume;
    int64_t since;      /* when it was first seen */
    Schedule tried;     /* at the last try */
    int64_t skipped_at; /* when one was last left out, as the volume was stopped */
    int64_t failed_at;
    unsigned failures;
    char *error; /* of the last try, if that failed */
    bool running;
} Scheduled;

struct Schedules {
    Server *server;
    GHashTable *volumes; /* from a volume's name to its Scheduled */
    unsigned running;
    unsigned reviewed; /* the world's count of changes at the last review */
    Timer timer;
};

static void scheduled_free(gpointer data)
{
    Scheduled *scheduled = data;

    g_free(scheduled->volume);
    g_free(scheduled->error);
    g_free(scheduled);
}

static const Schedule *schedule_for(const World *world, const char *name)
{
    const Spec *volume = catalog_find(world->catalog, KIND_VOLUME, name);

    return volume != NULL && volume->origin != ORIGIN_PROVISIONING && !as_volume(volume)->temporary
               ? schedule_of(world->catalog, volume)
               : NULL;
}

static bool counts(const SnapshotSpec *snapshot, bool scheduled_only)
{
    return snapshot->state == SNAPSHOT_READY && !snapshot->temporary &&
           (!scheduled_only || snapshot->owner == SNAPSHOT_BY_SCHEDULE);
}

/* One from the future is passed over, or a clock that was set back would stop the schedule. */
static const SnapshotSpec *find_newest(const Catalog *catalog, const char *volume,
                                       bool scheduled_only)
{
    uint64_t now = (uint64_t)g_get_real_time();
    const SnapshotSpec *newest = NULL;

    FOR_EACH(const Spec, spec, catalog_lookup(catalog, INDEX_SNAPSHOTS, volume)) {
        const SnapshotSpec *snapshot = as_snapshot(spec);

        if (counts(snapshot, scheduled_only) && snapshot->created <= now &&
            (newest == NULL || snapshot->created > newest->created))
            newest = snapshot;
    }
    return newest;
}

static int64_t newest_time(const Catalog *catalog, const char *volume, bool scheduled_only)
{
    const SnapshotSpec *newest = find_newest(catalog, volume, scheduled_only);

    return newest != NULL ? (int64_t)newest->created : 0;
}

int64_t newest_snapshot_time(const Catalog *catalog, const char *volume)
{
    return newest_time(catalog, volume, false);
}

static int64_t due_time(const Scheduled *scheduled, const Schedule *schedule)
{
    int64_t newest =
        newest_time(scheduled->schedules->server->world->catalog, scheduled->volume, true);

    newest = MAX(newest, MIN(scheduled->skipped_at, g_get_real_time()));
    return newest != 0 ? newest + (int64_t)schedule->every_ms * 1000 : scheduled->since;
}

static int64_t next_try(const Scheduled *scheduled, const Schedule *schedule, int64_t now)
{
    bool corrected = schedule->live != scheduled->tried.live ||
                     schedule->max_freeze_ms != scheduled->tried.max_freeze_ms;

    if (scheduled->error == NULL || corrected || scheduled->failed_at > now)
        return due_time(scheduled, schedule);
    uint64_t wait_ms =
        MIN((uint64_t)FIRST_RETRY_MS << MIN(scheduled->failures - 1, 16U), LONGEST_RETRY_MS);
    return scheduled->failed_at + (int64_t)MIN(wait_ms, schedule->every_ms) * 1000;
}

static int newest_first(gconstpointer left, gconstpointer right)
{
    uint64_t first = as_snapshot(*(const Spec *const *)left)->created;
    uint64_t second = as_snapshot(*(const Spec *const *)right)->created;

    return (first < second) - (first > second);
}

/* `taken` always stays. One that is in use stays too, until a later snapshot finds it free. */
static void prune(Server *server, const Spec *taken)
{
    const World *world = server->world;
    const char *volume = as_snapshot(taken)->volume;
    const Schedule *schedule = schedule_for(world, volume);
    g_autoptr(GPtrArray) others = spec_array_new();
    g_autoptr(GError) error = NULL;

    if (schedule == NULL || schedule->keep == 0)
        return;
    FOR_EACH(const Spec, snapshot, catalog_lookup(world->catalog, INDEX_SNAPSHOTS, volume)) {
        if (snapshot != taken && counts(as_snapshot(snapshot), true))
            g_ptr_array_add(others, spec_ref(snapshot));
    }
    g_ptr_array_sort(others, newest_first);

    g_autoptr(Change) change = engine_begin_change(server->engine);
    for (guint i = schedule->keep - 1; i < others->len; i++) {
        g_autofree char *reader = procedures_reading(world, others->pdata[i]);

        if (reader == NULL && !snapshot_is_in_use(world->catalog, others->pdata[i]))
            snapshot_set_state(change, others->pdata[i], SNAPSHOT_DELETING);
    }
    if (change->edits->len > 0 && !admit_own_change(server, change, &error))
        engine_log(server->engine, "volume", volume, "failed", true,
                   "its old snapshots are not pruned: %s", error->message);
}

static void review_soon(Schedules *schedules, int64_t delay_ms)
{
    int64_t due = clock_now() + delay_ms * G_TIME_SPAN_MILLISECOND;

    if (schedules->timer.place == NULL || due < schedules->timer.due)
        timer_set(&schedules->timer, due);
}

static void note_failure(Scheduled *scheduled, const json_t *reply)
{
    g_autofree char *before = g_steal_pointer(&scheduled->error);

    scheduled->error = reply_errors(reply);
    scheduled->failed_at = g_get_real_time();
    scheduled->failures++;
    if (g_strcmp0(before, scheduled->error) != 0)
        engine_log(scheduled->schedules->server->engine, "volume", scheduled->volume, "failed",
                   true, "its scheduled snapshot failed: %s", scheduled->error);
}

/*
 * A stopped volume gets one more snapshot, and nothing is pruned. Otherwise copies of a broken
 * state would replace the good snapshots while the admin is choosing one to restore.
 */
static bool is_stopped(const Scheduled *scheduled)
{
    const Volume *volume =
        world_find_volume(scheduled->schedules->server->world, scheduled->volume);

    return volume != NULL && volume->stopped;
}

/* Whether it is stopped, and has that one snapshot. */
static bool rests(const Scheduled *scheduled)
{
    const SnapshotSpec *newest =
        find_newest(scheduled->schedules->server->world->catalog, scheduled->volume, true);

    return is_stopped(scheduled) && newest != NULL && newest->of_stopped;
}

static void on_reply(Asker *asker, const json_t *reply)
{
    Scheduled *scheduled = CONTAINER_OF(asker, Scheduled, asker);
    Server *server = scheduled->schedules->server;
    const json_t *names = json_object_get(json_object_get(reply, "result"), "snapshots");
    const Spec *taken = catalog_find(server->world->catalog, KIND_SNAPSHOT,
                                     json_string_value(json_array_get(names, 0)));

    scheduled->running = false;
    scheduled->schedules->running--;
    if (reply == NULL || server->status->stopping)
        return;
    review_soon(scheduled->schedules, 0);
    if (!get_flag(reply, "ok")) {
        note_failure(scheduled, reply);
        return;
    }
    g_clear_pointer(&scheduled->error, g_free);
    scheduled->failures = 0;
    if (taken != NULL && !is_stopped(scheduled))
        prune(server, taken);
}

static void take_snapshot(Scheduled *scheduled, const Schedule *schedule)
{
    Server *server = scheduled->schedules->server;
    const Spec *claim = catalog_claim_of(server->world->catalog, scheduled->volume);
    Request *request = request_from(NULL, json_object());

    put_text(request->fields, "command", "snapshot");
    put_json(
        request->fields, "names",
        strv_to_json((const char *const[]){claim != NULL ? claim->name : scheduled->volume, NULL}));
    put_flag(request->fields, "live", schedule->live);
    put_number(request->fields, "max_freeze_ms", schedule->max_freeze_ms);
    request->snapshot_owner = SNAPSHOT_BY_SCHEDULE;
    request->asker = &scheduled->asker;
    scheduled->tried = *schedule;
    scheduled->running = true;
    scheduled->schedules->running++;
    server_submit(server, request);
}

static gboolean is_unscheduled(gpointer name, gpointer value, gpointer data)
{
    const Schedules *schedules = data;

    return !((const Scheduled *)value)->running &&
           schedule_for(schedules->server->world, name) == NULL;
}

static void follow_catalog(Schedules *schedules, int64_t now)
{
    const World *world = schedules->server->world;

    g_hash_table_foreach_remove(schedules->volumes, is_unscheduled, schedules);
    FOR_EACH_VALUE(const Spec, volume, catalog_all(world->catalog, KIND_VOLUME)) {
        if (schedule_for(world, volume->name) != NULL &&
            !g_hash_table_contains(schedules->volumes, volume->name)) {
            Scheduled *scheduled = g_new(Scheduled, 1);

            *scheduled = (Scheduled){.asker.answered = on_reply,
                                     .schedules = schedules,
                                     .volume = g_strdup(volume->name),
                                     .since = now};
            g_hash_table_insert(schedules->volumes, scheduled->volume, scheduled);
        }
    }
}

/* The volume that has been due the longest, and since when; NULL if none is waiting. */
static Scheduled *find_next(const Schedules *schedules, int64_t now, int64_t *due)
{
    Scheduled *next = NULL;

    FOR_EACH_VALUE(Scheduled, scheduled, schedules->volumes) {
        int64_t own =
            scheduled->running
                ? INT64_MAX
                : next_try(scheduled, schedule_for(schedules->server->world, scheduled->volume),
                           now);

        if (own < *due) {
            *due = own;
            next = scheduled;
        }
    }
    return next;
}

static void on_timer(Timer *timer)
{
    Schedules *schedules = CONTAINER_OF(timer, Schedules, timer);
    const Server *server = schedules->server;
    int64_t now = g_get_real_time();
    int64_t due = INT64_MAX;

    if (server->status->stopping || server->setup->once)
        return;
    follow_catalog(schedules, now);
    Scheduled *next = schedules->running < MOST_AT_ONCE ? find_next(schedules, now, &due) : NULL;
    if (next != NULL && due <= now && rests(next))
        next->skipped_at = now;
    else if (next != NULL && due <= now)
        take_snapshot(next, schedule_for(server->world, next->volume));
    if (next != NULL)
        review_soon(schedules, CLAMP((due - now) / 1000 + 1, 1, LONGEST_SLEEP_MS));
}

Schedules *schedules_new(Server *server)
{
    Schedules *schedules = g_new(Schedules, 1);

    *schedules = (Schedules){
        .server = server,
        .volumes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, scheduled_free),
        .reviewed = G_MAXUINT,
        .timer.fire = on_timer,
    };
    return schedules;
}

void schedules_free(Schedules *schedules)
{
    timer_cancel(&schedules->timer);
    g_hash_table_unref(schedules->volumes);
    g_free(schedules);
}

void schedules_review(Schedules *schedules)
{
    const Server *server = schedules->server;

    if (server->status->started && schedules->reviewed != server->world->changes &&
        !engine_is_damaged(server->engine)) {
        schedules->reviewed = server->world->changes;
        review_soon(schedules, REVIEW_DELAY_MS);
    }
}

bool schedules_exist(const Schedules *schedules)
{
    return g_hash_table_size(schedules->volumes) > 0;
}

char *schedules_explain_miss(const Schedules *schedules, const Volume *volume)
{
    const Scheduled *scheduled = g_hash_table_lookup(schedules->volumes, volume->name);
    const Schedule *schedule =
        scheduled != NULL ? schedule_for(schedules->server->world, volume->name) : NULL;

    if (schedule == NULL)
        return NULL;
    if (scheduled->error != NULL)
        return g_strconcat("it has missed its scheduled snapshot: ", scheduled->error, NULL);

    /* After a start, a snapshot that is long overdue first gets the usual time to be taken. */
    int64_t late_ms =
        (g_get_real_time() - MAX(due_time(scheduled, schedule), scheduled->since)) / 1000;
    if (late_ms <= (int64_t)MAX(schedule->every_ms, LONGEST_SLEEP_MS))
        return NULL;
    g_autofree char *late = duration_format((uint64_t)late_ms / 1000 * 1000);
    return g_strdup_printf("it has missed its scheduled snapshot, which has been due for %s", late);
}
