/* SPDX-License-Identifier: MIT */
/* What mount(8) asks of its helper. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct Order {
    char *name; /* of a volume or claim */
    char *at;   /* absolute, and through no link */
    char *sub_path, *run_dir;
    uint64_t timeout_ms;
    bool read_only, nofail;
    bool at_boot; /* berthd may be yet to start */
    gboolean fake, verbose, version;
} Order;

/* Exits after --help. */
bool order_parse(int argc, char **argv, Order *order, GError **error);

void order_clear(Order *order);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Order, order_clear)
