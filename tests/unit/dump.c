/* SPDX-License-Identifier: MIT */
#include "base/load.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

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

static void compact_text_is_read_as_jansson_reads_it(void **state)
{
    static const char text[] = "{\"a\":[0,-1,9223372036854775807,true,false,null,{},[]],"
                               "\"\":{\"caf\xc3\xa9\":\"\\\"x\\\\\\n\\r\\t\xf0\x9f\x92\xbe\"}}";
    g_autoptr(json_t) own = load_compact(text, strlen(text));
    g_autoptr(json_t) right = json_loads(text, 0, NULL);

    (void)state;
    assert_true(json_equal(own, right));
    for (size_t length = 0; length < strlen(text); length++)
        assert_null(load_compact(text, length));
}

static void all_other_text_is_left_to_jansson(void **state)
{
    static const char *const sound[] = {"{\"a\": 1}", "{\"a\":1.5}", "{\"a\":\"\\u00e9\"}", "[1]",
                                        "{\"a\":-9223372036854775808}"};
    static const char *const unsound[] = {
        "{\"a\":1,\"a\":2}", "{\"a\":01}",   "{\"a\":9223372036854775808}",  "{\"a\":\"\xe9\"}",
        "{\"a\":\"\n\"}",    "{\"a\":[1,]}", "{\"a\":18446744073709551617}", "{}x"};

    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(sound); i++) {
        g_autoptr(json_t) read = load_json(sound[i], strlen(sound[i]), 0, NULL);

        assert_null(load_compact(sound[i], strlen(sound[i])));
        assert_non_null(read);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(unsound); i++)
        assert_null(load_json(unsound[i], strlen(unsound[i]), JSON_REJECT_DUPLICATES, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_reads_back_the_same),
        cmocka_unit_test(compact_text_is_read_as_jansson_reads_it),
        cmocka_unit_test(all_other_text_is_left_to_jansson),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
