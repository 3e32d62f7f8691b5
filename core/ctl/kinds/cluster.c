/* SPDX-License-Identifier: MIT */
/* What get and describe show of a cluster's attachments and nodes. */
#include "ctl/kinds.h"

static const Fact attachment_facts[] = {
    {"Volume", "volume", show_value, FACT_BOTH},
    {"Node", "node", show_value, FACT_BOTH},
    {"State", "state", show_value, FACT_STATUS},
    {"In use", "in_use", show_value, FACT_BOTH},
    {"Wanted", "wanted", show_value, FACT_BOTH | FACT_SPARSE},
    {"Details", "details", show_value, FACT_LINE},
    {"Error", "error", show_value, FACT_TROUBLE},
    {0},
};

const KindView attachment_view = {"attachment", "attachments", attachment_facts, false};

static const Fact node_facts[] = {
    {"Name", "name", show_value, FACT_BOTH},
    {"State", "state", show_value, FACT_STATUS},
    {"Controller", "controller", show_if_set, FACT_BOTH | FACT_SPARSE},
    {"Drained", "drained", show_if_set, FACT_BOTH | FACT_SPARSE},
    {"Version", "version", show_value, FACT_BOTH},
    {"Pid", "pid", show_value, FACT_BOTH},
    {"Attached", "attached", show_value, FACT_BOTH | FACT_SPARSE},
    {0},
};

const KindView node_view = {"node", "nodes", node_facts, false};
