/* SPDX-License-Identifier: MIT */
/* What get and describe show of a driver. */
#include "ctl/kinds.h"

static const Fact driver_facts[] = {
    {"Name", "name", show_value, FACT_BOTH},
    {"Version", "version", show_value, FACT_BOTH},
    {"State", "state", show_value, FACT_STATUS},
    {"Isolated", "isolated", show_if_set, FACT_BOTH | FACT_SPARSE},
    {"Pid", "pid", show_value, FACT_BOTH | FACT_SPARSE},
    {"File", "file", show_value, FACT_BOTH},
    {"Error", "error", show_value, FACT_TROUBLE},
    {0},
};

const KindView driver_view = {"driver", "drivers", driver_facts, false};
