/* SPDX-License-Identifier: MIT */
/* Finds the lines of fstab that mount something where Berth does, as one does after `adopt`. */
#include "api/private.h"

#include "base/each.h"
#include "config/files.h"
#include "mount/fstab.h"

#include <string.h>

static const Mount *find_wanted(const World *world, const char *path)
{
    const PathNode *node = path_find(world->paths, path);

    if (node == NULL)
        return NULL;
    FOR_EACH_USE(use, node->targets) {
        if (use == &use->mount->wanted_at)
            return use->mount;
    }
    return NULL;
}

static json_t *describe_conflict(const FstabLine *line, const Mount *mount)
{
    json_t *finding = json_object();
    g_autofree char *message = g_strdup_printf(
        "%s:%u also mounts %s, and would get there first at boot; remove that line, and run "
        "`systemctl daemon-reload`",
        fstab_path(), line->number, line->target);

    put_text(finding, "kind", kind_name(KIND_WORKLOAD));
    put_text(finding, "name", mount->workload->name);
    put_text(finding, "message", message);
    return finding;
}

void fstab_find_conflicts(const World *world, GPtrArray *problems)
{
    /* What mount(8) cannot read, it does not mount either. */
    g_autoptr(GBytes) text = config_read_file(fstab_path(), false, NULL);
    g_autoptr(GPtrArray) lines = text != NULL ? fstab_parse(text, NULL) : NULL;

    FOR_EACH(const FstabLine, line, lines) {
        if (line->source == NULL || strcmp(line->type, "berth") == 0 ||
            !fstab_line_is_automatic(line))
            continue;

        const Mount *mount = find_wanted(world, line->target);
        if (mount != NULL)
            g_ptr_array_add(problems, describe_conflict(line, mount));
    }
}
