/* SPDX-License-Identifier: MIT */
/* The table of services that drivers are given. */
#pragma once

#include <berth/driver.h>

extern const struct berth_host host_table;

/* `hear` is called, on any thread, when a driver asks for a volume to be looked at. */
void host_on_reconcile(void (*hear)(const char *volume));
