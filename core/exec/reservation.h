/* SPDX-License-Identifier: MIT */
/*
 * No block is writable through two volumes. Whatever its driver, a writable volume reserves its
 * device, or the file that it hands out, from the moment it has it until it lets go.
 */
#pragma once

#include "mount/device.h"
#include "plan/state.h"

/* On the main thread, at start: notes the devices that the journal says are open. */
void reservations_load(const World *world);

/* On the main thread, before a step is launched: notes what refuse_if_declared_raw() will need. */
void reservations_prepare(const World *world, const Step *step);

/* Refuses a device that overlaps another volume's. A volume that has it already keeps it. */
bool reserve_device(const Spec *volume, const Device *device, GError **error);
void reservation_release(const Spec *volume);

/* After a step that was done: the same for a file or device node that a mounter gives as it is. */
bool reservation_follow_mounter(Step *step, GError **error);

/*
 * Refuses a disk that overlaps a volume whose workloads get the raw device, even one that is down.
 * Its data can be anywhere, also in what looks like a blank partition.
 */
bool refuse_if_declared_raw(const Spec *volume, const Device *device, GError **error);
