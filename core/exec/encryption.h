/* SPDX-License-Identifier: MIT */
/* What other steps need to know of the layer `unlock`. Its own steps are in encryption.c. */
#pragma once

#include "exec/job.h"
#include "mount/device.h"

/* Fits the mapping of an encrypted volume to its storage, which has grown. */
bool job_resize_mapping(Job *job, GError **error);

/* How many bytes the storage has beneath `device`, which job_open_device has given. */
uint64_t job_storage_size(const Job *job, const Device *device);

/*
 * Finds out whether nothing but zeroes has been written to the first `length` bytes of an encrypted
 * volume. What has never been written reads as noise, so the storage beneath is looked at too.
 */
bool job_check_unwritten(Job *job, const Device *device, uint64_t length, bool *unwritten,
                         GError **error);

/* Fails if `size` bytes are too few for a header and for what the volume is to hold. */
bool check_room_for_header(const Spec *spec, uint64_t size, GError **error);
