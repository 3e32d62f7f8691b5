/* SPDX-License-Identifier: MIT */
#include "plan/format.h"

#include <string.h>

/* What libblkid calls a LUKS header. */
#define LUKS_TYPE "crypto_LUKS"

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

static bool has_begun_on(const FormatHistory *history, const char *device)
{
    return history->state == FORMAT_BEGUN &&
           strncmp(history->device, device != NULL ? device : "", sizeof history->device - 1) == 0;
}

/* What was never written to an encrypted device is noise, which can pass for an Atari's table. */
static bool has_partition_table(const Spec *volume, const Contents *contents)
{
    return contents->partition_table[0] != '\0' &&
           (volume->encryption == NULL || strcmp(contents->partition_table, "atari") != 0);
}

/* mkfs writes its signature last, so one that was cut short leaves this UUID or none. */
static bool is_unfinished(const FormatHistory *history, const Contents *contents,
                          const char *device)
{
    return has_begun_on(history, device) &&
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

    if (volume->encryption == NULL && strcmp(contents->type, LUKS_TYPE) == 0)
        finding =
            g_strdup_printf("holds " LUKS_TYPE
                            ": it is encrypted, but the volume has no encryption; add encryption = "
                            "{ key_file = \"...\"; }; or erase it with `berthctl format %s`",
                            volume->name);
    else if (has_partition_table(volume, contents))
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

/* The two UUIDs must differ, or /dev/disk/by-uuid would have one name for two devices. */
void header_uuid(const FormatHistory *history, char *uuid, size_t size)
{
    g_strlcpy(uuid, history->uuid, size);
    if (uuid[0] != '\0')
        uuid[0] = uuid[0] == '0' ? '1' : '0';
}

bool header_is_own(const FormatHistory *history, const Contents *contents)
{
    char uuid[sizeof history->uuid];

    header_uuid(history, uuid, sizeof uuid);
    return uuid[0] != '\0' && strcmp(contents->type, LUKS_TYPE) == 0 &&
           strcmp(contents->uuid, uuid) == 0;
}

static char *describe_clear(const Spec *volume, const char *data)
{
    return g_strdup_printf("holds %s in the clear, and Berth encrypts nothing in place; remove its "
                           "encryption and copy it to an encrypted claim, or erase it with "
                           "`berthctl format %s`",
                           data, volume->name);
}

/* Why a device without a header must not get one; NULL if it may. */
static char *header_obstacle(const Spec *volume, const FormatHistory *history,
                             const Contents *contents, const char *device)
{
    bool unfinished = is_unfinished(history, contents, device);

    if (history->stored == STORED_ENCRYPTED && contents->type[0] == '\0' && !unfinished)
        return g_strdup_printf("has had a LUKS header, but that is damaged or gone; put a backup "
                               "of it back with `cryptsetup luksHeaderRestore`, restore a "
                               "snapshot, or erase it with `berthctl format %s`",
                               volume->name);
    if (contents->partition_table[0] != '\0')
        return describe_clear(volume, "a partition table");
    if (contents->type[0] != '\0' && !unfinished)
        return describe_clear(volume, contents->type);
    if (history->stored == STORED_RAW)
        return describe_clear(volume, "a workload's data");
    return obstacle(volume, history, unfinished || contents->zero_ends);
}

Verdict header_judge(const Spec *volume, const FormatHistory *history, const Contents *contents,
                     const char *device, GError **error)
{
    /* A header is written before its key slot, so one that was cut short may have none. */
    bool cut_short = has_begun_on(history, device) && history->stored == STORED_UNKNOWN &&
                     header_is_own(history, contents);

    if (strcmp(contents->type, LUKS_TYPE) == 0 && !cut_short)
        return VERDICT_UNLOCK;

    g_autofree char *finding = cut_short ? obstacle(volume, history, true)
                                         : header_obstacle(volume, history, contents, device);
    return finding != NULL ? refuse(volume, finding, error) : VERDICT_ENCRYPT;
}

bool check_in_the_clear(const Spec *volume, const FormatHistory *history, GError **error)
{
    return volume->encryption != NULL || history->stored != STORED_ENCRYPTED ||
           error_set(error, REASON_INVALID,
                     "its device is encrypted, but the volume has no encryption; add that again, "
                     "or run `berthctl forget %s` to give workloads the bare device",
                     volume->name);
}
