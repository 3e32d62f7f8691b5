/* SPDX-License-Identifier: MIT */
/* An engine's Create. */
#pragma once

#include "daemon/daemon.h"

/*
 * Makes a claim for `engine` of `options`, which may be NULL, and takes over the request. If it is
 * found within `wait_ms` that the claim cannot be served, it is taken back; if not, it stays.
 */
void docker_create(Daemon *daemon, Request *request, const char *name, json_t *options,
                   const char *engine, uint64_t wait_ms);
