/* SPDX-License-Identifier: MIT */
/* The reply to a call, and the status that it has in common with a service's answer. */
#pragma once

#include "plugin/call.h"
#include "plugin/wire/layout.h"

/* Adds "status" to the object; and after a failure, "reason" and "message". */
void reply_write_status(json_t *reply, berth_status status, const char *message);

/* Adds the status and the results of a call that has ended. */
void reply_write(json_t *reply, const Call *call);

/* Takes the results into a call that is under way, sets its message, and gives the status. */
berth_status reply_read(Call *call, const json_t *reply);

/* Reads a part of a reply, which may be NULL, into a struct that has only numbers. */
berth_status reply_read_struct(Call *call, const json_t *object, const Layout *layout, void *to);
