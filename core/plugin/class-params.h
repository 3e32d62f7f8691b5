/* SPDX-License-Identifier: MIT */
/* What a class carries of its driver's declarations, for model/claim-params.h to work with. */
#pragma once

#include "model/schema.h"
#include "plugin/driver.h"

/* Checks the class's `claim_params`, and notes which params its volumes follow, and to what. */
void class_params_resolve(const Driver *driver, Draft *draft, Problems *problems);
