/* SPDX-License-Identifier: MIT */
/* What `import-fstab` makes of one line of an fstab: a volume, or a reason to leave it there. */
#pragma once

#include "base/json.h"
#include "mount/fstab.h"

/* It owns all but `line`. */
typedef struct Entry {
    const FstabLine *line;
    char *reason;     /* why the line is left out; NULL if it becomes a volume */
    GPtrArray *notes; /* of strings: what the admin should know of the volume */

    char *name;
    const char *type;
    json_t *params;
    GPtrArray *options; /* of strings */
    bool read_only;
    bool finds_fs; /* it has fs = "auto" */
} Entry;

/* `shared` says that other lines have the same source. `name` is taken over. */
Entry *entry_new(const FstabLine *line, char *name, bool shared);
void entry_free(Entry *entry);

/* Leaves the line out, unless it is already. */
void entry_leave_out(Entry *entry, const char *format, ...) G_GNUC_PRINTF(2, 3);

void entry_note(Entry *entry, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends the volume's keys, from its { to its }. Lines after the first are indented. */
void entry_write(const Entry *entry, GString *text);

/* options.c: fills in `options` and `read_only`. It keeps no password, and says if it met one. */
bool entry_read_options(Entry *entry);

/* Removes the option of that name, and gives its value for g_free: "" if it has none; or NULL. */
char *entry_take_option(Entry *entry, const char *name);
