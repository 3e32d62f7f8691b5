/* SPDX-License-Identifier: MIT */
/* Takes each volume and class through the checks. It runs in the watchdog's child. */
#pragma once

#include "selection.h"
#include "subject.h"

/* A new finding, as suite.h describes it. `error` is NULL for a check that passed. */
json_t *finding_new(const char *subject, ContractId checked, const GError *error);

/* Sends each finding with watchdog_send(). Returns false if something could not be cleaned up. */
bool run_checks(Bench *bench, const Selection *selection);
