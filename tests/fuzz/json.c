/* SPDX-License-Identifier: MIT */
/* Berth's own reader and writer of JSON must agree with Jansson's. */
#include "fuzz.h"

#include "base/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(json_t) own = load_compact((const char *)data, size);
    g_autoptr(json_t) right = json_loadb((const char *)data, size, JSON_REJECT_DUPLICATES, NULL);

    g_assert(own == NULL || json_equal(own, right));
    if (right == NULL)
        return 0;

    g_autofree char *text = json_to_text(right);
    g_autoptr(json_t) again = json_loads(text, 0, NULL);
    g_assert(json_equal(again, right));
    return 0;
}
