/* SPDX-License-Identifier: MIT */
/* What get and describe show of a claim. */
#include "ctl/kinds.h"

static const Fact claim_facts[] = {
    {"Name", "name", show_value, FACT_BOTH},
    {"Owner", "owner", show_value, FACT_LINE},
    {"Engine", "engine", show_value, FACT_LINE},
    {"Phase", "phase", show_value, FACT_STATUS},
    {"Stopped", "stopped", show_if_set, FACT_BOTH | FACT_SPARSE},
    {"From", "from", show_value, FACT_LINE},
    {"Volume", "volume", show_value, FACT_BOTH},
    {"Class", "class", show_value, FACT_BOTH},
    {"Size", "size", show_size, FACT_BOTH},
    {"Grows", "grow", show_growth, FACT_LINE},
    {"Used", "usage", show_space, FACT_LINE},
    {"Inodes", "usage", show_inodes, FACT_LINE},
    {"Access", "access", show_value, FACT_LINE},
    {"Mode", "mode", show_value, FACT_LINE},
    {"Encrypted", "encrypted", show_if_set, FACT_LINE},
    {"Params", "params", show_value, FACT_LINE},
    {"Protected", "protect", show_if_set, FACT_LINE},
    {"At", "at", show_value, FACT_BOTH | FACT_SPARSE},
    {"Nodes", "nodes", show_value, FACT_BOTH | FACT_SPARSE},
    {"Holders", "holders", show_value, FACT_LINE},
    {"Driver facts", "facts", show_facts, FACT_LINE | FACT_LINES},
    {"Health", "health", show_ill_health, FACT_COLUMN | FACT_SPARSE | FACT_STATE},
    {"Health", "health", show_value, FACT_LINE | FACT_STATE},
    {"Health note", "health_message", show_value, FACT_LINE | FACT_LINES},
    {"Error", "error", show_value, FACT_TROUBLE},
    {0},
};

const KindView claim_view = {"claim", "claims", claim_facts, true};
