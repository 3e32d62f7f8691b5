/* SPDX-License-Identifier: MIT */
/* Making a logical volume read as zeroes from end to end. */
#pragma once

#include "mapper.h"

/* Refuses a volume that is mounted or beneath another device. A thin one gives its space back. */
berth_status erase(berth_call *call, const char *vg, const char *name, const Mapping *mapping);
