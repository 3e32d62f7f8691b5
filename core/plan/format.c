/* SPDX-License-Identifier: MIT */
#include "plan/format.h"

#include <string.h>

bool format_was_made(const FormatHistory *history)
{
    return history->state == FORMAT_MADE || history->state == FORMAT_SEEN;
}

static Verdict refuse(const Spec *volume, const char *finding, GError **error)
{
    error_set(error, REASON_INVALID, "%s %s; nothing was formatted",
              volume->sources != NULL ? volume->sources[0] : "the device", finding);
    return VERDICT_NONE;
}

/* mkfs writes its signature last, so one that was cut short leaves this UUID or none. */
static bool is_unfinished(const FormatHistory *history, const Contents *contents,
                          const char *device)
{
    return history->state == FORMAT_BEGUN && contents->partition_table[0] == '\0' &&
           strncmp(history->device, device != NULL ? device : "", sizeof history->device - 1) ==
               0 &&
           (contents->type[0] == '\0' || strcmp(contents->uuid, history->uuid) == 0);
}

/* Why a device without a filesystem must not be formatted; NULL if it may be. */
static char *obstacle(const Spec *volume, const FormatHistory *history, bool blank)
{
    if (volume->fs == FS_AUTO && format_was_made(history))
        return g_strdup_printf("has had a filesystem, but none is found now; if it is damaged, "
                               "run `berthctl fsck %s --repair`",
                               volume->name);
    if (volume->fs == FS_AUTO)
        return g_strdup("has no filesystem, and fs is \"auto\"");
    if (format_was_made(history))
        return g_strdup_printf("has had a filesystem, but none is found now; if it is damaged, "
                               "run `berthctl fsck %s --repair`; else restore it, or erase "
                               "it with `berthctl format %s`",
                               volume->name, volume->name);
    if (!blank)
        return g_strdup_printf("is not blank: it holds unknown data; to erase it, run "
                               "`berthctl format %s`",
                               volume->name);
    if (as_volume(volume)->format == FORMAT_NEVER)
        return g_strdup("has no filesystem, and format is \"never\"");
    if (spec_is_read_only(volume))
        return g_strdup("has no filesystem, and the volume is read-only");
    return NULL;
}

Verdict format_judge(const Spec *volume, const FormatHistory *history, const Contents *contents,
                     const char *device, GError **error)
{
    const char *wanted = filesystem_names[volume->fs];
    bool unfinished = is_unfinished(history, contents, device);
    g_autofree char *finding = NULL;

    if (contents->partition_table[0] != '\0')
        finding = g_strdup_printf("holds a partition table (%s)", contents->partition_table);
    else if (unfinished || contents->type[0] == '\0')
        finding = obstacle(volume, history, unfinished || contents->zero_ends);
    else if (volume->fs == FS_AUTO && !contents->is_filesystem)
        finding = g_strdup_printf("holds %s, which is no filesystem", contents->type);
    else if (volume->fs != FS_AUTO && strcmp(contents->type, wanted) != 0)
        finding = g_strdup_printf("holds %s, but fs is \"%s\"", contents->type, wanted);
    else
        return VERDICT_MOUNT;
    return finding != NULL ? refuse(volume, finding, error) : VERDICT_FORMAT;
}
