/* SPDX-License-Identifier: MIT */
/* When a device may be formatted. */
#include "fixture.h"

static const Contents blank = {.zero_ends = true};
static const FormatHistory unseen = {0};
static const FormatHistory begun = {.state = FORMAT_BEGUN, .uuid = "ours", .device = "serial-1"};

static Verdict judge(FormatHistory history, Contents contents)
{
    g_autoptr(Spec) volume = spec_new(KIND_VOLUME, "v");

    return format_judge(volume, &history, &contents, "serial-1", NULL);
}

static void assert_refused(const Spec *given, FormatHistory history, Contents contents,
                           const char *device, const char *message)
{
    g_autoptr(Spec) volume = given != NULL ? spec_ref(given) : spec_new(KIND_VOLUME, "v");
    g_autoptr(GError) error = NULL;

    assert_int_equal(format_judge(volume, &history, &contents, device, &error), VERDICT_NONE);
    assert_contains(error->message, message);
    assert_contains(error->message, "nothing was formatted");
}

TEST(a_blank_device_is_formatted_and_a_filesystem_mounted)
{
    assert_int_equal(judge(unseen, blank), VERDICT_FORMAT);
    assert_int_equal(judge(unseen, (Contents){.type = "ext4", .zero_ends = true}), VERDICT_MOUNT);
}

TEST(whatever_may_be_data_is_refused)
{
    assert_refused(NULL, unseen, (Contents){.type = "xfs"}, NULL, "holds xfs, but fs is \"ext4\"");
    assert_refused(NULL, unseen, (Contents){.type = "crypto_LUKS", .zero_ends = true}, NULL,
                   "holds crypto_LUKS");
    assert_refused(NULL, unseen, (Contents){.partition_table = "gpt", .zero_ends = true}, NULL,
                   "partition table (gpt)");
    assert_refused(NULL, unseen, (Contents){0}, NULL, "unknown data");
    assert_refused(NULL, (FormatHistory){.state = FORMAT_MADE}, blank, NULL, "has had a file");
    assert_refused(NULL, (FormatHistory){.state = FORMAT_SEEN}, blank, NULL, "has had a file");
}

TEST(the_volume_may_forbid_it)
{
    g_autoptr(Spec) volume = spec_new(KIND_VOLUME, "v");

    volume->as.volume.format = FORMAT_NEVER;
    assert_refused(volume, unseen, blank, NULL, "format is \"never\"");
    volume->as.volume.format = FORMAT_IF_BLANK;
    volume->access = ACCESS_MANY_READERS;
    assert_refused(volume, unseen, blank, NULL, "read-only");
}

TEST(only_our_own_unfinished_format_is_redone)
{
    assert_int_equal(judge(begun, (Contents){0}), VERDICT_FORMAT);
    assert_int_equal(judge(begun, (Contents){.type = "ext4", .uuid = "ours"}), VERDICT_FORMAT);
    assert_int_equal(judge(begun, (Contents){.type = "ext4", .uuid = "theirs"}), VERDICT_MOUNT);
    assert_int_equal(
        judge((FormatHistory){.state = FORMAT_MADE, .uuid = "ours", .device = "serial-1"},
              (Contents){.type = "ext4", .uuid = "ours"}),
        VERDICT_MOUNT);
    assert_refused(NULL, begun, (Contents){0}, "serial-2", "unknown data");
    assert_refused(NULL, begun, (Contents){.partition_table = "dos"}, "serial-1", "partition");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blank_device_is_formatted_and_a_filesystem_mounted),
        cmocka_unit_test(whatever_may_be_data_is_refused),
        cmocka_unit_test(the_volume_may_forbid_it),
        cmocka_unit_test(only_our_own_unfinished_format_is_redone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
