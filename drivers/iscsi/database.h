/* SPDX-License-Identifier: MIT */
/* Finding a node record in the database that this machine's open-iscsi really reads. */
#pragma once

#include "path.h"

/* Has iscsiadm make a record of `target` at the path's portal. */
berth_status database_add(berth_call *call, const Path *path, const char *target);

/* Gives the file of the path's record, or NULL if it has none. */
berth_status database_find(berth_call *call, const Path *path, const char **file);

/* Also removes the portal's folder and the target's, if that leaves them empty. */
berth_status database_remove(berth_call *call, const char *file);
