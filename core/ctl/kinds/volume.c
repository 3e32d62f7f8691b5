/* SPDX-License-Identifier: MIT */
/* What get and describe show of a volume. */
#include "ctl/kinds.h"

#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>

char *show_used(const json_t *object, const char *key)
{
    const json_t *usage = json_object_get(object, key);
    uint64_t used = get_number(usage, "used");
    uint64_t capacity = get_number(usage, "capacity");

    if (!json_is_integer(json_object_get(usage, "used")))
        return NULL;
    if (capacity == 0)
        return size_format(used);

    g_autofree char *text = size_format(used);
    return g_strdup_printf("%s (%.0f%%)", text, 100 * (double)used / (double)capacity);
}

char *show_space(const json_t *object, const char *key)
{
    const json_t *usage = json_object_get(object, key);
    g_autofree char *used = show_used(object, key);
    g_autofree char *capacity = size_format(get_number(usage, "capacity"));
    g_autofree char *available = size_format(get_number(usage, "available"));

    if (used == NULL || get_number(usage, "capacity") == 0)
        return g_steal_pointer(&used);
    return g_strdup_printf("%s of %s, %s available", used, capacity, available);
}

char *show_inodes(const json_t *object, const char *key)
{
    const json_t *usage = json_object_get(object, key);

    if (get_number(usage, "inodes") == 0)
        return NULL;
    return g_strdup_printf("%" PRIu64 " of %" PRIu64, get_number(usage, "inodes_used"),
                           get_number(usage, "inodes"));
}

char *show_ill_health(const json_t *object, const char *key)
{
    static const char *const unremarkable[] = {"healthy", "unknown", NULL};
    const char *health = get_text(object, key);

    return health != NULL && name_index(unremarkable, health) < 0 ? g_strdup(health) : NULL;
}

char *show_facts(const json_t *object, const char *key)
{
    json_t *facts = json_object_get(object, key);
    GString *lines = g_string_new(NULL);
    const char *name = NULL;
    const json_t *value = NULL;

    json_object_foreach(facts, name, value) {
        g_autofree char *text = show_value(facts, name);
        g_autofree char *line = g_strconcat(name, "=", text, NULL);

        text_append_printable(lines, line);
        g_string_append_c(lines, '\n');
    }
    return g_string_free(lines, lines->len == 0);
}

static const Fact volume_facts[] = {
    {"Name", "name", show_value, FACT_BOTH},
    {"Owner", "owner", show_value, FACT_LINE},
    {"Type", "type", show_value, FACT_BOTH},
    {"Driver", "driver", show_value, FACT_LINE},
    {"Params", "params", show_value, FACT_LINE},
    {"Class", "class", show_value, FACT_LINE},
    {"Access", "access", show_value, FACT_LINE},
    {"Mode", "mode", show_value, FACT_LINE},
    {"Filesystem", "fs", show_value, FACT_LINE},
    {"Encrypted", "encrypted", show_if_set, FACT_LINE},
    {"Key file", "key_file", show_value, FACT_LINE},
    {"SELinux context", "selinux_context", show_value, FACT_LINE},
    {"Read-only", "read_only", show_if_set, FACT_LINE},
    {"Reclaim", "reclaim", show_value, FACT_LINE},
    {"Protected", "protect", show_if_set, FACT_LINE},
    {"Size", "size", show_size, FACT_BOTH},
    {"Used", "usage", show_used, FACT_COLUMN | FACT_SPARSE},
    {"Used", "usage", show_space, FACT_LINE},
    {"Inodes", "usage", show_inodes, FACT_LINE},
    {"Phase", "phase", show_value, FACT_STATUS},
    {"Stopped", "stopped", show_if_set, FACT_BOTH | FACT_SPARSE},
    {"Claim", "claim", show_value, FACT_BOTH},
    {"Nodes", "nodes", show_value, FACT_BOTH | FACT_SPARSE},
    {"Attach", "attach", show_value, FACT_STATUS},
    {"Stage", "stage", show_value, FACT_LINE | FACT_STATE},
    {"In use", "in_use", show_value, FACT_BOTH},
    {"Holders", "holders", show_value, FACT_LINE},
    {"Device", "device", show_value, FACT_BOTH},
    {"Driver facts", "facts", show_facts, FACT_LINE | FACT_LINES},
    {"Health", "health", show_ill_health, FACT_COLUMN | FACT_SPARSE | FACT_STATE},
    {"Unlocked as", "unlocked_device", show_value, FACT_LINE},
    {"Health", "health", show_value, FACT_LINE | FACT_STATE},
    {"Health note", "health_message", show_value, FACT_LINE | FACT_LINES},
    {"Step", "step", show_step, FACT_BOTH | FACT_SPARSE},
    {"Waiting change", "pending_change", show_value, FACT_LINE},
    {"Error", "error", show_value, FACT_TROUBLE},
    {"Next retry", "retry_in_ms", show_delay, FACT_LINE},
    {0},
};

const KindView volume_view = {"volume", "volumes", volume_facts, true};
