/* SPDX-License-Identifier: MIT */
/* berthctl ls: a line for each claim and unclaimed volume, cut to fit the screen. */
#include "base/text.h"
#include "base/units.h"
#include "ctl/commands.h"
#include "ctl/show.h"
#include "ctl/table.h"

#include <inttypes.h>
#include <string.h>

typedef enum Column {
    COLUMN_NAME,
    COLUMN_SIZE,
    COLUMN_USED,
    COLUMN_PERCENT,
    COLUMN_MOUNTED,
    COLUMN_HEALTH,
    COLUMN_COUNT
} Column;

static const char *const headings[COLUMN_COUNT] = {"NAME", "SIZE",    "USED",
                                                   "USE%", "MOUNTED", "HEALTH"};

/* Paths are cut first, and names only then; neither to less than this. */
enum { NARROWEST = 16 };

static bool is_measured(const json_t *row)
{
    return json_is_object(json_object_get(row, "usage"));
}

static uint64_t measured(const json_t *row, const char *key)
{
    return get_number(json_object_get(row, "usage"), key);
}

/* A folder that has no size of its own has that of its filesystem. */
static uint64_t size_of(const json_t *row)
{
    uint64_t size = MAX(get_number(row, "size"), get_number(row, "actual_size"));

    return size != 0 ? size : measured(row, "capacity");
}

/* As df has it: rounded up, and 100 once nothing is available. */
static char *show_percent(const json_t *row)
{
    uint64_t used = measured(row, "used");
    uint64_t room = used + measured(row, "available");

    if (!get_flag(row, "size_enforced") && get_number(row, "size") != 0)
        room = MIN(room, get_number(row, "size"));
    if (room == 0)
        return NULL;
    return g_strdup_printf("%" PRIu64 "%%", (100 * used + room - 1) / room);
}

/* The first path, and how many more there are. */
static char *show_paths(const json_t *row)
{
    const json_t *paths = json_object_get(row, "paths");
    const char *first = json_string_value(json_array_get(paths, 0));

    if (json_array_size(paths) > 1)
        return g_strdup_printf("%s +%zu", first, json_array_size(paths) - 1);
    return g_strdup(first);
}

/* Only a mounted volume has a health, so for the others this says why they are not mounted. */
static const char *health_of(const json_t *row)
{
    const char *health = get_text(row, "health");
    const char *phase = get_text(row, "phase");

    if (name_index((const char *const[]){"bound", "available", NULL}, phase) < 0)
        return phase;
    if (get_flag(row, "stopped"))
        return "stopped";
    if (g_strcmp0(health, "unknown") == 0)
        health = NULL;
    if (get_text(row, "error") != NULL && (health == NULL || strcmp(health, "healthy") == 0))
        return "failed";
    return health;
}

static void add_row(Table *table, const json_t *row)
{
    const char *health = health_of(row);

    table_add(table, TONE_PLAIN, get_text(row, "name"));
    table_take(table, TONE_PLAIN, size_of(row) != 0 ? size_format(size_of(row)) : NULL);
    table_take(table, TONE_PLAIN, is_measured(row) ? size_format(measured(row, "used")) : NULL);
    table_take(table, TONE_PLAIN, show_percent(row));
    table_take(table, TONE_PLAIN, show_paths(row));
    table_add(table, tone_of(health), health);
}

void print_ls(const Invocation *invocation G_GNUC_UNUSED, json_t *rows)
{
    g_autoptr(Table) table = table_new(COLUMN_COUNT, "");

    if (json_array_size(rows) == 0) {
        output_print("No claims or volumes.\n");
        return;
    }
    for (Column column = 0; column < COLUMN_COUNT; column++)
        table_add(table, TONE_HEADING, headings[column]);
    FOR_EACH_JSON(row, rows)
        add_row(table, row);
    table_squeeze(table, COLUMN_MOUNTED, NARROWEST, output_columns());
    table_squeeze(table, COLUMN_NAME, NARROWEST, output_columns());
    table_print(table);
}
