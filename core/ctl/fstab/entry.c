/* SPDX-License-Identifier: MIT */
/* Chooses the type of volume for a line of an fstab, and writes the volume. */
#include "ctl/fstab/entry.h"

#include "base/each.h"
#include "base/text.h"
#include "model/options.h"
#include "mount/fd.h"

#include <string.h>

#define SECRETS_FOLDER "/etc/berth/secrets/"

/* The machine uses these before berthd starts, or berthd itself does. */
static const char *const early_paths[] = {"/etc", "/etc/berth", "/run",     "/tmp", "/usr",
                                          "/var", "/var/log",   "/var/tmp", NULL};
static const char *const system_trees[] = {"/boot", "/dev", "/efi", "/proc", "/sys", NULL};

/* The kernel mounts these from one device, with no helper. */
static const char *const disk_types[] = {"auto",  "ext2", "ext3",  "ext4", "xfs",
                                         "btrfs", "vfat", "exfat", "f2fs", NULL};
static const char *const read_only_types[] = {"iso9660", "squashfs", "erofs", NULL};
static const char *const union_types[] = {"overlay", "mergerfs", "fuse.mergerfs", "aufs", NULL};
static const char *const tags[] = {"UUID", "LABEL", "PARTUUID", "PARTLABEL", NULL};

void entry_free(Entry *entry)
{
    g_free(entry->reason);
    g_ptr_array_unref(entry->notes);
    g_free(entry->name);
    json_decref(entry->params);
    g_ptr_array_unref(entry->options);
    g_free(entry);
}

void entry_leave_out(Entry *entry, const char *format, ...)
{
    if (entry->reason == NULL)
        entry->reason = FORMAT_ARGUMENTS(format);
}

void entry_note(Entry *entry, const char *format, ...)
{
    g_ptr_array_add(entry->notes, FORMAT_ARGUMENTS(format));
}

static bool is_systems(const char *target)
{
    for (const char *const *tree = system_trees; *tree != NULL; tree++) {
        if (path_within(target, *tree))
            return true;
    }
    return name_index(early_paths, target) >= 0;
}

static bool is_utf8(const FstabLine *line)
{
    g_autofree char *all =
        g_strconcat(line->source, " ", line->target, " ", line->options, " ", line->type, NULL);

    return g_utf8_validate(all, -1, NULL);
}

static bool leads_through_link(const char *path)
{
    g_auto(Fd) fd = fd_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);

    return fd < 0 && errno == ELOOP;
}

/* Why no volume can stand for the line; or NULL. */
static const char *find_obstacle(const FstabLine *line)
{
    if (line->source == NULL)
        return "it is malformed, and mount(8) skips it too; a space in a path is written \\040";
    if (strcmp(line->type, "swap") == 0)
        return "it is swap, not a filesystem";
    if (strcmp(line->target, "/") == 0)
        return "it is the root filesystem, which is mounted before berthd starts";
    if (line->target[0] != '/' || strcmp(line->type, "ignore") == 0)
        return "it has no mount point, or is marked to be ignored";
    if (strcmp(line->type, "berth") == 0)
        return "Berth mounts it already, through mount.berth";
    if (is_systems(line->target) || fstab_line_has(line, "x-initrd.mount"))
        return "it belongs to the system, which needs it before berthd starts";
    if (leads_through_link(line->target))
        return "its mount point leads through a symbolic link; write the real path in fstab";
    if (!fstab_line_is_automatic(line))
        return "it has noauto, but Berth would keep it mounted";
    if (fstab_line_has(line, "rbind"))
        return "it has rbind, but a volume is bound without the mounts within it";
    if (name_index(union_types, line->type) >= 0)
        return "it is made of other folders, which Berth would not know to wait for";
    if (g_regex_match_simple(":[^/].*@", line->source, 0, 0))
        return "its source may have a password; move that to a file";
    return is_utf8(line) ? NULL : "it is not UTF-8";
}

static void become_bind(Entry *entry)
{
    entry->type = "host-path";
    put_text(entry->params, "path", entry->line->source);
    put_text(entry->params, "kind", "any");

    /* The kernel ignores a filesystem's options on a bind. options_check knows the harmful ones. */
    for (guint i = entry->options->len; i-- > 0;) {
        const char *const option[] = {entry->options->pdata[i], NULL};

        if (name_index(bind_option_names, option[0]) < 0 && options_check(option, NULL))
            g_ptr_array_remove_index(entry->options, i);
    }
}

/* The source is SERVER:/EXPORT, where the server may be an IPv6 address in brackets. */
static void become_nfs(Entry *entry)
{
    const FstabLine *line = entry->line;
    const char *export = strstr(line->source, ":/");

    if (export == NULL) {
        entry_leave_out(entry, "its source is not SERVER:/EXPORT");
        return;
    }

    g_autofree char *server = g_strndup(line->source, (size_t)(export - line->source));
    entry->type = "nfs";
    put_text(entry->params, "server", server);
    put_text(entry->params, "export", export + 1);
    for (const char *const *name = (const char *const[]){"_netdev", "bg", "fg", "retry", NULL};
         *name != NULL; name++)
        g_free(entry_take_option(entry, *name));
    if (strcmp(line->type, "nfs4") == 0 && !fstab_line_has(line, "vers") &&
        !fstab_line_has(line, "nfsvers"))
        g_ptr_array_add(entry->options, g_strdup("vers=4"));
}

static void move_to_params(Entry *entry, const char *param, const char *const *spellings)
{
    for (; *spellings != NULL; spellings++) {
        g_autofree char *value = entry_take_option(entry, *spellings);

        if (value != NULL)
            put_text(entry->params, param, value);
    }
}

/* mount.cifs also takes a user as DOMAIN/USER. */
static void split_domain(json_t *params)
{
    const char *user = get_text(params, "user");
    g_auto(GStrv) parts = g_strsplit_set(user != NULL ? user : "", "/\\", 2);

    if (g_strv_length(parts) < 2)
        return;
    put_text(params, "domain", parts[0]);
    put_text(params, "user", parts[1]);
}

/* The source is //SERVER/SHARE, perhaps with a path after it, and perhaps with backslashes. */
static void become_smb(Entry *entry, bool has_password)
{
    g_autofree char *source = g_strdelimit(g_strdup(entry->line->source), "\\", '/');
    g_auto(GStrv) parts = g_strsplit(source + strspn(source, "/"), "/", 3);
    g_autofree char *file = g_strconcat(SECRETS_FOLDER, entry->name, NULL);

    if (g_strv_length(parts) < 2) {
        entry_leave_out(entry, "its source is not //SERVER/SHARE");
        return;
    }
    entry->type = "smb";
    put_text(entry->params, "server", parts[0]);
    put_text(entry->params, "share", parts[1]);
    if (parts[2] != NULL && parts[2][0] != '\0')
        put_text(entry->params, "path", parts[2]);
    move_to_params(entry, "user", (const char *const[]){"user", "username", NULL});
    split_domain(entry->params);
    move_to_params(entry, "domain", (const char *const[]){"dom", "workgroup", "domain", NULL});
    g_free(entry_take_option(entry, "_netdev"));
    g_free(entry_take_option(entry, "guest"));
    if (!has_password)
        return;
    put_text(entry->params, "password_file", file);
    entry_note(entry, "Its password is not copied: put it in %s, for root alone to read.", file);
}

static bool is_disk(const FstabLine *line)
{
    g_autofree char *tag = g_strndup(line->source, strcspn(line->source, "="));

    return name_index(disk_types, line->type) >= 0 &&
           (g_str_has_prefix(line->source, "/dev/") || name_index(tags, tag) >= 0) &&
           !fstab_line_has(line, "loop") && !fstab_line_has(line, "device") &&
           !fstab_line_has(line, "_netdev");
}

static void become_disk(Entry *entry)
{
    entry->type = "block";
    entry->finds_fs = true;
    put_text(entry->params, "device", entry->line->source);
}

/* mount(8) sets up a loop device by itself for a source that is a file. */
static void become_mount(Entry *entry)
{
    entry->type = "mount";
    entry->read_only = entry->read_only || name_index(read_only_types, entry->line->type) >= 0;
    put_text(entry->params, "source", entry->line->source);
    put_text(entry->params, "fstype", entry->line->type);
    g_free(entry_take_option(entry, "loop"));
}

static void translate(Entry *entry, bool shared)
{
    const FstabLine *line = entry->line;
    bool has_password = entry_read_options(entry);
    bool is_smb = strcmp(line->type, "cifs") == 0 || strcmp(line->type, "smb3") == 0;

    if (is_smb && !fstab_line_has(line, "credentials") && !fstab_line_has(line, "cred"))
        become_smb(entry, has_password);
    else if (has_password)
        entry_leave_out(entry, "its options have a password; move that to a file");
    else if (fstab_line_has(line, "bind"))
        become_bind(entry);
    else if (strcmp(line->type, "nfs") == 0 || strcmp(line->type, "nfs4") == 0)
        become_nfs(entry);
    else if (is_disk(line) && !shared)
        become_disk(entry);
    else
        become_mount(entry);

    if (is_disk(line) && shared && !fstab_line_has(line, "bind"))
        entry_note(entry, "Other lines have this device too, so its type cannot be \"block\".");
    if (fstab_line_has(line, "x-systemd.automount"))
        entry_note(entry, "It is mounted at boot now, not on first use. Instead of adopting it, "
                          "stop its .automount unit.");
}

Entry *entry_new(const FstabLine *line, char *name, bool shared)
{
    Entry *entry = g_new(Entry, 1);

    *entry = (Entry){.line = line,
                     .reason = g_strdup(find_obstacle(line)),
                     .notes = g_ptr_array_new_with_free_func(g_free),
                     .params = json_object(),
                     .options = g_ptr_array_new_with_free_func(g_free)};
    entry->name = name;
    if (entry->reason == NULL)
        translate(entry, shared);
    return entry;
}

static void write_string(GString *text, const char *value)
{
    g_string_append_c(text, '"');
    for (; *value != '\0'; value++) {
        if (g_ascii_iscntrl(*value))
            g_string_append_printf(text, "\\x%02x", *value);
        else if (*value == '"' || *value == '\\')
            g_string_append_printf(text, "\\%c", *value);
        else
            g_string_append_c(text, *value);
    }
    g_string_append_c(text, '"');
}

static void write_key(GString *text, const char *key, const char *value)
{
    g_string_append_printf(text, " %s = ", key);
    write_string(text, value);
    g_string_append_c(text, ';');
}

void entry_write(const Entry *entry, GString *text)
{
    const char *separator = "\n    mount_options = [ ";
    const char *key = NULL;
    json_t *value = NULL;

    g_string_append_c(text, '{');
    write_key(text, "name", entry->name);
    write_key(text, "type", entry->type);
    if (entry->finds_fs)
        write_key(text, "fs", "auto");
    write_key(text, "at", entry->line->target);
    if (entry->read_only)
        g_string_append(text, " read_only = true;");
    FOR_EACH(const char, option, entry->options) {
        g_string_append(text, separator);
        write_string(text, option);
        separator = ", ";
    }
    g_string_append(text, entry->options->len > 0 ? " ];\n    params = {" : "\n    params = {");
    json_object_foreach(entry->params, key, value)
        write_key(text, key, json_string_value(value));
    g_string_append(text, " }; }");
}
