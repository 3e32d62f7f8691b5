/* SPDX-License-Identifier: MIT */
#include "ctl/kinds.h"

#include "base/each.h"
#include "base/text.h"
#include "ctl/table.h"

#include <string.h>

enum {
    EVERYWHERE = FACT_COLUMN | FACT_LINE,
    STATE = EVERYWHERE | FACT_STATE,
    TROUBLE = EVERYWHERE | FACT_SPARSE | FACT_ERROR,
};

static const Fact volume_facts[] = {
    {"Name", "name", show_value, EVERYWHERE},
    {"Owner", "owner", show_value, FACT_LINE},
    {"Type", "type", show_value, EVERYWHERE},
    {"Driver", "driver", show_value, FACT_LINE},
    {"Params", "params", show_value, FACT_LINE},
    {"Class", "class", show_value, FACT_LINE},
    {"Access", "access", show_value, FACT_LINE},
    {"Mode", "mode", show_value, FACT_LINE},
    {"Filesystem", "fs", show_value, FACT_LINE},
    {"Read-only", "read_only", show_if_set, FACT_LINE},
    {"Reclaim", "reclaim", show_value, FACT_LINE},
    {"Protected", "protect", show_if_set, FACT_LINE},
    {"Size", "size", show_size, EVERYWHERE},
    {"Used", "usage", show_used, FACT_COLUMN | FACT_SPARSE},
    {"Used", "usage", show_space, FACT_LINE},
    {"Inodes", "usage", show_inodes, FACT_LINE},
    {"Phase", "phase", show_value, STATE},
    {"Claim", "claim", show_value, EVERYWHERE},
    {"Attach", "attach", show_value, STATE},
    {"Stage", "stage", show_value, FACT_LINE | FACT_STATE},
    {"In use", "in_use", show_value, EVERYWHERE},
    {"Holders", "holders", show_value, FACT_LINE},
    {"Device", "device", show_value, EVERYWHERE},
    {"Health", "health", show_value, FACT_LINE | FACT_STATE},
    {"Health note", "health_message", show_value, FACT_LINE},
    {"Step", "step", show_step, EVERYWHERE | FACT_SPARSE},
    {"Waiting change", "pending_change", show_value, FACT_LINE},
    {"Error", "error", show_value, TROUBLE},
    {"Next retry", "retry_in_ms", show_delay, FACT_LINE},
    {0},
};

static const Fact claim_facts[] = {
    {"Name", "name", show_value, EVERYWHERE},
    {"Owner", "owner", show_value, FACT_LINE},
    {"Engine", "engine", show_value, FACT_LINE},
    {"Phase", "phase", show_value, STATE},
    {"Volume", "volume", show_value, EVERYWHERE},
    {"Class", "class", show_value, EVERYWHERE},
    {"Size", "size", show_size, EVERYWHERE},
    {"Access", "access", show_value, FACT_LINE},
    {"Mode", "mode", show_value, FACT_LINE},
    {"Protected", "protect", show_if_set, FACT_LINE},
    {"At", "at", show_value, EVERYWHERE | FACT_SPARSE},
    {"Holders", "holders", show_value, FACT_LINE},
    {"Error", "error", show_value, TROUBLE},
    {0},
};

static const Fact class_facts[] = {
    {"Name", "name", show_value, EVERYWHERE},
    {"Owner", "owner", show_value, FACT_LINE},
    {"Built in", "built_in", show_if_set, FACT_LINE},
    {"Type", "type", show_value, EVERYWHERE},
    {"Driver", "driver", show_value, FACT_LINE},
    {"Size", "size", show_size, EVERYWHERE},
    {"Filesystem", "fs", show_value, EVERYWHERE},
    {"Mount options", "mount_options", show_value, FACT_LINE},
    {"Reclaim", "reclaim", show_value, EVERYWHERE},
    {"Params", "params", show_value, EVERYWHERE | FACT_SPARSE},
    {0},
};

static const Fact workload_facts[] = {
    {"Name", "name", show_value, EVERYWHERE},
    {"Owner", "owner", show_value, EVERYWHERE},
    {"Node", "node", show_value, EVERYWHERE | FACT_SPARSE},
    {"State", "state", show_value, STATE},
    {"Mounted", "mounts", show_mounted, EVERYWHERE},
    {"Groups", "groups", show_value, FACT_LINE},
    {"Error", "mounts", show_mount_error, FACT_COLUMN | FACT_SPARSE | FACT_ERROR},
    {0},
};

const Fact mount_facts[] = {
    {"Name", "name", show_value, FACT_COLUMN},
    {"Source", "volume", show_source, FACT_COLUMN},
    {"State", "state", show_value, STATE},
    {"Path", "path", show_value, FACT_COLUMN},
    {"Options", "sub_path", show_mount_options, FACT_COLUMN | FACT_SPARSE},
    {"Next retry", "retry_in_ms", show_delay, FACT_COLUMN | FACT_SPARSE},
    {"Error", "error", show_value, TROUBLE},
    {0},
};

static const Fact driver_facts[] = {
    {"Name", "name", show_value, EVERYWHERE},
    {"Version", "version", show_value, EVERYWHERE},
    {"State", "state", show_value, STATE},
    {"Isolated", "isolated", show_if_set, EVERYWHERE | FACT_SPARSE},
    {"Pid", "pid", show_value, EVERYWHERE | FACT_SPARSE},
    {"File", "file", show_value, EVERYWHERE},
    {"Error", "error", show_value, TROUBLE},
    {0},
};

static const Fact attachment_facts[] = {
    {"Volume", "volume", show_value, EVERYWHERE},
    {"Node", "node", show_value, EVERYWHERE},
    {"State", "state", show_value, STATE},
    {"In use", "in_use", show_value, EVERYWHERE},
    {"Wanted", "wanted", show_value, EVERYWHERE | FACT_SPARSE},
    {"Details", "details", show_value, FACT_LINE},
    {"Error", "error", show_value, TROUBLE},
    {0},
};

static const Fact node_facts[] = {
    {"Name", "name", show_value, EVERYWHERE},
    {"State", "state", show_value, STATE},
    {"Controller", "controller", show_if_set, EVERYWHERE | FACT_SPARSE},
    {"Version", "version", show_value, EVERYWHERE},
    {"Pid", "pid", show_value, EVERYWHERE},
    {"Attached", "attached", show_value, EVERYWHERE | FACT_SPARSE},
    {0},
};

const KindView all_kinds[] = {
    {"volume", "volumes", volume_facts, true},
    {"claim", "claims", claim_facts, true},
    {"class", "classes", class_facts, true},
    {"workload", "workloads", workload_facts, true},
    {"driver", "drivers", driver_facts, false},
    {"attachment", "attachments", attachment_facts, false},
    {"node", "nodes", node_facts, false},
    {0},
};

const KindView *kind_find(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(all_kinds)] = {NULL};

    for (size_t i = 0; all_kinds[i].name != NULL; i++) {
        if (strcmp(name, all_kinds[i].name) == 0 || strcmp(name, all_kinds[i].plural) == 0)
            return &all_kinds[i];
        names[i] = g_str_has_suffix(name, "s") ? all_kinds[i].plural : all_kinds[i].name;
    }
    g_autofree char *hint = hint_from(name, names);
    error_set(error, REASON_INVALID, "unknown kind \"%s\"%s", name, hint);
    return NULL;
}

static Tone tone_of_fact(const Fact *fact, const char *text)
{
    if ((fact->flags & FACT_ERROR) != 0)
        return TONE_BAD;
    return (fact->flags & FACT_STATE) != 0 ? tone_of(text) : TONE_PLAIN;
}

static bool has_column(const Fact *fact, const json_t *objects)
{
    if ((fact->flags & FACT_COLUMN) == 0)
        return false;
    if ((fact->flags & FACT_SPARSE) == 0)
        return true;
    for (size_t i = 0; i < json_array_size(objects); i++) {
        g_autofree char *text = fact->show(json_array_get(objects, i), fact->key);

        if (text != NULL)
            return true;
    }
    return false;
}

void facts_print_columns(const Fact *facts, const json_t *objects, const char *indent)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();

    for (const Fact *fact = facts; fact->label != NULL; fact++) {
        if (has_column(fact, objects))
            g_ptr_array_add(columns, (gpointer)fact);
    }

    /* A heading is one word, so that awk counts the columns as the eye does. */
    g_autoptr(Table) table = table_new(columns->len, indent);
    FOR_EACH(const Fact, fact, columns)
        table_take(table, TONE_HEADING, g_strdelimit(g_ascii_strup(fact->label, -1), " ", '-'));
    for (size_t i = 0; i < json_array_size(objects); i++) {
        FOR_EACH(const Fact, fact, columns) {
            char *text = fact->show(json_array_get(objects, i), fact->key);

            table_take(table, tone_of_fact(fact, text), text);
        }
    }
    table_print(table);
}

void facts_print_lines(const Fact *facts, const json_t *object)
{
    g_autoptr(Table) table = table_new(2, "");

    for (const Fact *fact = facts; fact->label != NULL; fact++) {
        char *text = (fact->flags & FACT_LINE) != 0 ? fact->show(object, fact->key) : NULL;

        table_take_pair(table, fact->label, tone_of_fact(fact, text), text);
    }
    table_print(table);
}
