/* SPDX-License-Identifier: MIT */
/* Reaching the folders of volumes that need not be mounted. */
#pragma once

#include "../place.h"
#include "remote.h"

/*
 * Mounts `path` of the volume's server, writable, where only this process sees it, so that it goes
 * with the process however that ends. The descriptor of its root is the caller's.
 */
berth_status visit(berth_call *call, const struct berth_request *request, const char *path,
                   int *root);

/* Visits the folder above a provisioned one, so that a link in its place leads nowhere. */
berth_status visit_parent(berth_call *call, const struct berth_request *request, const char *path,
                          Place *place);

/* The name of the folder for a volume of that name. */
const char *folder_name(berth_call *call, const char *name);

/* Gives the params and the size of a volume that is made at `place`. */
void report_volume(berth_call *call, const struct berth_volume *volume, const Place *place);
