/* SPDX-License-Identifier: MIT */
/* A volume's device: activating the logical volume, and leaving it afterwards as it was found. */
#pragma once

#include "mapper.h"

berth_status new_attacher(berth_call *call, const struct berth_volume *volume,
                          const struct berth_attacher **attacher);

/* Activates the volume for Berth's own use, and fails if anything has it open. */
berth_status activation_borrow(berth_call *call, const struct berth_volume *volume,
                               Mapping *mapping);

/* Undoes that, or open_device. */
berth_status activation_end(berth_call *call, const struct berth_volume *volume);

/* Notes that provision has just made the volume, so that opening it takes no run of lvm. */
berth_status activation_note_new(berth_call *call, const char *path, const Mapping *mapping);

/* Drops the record of a logical volume that is gone. */
berth_status activation_forget(berth_call *call, const char *path);
