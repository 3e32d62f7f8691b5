/* SPDX-License-Identifier: MIT */
/* What a driver's table says of it, for `berthctl driver info`. */
#pragma once

#include "ctl/invocation.h"
#include "plugin/driver.h"

json_t *capabilities_to_json(const Driver *driver);

/* The Printer for the result of capabilities_to_json. */
void capabilities_print(const Invocation *invocation, json_t *result);
