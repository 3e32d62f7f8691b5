/* SPDX-License-Identifier: MIT */
/* The engine's side of its drivers: which are isolated, and what their own threads report. */
#pragma once

#include "engine/engine.h"

/* Forwards drivers' reconcile requests and process events to the main thread, or ends that. */
void drivers_listen(Engine *engine);
void drivers_stop_listening(void);

/* After a reload: isolates those that the configuration says to, and refreshes applied objects. */
void drivers_configure(Engine *engine);
