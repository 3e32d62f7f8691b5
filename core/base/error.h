/* SPDX-License-Identifier: MIT */
/* Errors are GErrors whose code is a Reason. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Why something failed. The values match the driver interface's reasons. */
typedef enum Reason {
    REASON_OTHER,
    REASON_NOT_FOUND,
    REASON_EXISTS,
    REASON_IN_USE,
    REASON_NO_SPACE,
    REASON_DENIED,
    REASON_UNSUPPORTED,
    REASON_INVALID,
    REASON_COUNT, /* of those that a driver can give; the rest are the daemon's own */
    REASON_OUT_OF_RANGE = REASON_COUNT,
    REASON_TIMEOUT,
} Reason;

/* How a step or a driver call ended. */
typedef enum Outcome {
    OUTCOME_DONE,
    OUTCOME_FAILED,    /* nothing was left behind */
    OUTCOME_TRY_AGAIN, /* nothing changed */
    OUTCOME_UNCERTAIN, /* it may have been done in part */
    OUTCOME_COUNT
} Outcome;

GQuark berth_error_quark(void);
Reason reason_from_errno(int code);

/* Its spelling in the control protocol, such as "not-found". */
const char *reason_code(Reason reason);

/* Both return false, to be used as `return error_set(...)`. */
bool error_set(GError **error, Reason reason, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool error_set_errno(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Puts text in front of the message of an error that is set already. It returns false likewise. */
bool error_prefix(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same, behind the message. */
bool error_suffix(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* REASON_OTHER for NULL, and for an error that is not Berth's. */
Reason error_reason(const GError *error);
