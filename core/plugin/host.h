/* SPDX-License-Identifier: MIT */
/* The table of services that drivers are given. */
#pragma once

#include "model/spec.h"

#include <berth/driver.h>

extern const struct berth_host host_table;

/* The finest that is logged of a driver with that entry in `drivers`, which may be NULL. */
LogLevel host_log_level(const Spec *config);

/* `callback` is called, on any thread, when a driver asks for a volume to be reconciled. */
void host_on_reconcile(void (*callback)(const char *volume));
