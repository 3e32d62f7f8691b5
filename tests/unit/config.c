/* SPDX-License-Identifier: MIT */
/* The text of configuration files, and the files on disk. */
#include "fixture.h"

#include "base/text.h"
#include "config/files.h"
#include "config/parse.h"
#include "config/scan.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_reads_as(const char *text, const char *json)
{
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Document) document = config_parse("t.conf", text, strlen(text), problems);
    g_autofree char *found =
        document != NULL ? json_to_text(document->root) : problems_text(problems);

    assert_string_equal(found, json);
}

static void assert_bytes_refused(const char *text, size_t length, const char *message)
{
    g_autoptr(Problems) problems = problems_new();

    assert_null(config_parse("t.conf", text, length, problems));
    assert_says(problems_text(problems), message);
}

#define assert_refused(text, message) assert_bytes_refused(text, sizeof(text) - 1, message)

TEST(large_numbers_are_exact)
{
    assert_reads_as("a = 10737418240; b = 5368709120;", "{\"a\":10737418240,\"b\":5368709120}");
    assert_reads_as("a = 10737418240L;", "{\"a\":10737418240}");
    assert_reads_as("a = 0xFFFFFFFF; b = -4294967297;", "{\"a\":4294967295,\"b\":-4294967297}");
    assert_refused("\na = 9223372036854775808;", "t.conf:2: the number 9223372036854775808 is too");
}

TEST(wrong_spellings_are_given_the_right_one)
{
    assert_refused("mode = 0750;", "write a mode as a string: \"0750\"");
    assert_refused("size = 10G;", "10G needs quotes; write \"10G\"");
    assert_refused("size = 1.5G;", "write \"1.5G\"");
    assert_refused("size = 10 GiB;", "write \"10 GiB\"");
    assert_refused("at = /srv/db;", "write \"/srv/db\"");
    assert_refused("a = yes;", "write true");
    assert_refused("a = Off;", "write false");
    assert_refused("a = 'x';", "single quotes");
    assert_refused("a = \u201cx\u201d;", "curly quotes");
    assert_refused("a\u00a0= 1;", "no-break space");
    assert_refused("a = \"C:\\data\";", "write \\\\ for a backslash");
}

TEST(a_missing_comma_joins_nothing)
{
    assert_refused("a = [\"ro\" \"noexec\"];", "missing comma");
    assert_refused("a = ( { }\n { } );", "t.conf:2: missing comma");
    assert_refused("a = \"ro\" \"noexec\";", "two strings follow each other");
}

TEST(what_is_never_closed_is_reported_where_it_opened)
{
    assert_refused("a = 1;\n/* b\nc = 2;\n", "t.conf:2: this /* comment is never closed");
    assert_refused("a = 1;\nb = \"x;\nc = 2;\n", "t.conf:2: a string opens here");
    assert_refused("\na = {\nb = 1;\n", "t.conf:2: this { is never closed");
    assert_refused("\na = (\n1,\n", "t.conf:2: this ( is never closed");
}

TEST(files_as_people_save_them_read_alike)
{
    static const char *const texts[] = {
        "\ufeffa = [ \"x\" ];\n",    "a = [ \"x\" ]; # last", "a = [ \"x\" ]; // last",
        "a = [ \"x\", ];",           "a = ( \"x\", )",        "# first\r\na = [\r\n\"x\"\r\n];\r\n",
        "# first\ra = [ \"x\" ];\r", "\ta\t:\t[\"x\"],",      "a /* \" */ = [ # \"\n \"x\" ];",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_reads_as(texts[i], "{\"a\":[\"x\"]}");
    assert_reads_as("", "{}");
    assert_reads_as("a = \"/srv/caf\u00e9 #1 /* x\";", "{\"a\":\"/srv/caf\u00e9 #1 /* x\"}");
}

/* Two lists, each of several pieces. Item `n` of the first begins on line 2n + 2. */
static GString *long_lists(unsigned count)
{
    GString *text = g_string_new(NULL);

    for (const char *key = "ab"; *key != '\0'; key++) {
        g_string_append_printf(text, "%c = (\n", *key);
        for (unsigned n = 0; n < count; n++)
            g_string_append_printf(text, "{ n = %u;\n in = [ \"%c\", \"%u\" ]; },\n", n, *key, n);
        g_string_append(text, ");\n");
    }
    return text;
}

TEST(long_lists_keep_their_order_and_lines)
{
    enum { COUNT = PIECE_SIZE / 8 };
    g_autoptr(GString) text = long_lists(COUNT);
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(GPtrArray) pieces = config_scan("t.conf", text->str, text->len, problems);
    g_autoptr(Document) document = config_parse("t.conf", text->str, text->len, problems);
    unsigned line = 1;

    assert_true(pieces->len >= 5 && pieces->len <= 10);
    assert_int_equal(json_object_size(document->root), 2);
    for (const char *const *key = (const char *const[]){"a", "b", NULL}; *key != NULL; key++) {
        const json_t *list = json_object_get(document->root, *key);

        assert_int_equal(json_array_size(list), COUNT);
        assert_int_equal(document_locate(document, document->root, *key).line, line++);
        for (unsigned n = 0; n < COUNT; n++) {
            const json_t *item = json_array_get(list, n);

            assert_int_equal(json_integer_value(json_object_get(item, "n")), n);
            assert_int_equal(document_locate(document, item, "n").line, line++);
            assert_int_equal(document_locate(document, item, "in").line, line++);
        }
        line++;
    }
}

TEST(the_first_fault_in_a_long_list_is_reported_on_its_line)
{
    g_autoptr(GString) text = long_lists(2000);
    g_autofree char *spoilt = text_replace(text->str, "\"1500\"", "\"\\xe9\"");

    assert_bytes_refused(spoilt, strlen(spoilt), "t.conf:3003: the string's \\x escapes");
}

TEST(other_encodings_are_named)
{
    assert_refused("a = 1;\n\0b = 2;", "t.conf:2: there is a NUL byte");
    assert_refused("a = \"caf\xe9\";", "\\xe9 is not valid UTF-8");
    assert_refused("\xff\xfe"
                   "a\0=\0",
                   "UTF-16");
    assert_refused("a\0=\0", "UTF-16");
    assert_refused("a = \"\\x00\";", "cannot hold a NUL");
    assert_refused("a = \"\\xff\";", "not valid UTF-8");
}

TEST(includes_repeats_and_deep_nesting_are_refused)
{
    assert_refused("@include \"/etc\"\n", "conf.d");
    assert_refused("a = 1;\na = 2;", "t.conf:2: duplicate key \"a\"");
    assert_refused("a = (((((((((((((((((1)))))))))))))))));", "nested more than 16");
}

static int enter_folder(void **state)
{
    *state = g_dir_make_tmp("berth-unit-XXXXXX", NULL);
    return *state == NULL || chdir(*state) < 0 || mkdir("conf.d", 0700) < 0;
}

static int remove_tree(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *child = g_build_filename(path, name, NULL);

        remove_tree(child);
    }
    return g_remove(path);
}

static int leave_folder(void **state)
{
    g_autofree char *folder = *state;

    return chdir("/") < 0 || remove_tree(folder) < 0;
}

static void write_claim(const char *path, const char *name)
{
    g_autofree char *text = g_strdup_printf("claims = ( { name = \"%s\"; } );", name);

    assert_true(g_file_set_contents(path, text, -1, NULL));
}

/* The names read, then the problems. */
static char *read_tree(bool required)
{
    g_autoptr(Manifest) manifest = manifest_new(OWNER_CONFIG);
    g_autoptr(Problems) problems = problems_new();
    GString *found = g_string_new("[");

    config_add_tree(manifest, "berth.conf", required, problems);
    FOR_EACH(const Draft, draft, manifest->drafts)
        g_string_append(found, draft->spec->name);

    g_autofree char *text = problems_text(problems);
    g_string_append_printf(found, "]%s.", text);
    return g_string_free(found, false);
}

TEST(fragments_add_up_in_order_without_leftovers)
{
    static const char *const leftovers[] = {"conf.d/1.conf~", "conf.d/.#1.conf",
                                            "conf.d/1.conf.dpkg-old", "conf.d/.1.conf.swp"};

    write_claim("berth.conf", "a");
    write_claim("conf.d/2.conf", "c");
    write_claim("conf.d/1.conf", "b");
    for (size_t i = 0; i < G_N_ELEMENTS(leftovers); i++)
        write_claim(leftovers[i], "b");
    assert_says(read_tree(true), "[abc].");
    write_claim("conf.d/3.conf", "a");
    assert_says(read_tree(true),
                "conf.d/3.conf:1: claim \"a\": duplicate: it is already declared at berth.conf:1");
}

TEST(what_cannot_be_read_is_not_taken_as_empty)
{
    assert_says(read_tree(false), "[].");
    assert_says(read_tree(true), "berth.conf: cannot read it");
    assert_return_code(symlink("nowhere", "berth.conf"), 0);
    assert_says(read_tree(false), "berth.conf: cannot read it");
    assert_return_code(mkfifo("conf.d/pipe.conf", 0600), 0);
    assert_says(read_tree(false), "pipe.conf: it is not a regular file");
    assert_return_code(mkdir("conf.d/folder.conf", 0700), 0);
    assert_says(read_tree(false), "folder.conf: it is a folder");
}

#define in_folder(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_numbers_are_exact),
        cmocka_unit_test(wrong_spellings_are_given_the_right_one),
        cmocka_unit_test(a_missing_comma_joins_nothing),
        cmocka_unit_test(what_is_never_closed_is_reported_where_it_opened),
        cmocka_unit_test(files_as_people_save_them_read_alike),
        cmocka_unit_test(long_lists_keep_their_order_and_lines),
        cmocka_unit_test(the_first_fault_in_a_long_list_is_reported_on_its_line),
        cmocka_unit_test(other_encodings_are_named),
        cmocka_unit_test(includes_repeats_and_deep_nesting_are_refused),
        in_folder(fragments_add_up_in_order_without_leftovers),
        in_folder(what_cannot_be_read_is_not_taken_as_empty),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
