/* SPDX-License-Identifier: MIT */
/* Opens the journal at start, and rebuilds the state from its rows. */
#include "engine/private.h"

#include "base/each.h"
#include "base/text.h"
#include "mount/freeze.h"
#include "store/files.h"
#include "store/reinstate.h"
#include "store/reserve.h"

enum { JOURNAL_READINGS = 2 };

/* Provisioned volumes are named after the host, so its name is made a valid object name. */
static char *host_name(void)
{
    char *name =
        g_strcanon(g_strdup(g_get_host_name()), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-", '-');

    if (name_is_valid(name))
        return name;
    g_free(name);
    return g_strdup("localhost");
}

/* SQLite needs free space even to read, so on a full disk the reserve is released to make some. */
static Journal *open_journal(const char *state_dir, GError **error)
{
    for (unsigned attempt = 0;; attempt++) {
        g_autoptr(GError) failure = NULL;
        Journal *journal = store_open(state_dir, &failure);

        if (journal != NULL)
            return journal;
        if (error_reason(failure) != REASON_NO_SPACE || !reserve_release(state_dir, attempt)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
}

static Batch *read_rows(Engine *engine, GError **error)
{
    g_autoptr(Batch) batch = journal_read(engine->journal, error);
    g_autofree char *note = NULL;
    g_autoptr(Batch) correction =
        batch != NULL ? reinstate_journal(engine->setup->state_dir, batch, &note) : NULL;

    if (correction != NULL && !journal_write(engine->journal, correction, error))
        return NULL;
    if (note != NULL)
        engine_log(engine, "journal", "", "warning", true, "%s", note);
    return correction != NULL ? journal_read(engine->journal, error) : g_steal_pointer(&batch);
}

static bool read_journal(Engine *engine, const char *boot, GError **error)
{
    g_autofree char *name = host_name();

    world_free(engine->world);
    engine->world = world_new(engine->setup->run_dir, name, g_rand_new());
    engine->journal = open_journal(engine->setup->state_dir, error);

    g_autoptr(Batch) batch = engine->journal != NULL ? read_rows(engine, error) : NULL;
    if (batch == NULL || !rows_load(engine->world, batch, boot, error)) {
        engine_close(engine);
        return false;
    }
    engine_note_work(engine, batch->rows->len);
    journal_reserve(engine->journal);

    /* A failure is no reason to stay down: each commit tries again, and reports it. */
    (void)journal_migrate(engine->journal, NULL);
    return true;
}

static void mark_damaged(Batch *batch, const char *description)
{
    g_autoptr(json_t) value = text_to_json(description);
    g_autofree char *text = json_to_text(value);

    /* Of two rows with one key, the later is kept. */
    batch_add(batch, table_name(TABLE_META), META_DAMAGED, text);
}

/* Replaces a damaged journal with what can be read of it. `damage` is the error that was found. */
static bool salvage(const char *state_dir, const char *damage, GError **error)
{
    g_autoptr(Batch) batch = store_salvage(state_dir, error);
    g_autofree char *aside = batch != NULL ? store_set_aside(state_dir, error) : NULL;

    if (aside == NULL)
        return false;
    rows_sift(batch);

    g_autofree char *description =
        g_strdup_printf("%s; it is set aside in %s, and %u of its records "
                        "could be read",
                        damage, aside, batch->rows->len);
    mark_damaged(batch, description);
    return store_replace(state_dir, batch, error);
}

/* A freeze outlasts the process that made it, should that have been killed along with berthd. */
static void thaw_leftovers(Engine *engine)
{
    g_autoptr(GPtrArray) thawed = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;

    if (!freeze_recover(engine->setup->run_dir, thawed, &error))
        engine_log(engine, "node", "", "failed", true, "%s", error->message);
    FOR_EACH(const char, path, thawed)
        engine_log(engine, "node", "", "thawed", true, "%s was left frozen, and is thawed", path);
}

/* SQLite reports a read that failed as damage, so damage counts only if it is found again. */
bool engine_load(Engine *engine, GError **error)
{
    g_autofree char *boot = NULL;
    g_autoptr(GError) failure = NULL;

    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, error))
        return false;
    g_strchomp(boot);
    thaw_leftovers(engine);
    for (unsigned reading = 0; reading < JOURNAL_READINGS; reading++) {
        g_clear_error(&failure);
        if (read_journal(engine, boot, &failure))
            return true;
        if (error_reason(failure) != REASON_INVALID) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
    if (salvage(engine->setup->state_dir, failure->message, error))
        return read_journal(engine, boot, error);
    return error_prefix(error, "%s; it is left as it is: ", failure->message);
}

void engine_close(Engine *engine)
{
    /* A journal that has failed to load must stay as it is. */
    if (engine->journal != NULL && engine->status.started)
        journal_tidy(engine->journal);
    timer_cancel(&engine->trim);
    g_clear_pointer(&engine->journal, journal_close);
}
