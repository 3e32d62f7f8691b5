/* SPDX-License-Identifier: MIT */
/* Finds circular waits. A mount waits for the mounts above its target and its volume's sources. */
#pragma once

#include "model/catalog.h"

/*
 * If `mount` would wait for itself, the path beneath its `at` that closes the circle; else NULL. If
 * `volume` is not NULL, the mount's claim is taken to be bound to it.
 */
const char *nesting_find_cycle(const Catalog *catalog, const MountSpec *mount, const Spec *volume);
