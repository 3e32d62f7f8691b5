/* SPDX-License-Identifier: MIT */
#include "base/error.h"

#include "base/text.h"

#include <errno.h>

G_DEFINE_QUARK(berth, berth_error)

Reason reason_from_errno(int code)
{
    static const Reason reasons[] = {
        [ENOENT] = REASON_NOT_FOUND,       [EEXIST] = REASON_EXISTS,
        [EBUSY] = REASON_IN_USE,           [ENOSPC] = REASON_NO_SPACE,
        [EDQUOT] = REASON_NO_SPACE,        [EACCES] = REASON_DENIED,
        [EPERM] = REASON_DENIED,           [EROFS] = REASON_DENIED,
        [EOPNOTSUPP] = REASON_UNSUPPORTED, [ENOSYS] = REASON_UNSUPPORTED,
    };

    return code > 0 && (size_t)code < G_N_ELEMENTS(reasons) ? reasons[code] : REASON_OTHER;
}

const char *reason_code(Reason reason)
{
    static const char *const codes[] = {
        [REASON_OTHER] = "other",
        [REASON_NOT_FOUND] = "not-found",
        [REASON_EXISTS] = "exists",
        [REASON_IN_USE] = "in-use",
        [REASON_NO_SPACE] = "no-space",
        [REASON_DENIED] = "denied",
        [REASON_UNSUPPORTED] = "unsupported",
        [REASON_INVALID] = "invalid",
        [REASON_OUT_OF_RANGE] = "out-of-range",
        [REASON_TIMEOUT] = "timeout",
    };

    return codes[reason];
}

bool error_set(GError **error, Reason reason, const char *format, ...)
{
    g_autofree char *message = FORMAT_ARGUMENTS(format);

    g_set_error_literal(error, berth_error_quark(), (int)reason, message);
    return false;
}

bool error_set_errno(GError **error, int code, const char *format, ...)
{
    g_autofree char *what = FORMAT_ARGUMENTS(format);

    return error_set(error, reason_from_errno(code), "%s: %s", what, g_strerror(code));
}

bool error_prefix(GError **error, const char *format, ...)
{
    g_autofree char *prefix = FORMAT_ARGUMENTS(format);

    g_prefix_error(error, "%s", prefix);
    return false;
}

bool error_suffix(GError **error, const char *format, ...)
{
    g_autofree char *suffix = FORMAT_ARGUMENTS(format);

    if (error != NULL && *error != NULL) {
        g_autofree char *start = (*error)->message;

        (*error)->message = g_strconcat(start, suffix, NULL);
    }
    return false;
}

Reason error_reason(const GError *error)
{
    return error != NULL && error->domain == berth_error_quark() ? (Reason)error->code
                                                                 : REASON_OTHER;
}
