/* SPDX-License-Identifier: MIT */
#include "base/prometheus.h"

#include <inttypes.h>

void page_begin(Page *page, const char *family, const char *type, const char *help)
{
    page->family = family;
    g_string_append_printf(page->text, "# HELP %s %s\n# TYPE %s %s\n", family, help, family, type);
}

static void add_quoted(GString *text, const char *value)
{
    g_string_append_c(text, '"');
    for (; value != NULL && *value != '\0'; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            g_string_append_c(text, '\\');
        g_string_append_c(text, *value == '\n' ? 'n' : *value);
    }
    g_string_append_c(text, '"');
}

void page_add_part(Page *page, const char *suffix, const char *const *labels, const char *value)
{
    GString *text = page->text;

    g_string_append(g_string_append(text, page->family), suffix);
    for (size_t i = 0; labels != NULL && labels[i] != NULL; i += 2) {
        g_string_append_c(text, i == 0 ? '{' : ',');
        g_string_append_c(g_string_append(text, labels[i]), '=');
        add_quoted(text, labels[i + 1]);
    }
    g_string_append(text, labels != NULL ? "} " : " ");
    g_string_append_c(g_string_append(text, value), '\n');
}

void page_add(Page *page, const char *const *labels, uint64_t value)
{
    char digits[sizeof "18446744073709551615"];

    g_snprintf(digits, sizeof digits, "%" PRIu64, value);
    page_add_part(page, "", labels, digits);
}
