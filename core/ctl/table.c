/* SPDX-License-Identifier: MIT */
#include "ctl/table.h"

#include "base/text.h"

enum { GAP = 2 };

typedef struct Cell {
    const char *text;
    unsigned width;
    Tone tone;
} Cell;

struct Table {
    const char *indent;
    size_t columns;
    size_t *widths;
    GArray *cells;       /* of Cell */
    GStringChunk *texts; /* of the cells */
};

Table *table_new(size_t columns, const char *indent)
{
    Table *table = g_new(Table, 1);

    *table = (Table){
        .indent = indent,
        .columns = columns,
        .widths = g_new0(size_t, columns),
        .cells = g_array_new(false, false, sizeof(Cell)),
        .texts = g_string_chunk_new(BUFSIZ),
    };
    return table;
}

void table_free(Table *table)
{
    if (table == NULL)
        return;
    g_string_chunk_free(table->texts);
    g_array_unref(table->cells);
    g_free(table->widths);
    g_free(table);
}

/* Takes over `text`. */
static void set_text(Table *table, Cell *cell, char *text)
{
    cell->text = g_string_chunk_insert(table->texts, text);
    cell->width = (unsigned)display_width(text);
    g_free(text);
}

void table_add(Table *table, Tone tone, const char *text)
{
    Cell cell = {.tone = text != NULL ? tone : TONE_PLAIN};
    size_t *widest = &table->widths[table->cells->len % table->columns];

    set_text(table, &cell, text_printable(text != NULL ? text : "-"));
    *widest = MAX(*widest, cell.width);
    g_array_append_val(table->cells, cell);
}

void table_take(Table *table, Tone tone, char *text)
{
    table_add(table, tone, text);
    g_free(text);
}

void table_take_lines(Table *table, Tone tone, char *text)
{
    if (text == NULL || (table->cells->len + 1) % table->columns != 0) {
        table_take(table, tone, text);
        return;
    }

    g_auto(GStrv) lines = text_lines(text);
    for (char **line = lines; *line != NULL; line++) {
        while ((table->cells->len + 1) % table->columns != 0)
            table_add(table, TONE_PLAIN, "");
        table_add(table, tone, *line);
    }
    g_free(text);
}

void table_take_pair(Table *table, const char *label, Tone tone, char *text)
{
    if (text == NULL)
        return;
    table_take(table, TONE_PLAIN, g_strconcat(label, ":", NULL));
    table_take(table, tone, text);
}

/* Both ends are kept, since names and paths often differ only at their end. */
static void cut_middle(Table *table, Cell *cell, size_t width)
{
    static const char mark[] = "...";
    const char *whole = cell->text;
    glong letters = g_utf8_strlen(whole, -1);

    for (glong kept = MIN(letters, (glong)width); kept >= 0 && cell->width > width; kept--) {
        int head = (int)(g_utf8_offset_to_pointer(whole, kept / 2) - whole);

        set_text(table, cell,
                 g_strdup_printf("%.*s%s%s", head, whole, mark,
                                 g_utf8_offset_to_pointer(whole, letters - kept + kept / 2)));
    }
}

void table_squeeze(Table *table, size_t column, size_t least, size_t width)
{
    size_t others = display_width(table->indent);

    for (size_t i = 0; i < table->columns; i++)
        others += i != column ? table->widths[i] + GAP : 0;
    table->widths[column] = MIN(table->widths[column], MAX(width, others + least) - others);
    for (size_t i = column; i < table->cells->len; i += table->columns) {
        Cell *cell = &g_array_index(table->cells, Cell, i);

        if (cell->width > table->widths[column])
            cut_middle(table, cell, table->widths[column]);
    }
}

void table_print(const Table *table)
{
    g_autoptr(GString) line = g_string_new(NULL);
    size_t padding = 0; /* put off until text follows, so that no line ends in spaces */

    for (guint i = 0; i < table->cells->len; i++) {
        const Cell *cell = &g_array_index(table->cells, Cell, i);
        size_t column = i % table->columns;

        if (column == 0) {
            g_string_assign(line, table->indent);
            padding = 0;
        }
        if (cell->text[0] != '\0') {
            for (; padding > 0; padding--)
                g_string_append_c(line, ' ');
            append_toned(line, cell->tone, cell->text);
        }
        padding += table->widths[column] - cell->width + GAP;
        if (column + 1 == table->columns)
            output_print("%s\n", line->str);
    }
}
