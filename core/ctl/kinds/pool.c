/* SPDX-License-Identifier: MIT */
/* What get and describe show of a pool. */
#include "ctl/kinds.h"

static const Fact pool_facts[] = {
    {"Name", "name", show_value, FACT_BOTH},
    {"Driver", "driver", show_value, FACT_BOTH},
    {"Classes", "classes", show_value, FACT_BOTH},
    {"Thin", "thin", show_value, FACT_LINE},
    {"Capacity", "capacity", show_bytes, FACT_BOTH},
    {"Used", "used", show_bytes, FACT_BOTH},
    {"Available", "available", show_bytes, FACT_BOTH},
    {"Promised", "promised", show_bytes, FACT_BOTH},
    {"Volumes", "volumes", show_value, FACT_BOTH},
    {"Metadata capacity", "metadata_capacity", show_bytes, FACT_LINE},
    {"Metadata used", "metadata_used", show_bytes, FACT_LINE},
    {"Error", "error", show_value, FACT_TROUBLE},
    {0},
};

const KindView pool_view = {"pool", "pools", pool_facts, false};
