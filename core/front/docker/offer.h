/* SPDX-License-Identifier: MIT */
/* The volumes and claims that an engine may use, as it sees them. */
#pragma once

#include "plan/state.h"

/* The claim or volume of that name, borrowed. Fails if there is none that containers may use. */
const Spec *offer_find(const Catalog *catalog, const char *name, GError **error);

/* Where an engine has it mounted; "" if none has. */
const char *offer_path(const World *world, const Spec *source);

/* The answer to List: a new array of { Name, Mountpoint }. */
json_t *offer_list(const World *world);

/* The answer to Get: a new { Name, Mountpoint, Status }. */
json_t *offer_describe(const World *world, const Spec *source);
