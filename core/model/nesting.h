/* SPDX-License-Identifier: MIT */
/* A mount waits for the mounts above its own path and above its volume's sources. */
#pragma once

#include "model/catalog.h"

/*
 * If `mount` would wait for itself, the path beneath its `at` that closes the circle. With a
 * `volume`, the mount's claim is taken to be bound to that.
 */
const char *nesting_find_cycle(const Catalog *catalog, const MountSpec *mount, const Spec *volume);
