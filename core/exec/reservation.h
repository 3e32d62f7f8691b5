/* SPDX-License-Identifier: MIT */
/*
 * Keeps any block from being writable through two volumes. Whatever its driver, a writable volume
 * reserves its device, or the file that its mounter gives, until it is closed or unstaged.
 */
#pragma once

#include "mount/device.h"
#include "plan/state.h"

/* On the main thread, once before any step: notes the devices that the journal says are open. */
void reservations_load(const World *world);

/* Fails if the device overlaps another volume's, unless this volume has reserved it already. */
bool reserve_device(const Spec *volume, const Device *device, GError **error);
/* Drops the volume's reservation, if it has one. */
void reservation_release(const Spec *volume);

/*
 * Reserves the file or device node that a mounter has just given as an existing path, if it did.
 * Fails if that overlaps another volume's.
 */
bool reserve_staged(Step *step, GError **error);

/*
 * Call before a mounter's set_up. Fails if its source, a device or image, overlaps another volume.
 * It reserves nothing: the kernel guards a mounted device, and lets its subvolumes share it.
 */
bool refuse_if_reserved(const Spec *volume, uint64_t driver_flags, GError **error);

/* The same for a staged path that is in use already, and so without a check for overlaps. */
void reservation_adopt_staged(const Step *step);

/*
 * Call before a format. Fails if the device overlaps a volume whose workloads get the raw device,
 * even one that is not open: its data can be anywhere, also in what looks like a blank partition.
 */
bool refuse_if_declared_raw(const Step *step, const Device *device, GError **error);
