/* SPDX-License-Identifier: MIT */
/* What get and describe show of a snapshot. */
#include "ctl/kinds.h"

static const Fact snapshot_facts[] = {
    {"Name", "name", show_value, FACT_BOTH},
    {"Source", "source", show_value, FACT_LINE},
    {"Owner", "owner", show_value, FACT_BOTH},
    {"State", "state", show_value, FACT_STATUS},
    {"Created", "created", show_value, FACT_BOTH},
    {"Size", "size", show_size, FACT_BOTH},
    {"Used", "used", show_bytes, FACT_BOTH},
    {"Consistency", "consistency", show_value, FACT_BOTH},
    {"Encrypted", "encrypted", show_if_set, FACT_LINE},
    {"Error", "error", show_value, FACT_TROUBLE},
    {0},
};

const KindView snapshot_view = {"snapshot", "snapshots", snapshot_facts, true};
