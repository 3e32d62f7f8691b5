/* SPDX-License-Identifier: MIT */
/*
 * Keeps any block from being writable through two volumes. Whatever its driver, a writable volume
 * reserves its device, or the file that its mounter gives, until it is closed or unstaged.
 */
#pragma once

#include "mount/device.h"
#include "plan/state.h"

/* On the main thread, at start: notes the devices that the journal says are open. */
void reservations_load(const World *world);

/* On the main thread, before a step is launched: notes what refuse_if_declared_raw() will need. */
void reservations_prepare(const World *world, const Step *step);

/* Fails if the device overlaps another volume's, unless this volume has reserved it already. */
bool reserve_device(const Spec *volume, const Device *device, GError **error);
/* Drops the volume's reservation, if it has one. */
void reservation_release(const Spec *volume);

/*
 * Call after each successful step. Reserves or releases the file or device node that a mounter
 * gives as an existing path. Fails if that overlaps another volume's.
 */
bool reservation_follow_mounter(Step *step, GError **error);

/*
 * Call before a format. Fails if the device overlaps a volume whose workloads get the raw device,
 * even one that is not open: its data can be anywhere, also in what looks like a blank partition.
 */
bool refuse_if_declared_raw(const Spec *volume, const Device *device, GError **error);
