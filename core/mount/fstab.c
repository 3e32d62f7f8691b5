/* SPDX-License-Identifier: MIT */
/* libmount keeps no line numbers, and skips a malformed line. So it is given one line at a time. */
#include "mount/fstab.h"

#include "base/text.h"

#include <libmount.h>
#include <stdio.h>
#include <string.h>

const char *fstab_path(void)
{
    return mnt_get_fstab_path();
}

static void line_free(gpointer data)
{
    FstabLine *line = data;

    g_free(line->source);
    g_free(line->target);
    g_free(line->type);
    g_free(line->options);
    g_free(line);
}

static char *copy_or(const char *text, const char *fallback)
{
    return g_strdup(text != NULL ? text : fallback);
}

static void copy_fields(FstabLine *line, struct libmnt_fs *fs)
{
    const char *target = mnt_fs_get_target(fs);

    line->source = copy_or(mnt_fs_get_source(fs), "none");
    line->target = target != NULL && target[0] == '/' ? path_normalise(target) : NULL;
    if (line->target == NULL)
        line->target = copy_or(target, "none");
    line->type = copy_or(mnt_fs_get_fstype(fs), "auto");
    line->options = copy_or(mnt_fs_get_options(fs), "");
}

/* libmount guesses a stream's format from its first line, so that is one that can only be fstab's.
 */
static FstabLine *parse_line(const char *given, unsigned number)
{
    g_autofree char *text = g_strconcat("none none none defaults\n", given, NULL);
    FstabLine *line = g_new0(FstabLine, 1);
    FILE *stream = fmemopen(text, strlen(text), "r");
    struct libmnt_table *table = mnt_new_table();
    struct libmnt_fs *fs = NULL;

    if (stream == NULL || table == NULL)
        g_error("out of memory");
    line->number = number;
    if (mnt_table_parse_stream(table, stream, "fstab") == 0 && mnt_table_get_nents(table) == 2 &&
        mnt_table_last_fs(table, &fs) == 0)
        copy_fields(line, fs);
    mnt_unref_table(table);
    (void)fclose(stream); /* it was only read */
    return line;
}

GPtrArray *fstab_parse(GBytes *text, GError **error)
{
    size_t length = g_bytes_get_size(text);
    const char *data = length > 0 ? g_bytes_get_data(text, NULL) : "";

    if (length > FSTAB_LIMIT) {
        error_set(error, REASON_INVALID, "it is larger than the limit of %d MiB",
                  FSTAB_LIMIT >> 20);
        return NULL;
    }
    if (memchr(data, '\0', length) != NULL) {
        error_set(error, REASON_INVALID, "it has NUL bytes, as UTF-16 has; save it as UTF-8");
        return NULL;
    }

    size_t mark = byte_order_mark_length(data, length);
    g_autofree char *copy = g_strndup(data + mark, length - mark);
    GPtrArray *lines = g_ptr_array_new_with_free_func(line_free);
    unsigned number = 1;
    for (char *rest = copy; rest != NULL; number++) {
        char *line = strsep(&rest, "\n");

        g_strstrip(line);
        if (line[0] != '\0' && line[0] != '#')
            g_ptr_array_add(lines, parse_line(line, number));
    }
    return lines;
}

bool fstab_line_has(const FstabLine *line, const char *option)
{
    return line->options != NULL && mnt_optstr_get_option(line->options, option, NULL, NULL) == 0;
}

bool fstab_line_is_automatic(const FstabLine *line)
{
    return !fstab_line_has(line, "noauto") || fstab_line_has(line, "x-systemd.automount");
}
