/* SPDX-License-Identifier: MIT */
/* What get and describe show of a workload and its mounts. */
#include "ctl/kinds.h"

static char *show_mounted(const json_t *object, const char *key)
{
    const json_t *mounts = json_object_get(object, key);
    size_t mounted = 0;

    FOR_EACH_JSON(mount, mounts)
        mounted += g_strcmp0(get_text(mount, "state"), "mounted") == 0;
    return g_strdup_printf("%zu/%zu", mounted, json_array_size(mounts));
}

static char *show_mount_error(const json_t *object, const char *key)
{
    FOR_EACH_JSON(mount, json_object_get(object, key)) {
        if (get_text(mount, "error") != NULL)
            return g_strjoin(": ", get_text(mount, "name"), get_text(mount, "error"), NULL);
    }
    return NULL;
}

static char *show_source(const json_t *object, const char *key)
{
    const char *claim = get_text(object, "claim");
    const char *volume = get_text(object, key);

    if (get_text(object, "snapshot") != NULL)
        return g_strconcat("snapshot ", get_text(object, "snapshot"), NULL);
    if (claim != NULL)
        return g_strconcat("claim ", claim, NULL);
    return volume != NULL ? g_strconcat("volume ", volume, NULL) : NULL;
}

static char *show_mount_options(const json_t *mount, const char *key)
{
    g_autoptr(GString) list = g_string_new(get_flag(mount, "read_only") ? ", read-only" : "");

    if (get_text(mount, key) != NULL)
        g_string_append_printf(list, ", sub_path %s", get_text(mount, key));
    if (json_is_false(json_object_get(mount, "wanted")))
        g_string_append(list, ", no longer wanted");
    return list->len > 0 ? g_strdup(list->str + strlen(", ")) : NULL;
}

const Fact mount_facts[] = {
    {"Name", "name", show_value, FACT_COLUMN},
    {"Source", "volume", show_source, FACT_COLUMN},
    {"State", "state", show_value, FACT_STATUS},
    {"Path", "path", show_value, FACT_COLUMN},
    {"Options", "sub_path", show_mount_options, FACT_COLUMN | FACT_SPARSE},
    {"Next retry", "retry_in_ms", show_delay, FACT_COLUMN | FACT_SPARSE},
    {"Error", "error", show_value, FACT_TROUBLE},
    {0},
};

static const Fact workload_facts[] = {
    {"Name", "name", show_value, FACT_BOTH},
    {"Owner", "owner", show_value, FACT_BOTH},
    {"Node", "node", show_value, FACT_BOTH | FACT_SPARSE},
    {"State", "state", show_value, FACT_STATUS},
    {"Mounted", "mounts", show_mounted, FACT_BOTH},
    {"Groups", "groups", show_value, FACT_LINE},
    {"Error", "mounts", show_mount_error, FACT_COLUMN | FACT_SPARSE | FACT_ERROR},
    {0},
};

const KindView workload_view = {"workload", "workloads", workload_facts, true};
