/* SPDX-License-Identifier: MIT */
/* Mounting an export, through mount.nfs, which negotiates the version as mount(2) cannot. */
#pragma once

#include "../lib/place.h"

/* The volume's or class's path on the server. */
const char *export_of(const struct berth_volume *volume);

/* Mounts `export` of the volume's server, with the volume's options. */
berth_status export_mount(berth_call *call, const struct berth_volume *volume, const char *export,
                          const char *target);

/*
 * Mounts it, writable, where only this process sees it, so that it goes with the process however
 * that ends. The descriptor of its root is the caller's.
 */
berth_status export_visit(berth_call *call, const struct berth_request *request, const char *export,
                          int *root);

/* Visits the export above a provisioned folder, so that a link in its place leads nowhere. */
berth_status export_visit_parent(berth_call *call, const struct berth_request *request,
                                 const char *path, Place *place);
