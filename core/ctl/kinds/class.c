/* SPDX-License-Identifier: MIT */
/* What get and describe show of a class. */
#include "ctl/kinds.h"

static const Fact class_facts[] = {
    {"Name", "name", show_value, FACT_BOTH},
    {"Owner", "owner", show_value, FACT_LINE},
    {"Built in", "built_in", show_if_set, FACT_LINE},
    {"Type", "type", show_value, FACT_BOTH},
    {"Driver", "driver", show_value, FACT_LINE},
    {"Size", "size", show_size, FACT_BOTH},
    {"Max size", "max_size", show_bytes, FACT_BOTH | FACT_SPARSE},
    {"Max total", "max_total", show_bytes, FACT_BOTH | FACT_SPARSE},
    {"Grows", "grow", show_growth, FACT_LINE},
    {"Filesystem", "fs", show_value, FACT_BOTH},
    {"Mount options", "mount_options", show_value, FACT_LINE},
    {"Key file", "key_file", show_value, FACT_LINE},
    {"SELinux context", "selinux_context", show_value, FACT_LINE},
    {"Reclaim", "reclaim", show_value, FACT_BOTH},
    {"Params", "params", show_value, FACT_BOTH | FACT_SPARSE},
    {"Claim params", "claim_params", show_value, FACT_LINE},
    {0},
};

const KindView class_view = {"class", "classes", class_facts, true};
