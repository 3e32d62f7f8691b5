/* SPDX-License-Identifier: MIT */
/*
 * After a restart with many mounts, confirms the binds of folders all at once. A worker examines
 * every local bind while the journal loads, and a volume whose mounts are all as journalled then
 * needs no verify step. Any other volume gets one, as do all if the mounts have changed since.
 */
#pragma once

#include "engine/engine.h"

typedef struct Confirmation Confirmation;

/* Starts the worker. The journal need not be loaded yet. */
Confirmation *confirmation_begin(Engine *engine);
/* Call it before the engine's first turn. A late worker confirms those that still wait. */
void confirmation_apply(Confirmation *confirmation);
/* The worker must be done. */
void confirmation_free(Confirmation *confirmation);
