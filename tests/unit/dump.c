/* SPDX-License-Identifier: MIT */
#include "model/json.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void what_is_written_reads_back_the_same(void **state)
{
    char every_byte[128];
    g_autoptr(json_t) value =
        json_pack("{s[IIif] s{} s[] s[bbn] s{s[{ss}]}}", "numbers", (json_int_t)INT64_MIN,
                  (json_int_t)INT64_MAX, 0, -1.5e300, "empty", "none", "words", true, false,
                  "a \"key\"\n", "deep", "text", "caf\xc3\xa9 \\ \xf0\x9f\x92\xbe");

    (void)state;
    for (size_t i = 0; i < sizeof every_byte; i++)
        every_byte[i] = (char)i;
    put_json(value, "bytes", json_stringn(every_byte, sizeof every_byte));

    g_autofree char *text = json_to_text(value);
    g_autoptr(json_t) read = json_loads(text, JSON_ALLOW_NUL, NULL);
    assert_true(json_equal(read, value));
    assert_true(
        g_str_has_prefix(text, "{\"numbers\":[-9223372036854775808,9223372036854775807,0,"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_is_written_reads_back_the_same)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
