/* SPDX-License-Identifier: MIT */
/* The node: this machine's name, from the configuration's group `node`. */
#include "model/schema.h"

static const Field keys[] = {
    NAME_KEY,
    ORIGIN_KEYS,
    {0},
};

static void read_node(Draft *draft, const char *section G_GNUC_UNUSED, Problems *problems)
{
    if (json_object_size(draft->node) > 0)
        schema_read(draft, KIND_NODE, OWNER_CONFIG, problems);
}

const KindInfo node_kind = {
    .name = "node",
    .plural = "nodes",
    .rank = 10,
    .unique = true,
    .sections = (const char *const[]){"node", NULL},
    .keys = keys,
    .read_group = read_node,
    .sample = "name = \"...\";",
};
