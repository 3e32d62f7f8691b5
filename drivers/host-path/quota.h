/* SPDX-License-Identifier: MIT */
/* A volume's size as a project quota. */
#pragma once

#include "../lib/place.h"

/* Whether the volume or class asks for one. */
bool has_quota(const struct berth_volume *volume);

/* Fails, and says how to enable them, unless the open folder's filesystem enforces quotas. */
berth_status quota_check_filesystem(berth_call *call, int folder, const char *path);

/* Makes the folder a project if it is none yet, and raises its limit to `bytes`. */
berth_status quota_apply(berth_call *call, const char *path, uint64_t bytes, uint64_t *limit);

/* The project that Berth has given to the entry; 0 if it has none, or that cannot be told. */
uint32_t quota_find_project(const Place *place);

/* Drops the project's limit, which frees its id. A failure loses only that id, and is logged. */
void quota_release(berth_call *call, const Place *place, uint32_t project);

/* Reports a size that is no longer enforced, and applies one that the volume has been given. */
berth_status quota_check_health(berth_call *call, const struct berth_volume *volume);

/* The driver's `usage`. */
berth_status quota_usage(berth_call *call, const struct berth_request *request,
                         struct berth_usage *usage);
