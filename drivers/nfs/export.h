/* SPDX-License-Identifier: MIT */
/* Mounting an export, through mount.nfs, which negotiates the version as mount(2) cannot. */
#pragma once

#include <berth/driver.h>

berth_status export_mount(berth_call *call, const struct berth_volume *volume, const char *export,
                          const char *target);

/*
 * Mounts it, writable, where only this process sees it, so that it goes with the process however
 * that ends. The descriptor of its root is the caller's.
 */
berth_status export_visit(berth_call *call, const struct berth_request *request, const char *export,
                          int *root);
