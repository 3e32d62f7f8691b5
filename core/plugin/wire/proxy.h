/* SPDX-License-Identifier: MIT */
/* Berth's end of a callback that runs in another process. */
#pragma once

#include "plugin/call.h"

/* Fills the table with a stub for each callback in the list of names. */
void proxy_install(struct berth_driver *table, const json_t *names);

/* What every stub does. `request` and `figures` are NULL for a callback that has none. */
berth_status proxy_forward(Call *call, const char *name, const struct berth_request *request,
                           void *figures);
