/* SPDX-License-Identifier: MIT */
/*
 * open-iscsi's node record, which a login reads. iscsiadm takes a secret only as an argument, so
 * the driver appends its settings to the file itself, below a line that marks them as Berth's.
 * The last value of a setting counts, so a record that an admin made can be borrowed and restored.
 */
#pragma once

#include "path.h"

berth_status node_prepare(berth_call *call, const Path *path);

/* Removes a record that Berth made, and takes Berth's settings out of any other. */
berth_status node_release(berth_call *call, const Path *path);
