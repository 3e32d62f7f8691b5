/* SPDX-License-Identifier: MIT */
/*
 * berthctl import-fstab: prints the configuration for an fstab, with the steps that follow as
 * comments. A line is named by its number and mount point, never quoted, as it may have a password.
 */
#include "base/each.h"
#include "base/text.h"
#include "config/files.h"
#include "ctl/commands.h"
#include "ctl/fstab/survey.h"
#include "ctl/output.h"
#include "ctl/reply.h"

#include <string.h>

/* The text is escaped, so that nothing from the fstab can end the comment. */
G_GNUC_PRINTF(3, 4) static void comment(GString *text, const char *indent, const char *format, ...)
{
    g_autofree char *line = FORMAT_ARGUMENTS(format);

    g_string_append_printf(text, "%s# ", indent);
    text_append_printable(text, line);
    g_string_append_c(text, '\n');
}

static void write_volumes(GString *text, const GPtrArray *order)
{
    g_string_append(text, "volumes = (\n");
    FOR_EACH(const Entry, entry, order) {
        comment(text, "  ", "line %u", entry->line->number);
        FOR_EACH(const char, note, entry->notes)
            comment(text, "  ", "%s", note);
        g_string_append(text, "  ");
        entry_write(entry, text);
        g_string_append(text, ",\n");
    }
    g_string_append(text, ");\n");
}

static void write_left_out(GString *text, const GPtrArray *entries)
{
    g_string_append(text, "\n# Left out, and to stay in fstab:\n");
    FOR_EACH(const Entry, entry, entries) {
        const FstabLine *line = entry->line;

        if (entry->reason != NULL && line->source != NULL && line->target[0] == '/')
            comment(text, "", "  line %u, %s: %s", line->number, line->target, entry->reason);
        else if (entry->reason != NULL)
            comment(text, "", "  line %u: %s", line->number, entry->reason);
    }
}

static void write_steps(GString *text, const char *file, const GPtrArray *order)
{
    const char *first = ((const Entry *)order->pdata[0])->name;

    g_string_append(text, "\n# 1. Save this in /etc/berth/conf.d, and run `berthctl reload`.\n"
                          "# 2. Take over those that are mounted now, in this order:\n");
    FOR_EACH(const Entry, entry, order) {
        if (!fstab_line_has(entry->line, "x-systemd.automount"))
            comment(text, "", "     berthctl adopt %s", entry->name);
    }
    comment(text, "", "3. Remove these lines from %s, and run `systemctl daemon-reload`:", file);
    FOR_EACH(const Entry, entry, order)
        comment(text, "", "     line %u, %s, from %s", entry->line->number, entry->line->target,
                entry->line->source);
    g_string_append_printf(
        text,
        "# 4. The boot no longer waits for these mounts, as if each had nofail, and nor does\n"
        "#    RequiresMountsFor=. Give each service that needs one, such as \"%s\", this:\n"
        "#      [Unit]\n"
        "#      Requires=berth-workload@volume:%s.service\n"
        "#      After=berth-workload@volume:%s.service\n",
        first, first, first);
}

static char *write_configuration(const char *file, const GPtrArray *entries, const GPtrArray *order)
{
    GString *text = g_string_new(NULL);

    comment(text, "", "From %s. Berth never formats any of these volumes.", file);
    write_volumes(text, order);
    if (order->len < entries->len)
        write_left_out(text, entries);
    if (order->len > 0)
        write_steps(text, file, order);
    return g_string_free(text, false);
}

static json_t *describe_entries(const GPtrArray *entries, bool left_out)
{
    json_t *list = json_array();

    FOR_EACH(const Entry, entry, entries) {
        if ((entry->reason != NULL) != left_out)
            continue;

        json_t *item = json_object();
        put_number(item, "line", entry->line->number);
        put_text(item, "at", entry->line->target);
        put_text(item, left_out ? "reason" : "name", left_out ? entry->reason : entry->name);
        push_json(list, item);
    }
    return list;
}

ExitStatus run_import_fstab(const Invocation *invocation)
{
    const char *path =
        invocation->operands->len > 0 ? invocation_operand(invocation, 0) : fstab_path();
    const char *file = strcmp(path, "-") == 0 ? "standard input" : path;
    const GPtrArray *folders = invocation->driver_dirs;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = config_read_file(path, true, &error);
    g_autoptr(GPtrArray) lines = bytes != NULL ? fstab_parse(bytes, &error) : NULL;

    if (lines == NULL)
        return report_usage_error(invocation, "%s: %s", file, error->message);

    g_autoptr(GPtrArray) entries = survey_fstab(
        lines, folders->len > 0 ? (const char *const *)folders->pdata : NULL, invocation->run_dir);
    g_autoptr(GPtrArray) order = survey_order(entries);
    g_autofree char *text = write_configuration(file, entries, order);
    g_autoptr(json_t) result = json_with("text", text_to_json(text));

    put_json(result, "volumes", describe_entries(order, false));
    put_json(result, "left_out", describe_entries(entries, true));
    if (invocation_has(invocation, OPTION_JSON))
        output_json(result, false);
    else
        output_print("%s", text);
    return EXIT_DONE;
}
