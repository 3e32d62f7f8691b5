/* SPDX-License-Identifier: MIT */
/* The volumes and claims that an engine may use, as it sees them. */
#pragma once

#include "plan/state.h"

const Spec *offer_find(const Catalog *catalog, const char *name, GError **error);

/* Where an engine has it mounted; "" if none has. */
const char *offer_path(const World *world, const Spec *source);

/* [ { Name, Mountpoint } ] */
json_t *offer_list(const World *world);

/* The same of one, with the `Status` that inspect shows. */
json_t *offer_describe(const World *world, const Spec *source);
