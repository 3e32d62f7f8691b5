/* SPDX-License-Identifier: MIT */
#include "ctl/kinds.h"

#include "base/each.h"
#include "base/text.h"
#include "ctl/table.h"

#include <string.h>

const KindView *const all_kinds[] = {
    &volume_view,   &claim_view,  &class_view,      &pool_view, &workload_view,
    &snapshot_view, &driver_view, &attachment_view, &node_view, NULL};

const KindView *kind_find(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(all_kinds)] = {NULL};

    for (size_t i = 0; all_kinds[i] != NULL; i++) {
        if (strcmp(name, all_kinds[i]->name) == 0 || strcmp(name, all_kinds[i]->plural) == 0)
            return all_kinds[i];
        names[i] = g_str_has_suffix(name, "s") ? all_kinds[i]->plural : all_kinds[i]->name;
    }
    g_autofree char *hint = hint_from(name, names);
    error_set(error, REASON_INVALID, "unknown kind \"%s\"%s", name, hint);
    return NULL;
}

static Tone tone_of_fact(const Fact *fact, const char *text)
{
    if ((fact->flags & FACT_ERROR) != 0)
        return TONE_BAD;
    return (fact->flags & FACT_STATE) != 0 ? tone_of(text) : TONE_PLAIN;
}

/* Takes over `text`. */
static void add_value(Table *table, const Fact *fact, char *text)
{
    if ((fact->flags & (FACT_LINES | FACT_ERROR)) != 0)
        table_take_lines(table, tone_of_fact(fact, text), text);
    else
        table_take(table, tone_of_fact(fact, text), text);
}

static bool has_column(const Fact *fact, const json_t *objects)
{
    if ((fact->flags & FACT_COLUMN) == 0)
        return false;
    if ((fact->flags & FACT_SPARSE) == 0)
        return true;
    FOR_EACH_JSON(object, objects) {
        g_autofree char *text = fact->show(object, fact->key);

        if (text != NULL)
            return true;
    }
    return false;
}

void facts_print_columns(const Fact *facts, const json_t *objects, const char *indent)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();

    for (const Fact *fact = facts; fact->label != NULL; fact++) {
        if (has_column(fact, objects))
            g_ptr_array_add(columns, (gpointer)fact);
    }

    /* A heading is one word, so that awk counts the columns as the eye does. */
    g_autoptr(Table) table = table_new(columns->len, indent);
    FOR_EACH(const Fact, fact, columns)
        table_take(table, TONE_HEADING, g_strdelimit(g_ascii_strup(fact->label, -1), " ", '-'));
    FOR_EACH_JSON(object, objects) {
        FOR_EACH(const Fact, fact, columns)
            add_value(table, fact, fact->show(object, fact->key));
    }
    table_print(table);
}

void facts_print_lines(const Fact *facts, const json_t *object)
{
    g_autoptr(Table) table = table_new(2, "");

    for (const Fact *fact = facts; fact->label != NULL; fact++) {
        char *text = (fact->flags & FACT_LINE) != 0 ? fact->show(object, fact->key) : NULL;

        if (text == NULL)
            continue;
        table_take(table, TONE_PLAIN, g_strconcat(fact->label, ":", NULL));
        add_value(table, fact, text);
    }
    table_print(table);
}
