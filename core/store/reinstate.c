/* SPDX-License-Identifier: MIT */
#include "store/reinstate.h"

#include "base/each.h"
#include "store/files.h"

#include <string.h>

/* Matches the damage mark that release 1 wrote by mistake. */
#define FALSE_MARK                                                                                 \
    " is damaged: no such table: 1; it is set aside in .*/damaged\\.([0-9]{1,9}), and "            \
    "([0-9]{1,9}) of its records could be read\"$"

typedef struct FalseMark {
    unsigned folder;  /* the N of damaged.N */
    unsigned records; /* how many were copied from it */
} FalseMark;

static const char *find_mark(const Batch *batch)
{
    FOR_EACH(const Row, row, batch->rows) {
        if (strcmp(row->table, table_name(TABLE_META)) == 0 && strcmp(row->key, META_DAMAGED) == 0)
            return row->value;
    }
    return NULL;
}

static bool has_records(const Batch *batch)
{
    return batch->rows->len > (find_mark(batch) != NULL ? 1U : 0U);
}

static unsigned fetch_number(const GMatchInfo *match, int group)
{
    g_autofree char *digits = g_match_info_fetch(match, group);

    return (unsigned)g_ascii_strtoull(digits, NULL, 10);
}

static bool parse_false_mark(const char *text, FalseMark *mark)
{
    g_autoptr(GRegex) pattern = text != NULL ? g_regex_new(FALSE_MARK, G_REGEX_RAW, 0, NULL) : NULL;
    g_autoptr(GMatchInfo) match = NULL;

    if (pattern == NULL || !g_regex_match(pattern, text, 0, &match))
        return false;
    *mark = (FalseMark){fetch_number(match, 1), fetch_number(match, 2)};
    return true;
}

/* Sets `*original` to the mark from before the first false one, or to NULL if there was none. */
static bool trace_marks(const char *state_dir, const Batch *batch, char **original, GError **error)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    g_autofree char *text = g_strdup(find_mark(batch));

    for (FalseMark mark; parse_false_mark(text, &mark);) {
        g_autoptr(Batch) earlier = store_read_aside(state_dir, mark.folder, error);

        if (earlier == NULL)
            return false;
        /* A removed folder's number may be reused, so check that this journal is the one copied. */
        if (earlier->rows->len != mark.records ||
            !g_hash_table_add(visited, GUINT_TO_POINTER(mark.folder)))
            return error_set(error, REASON_INVALID,
                             "the records that were copied are not those of %s/damaged.%u",
                             state_dir, mark.folder);
        g_free(text);
        text = g_strdup(find_mark(earlier));
    }
    *original = g_steal_pointer(&text);
    return true;
}

/* NULL if every journal that was set aside is empty, or the newest that is not cannot be read. */
static Batch *read_newest_records(const char *state_dir, unsigned *folder)
{
    for (*folder = store_last_aside(state_dir); *folder > 0; --*folder) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Batch) batch = store_read_aside(state_dir, *folder, &error);

        if (batch != NULL ? has_records(batch) : error_reason(error) != REASON_NOT_FOUND)
            return g_steal_pointer(&batch);
    }
    return NULL;
}

/*
 * Refills an empty journal from the newest one set aside that has records. An admin may have
 * removed the journal to get past the error, only to meet it again with an empty one.
 */
static Batch *refill(const char *state_dir, char **note)
{
    unsigned folder = 0;
    Batch *batch = read_newest_records(state_dir, &folder);
    g_autofree char *mark = NULL;

    if (batch == NULL)
        return NULL;
    *note = g_strdup_printf("the journal was empty, and has the records of %s/damaged.%u again",
                            state_dir, folder);
    /* Without a chain of false marks, that journal may really be damaged, so mark it as such. */
    if (find_mark(batch) == NULL || !trace_marks(state_dir, batch, &mark, NULL)) {
        g_autoptr(json_t) reason = text_to_json(*note);

        mark = json_to_text(reason);
    }
    batch_add(batch, table_name(TABLE_META), META_DAMAGED, mark);
    batch->durable = true;
    return batch;
}

Batch *reinstate_journal(const char *state_dir, const Batch *present, char **note)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *original = NULL;

    if (!parse_false_mark(find_mark(present), &(FalseMark){0}))
        return NULL;

    Batch *batch = has_records(present) ? NULL : refill(state_dir, note);
    if (batch != NULL)
        return batch;
    if (!trace_marks(state_dir, present, &original, &error)) {
        *note = g_strdup_printf("an earlier Berth set the journal aside by mistake, but it cannot "
                                "be shown to be whole: %s",
                                error->message);
        return NULL;
    }
    *note =
        g_strdup_printf("an earlier Berth set the journal aside by mistake, %s",
                        original == NULL ? "and it is whole; the folders damaged.N can be removed"
                                         : "but it had been damaged before that");
    batch = batch_new();
    batch_add(batch, table_name(TABLE_META), META_DAMAGED, original);
    batch->durable = true;
    return batch;
}
