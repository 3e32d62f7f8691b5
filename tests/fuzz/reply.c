/* SPDX-License-Identifier: MIT */
/* An isolated driver's answer to a call. Whatever it says, the daemon's enums stay in range. */
#include "fuzz.h"

#include "base/load.h"
#include "plugin/exchange.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(json_t) reply = load_json((const char *)data, size, 0, NULL);
    Call call = {0};

    if (reply == NULL)
        return 0;
    exchange_take_reply(&call, reply);
    g_assert(call.outcome < OUTCOME_COUNT &&
             (call.outcome == OUTCOME_DONE) == (call.error == NULL));
    g_assert(error_reason(call.error) < REASON_COUNT && call.health <= HEALTH_UNKNOWN);
    call_clear(&call);
    return 0;
}
