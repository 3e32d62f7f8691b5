/* SPDX-License-Identifier: MIT */
/* Sessions, through iscsiadm. The caller holds the target's lock. */
#pragma once

#include "marks.h"

/* Gives the path a session, unless it has one, whoever made that. */
berth_status login_begin(berth_call *call, Path *path, Marks *marks);

/* For the last volume of a session. Ends it if it is Berth's and nothing else is using it. */
berth_status login_end(berth_call *call, Path *path, Marks *marks);
