/* SPDX-License-Identifier: MIT */
#include "ctl/fstab/survey.h"

#include "base/each.h"
#include "base/text.h"
#include "plugin/check.h"

#include <string.h>

enum { LONGEST_STEM = 100 };

static char *name_stem(const char *text)
{
    g_autofree char *stem = g_strcanon(g_strndup(text, LONGEST_STEM),
                                       G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-", '-');
    const char *start = stem + strspn(stem, "_.-");

    return g_strdup(*start != '\0' ? start : "volume");
}

/* The mount point's last component; or if that is taken, its whole path, and then a number too. */
static char *choose_name(const FstabLine *line, GHashTable *taken)
{
    const char *target = line->source != NULL ? line->target : "";
    g_autofree char *last = g_path_get_basename(target);
    g_autofree char *whole = name_stem(target);
    char *name = name_stem(last);

    if (g_hash_table_contains(taken, name))
        text_set(&name, whole);
    for (unsigned number = line->number; g_hash_table_contains(taken, name); number++) {
        g_free(name);
        name = g_strdup_printf("%s-%u", whole, number);
    }
    return name;
}

/* One tag may be written with quotes or without, and in either case. */
static char *source_key(const FstabLine *line)
{
    g_autofree char *bare = text_replace(line->source != NULL ? line->source : "", "\"", "");

    return g_ascii_strdown(bare, -1);
}

static GPtrArray *translate_lines(const GPtrArray *lines)
{
    GPtrArray *entries = g_ptr_array_new_with_free_func((GDestroyNotify)entry_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    FOR_EACH(const FstabLine, line, lines) {
        if (!g_hash_table_add(seen, source_key(line)))
            g_hash_table_add(shared, source_key(line));
    }
    FOR_EACH(const FstabLine, line, lines) {
        g_autofree char *key = source_key(line);
        Entry *entry =
            entry_new(line, choose_name(line, names), g_hash_table_contains(shared, key));

        if (entry->reason == NULL)
            g_hash_table_add(names, entry->name);
        g_ptr_array_add(entries, entry);
    }
    return entries;
}

/* The entries that are not left out, by their mount points. */
static GHashTable *index_targets(const GPtrArray *entries)
{
    GHashTable *targets = g_hash_table_new(g_str_hash, g_str_equal);

    FOR_EACH(Entry, entry, entries) {
        if (entry->reason == NULL)
            g_hash_table_insert(targets, entry->line->target, entry);
    }
    return targets;
}

/* Of several lines for one path, all but the last are left out here, and the last follows them. */
static void leave_stacked_out(const GPtrArray *entries)
{
    g_autoptr(GHashTable) targets = index_targets(entries);

    FOR_EACH(Entry, entry, entries) {
        const Entry *last =
            entry->reason == NULL ? g_hash_table_lookup(targets, entry->line->target) : entry;

        if (last != entry)
            entry_leave_out(entry, "line %u mounts on the same path", last->line->number);
    }
}

static void add_above(GPtrArray *needed, GHashTable *targets, const char *path)
{
    g_autofree char *above = path[0] == '/' ? path_normalise(path) : NULL;

    while (above != NULL && above[0] != '\0') {
        Entry *entry = g_hash_table_lookup(targets, above);

        if (entry != NULL)
            g_ptr_array_add(needed, entry);
        *strrchr(above, '/') = '\0';
    }
}

/* The entries among `targets` that are at or above the line's mount point, or its source. */
static GPtrArray *find_needed(const FstabLine *line, GHashTable *targets)
{
    GPtrArray *needed = g_ptr_array_new();

    add_above(needed, targets, line->target);
    if (!g_str_has_prefix(line->source, "//"))
        add_above(needed, targets, line->source);
    return needed;
}

/* The boot mounts a line that stays before berthd starts, so what the line needs must stay too. */
static void leave_needed_out(const GPtrArray *entries)
{
    g_autoptr(GHashTable) targets = index_targets(entries);
    GQueue staying = G_QUEUE_INIT;

    FOR_EACH(Entry, entry, entries) {
        if (entry->reason != NULL && entry->line->source != NULL &&
            strcmp(entry->line->type, "berth") != 0 && strcmp(entry->line->type, "ignore") != 0 &&
            fstab_line_is_automatic(entry->line))
            g_queue_push_tail(&staying, entry);
    }
    while (staying.length > 0) {
        const FstabLine *line = ((const Entry *)g_queue_pop_head(&staying))->line;
        g_autoptr(GPtrArray) needed = find_needed(line, targets);

        FOR_EACH(Entry, entry, needed) {
            if (entry->reason == NULL)
                g_queue_push_tail(&staying, entry);
            entry_leave_out(entry, "line %u stays, and needs it before berthd starts",
                            line->number);
        }
    }
}

/* Each volume is on the line that its entry has in the fstab, so a problem names that line. */
static char *write_for_check(const GPtrArray *entries, GHashTable *by_line)
{
    GString *text = g_string_new("volumes = (");
    unsigned line = 1;

    FOR_EACH(Entry, entry, entries) {
        if (entry->reason != NULL)
            continue;
        for (; line < entry->line->number; line++)
            g_string_append_c(text, '\n');

        size_t start = text->len;
        entry_write(entry, text);
        g_strdelimit(text->str + start, "\n", ' ');
        g_string_append_c(text, ',');
        g_hash_table_insert(by_line, GUINT_TO_POINTER(line), entry);
    }
    g_string_append(text, ");");
    return g_string_free(text, false);
}

/* Leaves out what `check` rejects, and returns whether it did. Otherwise warnings become notes. */
static bool leave_rejected_out(const GPtrArray *entries, const char *const *driver_dirs,
                               const char *run_dir)
{
    g_autoptr(GHashTable) by_line = g_hash_table_new(NULL, NULL);
    g_autoptr(Problems) problems = problems_new();
    g_autofree char *text = write_for_check(entries, by_line);
    bool rejected = false;

    check_text("fstab", text, driver_dirs, run_dir, problems);
    FOR_EACH(const Problem, problem, problems->all) {
        Entry *entry = g_hash_table_lookup(by_line, GUINT_TO_POINTER(problem->place.line));
        const char *subject_end = strstr(problem->message, "\": ");
        const char *cause = subject_end != NULL ? subject_end + strlen("\": ") : problem->message;

        if (entry != NULL && problem->severity != SEVERITY_WARNING) {
            entry_leave_out(entry, "as a volume it would be refused: %s", cause);
            rejected = true;
        } else if (entry != NULL && problems_fatal(problems) == 0) {
            entry_note(entry, "Warning: %s", cause);
        }
    }
    return rejected;
}

GPtrArray *survey_fstab(const GPtrArray *lines, const char *const *driver_dirs, const char *run_dir)
{
    GPtrArray *entries = translate_lines(lines);

    leave_stacked_out(entries);
    do
        leave_needed_out(entries);
    while (leave_rejected_out(entries, driver_dirs, run_dir));
    return entries;
}

/* `targets` has the entries that are still to be placed. */
static void place_entry(GPtrArray *order, GHashTable *targets, Entry *entry)
{
    if (entry->reason != NULL || !g_hash_table_remove(targets, entry->line->target))
        return;

    g_autoptr(GPtrArray) needed = find_needed(entry->line, targets);
    FOR_EACH(Entry, other, needed)
        place_entry(order, targets, other);
    g_ptr_array_add(order, entry);
}

GPtrArray *survey_order(const GPtrArray *entries)
{
    g_autoptr(GHashTable) targets = index_targets(entries);
    GPtrArray *order = g_ptr_array_new();

    FOR_EACH(Entry, entry, entries)
        place_entry(order, targets, entry);
    return order;
}
