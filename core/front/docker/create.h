/* SPDX-License-Identifier: MIT */
/* Docker's VolumeDriver.Create, which makes a claim. */
#pragma once

#include "daemon/daemon.h"

/*
 * Makes a claim for `engine` from `options`, which may be NULL, and takes over the request. A claim
 * that fails within `wait_ms` is removed again, unless its storage may exist.
 */
void docker_create(Daemon *daemon, Request *request, const char *name, json_t *options,
                   const char *engine, uint64_t wait_ms);
