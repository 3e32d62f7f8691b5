/* SPDX-License-Identifier: MIT */
/* What is wrong anywhere in the cluster. Outside a cluster there is no problem, and no sample. */
#pragma once

#include "api/private.h"
#include "base/prometheus.h"

/* Adds new entries of `status`: { kind, name, message }. */
void alarms_add_problems(const Server *server, GPtrArray *problems);
void alarms_write_metrics(const Server *server, Page *page);
