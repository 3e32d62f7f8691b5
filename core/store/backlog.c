/* SPDX-License-Identifier: MIT */
#include "store/backlog.h"

#include "base/each.h"

#include <string.h>

/* A batch is stored in parts of about this size, which bounds the memory that one takes. */
enum { PART_SIZE = 128 * 1024 };

static char *set_key(const Row *row)
{
    return g_strconcat(row->table, "/", row->key, NULL);
}

GHashTable *row_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

bool row_set_add(GHashTable *set, const Row *row)
{
    return g_hash_table_add(set, set_key(row));
}

bool row_set_has(GHashTable *set, const Row *row)
{
    g_autofree char *key = g_hash_table_size(set) > 0 ? set_key(row) : NULL;

    return key != NULL && g_hash_table_contains(set, key);
}

/* The 64-bit FNV-1a, but of little-endian words rather than bytes; the last is padded with zeros.
 */
static int64_t checksum(const char *bytes, size_t length)
{
    uint64_t sum = UINT64_C(14695981039346656037);

    for (size_t at = 0; at < length; at += sizeof sum) {
        uint64_t word = 0;

        memcpy(&word, bytes + at, length - at >= sizeof word ? sizeof word : length - at);
        sum = (sum ^ GUINT64_FROM_LE(word)) * UINT64_C(1099511628211);
        sum ^= sum >> 32U; /* or a change in a word's top bits would reach no lower bit */
    }
    return (int64_t)sum;
}

static void append_text(GString *part, const char *text)
{
    g_string_append_len(part, text, (gssize)strlen(text) + 1);
}

static bool write_part(sqlite3_stmt *insert, const GString *part)
{
    bool written =
        sqlite3_bind_blob64(insert, 1, part->str, part->len, SQLITE_STATIC) == SQLITE_OK &&
        sqlite3_bind_int64(insert, 2, checksum(part->str, part->len)) == SQLITE_OK &&
        sqlite3_step(insert) == SQLITE_DONE;

    return sqlite3_reset(insert) == SQLITE_OK && written;
}

bool backlog_append(sqlite3 *database, const Batch *batch, uint64_t *size)
{
    g_autoptr(sqlite3_stmt) insert = NULL;
    g_autoptr(GString) part = g_string_new(NULL);
    guint left = batch->rows->len;

    if (sqlite3_prepare_v2(database, "INSERT INTO backlog (rows, sum) VALUES (?1, ?2)", -1, &insert,
                           NULL) != SQLITE_OK)
        return false;
    FOR_EACH(const Row, row, batch->rows) {
        append_text(part, row->table);
        append_text(part, row->key);
        append_text(part, row->value != NULL ? row->value : "");
        if (--left > 0 && part->len < PART_SIZE)
            continue;
        if (!write_part(insert, part))
            return false;
        *size += part->len;
        g_string_truncate(part, 0);
    }
    return true;
}

/* Returns the text at `*at` and moves past it; NULL at the end. The part must end in a NUL. */
static char *take_text(const char **at, const char *end)
{
    const char *text = *at;

    if (text == end)
        return NULL;
    *at += strlen(text) + 1;
    return (char *)text;
}

/* Fills `rows` with Rows that point into the part. False if it is not as it was written. */
static bool split_part(const char *part, size_t length, int64_t sum, GArray *rows)
{
    g_array_set_size(rows, 0);
    if (length == 0 || part[length - 1] != '\0' || checksum(part, length) != sum)
        return false;
    for (const char *at = part, *end = part + length; at < end;) {
        Row row = {.table = take_text(&at, end)};

        row.key = take_text(&at, end);
        row.value = take_text(&at, end);
        if (row.value == NULL)
            return false;
        row.value = row.value[0] != '\0' ? row.value : NULL;
        g_array_append_val(rows, row);
    }
    return true;
}

static bool hand_over(BacklogReader *reader, const GArray *rows)
{
    for (guint i = rows->len; i > 0; i--) {
        const Row *row = &g_array_index(rows, Row, i - 1);

        if (row_set_add(reader->seen, row) && !reader->take(reader, row))
            return false;
    }
    return true;
}

/* Reads the parts with the numbers from `last` back to `first`. */
static BacklogResult read_parts(sqlite3 *database, int64_t first, int64_t last,
                                BacklogReader *reader, uint64_t *size)
{
    static const char sql[] =
        "SELECT rows, sum FROM backlog WHERE number BETWEEN ?1 AND ?2 ORDER BY number DESC";
    g_autoptr(sqlite3_stmt) query = NULL;
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(Row));
    BacklogResult result = BACKLOG_READ;
    int status = sqlite3_prepare_v2(database, sql, -1, &query, NULL);

    if (status == SQLITE_OK)
        status = sqlite3_bind_int64(query, 1, first);
    if (status == SQLITE_OK)
        status = sqlite3_bind_int64(query, 2, last);
    while ((status == SQLITE_OK || status == SQLITE_ROW) &&
           (status = sqlite3_step(query)) == SQLITE_ROW) {
        const char *part = sqlite3_column_blob(query, 0);
        size_t length = part != NULL ? (size_t)sqlite3_column_bytes(query, 0) : 0;

        if (part == NULL && sqlite3_errcode(database) == SQLITE_NOMEM)
            return BACKLOG_FAILED;
        *size += length;
        if (!split_part(part, length, sqlite3_column_int64(query, 1), rows))
            result = BACKLOG_DAMAGED;
        else if (!hand_over(reader, rows))
            return BACKLOG_FAILED;
    }
    return status == SQLITE_DONE ? result : BACKLOG_FAILED;
}

BacklogResult backlog_read(sqlite3 *database, BacklogReader *reader, uint64_t *size)
{
    return read_parts(database, INT64_MIN, INT64_MAX, reader, size);
}

/* Appends the numbers that the query gives before it ends or fails. */
static void list_parts(sqlite3 *database, const char *sql, GArray *numbers)
{
    g_autoptr(sqlite3_stmt) query = NULL;

    if (sqlite3_prepare_v2(database, sql, -1, &query, NULL) != SQLITE_OK)
        return;
    while (sqlite3_step(query) == SQLITE_ROW)
        g_array_append_vals(numbers, &(int64_t){sqlite3_column_int64(query, 0)}, 1);
}

static int later_first(gconstpointer left, gconstpointer right)
{
    int64_t first = *(const int64_t *)left;
    int64_t second = *(const int64_t *)right;

    return (first < second) - (first > second);
}

/* A query ends at the first broken page, so parts are listed from both ends, and read singly. */
void backlog_salvage(sqlite3 *database, BacklogReader *reader)
{
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(int64_t));

    list_parts(database, "SELECT number FROM backlog ORDER BY number", numbers);
    list_parts(database, "SELECT number FROM backlog ORDER BY number DESC", numbers);
    g_array_sort(numbers, later_first);
    for (guint i = 0; i < numbers->len; i++) {
        int64_t number = g_array_index(numbers, int64_t, i);

        if (i == 0 || number != g_array_index(numbers, int64_t, i - 1))
            (void)read_parts(database, number, number, reader, &(uint64_t){0}); /* or it is lost */
    }
}
