/* SPDX-License-Identifier: MIT */
/* The table of services that drivers are given. */
#pragma once

#include <berth/driver.h>

extern const struct berth_host host_table;

/* `callback` is called, on any thread, when a driver asks for a volume to be reconciled. */
void host_on_reconcile(void (*callback)(const char *volume));
