/* SPDX-License-Identifier: MIT */
#include "model/idmap.h"

enum { ON_DISK, SHOWN, COUNT, PARTS };

bool idmap_parse(const char *text, IdRange *range, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", PARTS + 1);
    guint64 numbers[PARTS] = {0};
    bool valid = g_strv_length(parts) == PARTS;

    for (size_t i = 0; valid && i < PARTS; i++)
        valid =
            g_ascii_string_to_unsigned(g_strstrip(parts[i]), 10, 0, G_MAXUINT32, &numbers[i], NULL);
    if (!valid)
        return error_set(error, REASON_INVALID,
                         "must be three numbers, like \"0:100000:65536\": the first id on the "
                         "disk, the id that it is shown as, and how many follow");
    if (numbers[COUNT] == 0)
        return error_set(error, REASON_INVALID, "maps no id: its last number must be at least 1");
    if (MAX(numbers[ON_DISK], numbers[SHOWN]) + numbers[COUNT] > G_MAXUINT32)
        return error_set(error, REASON_INVALID, "goes past the highest id, which is %u",
                         G_MAXUINT32 - 1);
    *range =
        (IdRange){(uint32_t)numbers[ON_DISK], (uint32_t)numbers[SHOWN], (uint32_t)numbers[COUNT]};
    return true;
}
