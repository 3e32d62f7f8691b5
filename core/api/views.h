/* SPDX-License-Identifier: MIT */
/* The state as clients see it. docs/protocol.md lists the fields. */
#pragma once

#include "plan/state.h"

extern const char *const claim_phases[];

/* A volume that is declared, or is still on its way down. */
bool volume_is_listed(const Volume *volume);

/* Mounted as wanted, all of it, as far as the kernel has been asked. */
bool workload_is_ready(const Workload *workload);

json_t *view_workload(const World *world, const Workload *workload);
json_t *view_volume(const Volume *volume);
json_t *view_claim(const World *world, const Spec *claim);
json_t *view_class(const Spec *class);
json_t *view_attachment(const World *world, const Volume *volume);
